"""A regression's maps: predictions with their bands, the area of applicability, and response curves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from deadzone.storage.keys import content_key
from deadzone.storage.qgis import VIRIDIS, Classes, write_raster_style
from deadzone.storage.rasters.cog import map_file, read_overview
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.mapping.applicability import Applicability
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.applicability import write_applicability
from deadzone.workflows.evidence.explaining import Explainer, GroundSample
from deadzone.workflows.evidence.scoring import ENDS, Predictor, band_name, mean_of, score_stack, write_map
from deadzone.workflows.evidence.settings import APPLICABILITY
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.evidence.windows import TILE

BAND = "prediction"
APPLICABILITY_CELLS, CELLS_FOR_CLASSES, MOST_SAMPLES = 250_000, 40_000, 20_000


def write_maps(
    run: StoredRun, predictors: Sequence[Predictor], stack: Stack, folder: RunFolder, executor: Executor
) -> StoredRun:
    """`predictors` are ready for the stack."""
    grid, layers, means = stack.grid, score_stack(folder, executor, stack, predictors), {}
    for name in (each.name for each in predictors):
        bands = {BAND: layers[name]} | {end: own for end in ENDS if (own := layers[band_name(name, end)]).cells}
        tiles = ((window, [each.chunks.read(*window) for each in bands.values()]) for window in grid.windows(*TILE))
        write_map(folder, map_file(name), grid, list(bands), tiles)
        write_raster_style(folder, map_file(name), classes_of(folder, name))
        means[name] = mean_of(grid, layers[name])
    return replace(run, maps=[each.name for each in predictors], trust=run.trust | {"means": means})


def classes_of(folder: RunFolder, model: str) -> Classes:
    """Of equal area."""
    values = read_overview(folder.path / map_file(model), BAND, CELLS_FOR_CLASSES).values
    known = values[~np.isnan(values)].astype(float)
    steps = np.quantile(known if len(known) else [0.0], np.linspace(0, 1, len(VIRIDIS) + 1))
    for digits in range(3, 9):
        if len(set(rounded := [float(f"{step:.{digits}g}") for step in steps])) == len(steps):
            return Classes(BAND, 1, rounded, VIRIDIS)
    return Classes(BAND, 1, np.linspace(steps[0], steps[-1] + (np.ptp(steps) == 0), len(steps)).tolist(), VIRIDIS)


def add_applicability(
    run: StoredRun,
    study: StoredRun,
    adapt: Callable[[Predictor], Predictor],
    stack: Stack,
    folder: RunFolder,
    executor: Executor,
) -> StoredRun:
    """By the layers that have no gaps. A sample's own distance is to the nearest of another fold."""
    assert study.features is not None
    names = [name for name in study.layers if name in stack.names and name not in stack.partial]
    rows = np.flatnonzero(study.features[names].notna().all(axis=1))
    rows = np.random.default_rng(0).permutation(rows)[:MOST_SAMPLES]
    folds = rows if study.column("fold") is None else study.column("fold")[rows]
    if not names or len(np.unique(folds)) < 2:
        return run
    area = Applicability.of(features := study.features[names].iloc[rows], folds)
    signed = adapt(Predictor(APPLICABILITY, content_key(features, folds), tuple(names), area.signed))
    figures = write_applicability(signed, area.threshold, folder, executor, stack.thinned(APPLICABILITY_CELLS))
    return replace(run, trust=run.trust | {APPLICABILITY: figures})


def add_responses(
    run: StoredRun, predictors: Sequence[Predictor], stack: Stack, folder: RunFolder, executor: Executor
) -> StoredRun:
    ground = GroundSample.of(stack, list(dict.fromkeys(name for each in predictors for name in each.columns)))
    explainers = [Explainer(each, ground, run.trust["means"][each.name]) for each in predictors]
    executor.run([each.responses_job for each in explainers], "Response curves")
    responses = pd.concat([each.responses(executor.journal) for each in explainers], ignore_index=True)
    folder.write_csv("responses.csv", responses.drop(columns="is_category"))
    return replace(run, responses=responses)
