"""Prospectivity maps: scores and their percentiles as a GeoTIFF, a figure, and ranked targets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.keys import content_key
from deadzone.storage.rasters.cog import map_file, write_cog
from deadzone.storage.rasters.store import Layer
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.evidence.distribution import Distribution
from deadzone.tasks.evidence.grid import Grid
from deadzone.tasks.mapping.targets import TopCells, rank_targets
from deadzone.tasks.models.routes import fit_scorer
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.scoring import COORDINATES, Predictor, read_tiles, score_stack
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.evidence.windows import TILE
from deadzone.workflows.prospectivity.map_figure import Marks, Thumbnail, draw_map
from deadzone.workflows.prospectivity.target_tables import joined, target_notes, write_targets
from deadzone.workflows.prospectivity.trust import TrustPlan, trust_notes
from deadzone.workflows.study.samples import LabelledSamples
from deadzone.workflows.validation.models import StudyModel

METHOD = 3  # raised when any map's values change
BANDS = ("score", "percentile")


@dataclass(frozen=True)
class Deposits:
    """In the grid's CRS."""

    covered: np.ndarray  # points all over them
    marked: np.ndarray  # a point for each


def predictor_of(name: str, model: StudyModel, samples: LabelledSamples) -> Predictor:
    """A model, fitted to all samples."""
    columns = model.encoding.names
    try:
        scorer = fit_scorer(model.estimator, model.encoding, samples.columns, samples.labels)
    except ValueError as error:
        raise InputError(f"Model '{name}' cannot be fitted to the samples: {error}. Change its params.") from None
    key = content_key(METHOD, model.estimator, samples.columns[list(columns)], samples.labels, model.encoding.scales)
    if not (gappy := tuple(name for name in columns if name in samples.gaps.fillers)):
        return Predictor(name, key, columns, scorer)
    columns, scorer = samples.gaps.needs(columns), partial(samples.gaps.mean_score, scorer)
    return Predictor(name, content_key(key, samples.columns[list(columns)]), columns, scorer, partial_layers=gappy)


def mappable(models: Mapping[str, StudyModel], layers: Iterable[str]) -> list[str]:
    """The models whose every feature is known everywhere."""
    everywhere = {*layers, *COORDINATES}
    return [name for name, model in models.items() if everywhere >= set(model.encoding.names)]


def write_ranked_maps(
    run: StoredRun,
    folder: RunFolder,
    executor: Executor,
    stack: Stack,
    predictors: Sequence[Predictor],
    deposits: Deposits,
    trust: TrustPlan,
    bare: bool = False,
) -> StoredRun:
    """A `bare` map gets no figure, and its targets no files."""
    grid, settings, found = stack.grid, trust.study.targets, {}
    for name, scores in score_stack(folder, executor, stack, predictors).items():
        if scores.cells < stack.mask.cells:
            raise InputError(
                f"Model '{name}' gives no score to {stack.mask.cells - scores.cells:,} cells. Change its params."
            )
        spread = Distribution.of(grid, grid.windows(*TILE), scores.chunks.read, scores.cells)
        # GDAL compresses on its own threads while this one finds the targets and draws.
        with folder.writing(map_file(name), partial(_write_map, grid, scores, spread)):
            top, picture = _survey(grid, scores, spread, 100 - settings.top)
            found[name] = Marks(deposits.marked, rank_targets(top, grid, deposits.covered, settings.count))
            found[name].targets.insert(0, "model", name)
            if not bare:
                draw_map(folder, name, picture, found[name])
    figures = trust.write(folder, executor, stack, found)
    targets = joined(each.targets for each in found.values())
    if not bare:
        write_targets(folder, targets, grid.crs)
    notes = [*run.notes, *target_notes(targets, list(found), settings), *trust_notes(figures)]
    return replace(run, maps=list(found), targets=targets, trust=figures, notes=notes)


def _write_map(grid: Grid, scores: Layer, spread: Distribution, path: Path) -> None:
    tiles = ((window, [values, spread.percentiles(values)]) for window, values in read_tiles(grid, scores))
    write_cog(path, grid.crs, grid.transform, grid.shape, BANDS, tiles)


def _survey(grid: Grid, scores: Layer, spread: Distribution, least: float) -> tuple[TopCells, Thumbnail]:
    """The cells of at least this percentile, and a thinned picture of the whole."""
    picture = Thumbnail(grid)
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
