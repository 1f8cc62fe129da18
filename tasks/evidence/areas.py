"""The cells whose centres lie in polygons.

GDAL's rasterize takes each vertex as a Python object, which costs ten times the filling itself.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from deadzone.tasks.compiled import compiled
from deadzone.tasks.evidence.grid import Grid, Window


@dataclass(frozen=True)
class Areas:
    """Polygons in the rows and columns of one grid."""

    vertices: np.ndarray  # [row | column, vertex], ring after ring
    joined: np.ndarray  # whether an edge runs from each vertex to the next
    starts: np.ndarray  # each polygon's first vertex, and their end
    boxes: np.ndarray  # [least | greatest, row | column, polygon]
    values: np.ndarray

    @classmethod
    def of(cls, shapes: np.ndarray, grid: Grid, values: np.ndarray | None = None) -> Areas:
        """The polygons among these shapes, each with its shape's value, or with 1."""
        members, owners = shapely.get_parts(shapes, return_index=True)
        parts, wholes = shapely.get_parts(members, return_index=True)  # a collection may hold multi-part shapes
        kept = shapely.area(parts) > 0
        xy, rings = shapely.get_coordinates(shapely.get_rings(parts[kept]), return_index=True)
        vertices, starts = np.array(grid.positions(xy)), np.r_[0, shapely.get_num_coordinates(parts[kept]).cumsum()]
        boxes = np.array([extreme.reduceat(vertices, starts[:-1], axis=1) for extreme in (np.minimum, np.maximum)])
        given = np.ones(len(shapes)) if values is None else values
        return cls(
            vertices, np.diff(rings, append=-1) == 0, starts, boxes, given[owners[wholes[kept]]].astype(np.float32)
        )

    def fill(self, window: Window, elsewhere: float = np.nan) -> np.ndarray:
        """The value of the last polygon over each cell. A centre on an edge goes to the polygon south or west of it."""
        first, last = np.array([[span.start, span.stop] for span in window]).T
        near = np.flatnonzero(((first <= self.boxes[1].T) & (last >= self.boxes[0].T)).all(axis=1))
        counts = np.diff(self.starts)[near]
        edges = np.repeat(self.starts[near] - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        edges, owners = edges[self.joined[edges]], np.repeat(near, counts)[self.joined[edges]]
        cells = np.full(last - first, elsewhere, np.float32)
        crossings = _crossings(self.vertices, edges, owners, *first, *cells.shape)
        crossings.sort()
        _paint(crossings, self.values, cells)
        return cells

    def cover(self, window: Window) -> np.ndarray:
        return ~np.isnan(self.fill(window))


def categories(areas: Areas, elsewhere: float, grid: Grid, window: Window) -> np.ndarray:
    return areas.fill(window, elsewhere)


@compiled
def _crossings(
    vertices: np.ndarray, edges: np.ndarray, owners: np.ndarray, top: int, left: int, height: int, width: int
) -> np.ndarray:
    """Where edges cross the rows of centres, as (polygon · height + row) · (width + 1) + the next column."""
    crossings, count = np.empty(0, np.int64), 0
    for counting in (True, False):
        crossings, count = np.empty(count, np.int64), 0
        for at in range(len(edges)):
            # From its upper end, so that two polygons that share an edge round it alike.
            upper = edges[at] + (vertices[0, edges[at]] > vertices[0, edges[at] + 1])
            lower = 2 * edges[at] + 1 - upper
            v, u = vertices[0, upper], vertices[1, upper]
            down, across = vertices[0, lower] - v, vertices[1, lower] - u
            for row in range(
                max(int(np.ceil(v - 0.5)), top), min(int(np.ceil(vertices[0, lower] - 0.5)), top + height)
            ):
                if not counting:
                    col = min(max(int(np.floor((row + 0.5 - v) * across / down + u + 0.5)) - left, 0), width)
                    crossings[count] = (owners[at] * height + row - top) * (width + 1) + col
                count += 1
    return crossings


@compiled
def _paint(crossings: np.ndarray, values: np.ndarray, cells: np.ndarray) -> None:
    """In order, a polygon's crossings of a row enter it and leave it by turns."""
    height, width = cells.shape
    for at in range(0, len(crossings), 2):
        line, start = divmod(crossings[at], width + 1)
        cells[line % height, start : start + crossings[at + 1] - crossings[at]] = values[line // height]
