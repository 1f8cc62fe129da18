"""Regression on rasters: the layers' values at the table's points, and a model's values in every cell."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from deadzone.errors import InputError, first_few
from deadzone.storage.keys import content_key
from deadzone.tasks.evidence.grid import Grid, crs_label, crs_text, reproject
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.stacking import StackPlan
from deadzone.workflows.mapping.tiles import COORDINATES, MapRequest
from deadzone.workflows.mapping.vector_ops import Idw
from deadzone.workflows.regression.fits import Predictor
from deadzone.workflows.regression.observations import Observations

BAND = "prediction"


def check_evidence(found: Observations, stack: StackPlan, table: Path) -> None:
    """Refuse layers that miss the points, or that are made from the very values to be predicted."""
    for layer in stack.evidence.derived:
        if isinstance(layer, Idw) and layer.path.samefile(table) and layer.column.casefold() == found.target.casefold():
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
    return bool(grid.holds(*grid.cells(grid.adopt(coords, _table_crs(crs, grid)))).any())


def sample_layers(stack: Stack, coords: np.ndarray, crs: str, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The layers under points, and a note about those that lack a value."""
    values = stack.at(*stack.cells(coords, _table_crs(crs, stack.grid)), names)
    if not len(gaps := np.flatnonzero(values.isna().any(axis=1))):
        return values, []
    note = f"{len(gaps):,} rows ({first_few(gaps.tolist())}; counted from 0) lie off the grid or on no data in a layer."
    return values, [f"{note} They are kept, with missing values."]


def with_layers(found: Observations, stack: Stack, names: list[str]) -> Observations:
    values, notes = sample_layers(stack, found.coords, found.crs, names)
    for name in values.columns[values[found.parts == "train"].isna().all()]:
        raise InputError(f"Layer '{name}' has no value at any training row. Check its CRS, or leave it out.")
    return replace(found, rows=replace(found.rows, columns=found.rows.columns.join(values)), notes=found.notes + notes)


def unmapped_features(predictor: Predictor, layers: Collection[str]) -> list[str]:
    return [name for name in predictor.recipe.columns[2:] if name not in layers]


def map_requests(predictors: Mapping[str, Predictor], grid: Grid) -> list[MapRequest]:
    return [
        MapRequest(
            name,
            content_key(predictor.key, grid.identity),
            (*COORDINATES, *predictor.recipe.columns[2:]),
            partial(_predict_cells, predictor, grid.crs, _table_crs(predictor.recipe.crs, grid)),
        )
        for name, predictor in predictors.items()
    ]


def _table_crs(crs: str, grid: Grid) -> str:
    """A table that states no CRS is in the grid's."""
    return grid.crs if crs == "local" else crs_text(crs)


def _predict_cells(predictor: Predictor, source: str, target: str, cells: dict[str, np.ndarray]) -> np.ndarray:
    xy = reproject(np.column_stack([cells[axis] for axis in COORDINATES]), source, target)
    columns = cells | dict(zip(predictor.recipe.coords, xy.T, strict=True))
    return predictor(predictor.recipe.select(pd.DataFrame(columns)), intervals=False)[0]
