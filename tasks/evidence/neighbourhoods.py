"""The cells within a ground radius of a cell; their mean; and the horizontal gradient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from deadzone.errors import InputError
from deadzone.tasks.compiled import compiled
from deadzone.tasks.evidence.grid import Grid, Window

MOST_CELLS_IN_RADIUS = 1000
LARGEST_SCALE_CHANGE = 0.05  # along a row, where the middle column's cell size stands for all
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
    known, spans = ~np.isnan(padded), around.spans(grid, window[0])

    def sums(values: np.ndarray) -> np.ndarray:
        return _sums(np.pad(np.cumsum(values, axis=1, dtype=float), ((0, 0), (1, 0))), spans, around.halo[1])

    totals = sums(np.where(known, padded, 0))
    counts = np.maximum(2 * spans + 1, 0).sum(axis=1, keepdims=True) if known.all() else sums(known)
    return np.where(around.inner(known), totals / np.maximum(counts, 1), np.nan)


@compiled
def _sums(running: np.ndarray, spans: np.ndarray, halo: int) -> np.ndarray:
    """Each row of a neighbourhood is the difference of two running sums."""
    out = np.zeros((len(spans), running.shape[1] - 1 - 2 * halo))
    for row in range(len(spans)):
        line = out[row]
        for offset, span in enumerate(spans[row]):
            if span >= 0:
                ends, starts = running[row + offset, halo + span + 1 :], running[row + offset, halo - span :]
                for col in range(len(line)):
                    line[col] += ends[col] - starts[col]
    return out


def gradient(grid: Grid, window: Window, padded: np.ndarray) -> np.ndarray:
    """The steepest change a metre: central differences, and one-sided ones beside no data."""
    widths, heights = (sizes[window[0], None] for sizes in grid.row_metres)
    values = padded.astype(float)
    middle = values[1:-1, 1:-1]

    def change(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        steps = (after - before) / 2
        if (gaps := np.isnan(steps)).any():
            first, own, last = before[gaps], middle[gaps], after[gaps]
            steps[gaps] = np.where(np.isnan(first), last - own, own - first)
        return steps

    east, south = change(values[1:-1, :-2], values[1:-1, 2:]), change(values[:-2, 1:-1], values[2:, 1:-1])
    steepest = np.sqrt((east / widths) ** 2 + (south / heights) ** 2)
    steepest[np.isnan(middle)] = np.nan
    return steepest
