"""Prospectivity maps: scores and their percentiles as a GeoTIFF, a figure, and ranked targets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.exports import write_csv
from deadzone.storage.keys import content_key
from deadzone.storage.rasters.cog import write_cog
from deadzone.storage.rasters.store import Layer
from deadzone.storage.runs import RunFolder
from deadzone.storage.vectors import write_geopackage
from deadzone.tasks.evidence.distribution import Distribution
from deadzone.tasks.evidence.grid import Grid
from deadzone.tasks.mapping.scorers import fit_scorer
from deadzone.tasks.mapping.targets import TopCells, rank_targets
from deadzone.workflows.mapping.map_figure import Marks, Picture, draw_map, figure_name
from deadzone.workflows.mapping.settings import Targets
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.tiles import COORDINATES, MapRequest, map_file, read_tiles, score_stack
from deadzone.workflows.mapping.windows import TILE
from deadzone.workflows.results import Results
from deadzone.workflows.samples import LabelledSamples

if TYPE_CHECKING:
    from deadzone.workflows.executor import Executor
    from deadzone.workflows.mapping.trust import TrustPlan
    from deadzone.workflows.validation.models import StudyModel

METHOD = 3  # raised when any map's values change
BANDS = ("score", "percentile")
TARGETS_SHOWN = 5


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
    return ["targets.csv", "targets.gpkg", *(file for name in models for file in (map_file(name), _figure_file(name)))]


def write_ranked_maps(
    folder: RunFolder,
    executor: Executor,
    stack: Stack,
    requests: Sequence[MapRequest],
    known: np.ndarray,
    marked: np.ndarray,
    trust: TrustPlan,
) -> None:
    """`known` has points all over the known deposits, and `marked` one for each, in the grid's CRS."""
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
            draw_map(folder, name, picture, found[name])
            written.result()
    trust.write(folder, executor, stack, found)
    targets = pd.concat([each.targets.drop(columns="members") for each in found.values()], ignore_index=True).round(
        {"area_km2": 6, "peak_percentile": 4, "mean_percentile": 4, "deposit_distance_m": 1, "x": 7, "y": 7}
    )
    with folder.publish("targets.gpkg") as draft:
        layers = {status: targets[targets["status"] == status] for status in ("new", "known")}
        write_geopackage(draft, layers, grid.crs, "MultiPolygon")
    with folder.publish("targets.csv") as draft:
        write_csv(targets.drop(columns="geometry"), draft)


def target_summary(folder: RunFolder, models: Sequence[str], settings: Targets) -> Results:
    targets = pd.read_csv(folder.path / "targets.csv", converters={"model": str})
    best = targets[(targets["status"] == "new") & (targets["rank"] <= TARGETS_SHOWN)]
    shown = best[["model", "rank", "area_km2", "peak_percentile", "x", "y", "deposit_distance_m"]]
    shown = shown.join(best.filter(["unlike_share", "peak_in_top"])).reset_index(drop=True)
    decimals = 4 if targets[["x", "y"]].abs().to_numpy().max(initial=0) <= 360 else 0
    shown = shown.assign(**{axis: shown[axis].map(f"{{:.{decimals}f}}".format) for axis in "xy"})
    notes = [
        f"'{name}' has no targets: over {2 * settings.top:g}% of the ground ties for its highest score."
        for name in models
        if not targets["model"].isin([name, f"'{name}"]).any()
    ]
    for name, own in best.groupby("model", sort=False) if "unlike_share" in best else ():
        if count := (own["unlike_share"] > 0.5).sum():
            notes.append(
                f"{count} of the {len(own)} best new targets of '{name}' lie mostly on ground unlike any training "
                "sample, where its scores are extrapolated. Check the evidence there for artefacts."
            )
    return Results({f"Best new targets, in the top {settings.top:g}% of the ground": shown}, notes)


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
