"""The cells at the top of a map, and their connected pieces. The whole map is never held."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from deadzone.tasks.evidence.grid import Grid


@dataclass(frozen=True)
class TopCells:
    cells: np.ndarray  # row x width + column, rising
    scores: np.ndarray
    percentiles: np.ndarray

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, picked: np.ndarray) -> TopCells:
        return TopCells(self.cells[picked], self.scores[picked], self.percentiles[picked])


def pieces_of(cells: np.ndarray, width: int) -> np.ndarray:
    """A number for each cell's piece. Runs of cells along a row are joined where they touch, at a corner too."""
    spaced = cells + cells // width  # a gap between rows keeps a run from wrapping
    begins = np.append(True, np.diff(spaced) > 1)
    firsts, lasts = spaced[begins], spaced[np.append(begins[1:], True)]
    start = np.searchsorted(lasts, firsts + width)
    counts = np.searchsorted(firsts, lasts + width + 2, "right") - start
    above = np.repeat(np.arange(len(firsts)), counts)
    below = np.repeat(start - np.cumsum(counts) + counts, counts) + np.arange(len(above))
    graph = coo_array((np.ones(len(above), bool), (above, below)), shape=(len(firsts),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1][np.cumsum(begins) - 1])


def outline(rows: np.ndarray, cols: np.ndarray, grid: Grid) -> shapely.MultiPolygon:
    from rasterio.features import shapes

    window = slice(rows.min(), rows.max() + 1), slice(cols.min(), cols.max() + 1)
    inside = np.zeros((np.ptp(rows) + 1, np.ptp(cols) + 1), np.uint8)
    inside[rows - rows.min(), cols - cols.min()] = 1
    found = shapes(inside, inside, connectivity=4, transform=grid.transform_of(window))
    return shapely.MultiPolygon([shapely.geometry.shape(polygon) for polygon, _ in found])
