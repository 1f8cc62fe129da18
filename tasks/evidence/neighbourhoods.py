"""The cells within a ground radius of a cell; their mean; and the horizontal gradient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from deadzone.errors import InputError
from deadzone.tasks.compiled import compiled
from deadzone.tasks.evidence.grid import Grid, Window

MOST_CELLS_IN_RADIUS = 1000
LARGEST_SCALE_CHANGE = 0.05  # along a row, where the middle column's cell size stands for all
COLUMNS_IN_CACHE = 512
RIM_ROUNDING = 1 + 1e-9  # a cell at exactly the radius is inside


@dataclass(frozen=True)
class Neighbourhood:
    """A circle, or a square with sides of twice the radius. In degrees it takes more columns nearer the pole."""

    radius: float
    square: bool
    halo: tuple[int, int]  # the most rows and columns that it reaches

    @classmethod
    def on(cls, grid: Grid, radius: float, square: bool = False) -> Neighbourhood:
        check_even_scale(grid)
        widths, heights = grid.row_metres
        rows, cols = (int(radius * RIM_ROUNDING / sizes.min()) for sizes in (heights, widths))
        if max(rows, cols) > MOST_CELLS_IN_RADIUS:
            raise InputError(
                f"a radius of {radius:,.0f} m is {max(rows, cols):,} cells, and the limit is "
                f"{MOST_CELLS_IN_RADIUS:,}. Give a smaller radius or a coarser grid."
            )
        return cls(radius, square, (rows, cols))

    def spans(self, grid: Grid, rows: slice) -> np.ndarray:
        """For each row, and each row around it: how many columns to either side are inside, or -1."""
        widths, heights = grid.row_metres
        own = np.arange(rows.start, rows.stop)[:, None]
        around = own + np.arange(-self.halo[0], self.halo[0] + 1)
        others = around.clip(0, grid.shape[0] - 1)
        apart = np.abs(around - own) * (heights[own] + heights[others]) / 2
        radius = self.radius * RIM_ROUNDING
        reach = radius if self.square else np.sqrt(np.maximum(radius**2 - apart**2, 0))
        spans = np.minimum(reach / np.sqrt(widths[own] * widths[others]), self.halo[1]).astype(np.int64)
        return np.where(apart <= radius, spans, -1)

    def inner(self, padded: np.ndarray) -> np.ndarray:
        rows, cols = self.halo
        return padded[rows : padded.shape[0] - rows, cols : padded.shape[1] - cols]


def check_even_scale(grid: Grid) -> None:
    rows, cols = (np.linspace(0, length - 1, 5) for length in grid.shape)
    sizes = np.reshape(grid.cell_metres(rows[:, None], cols), (2, 5, 5))
    if (change := np.abs(sizes / sizes[:, :, 2:3] - 1).max()) > LARGEST_SCALE_CHANGE:
        raise InputError(
            f"the grid's scale changes by {change:.0%} from its middle to its sides, too much for lengths on the "
            'ground. Give [evidence.grid] a crs made for this area, or "EPSG:4326".'
        )


def mean(around: Neighbourhood, grid: Grid, window: Window, padded: np.ndarray) -> np.ndarray:
    """The mean of the cells that have values. A cell that has none keeps none."""
    return np.where(np.isnan(around.inner(padded)), np.nan, _mean_of_known(around, grid, window, padded))


def filled(around: Neighbourhood, grid: Grid, window: Window, padded: np.ndarray) -> np.ndarray:
    """A cell that has no value gets the mean of those around it."""
    return np.where(np.isnan(own := around.inner(padded)), _mean_of_known(around, grid, window, padded), own)


def _mean_of_known(around: Neighbourhood, grid: Grid, window: Window, padded: np.ndarray) -> np.ndarray:
    spans, known = around.spans(grid, window[0]), ~np.isnan(padded)
    totals = _sums(np.where(known, padded, 0), spans, around.halo[1], np.zeros(1))
    if known.all():
        return totals / np.maximum(2 * spans + 1, 0).sum(axis=1, keepdims=True)
    counts = _sums(known, spans, around.halo[1], np.zeros(1, np.float32))  # exact: a neighbourhood has under 2²⁴ cells
    return np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)


@compiled
def _sums(values: np.ndarray, spans: np.ndarray, halo: int, like: np.ndarray) -> np.ndarray:
    """Each row of a neighbourhood is the difference of two running sums, in the precision of `like`."""
    running = np.zeros((len(values), values.shape[1] + 1), like.dtype)
    for row in range(len(values)):
        total = like[0]
        for col in range(values.shape[1]):
            total += values[row, col]
            running[row, col + 1] = total
    out = np.zeros((len(spans), values.shape[1] - 2 * halo), like.dtype)
    for left in range(0, out.shape[1], COLUMNS_IN_CACHE):
        for row in range(len(spans)):
            line = out[row, left : left + COLUMNS_IN_CACHE]
            for offset, span in enumerate(spans[row]):
                if span >= 0:
                    sums = running[row + offset]
                    ends, starts = sums[left + halo + span + 1 :], sums[left + halo - span :]
                    for col in range(len(line)):
                        line[col] += ends[col] - starts[col]
    return out


def gradient(grid: Grid, window: Window, padded: np.ndarray) -> np.ndarray:
    """The steepest change a metre: central differences, and one-sided ones beside no data."""
    return _steepest(padded, *(sizes[window[0]] for sizes in grid.row_metres))


@compiled
def _steepest(padded: np.ndarray, widths: np.ndarray, heights: np.ndarray) -> np.ndarray:
    out = np.empty((padded.shape[0] - 2, padded.shape[1] - 2), padded.dtype)
    for row in range(len(out)):
        above, own, below, line = padded[row], padded[row + 1], padded[row + 2], out[row]
        width, height = widths[row], heights[row]
        for col in range(len(line)):
            east = _step(own[col], own[col + 1], own[col + 2]) / width
            south = _step(above[col + 1], own[col + 1], below[col + 1]) / height
            line[col] = np.nan if np.isnan(own[col + 1]) else np.sqrt(east * east + south * south)
    return out


@compiled
def _step(before: float, own: float, after: float) -> float:
    first, last = np.float64(own if np.isnan(before) else before), np.float64(own if np.isnan(after) else after)
    return (last - first) / ((not np.isnan(before)) + (not np.isnan(after)))
