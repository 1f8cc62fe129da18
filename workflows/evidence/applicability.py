"""The map of where the evidence is like that of the samples, for either kind of study."""

from __future__ import annotations

from typing import Any

import numpy as np

from deadzone.storage.qgis import UNLIKE, write_raster_style
from deadzone.storage.rasters.cog import map_file
from deadzone.storage.runs import RunFolder
from deadzone.tasks.evidence.extent import cell_size
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.scoring import Predictor, read_tiles, score_stack, write_map
from deadzone.workflows.evidence.settings import APPLICABILITY
from deadzone.workflows.evidence.stack import Stack

MUCH_UNLIKE = 0.02  # one cell in a hundred is flagged even on ground that was sampled evenly


def write_applicability(
    signed: Predictor, threshold: float, folder: RunFolder, executor: Executor, stack: Stack
) -> dict[str, Any]:
    """`signed` gives `Applicability.signed`. Returns the figures of the map."""
    layer = score_stack(folder, executor, stack, [signed], APPLICABILITY)[signed.name]
    grid, areas = stack.grid, np.zeros(2)
    tiles = (
        (window, [np.abs(values), np.where(np.isnan(values), values, np.signbit(values))])
        for window, values in read_tiles(grid, layer)
    )
    write_map(folder, map_file(APPLICABILITY), grid, ["dissimilarity", "unlike"], tiles)
    write_raster_style(folder, map_file(APPLICABILITY), UNLIKE)
    for window, values in read_tiles(grid, layer):
        valid = ~np.isnan(values)
        areas += np.array([valid & np.signbit(values), valid]).sum(axis=2) @ grid.row_areas(window[0])
    return {"threshold": threshold, "unlike_share": float(areas[0] / areas[1]), "cell_m": max(cell_size(grid))}
