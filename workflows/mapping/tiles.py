"""Any function of the layers' values, applied to a whole stack tile by tile."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from deadzone.storage.exports import file_stem
from deadzone.storage.keys import content_key
from deadzone.storage.rasters.store import MASK, Layer
from deadzone.tasks.evidence.grid import Grid, Window
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.windows import TILE, Recipe, fill, forget_others

if TYPE_CHECKING:
    from deadzone.storage.runs import RunFolder
    from deadzone.workflows.executor import Executor

CELLS_AT_ONCE = 2**15  # keeps a matrix of many category indicators small
COORDINATES = ("x", "y")
Function = Callable[[dict[str, np.ndarray]], np.ndarray]


@dataclass(frozen=True)
class MapRequest:
    """`function` takes a flat array for each of `columns`, all on valid ground, and gives a number for each cell.

    Columns are layers, or `x` and `y` for the cell's centre in the grid's CRS. The function is pickled.
    """

    name: str
    key: str  # of everything that decides the function
    columns: tuple[str, ...]
    function: Function

    @property
    def file(self) -> str:
        return map_file(self.name)


def map_file(name: str) -> str:
    return f"maps/{file_stem(name)}.tif"


def score_stack(
    folder: RunFolder, executor: Executor, stack: Stack, requests: Sequence[MapRequest], what: str = "scores"
) -> dict[str, Layer]:
    """Each request's values, cached in the run folder, so that maps resume like layers."""
    recipes = []
    for request in requests:
        inputs = MASK, *(name for name in request.columns if name not in COORDINATES)
        key = content_key("map", request.key, request.columns, [stack.layers[name].key for name in inputs])
        recipes.append(Recipe(request.name, key, partial(_apply, request.function, request.columns), inputs=inputs))
    cache = folder.path / "cache" / what
    scores = fill(recipes, stack.layers, stack.grid, cache, executor, "Maps" if what == "scores" else what.capitalize())
    forget_others(cache, {recipe.key for recipe in recipes})
    return scores


def write_maps(folder: RunFolder, executor: Executor, stack: Stack, requests: Sequence[MapRequest], band: str) -> None:
    """Write each request as `maps/<name>.tif`, with one band of this name."""
    from deadzone.storage.rasters.cog import write_cog

    if folder.holds(*(request.file for request in requests)):
        return
    grid = stack.grid
    for name, layer in score_stack(folder, executor, stack, requests).items():
        with folder.publish(map_file(name)) as draft:
            bands = ((window, [values]) for window, values in read_tiles(grid, layer))
            write_cog(draft, grid.crs, grid.transform, grid.shape, [band], bands)


def read_tiles(grid: Grid, layer: Layer) -> Iterator[tuple[Window, np.ndarray]]:
    return ((window, layer.chunks.read(*window)) for window in grid.windows(*TILE))


def in_parts(function: Function, columns: dict[str, np.ndarray]) -> np.ndarray:
    parts = [
        slice(start, start + CELLS_AT_ONCE) for start in range(0, len(next(iter(columns.values()))), CELLS_AT_ONCE)
    ]
    return np.concatenate([function({name: cells[part] for name, cells in columns.items()}) for part in parts])


def _apply(
    function: Function, columns: tuple[str, ...], grid: Grid, window: Window, mask: np.ndarray, *layers: np.ndarray
) -> np.ndarray:
    planes = dict(zip([name for name in columns if name not in COORDINATES], layers, strict=True))
    if len(planes) < len(columns):
        planes |= dict(zip(COORDINATES, np.moveaxis(grid.centres(window), -1, 0), strict=True))
    valid = slice(None) if mask.all() else mask.ravel() > 0
    values = {name: planes[name].ravel()[valid] for name in columns}
    out = np.full(mask.size, np.nan)
    if mask.any():
        out[valid] = in_parts(function, values)
    return out.reshape(mask.shape)
