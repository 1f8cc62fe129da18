"""Regression on rasters: the layers' values at the table's points."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.memory import Data
from deadzone.tasks.evidence.grid import Grid, crs_label, crs_text
from deadzone.workflows.evidence.new_rows import sample_layers
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.evidence.stacking import StackPlan
from deadzone.workflows.evidence.vector_ops import Idw
from deadzone.workflows.regression.observations import Observations


def check_evidence(found: Observations, stack: StackPlan, table: Data) -> None:
    """Refuse layers that miss the points, or that are made from the very values to be predicted."""
    for layer in stack.evidence.derived:
        if not isinstance(layer, Idw) or layer.column.casefold() != found.target.casefold():
            continue
        if np.isin(found.rows.y, stack.selections[layer.name].table.quantities(layer.column, gaps=True)).all():
            raise InputError(
                f"Layer '{layer.name}' interpolates the target '{found.target}' of {table}, so it gives the test rows "
                'away. Remove it: type = "kriging-boost" learns from the neighbouring training rows instead.'
            )
    if not any_on_grid(found.coords, found.crs, stack.grid):
        raise InputError(
            f"{table}: none of its points lies on the grid of [evidence], which is in {crs_label(stack.grid.crs)}. "
            "Check crs, x and y in [samples]."
        )


def any_on_grid(coords: np.ndarray, crs: str, grid: Grid) -> bool:
    return bool(grid.holds(*grid.cells(grid.adopt(coords, grid.crs if crs == "local" else crs_text(crs)))).any())


def with_layers(found: Observations, stack: Stack, names: list[str]) -> Observations:
    values, notes = sample_layers(stack, found.coords, found.crs, names)
    for name in names:
        if values[name][found.trainable].isna().all():
            raise InputError(f"Layer '{name}' has no value at any training row. Check its CRS, or leave it out.")
    return replace(found, rows=replace(found.rows, columns=found.rows.columns.join(values)), notes=found.notes + notes)
