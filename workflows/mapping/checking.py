"""What `deadzone check` says of a study from GIS files."""

from __future__ import annotations

import math
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from affine import Affine

from deadzone.storage.rasters.raster import Raster
from deadzone.tasks.evidence.extent import cell_size
from deadzone.tasks.evidence.grid import Grid, crs_label
from deadzone.workflows.executor import Executor
from deadzone.workflows.mapping.maps import map_request, mappable
from deadzone.workflows.mapping.sampling import sample_notes
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.stacking import StackPlan
from deadzone.workflows.mapping.windows import TILE, grid_of
from deadzone.workflows.progress import duration
from deadzone.workflows.results import Results

if TYPE_CHECKING:
    from deadzone.workflows.mapping.study import MappingPlan
    from deadzone.workflows.validation.curves import ValidationPlan

MOST_CELLS_PREVIEWED = 10_000_000
CELLS_OF_A_TRIAL = 4096
# Measured: compressing a chunk, and ranking, compressing and drawing a map.
SECONDS_TO_STORE_A_CELL, SECONDS_TO_WRITE_A_MAP_CELL, SECONDS_TO_START = 4e-9, 2e-7, 5


def check_plan(plan: MappingPlan) -> Results:
    """Build the stack in a scratch folder (coarser, if it is large), and sample it as a run would."""
    grid = plan.stack.grid
    rows = [_as_read(raster) for raster in plan.stack.rasters]
    factor = math.ceil(math.sqrt(grid.size / MOST_CELLS_PREVIEWED))
    shape = math.ceil(grid.shape[0] / factor), math.ceil(grid.shape[1] / factor)
    preview = plan.stack.on(Grid(grid.crs, grid.transform @ Affine.scale(factor), shape)) if factor > 1 else plan.stack
    with tempfile.TemporaryDirectory() as scratch, Executor() as executor:
        stack = preview.compute(Path(scratch) / "layers", executor)
        table, listing, validation = plan.sample(stack)
        seconds = {
            "stack": _stack_seconds(plan.stack, stack),
            "validation": validation.seconds(),
            "maps": _map_seconds(validation, mappable(validation.models, stack.names), stack) * factor**2,
        }
    for operation in plan.study.evidence.derived:
        layer = stack.layers[operation.name]
        found = layer.lowest, layer.highest, 1 - layer.cells / stack.grid.size
        rows.append(_row(operation.name, operation.op, grid, layer.legend is not None, *found))
    notes = [
        f"The grid has {grid.shape[0]:,} x {grid.shape[1]:,} cells of {_cell(grid)} in {crs_label(grid.crs)}; "
        f"{stack.mask.cells / stack.grid.size:.1%} of them are valid ground.",
        f"Features: {', '.join(plan.features)}.",
        *plan.doubts(stack),
        *sample_notes(plan.study, table, listing),
        f"Expected time on one core: about {duration(SECONDS_TO_START + sum(seconds.values()))} "
        f"({', '.join(f'{stage} {duration(taken)}' for stage, taken in seconds.items())}).",
    ]
    if factor > 1:
        notes.append(f"Derived layers and valid ground were judged on cells {factor} times as wide: a run may differ.")
    tables = {"Layers": pd.DataFrame(rows)}
    if (changed := listing[listing["reason"] != ""]).size:
        changed = changed.sort_values("reason", key=lambda why: why.map(why.value_counts()), kind="stable")
        tables["Rows merged or left out"] = changed[[listing.columns[0], "status", "reason"]]
    return Results(tables, notes)


def _as_read(raster: Raster) -> dict[str, Any]:
    raster.refuse_sentinel()
    return _row(raster.name, raster.path.name, grid_of(raster), raster.legend is not None, *raster.survey[:3])


def _row(name: str, source: str, grid: Grid, coded: bool, lowest: float, highest: float, gaps: float) -> dict[str, Any]:
    return {
        "layer": name,
        "from": source,
        "kind": "categories" if coded else "continuous",
        "CRS": crs_label(grid.crs),
        "cell": _cell(grid),
        "lowest": lowest,
        "highest": highest,
        "nodata": f"{gaps:.1%}",
    }


def _cell(grid: Grid) -> str:
    return " x ".join(dict.fromkeys(f"{side:.4g}" for side in cell_size(grid))) + " m"


def _stack_seconds(plan: StackPlan, preview: Stack) -> float:
    """From one tile of each layer on the real grid. Its inputs are stood in for by a piece of the preview."""
    grid, total = plan.grid, 0.0
    windows = grid.windows(*TILE)
    window = windows[len(windows) // 2 if len(windows) > 8 else 0]
    shape = [span.stop - span.start for span in window]
    for name in plan.names:
        recipe = plan.recipes[name]
        piece = [slice(0, min(length, end)) for length, end in zip(shape, preview.grid.shape, strict=True)]
        padding = [
            (halo, halo + length - span.stop) for halo, length, span in zip(recipe.halo, shape, piece, strict=True)
        ]
        inputs = [np.pad(preview.layers[source].chunks.read(*piece), padding, "symmetric") for source in recipe.inputs]
        began = time.perf_counter()
        recipe.compute(grid, window, *inputs, **preview.layers[name].settled)
        total += (time.perf_counter() - began) / math.prod(shape) + SECONDS_TO_STORE_A_CELL
    return total * grid.size


def _map_seconds(validation: ValidationPlan, models: Sequence[str], stack: Stack) -> float:
    """From a trial of each model on a run of valid cells."""
    window = max(stack.grid.windows(*TILE), key=lambda window: np.count_nonzero(stack.mask.chunks.read(*window)))
    rows, cols = (
        line[:CELLS_OF_A_TRIAL] + span.start
        for line, span in zip(np.nonzero(stack.mask.chunks.read(*window)), window, strict=True)
    )
    cells = stack.at(rows, cols).assign(**dict(zip("xy", stack.grid.xy(rows, cols).T, strict=True)))
    total = 0.0
    for name in models:
        request = map_request(name, validation.models[name], validation.samples)
        columns = {column: np.asarray(cells[column]) for column in request.columns}
        request.function({column: values[:1] for column, values in columns.items()})  # compiling
        began = time.perf_counter()
        request.function(columns)
        total += (time.perf_counter() - began) / len(rows) * stack.mask.cells
        total += SECONDS_TO_WRITE_A_MAP_CELL * stack.grid.size
    return total
