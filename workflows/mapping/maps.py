"""Prospectivity maps: scores and their percentiles as a GeoTIFF, a figure, and ranked targets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.keys import content_key
from deadzone.storage.rasters.cog import write_cog
from deadzone.storage.rasters.store import Layer
from deadzone.storage.runs import RunFolder
from deadzone.tasks.evidence.distribution import Distribution
from deadzone.tasks.evidence.grid import Grid
from deadzone.tasks.mapping.scorers import fit_scorer
from deadzone.tasks.mapping.targets import TopCells, rank_targets
from deadzone.workflows.mapping.map_figure import Marks, Picture, draw_map, figure_name
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.target_tables import SHAPES, TABLE, write_targets
from deadzone.workflows.mapping.tiles import COORDINATES, MapRequest, map_file, read_tiles, score_stack
from deadzone.workflows.mapping.windows import TILE
from deadzone.workflows.samples import LabelledSamples

if TYPE_CHECKING:
    from deadzone.workflows.executor import Executor
    from deadzone.workflows.mapping.trust import TrustPlan
    from deadzone.workflows.validation.models import StudyModel

METHOD = 3  # raised when any map's values change
BANDS = ("score", "percentile")


def map_request(name: str, model: StudyModel, samples: LabelledSamples) -> MapRequest:
    """A model, fitted to all samples."""
    columns = model.encoding.names
    try:
        scorer = fit_scorer(model.estimator, model.encoding, samples.columns, samples.labels)
    except ValueError as error:
        raise InputError(f"Model '{name}' cannot be fitted to the samples: {error}. Change its params.") from None
    key = content_key(METHOD, model.estimator, samples.columns[list(columns)], samples.labels, model.encoding.scales)
    return MapRequest(name, key, columns, scorer)


def mappable(models: Mapping[str, StudyModel], layers: Iterable[str]) -> list[str]:
    """The models whose every feature is known everywhere."""
    everywhere = {*layers, *COORDINATES}
    return [name for name, model in models.items() if everywhere >= set(model.encoding.names)]


def map_outputs(models: Iterable[str]) -> list[str]:
    return [TABLE, SHAPES, *(file for name in models for file in (map_file(name), _figure_file(name)))]


def write_ranked_maps(
    folder: RunFolder,
    executor: Executor,
    stack: Stack,
    requests: Sequence[MapRequest],
    known: np.ndarray,
    marked: np.ndarray,
    trust: TrustPlan,
    bare: bool = False,
) -> None:
    """`known` has points all over the known deposits, and `marked` one for each, in the grid's CRS.

    A `bare` map gets no figure, and its targets no outlines.
    """
    grid, settings, found = stack.grid, trust.study.targets, {}
    for name, scores in score_stack(folder, executor, stack, requests).items():
        if scores.cells < stack.mask.cells:
            raise InputError(
                f"Model '{name}' gives no score to {stack.mask.cells - scores.cells:,} cells. Change its params."
            )
        spread = Distribution.of(grid, grid.windows(*TILE), scores.chunks.read, scores.cells)
        # GDAL compresses on its own threads while this one finds the targets and draws.
        with folder.publish(map_file(name)) as draft, ThreadPoolExecutor(1) as background:
            written = background.submit(_write_map, draft, grid, scores, spread)
            top, picture = _survey(grid, scores, spread, 100 - settings.top)
            found[name] = Marks(marked, rank_targets(top, grid, known, settings.count))
            found[name].targets.insert(0, "model", name)
            if not bare:
                draw_map(folder, name, picture, found[name])
            written.result()
    trust.write(folder, executor, stack, found)
    write_targets(folder, [each.targets for each in found.values()], None if bare else grid.crs)


def _figure_file(model: str) -> str:
    return f"figures/{figure_name(model)}.png"


def _write_map(path: Path, grid: Grid, scores: Layer, spread: Distribution) -> None:
    tiles = ((window, [values, spread.percentiles(values)]) for window, values in read_tiles(grid, scores))
    write_cog(path, grid.crs, grid.transform, grid.shape, BANDS, tiles)


def _survey(grid: Grid, scores: Layer, spread: Distribution, least: float) -> tuple[TopCells, Picture]:
    """The cells of at least this percentile, and a thinned picture of the whole."""
    picture = Picture(grid)
    floor = spread.knots[max(int(np.searchsorted(spread.percentiles(spread.knots), least)) - 1, 0)]
    parts = []
    for (rows, cols), values in read_tiles(grid, scores):
        picture.add((rows, cols), values)
        down, across = np.divmod(np.flatnonzero(values > floor), values.shape[1])
        high = values[down, across]
        percentiles = spread.percentiles(high)
        cells = (down + rows.start) * grid.shape[1] + across + cols.start
        parts.append([field[percentiles >= least] for field in (cells, high, percentiles)])
    cells, high, percentiles = map(np.concatenate, zip(*parts, strict=True))
    order, picture.values = np.argsort(cells), spread.percentiles(picture.values)
    return TopCells(cells[order], high[order], percentiles[order]), picture
