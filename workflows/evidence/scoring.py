"""Any function of the layers' values, applied to a whole stack tile by tile."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.storage.rasters.cog import Tile, write_cog
from deadzone.storage.rasters.store import MASK, Layer
from deadzone.tasks.evidence.grid import Grid, Window, crs_text, reproject
from deadzone.workflows.engine.jobs import Job
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.evidence.windows import TILE, Recipe, fill, forget_others

if TYPE_CHECKING:
    from deadzone.storage.runs import RunFolder
    from deadzone.storage.stored_run import StoredRun
    from deadzone.workflows.engine.executor import Executor

CELLS_AT_ONCE = 2**15  # keeps a matrix of many category indicators small
COORDINATES = ("x", "y")
ENDS = ("low", "high")
Function = Callable[[dict[str, np.ndarray]], np.ndarray]


@dataclass(frozen=True)
class Predictor:
    """A fitted model of either kind. `function` takes a flat array for each of `columns`, and gives a number for each.

    On a stack, columns are layers, or `x` and `y` for the cell's centre in the grid's CRS. The function is pickled.
    """

    name: str
    key: str  # of everything that decides the function
    columns: tuple[str, ...]
    function: Function
    with_interval: Function | None = None  # gives the values, then their low and high ends, as rows; it takes gaps
    partial_layers: tuple[str, ...] = ()  # in which `function` takes gaps
    is_additive: bool = False  # a sum over its columns

    def job(self, rows: pd.DataFrame) -> Job:
        own = rows[list(self.columns)]
        key = content_key("predictions", self.key, list(own), pd.util.hash_pandas_object(own, index=False).to_numpy())
        return Job(key=key, name=f"model '{self.name}'", size=1, work=partial(self._predict, own), unit="fit", block=1)

    def located(self, axes: Sequence[str], crs: str, grid: Grid) -> Predictor:
        """For cells of a grid, if its own coordinates are the columns `axes`, in `crs` or else ("local") the grid's."""
        if not set(axes) & set(self.columns):
            return self
        columns = (*COORDINATES, *(name for name in self.columns if name not in axes))
        moved = self.through(_at_own_coordinates, axes, grid.crs, grid.crs if crs == "local" else crs_text(crs))
        return replace(moved, key=content_key(self.key, grid.identity), columns=columns, is_additive=False)

    def through(self, adapter: Callable[..., np.ndarray], *arguments: Any) -> Predictor:
        """With `adapter(function, *arguments, columns)` in the place of each function."""
        with_interval = self.with_interval and partial(adapter, self.with_interval, *arguments)
        return replace(self, function=partial(adapter, self.function, *arguments), with_interval=with_interval)

    def _predict(self, rows: pd.DataFrame, start: int, stop: int) -> bytes:
        if self.with_interval:
            return self.with_interval(dict(rows.items())).astype("<f8").tobytes()
        known = rows.notna()
        complete = (known.drop(columns=list(self.partial_layers)).all(axis=1) & known.any(axis=1)).to_numpy()
        values = np.full(len(rows), np.nan)
        if complete.any():
            values[complete] = in_parts(self.function, {name: np.asarray(own[complete]) for name, own in rows.items()})
        return values.astype("<f8").tobytes()


def mappable(run: StoredRun, predictors: Sequence[Predictor]) -> tuple[list[Predictor], list[str]]:
    """Those whose every feature is known everywhere, and a note on each of the others."""
    found, notes = [], []
    for predictor in predictors:
        if lacking := [name for name in predictor.columns if name not in (*run.layers, *run.axes)]:
            notes.append(f"'{predictor.name}' has no map, because no layer gives its feature '{lacking[0]}'.")
        else:
            found.append(predictor)
    return found, notes


def values_of(job: Job, journal: Journal, rows: int) -> np.ndarray:
    """What a predictor's job gave."""
    return np.frombuffer(next(journal.blocks(job.key))[2], dtype="<f8").reshape(-1, rows)


def _at_own_coordinates(
    function: Function, axes: Sequence[str], source: str, target: str, cells: dict[str, np.ndarray]
) -> np.ndarray:
    xy = reproject(np.column_stack([cells[axis] for axis in COORDINATES]), source, target)
    return function(cells | dict(zip(axes, xy.T, strict=True)))


def score_stack(
    folder: RunFolder, executor: Executor, stack: Stack, predictors: Sequence[Predictor], what: str = "scores"
) -> dict[str, Layer]:
    """Each predictor's values, cached in the run folder, so that maps resume like layers."""
    recipes = []
    for predictor in predictors:
        inputs = MASK, *(name for name in predictor.columns if name not in COORDINATES)
        key = content_key("map", predictor.key, predictor.columns, [stack.layers[name].key for name in inputs])
        further = tuple(band_name(predictor.name, end) for end in ENDS) if predictor.with_interval else ()
        compute = partial(_apply, predictor.with_interval or predictor.function, predictor.columns, 1 + len(further))
        recipes.append(Recipe(predictor.name, key, compute, inputs=inputs, further=further))
    cache = folder.path / "cache" / what
    scores = fill(recipes, stack.layers, stack.grid, cache, executor, "Maps" if what == "scores" else what.capitalize())
    forget_others(cache, {key for recipe in recipes for key in recipe.keys.values()})
    return scores


def band_name(model: str, band: str) -> str:
    """Among the layers of `score_stack`. No model can have this name."""
    return f"{model}\0{band}"


def write_map(folder: RunFolder, file: str, grid: Grid, bands: Sequence[str], tiles: Iterable[Tile]) -> None:
    folder.write(file, lambda draft: write_cog(draft, grid.crs, grid.transform, grid.shape, bands, tiles))


def read_tiles(grid: Grid, layer: Layer) -> Iterator[tuple[Window, np.ndarray]]:
    return ((window, layer.chunks.read(*window)) for window in grid.windows(*TILE))


def mean_of(grid: Grid, layer: Layer) -> float:
    """By area."""
    sums = np.zeros(2)
    for (rows, _), values in read_tiles(grid, layer):
        sums += np.array([np.nansum(values, axis=1, dtype=float), (~np.isnan(values)).sum(axis=1)]) @ grid.row_areas(
            rows
        )
    return float(sums[0] / sums[1])


def in_parts(function: Function, columns: dict[str, np.ndarray]) -> np.ndarray:
    parts = [
        slice(start, start + CELLS_AT_ONCE) for start in range(0, len(next(iter(columns.values()))), CELLS_AT_ONCE)
    ]
    return np.concatenate([function({name: cells[part] for name, cells in columns.items()}) for part in parts], axis=-1)


def _apply(
    function: Function,
    columns: tuple[str, ...],
    bands: int,
    grid: Grid,
    window: Window,
    mask: np.ndarray,
    *layers: np.ndarray,
) -> np.ndarray:
    planes = dict(zip([name for name in columns if name not in COORDINATES], layers, strict=True))
    if len(planes) < len(columns):
        planes |= dict(zip(COORDINATES, np.moveaxis(grid.centres(window), -1, 0), strict=True))
    valid = slice(None) if mask.all() else mask.ravel() > 0
    values = {name: planes[name].ravel()[valid] for name in columns}
    out = np.full((bands, mask.size), np.nan)
    if mask.any():
        found = np.atleast_2d(in_parts(function, values))
        out[: len(found), valid] = found
    return out.reshape(mask.shape if bands == 1 else (bands, *mask.shape))
