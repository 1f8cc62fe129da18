"""Percentiles of a layer of any size, in two passes and bounded memory."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deadzone.tasks.evidence.grid import Grid, Read, Window

SKETCH = 2**20
KNOTS = 2**14


@dataclass(frozen=True)
class Distribution:
    """The exact share of the ground below, and up to, each of many values that the layer holds.

    A value that many cells share is always among these knots. Between two lies under 0.02% of the cells.
    """

    knots: np.ndarray
    below: np.ndarray
    up_to: np.ndarray

    @classmethod
    def of(cls, grid: Grid, windows: Iterable[Window], read: Read, cells: int) -> Distribution:
        """`cells` is how many have values."""
        windows, stride = list(windows), cells // SKETCH + 1
        parts = []
        for window in windows:
            values = _ordered(read(*window))
            parts += [values[::stride].copy(), values[-1:].copy()]
        sketch = np.sort(np.concatenate(parts))
        knots = np.unique(np.append(sketch[:: len(sketch) // KNOTS + 1], sketch[-1]))
        below, up_to = np.zeros((2, len(knots)))
        for window in windows:
            values = read(*window)
            if grid.ruler.spherical:  # cells differ in area
                known = ~np.isnan(values)
                order = np.argsort(values[known], kind="stable")
                areas = np.broadcast_to(grid.row_areas(window[0])[:, None], values.shape)[known][order]
                values, running = values[known][order], np.append(0, np.cumsum(areas))
            else:
                values, running = _ordered(values), None
            for total, counts in ((below, values.searchsorted(knots)), (up_to, values.searchsorted(knots, "right"))):
                total += counts if running is None else running[counts]
        return cls(knots.astype(float), below / up_to[-1], up_to / up_to[-1])

    def percentiles(self, values: np.ndarray) -> np.ndarray:
        """The percentage of the ground with a lower value. Ties count half."""
        known, shares = np.flatnonzero(~np.isnan(values)), np.full(values.size, np.nan, np.float32)
        rising = known[values.ravel()[known].argsort()]  # which spares `interp` a search for each
        shares[rising] = np.interp(values.ravel()[rising], *self._curve)
        return shares.reshape(values.shape)

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        return self.knots[np.searchsorted(self.up_to, shares - 1e-12).clip(max=len(self.knots) - 1)]

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        """A tie is a step, whose foot and top lie a hair to either side of its value."""
        hair = np.maximum(np.abs(np.spacing(self.knots)), 1e-200)
        values = np.column_stack([self.knots - hair, self.knots, self.knots + hair])
        shares = np.column_stack([self.below, (self.below + self.up_to) / 2, self.up_to])
        return values.ravel(), 100 * shares.ravel()


def _ordered(values: np.ndarray) -> np.ndarray:
    return np.sort(values[~np.isnan(values)])


def classes(values: np.ndarray, breaks: list[float]) -> np.ndarray:
    """1 up to and including the first break, 2 up to the second, and so on."""
    return np.where(np.isnan(values), np.nan, np.searchsorted(np.array(breaks, values.dtype), values) + 1)
