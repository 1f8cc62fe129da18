"""Tiles of one layer: joined by the op `mosaic`, and recognised where they are listed as layers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from itertools import compress

import numpy as np
import shapely

from deadzone.errors import InputError
from deadzone.storage.rasters.raster import Raster, Read
from deadzone.tasks.evidence.alignment import align
from deadzone.tasks.evidence.extent import cell_size, grid_over, outline_near
from deadzone.tasks.evidence.grid import Grid, Window
from deadzone.workflows.evidence.windows import aligned, grid_of

SAME_GROUND = 0.9  # of the smaller grid: two that share more are layers of one area
SAME_VALUES = 0.99  # their correlation, where two tiles overlap
CELLS_COMPARED = 256  # along each side
PLACE_IN_A_NAME = re.compile(r"\d+|north|south|east|west|left|right|top|bottom|(?<![a-z])[a-z]{1,2}(?![a-z])|[\W_]")


def mosaic(name: str, tiles: Sequence[Raster]) -> Raster:
    """On the cells of the finest tile. Where tiles overlap, the later one that has a value gives it."""
    finest = min(tiles, key=lambda tile: float(f"{np.prod(cell_size(grid_of(tile))):.6g}"))
    model = grid_of(finest)
    boxes = np.array([outline_near(grid_of(tile), model) for tile in tiles])
    a, b, _, d, e, _ = tuple(model.transform)[:6]
    steps, corner = (float(np.hypot(a, d)), float(np.hypot(b, e))), (model.bounds[0], model.bounds[3])
    (west, south), (east, north) = boxes[:, :2].min(axis=0).tolist(), boxes[:, 2:].max(axis=0).tolist()
    grid = grid_over((west, south, east, north), model.crs, steps, corner)
    if len({str(tile.legend) for tile in tiles}) > 1:
        raise InputError(f"The tiles of '{name}' name their categories differently. Give them one set of codes.")
    dtype = np.result_type(*(tile.dtype for tile in tiles))
    return Raster(
        name=name,
        path=tiles[0].path,
        files=(),
        band="",
        crs=grid.crs,
        transform=grid.transform,
        shape=grid.shape,
        dtype=dtype,
        opener=partial(_opened, tuple(tiles), boxes, grid, dtype),
        vouched_for=True,  # each tile checks its own values
        legend=finest.legend,
        tiles=tuple(tiles),
    )


@contextmanager
def _opened(tiles: Sequence[Raster], boxes: np.ndarray, grid: Grid, dtype: np.dtype) -> Iterator[Read]:
    def read(rows: slice, cols: slice) -> np.ndarray:
        values = np.full((rows.stop - rows.start, cols.stop - cols.start), np.nan, dtype)
        west, south, east, north = grid.bounds_of((rows, cols))
        touching = (boxes[:, :2] < (east, north)).all(axis=1) & (boxes[:, 2:] > (west, south)).all(axis=1)
        for tile in compress(tiles, np.ravel(touching)):
            part = aligned(tile, grid, (rows, cols))
            np.copyto(values, part, where=~np.isnan(part))
        return values

    yield read


def tile_groups(rasters: Sequence[Raster]) -> list[list[Raster]]:
    """The sets of grids that seem to be pieces of one layer: like cells, on ground that adjoins or agrees."""
    grids = [grid_of(raster) for raster in rasters]
    if len({grid.identity for grid in grids}) < 2:
        return []
    try:
        boxes = shapely.box(*np.transpose([outline_near(grid, grids[0]) for grid in grids]))
    except InputError:  # choosing the grid says what is wrong
        return []
    sizes, reach = [np.prod(cell_size(grid)) for grid in grids], 2 * abs(grids[0].transform.determinant) ** 0.5
    pieces, rivals = [], set()
    for one, other in shapely.STRtree(boxes).query(boxes, "dwithin", reach).T.tolist():
        if one >= other:
            continue
        shared = boxes[one].intersection(boxes[other])
        share = shared.area / min(boxes[one].area, boxes[other].area)
        alike = np.isclose(sizes[one], sizes[other], rtol=0.05) and rasters[one].path != rasters[other].path
        if alike and share < SAME_GROUND and _are_pieces(rasters[one], rasters[other], shared, share, grids[0]):
            pieces.append((SequenceMatcher(None, rasters[one].name, rasters[other].name).ratio(), one, other))
        elif share > 0.1:
            rivals |= {(one, other), (other, one)}

    groups = [{at} for at in range(len(rasters))]
    for _, one, other in sorted(pieces, reverse=True):
        if groups[one] is not groups[other] and not any(a in groups[one] and b in groups[other] for a, b in rivals):
            joined = groups[one] | groups[other]
            for member in joined:
                groups[member] = joined
    return [
        [rasters[at] for at in sorted(group)] for first, group in enumerate(groups) if min(group) == first < max(group)
    ]


def _are_pieces(one: Raster, other: Raster, shared: shapely.Geometry, share: float, frame: Grid) -> bool:
    if share < 0.5 and PLACE_IN_A_NAME.sub("", one.name.lower()) == PLACE_IN_A_NAME.sub("", other.name.lower()):
        return True
    if share < 1e-6:
        return True
    grid = grid_of(one)
    west, south, east, north = shared.bounds
    corners = grid.cells(grid.adopt(np.array([[west, south], [east, north]]), frame.crs))
    rows, cols = (_middle(ends, length) for ends, length in zip(corners, grid.shape, strict=True))
    first, second = (_values(raster, grid, (rows, cols)) for raster in (one, other))
    both = ~np.isnan(first + second)
    if both.sum() < 3 or np.array_equal(first[both], second[both]):
        return True
    return bool(
        np.ptp(first[both]) and np.ptp(second[both]) and np.corrcoef(first[both], second[both])[0, 1] > SAME_VALUES
    )


def _middle(ends: np.ndarray, length: int) -> slice:
    low, high = np.clip(np.sort(ends), 0, length - 1).tolist()
    start = max(low, (low + high - CELLS_COMPARED) // 2)
    return slice(start, min(high + 1, start + CELLS_COMPARED))


def _values(raster: Raster, grid: Grid, window: Window) -> np.ndarray:
    with replace(raster, vouched_for=True).opened() as read:
        return align(read, grid_of(raster), grid, window, np.dtype(float), categorical=True)


def common_name(tiles: Sequence[Raster]) -> str:
    """What the tiles' names share, such as dem for dem_west and dem_east."""
    words = [re.findall(r"[^\W\d_]+", tile.name) for tile in tiles]
    return "_".join(word for word in words[0] if len(word) > 1 and all(word in others for others in words)) or "mosaic"
