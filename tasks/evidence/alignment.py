"""A layer's values on another grid: copied where the cells coincide, and otherwise resampled."""

import numpy as np

from deadzone.tasks.evidence.grid import Grid, Read, Window, transformer
from deadzone.tasks.evidence.resampling import resample

COINCIDENCE = 1e-4  # of a cell, anywhere on the grid


def align(read: Read, source: Grid, grid: Grid, window: Window, dtype: np.dtype, categorical: bool) -> np.ndarray:
    """A window of `grid`, from a `source` whose cells `read` gives."""
    if (origin := _coinciding_origin(source, grid)) is None:
        return resample(read, source, grid, window, dtype, categorical)
    wanted = [
        first + step * np.arange(span.start, span.stop) for (first, step), span in zip(origin, window, strict=True)
    ]
    rows, cols = (np.flatnonzero((line >= 0) & (line < end)) for line, end in zip(wanted, source.shape, strict=True))
    values = np.full((len(wanted[0]), len(wanted[1])), np.nan, dtype)
    if len(rows) and len(cols):
        found = read(*(slice(line.min(), line.max() + 1) for line in (wanted[0][rows], wanted[1][cols])))
        values[rows[0] : rows[-1] + 1, cols[0] : cols[-1] + 1] = found[:: origin[0][1], :: origin[1][1]]
    return values


def _coinciding_origin(source: Grid, grid: Grid) -> list[tuple[int, int]] | None:
    """For rows and for columns: the source's index of the grid's first, and whether it counts up or down."""
    if transformer(grid.crs, source.crs) is not None:
        return None
    rows, cols = np.array([0, grid.shape[0], 0]), np.array([0, 0, grid.shape[1]])
    found = np.array(source.positions(source.adopt(grid.xy(rows, cols), grid.crs))) - 0.5
    firsts = np.round(found[:, 0])
    steps = np.where([found[0, 1] > found[0, 0], found[1, 2] > found[1, 0]], 1, -1)
    if np.abs(found - (firsts[:, None] + steps[:, None] * [rows, cols])).max() > COINCIDENCE:
        return None
    return [(int(first), int(step)) for first, step in zip(firsts, steps, strict=True)]
