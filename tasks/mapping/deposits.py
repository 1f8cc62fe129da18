"""From occurrences to cells, and from cells to deposits."""

from __future__ import annotations

import numpy as np
import shapely

from deadzone.errors import InputError
from deadzone.tasks.evidence.areas import Areas
from deadzone.tasks.evidence.grid import Grid
from deadzone.tasks.evidence.shapes import crossed

MOST_DEPOSIT_CELLS = 2_000_000
LARGEST_BOX = 50_000_000  # cells around one occurrence


def occupied_cells(shapes: np.ndarray, grid: Grid, radius: float = 0, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of an occurrence and a cell of the grid (row x width + column), without repeats.

    A point takes the cell under it, with those whose centres lie within `radius`, or else the nearest `count`.
    A polygon takes the cells whose centres it covers, at least one; a line, those that it crosses.
    """
    parts, owners = shapely.get_parts(shapes, return_index=True)
    present = ~shapely.is_empty(parts)
    parts, owners = parts[present], owners[present]
    anchors = shapely.get_coordinates(shapely.point_on_surface(parts))
    rows, cols = grid.cells(anchors)
    points = shapely.get_dimensions(parts) == 0
    plain = points & (not radius and count == 1)
    found, total = [(owners[plain], rows[plain], cols[plain])], 0
    for part in np.flatnonzero(~plain):
        if not points[part]:
            cells = _under(parts[part], grid, (rows[part : part + 1], cols[part : part + 1]))
            cells = _within(grid, cells, grid.xy(*cells), radius) if radius else cells
        elif radius:
            cells = _within(grid, (rows[part : part + 1], cols[part : part + 1]), anchors[part : part + 1], radius)
        else:
            cells = _block(grid, anchors[part], count)
        found.append((np.full(len(cells[0]), owners[part]), *cells))
        _check_size(total := total + len(cells[0]), MOST_DEPOSIT_CELLS)
    owners, rows, cols = map(np.concatenate, zip(*found, strict=True))
    inside = grid.holds(rows, cols)
    pairs = np.unique(np.column_stack([owners, rows * grid.shape[1] + cols])[inside], axis=0)
    return pairs[:, 0], pairs[:, 1]


def leaders(size: int, owners: np.ndarray, cells: np.ndarray, names: np.ndarray) -> np.ndarray:
    """For each occurrence, the first of those joined to it by shared cells or by a name (a code, or -1)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    named = np.unique(owners[names[owners] >= 0])
    cell_nodes = size + np.unique(cells, return_inverse=True)[1]
    name_nodes = size + len(cells) + names[named]
    nodes = size + len(cells) + names.max() + 1
    ends = np.concatenate([owners, named]), np.concatenate([cell_nodes, name_nodes])
    _, labels = connected_components(coo_array((np.ones(len(ends[0])), ends), shape=(nodes, nodes)), directed=False)
    _, first, members = np.unique(labels[:size], return_index=True, return_inverse=True)
    return first[members]


def _under(shape: shapely.Geometry, grid: Grid, anchor: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    west, south, east, north = shape.bounds
    rows, cols = _box(grid, grid.cells(np.array([[west, north], [east, south]])), 0)
    if rows.start >= rows.stop or cols.start >= cols.stop:
        return anchor
    is_line = shapely.get_dimensions(shape) == 1
    down, across = np.nonzero(
        crossed(shape, grid, (rows, cols)) if is_line else Areas.of(np.array([shape]), grid).cover((rows, cols))
    )
    return (down + rows.start, across + cols.start) if len(down) else anchor


def _within(
    grid: Grid, cells: tuple[np.ndarray, np.ndarray], xy: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.spatial import KDTree

    reach = int(1.25 * radius / min(sizes.min() for sizes in grid.row_metres)) + 1
    rows, cols = _box(grid, cells, reach)
    if rows.start >= rows.stop or cols.start >= cols.stop:
        return cells
    chords, _ = KDTree(grid.ruler.points(xy)).query(grid.points((rows, cols)))
    down, across = np.nonzero(chords <= grid.ruler.chord(radius) * (1 + 1e-9))
    return np.append(down + rows.start, cells[0]), np.append(across + cols.start, cells[1])


def _block(grid: Grid, xy: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Around the nearest cell corner for an even count, so that 32 is 6 x 6 without its corners."""
    row, col = (int(np.floor(position + 0.5 * (count % 2 == 0))) for position in grid.positions(xy))
    reach, shift = int(np.sqrt(count)) + 1, 0.5 * (count % 2 == 0)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    nearest = np.argsort((down + shift) ** 2 + (across + shift) ** 2, kind="stable")[:count]
    return row + down[nearest], col + across[nearest]


def _box(grid: Grid, cells: tuple[np.ndarray, np.ndarray], reach: int) -> tuple[slice, slice]:
    rows, cols = (
        slice(max(int(line.min()) - reach, 0), min(int(line.max()) + reach + 1, end))
        for line, end in zip(cells, grid.shape, strict=True)
    )
    _check_size(max(rows.stop - rows.start, 0) * max(cols.stop - cols.start, 0), LARGEST_BOX)
    return rows, cols


def _check_size(cells: int, limit: int) -> None:
    if cells > limit:
        raise InputError(f"the deposits spread over more than {limit:,} cells. Give smaller ones, or a coarser grid.")
