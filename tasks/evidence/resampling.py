"""Resampling that never takes no data for a value, and gives a cell the same value in any window.

A cell's value is the mean of the source under a box of the cell's size. A box of one source cell
is bilinear interpolation, so one rule serves for finer and for coarser grids.
"""

import numpy as np

from deadzone.tasks.compiled import compiled
from deadzone.tasks.evidence.grid import EDGE_ROUNDING, Grid, Read, Window, transformer

PATCH = 512
LATTICE_STEPS = (16, 4)  # positions are projected on a lattice, and interpolated in between
LARGEST_POSITION_ERROR = 1e-3  # of a source cell
AVERAGED_FROM = 1.1  # source cells across one cell
MOST_CELLS_READ = 2**23


def resample(read: Read, source: Grid, grid: Grid, window: Window, dtype: np.dtype, nearest: bool) -> np.ndarray:
    rows, cols = window
    values = np.full((rows.stop - rows.start, cols.stop - cols.start), np.nan, dtype)
    for top in range(0, values.shape[0], PATCH):
        for left in range(0, values.shape[1], PATCH):
            patch = values[top : top + PATCH, left : left + PATCH]
            lattice, step = _lattice(source, grid, (rows.start + top, cols.start + left), patch.shape, nearest)
            _fill(read, source.shape, lattice, step, nearest, patch)
    return values


def _lattice(
    source: Grid, grid: Grid, corner: tuple[int, int], shape: tuple[int, ...], nearest: bool
) -> tuple[np.ndarray, int]:
    """At every `step`th cell: its row and column in the source, and the height and width of its box."""
    # The smallest error could put a cell on the wrong side of a contact.
    for step in (1,) if nearest and transformer(grid.crs, source.crs) else (*LATTICE_STEPS, 1):
        rows, cols = (
            first + step * np.arange(max(-(-n // step), 2) + 1) for first, n in zip(corner, shape, strict=True)
        )
        with np.errstate(invalid="ignore"):
            positions = np.array(source.positions(source.adopt(grid.xy(rows[:, None], cols), grid.crs)))
            positions[~np.isfinite(positions)] = np.nan
        boxes = np.hypot(*np.gradient(positions, step, axis=(1, 2)))
        # Linear interpolation errs by an eighth of the second difference.
        error = sum(np.abs(np.diff(positions, 2, axis=axis)).max() for axis in (1, 2)) / 8
        if error < LARGEST_POSITION_ERROR and boxes.prod(axis=0).max() * step**2 < MOST_CELLS_READ:
            break
    if (known := boxes[np.isfinite(boxes)]).size:  # where longitudes start again, a step is no cell size
        boxes = np.fmin(boxes, 10 * np.quantile(known[::7], 0.9))
    return np.concatenate([positions, np.where((boxes > AVERAGED_FROM) & (not nearest), boxes, 1.0)]), step


def _fill(read: Read, shape: tuple[int, int], lattice: np.ndarray, step: int, nearest: bool, out: np.ndarray) -> None:
    """Read the source under a lattice, in parts if it is much finer than the grid."""
    lows = np.fmin.reduce(lattice[:2] - lattice[2:] / 2, axis=(1, 2))
    highs = np.fmax.reduce(lattice[:2] + lattice[2:] / 2, axis=(1, 2))
    first, last = np.floor(lows - 1).clip(0, shape), np.ceil(highs + 1).clip(0, shape)
    if not (out.size and (first < last).all()):
        return
    if np.prod(last - first) > MOST_CELLS_READ and max(lattice.shape[1:]) > 2:
        if lattice.shape[1] >= lattice.shape[2]:
            half = lattice.shape[1] // 2
            parts = (lattice[:, : half + 1], out[: half * step]), (lattice[:, half:], out[half * step :])
        else:
            half = lattice.shape[2] // 2
            parts = (lattice[:, :, : half + 1], out[:, : half * step]), (lattice[:, :, half:], out[:, half * step :])
        for nodes, cells in parts:
            _fill(read, shape, nodes, step, nearest, cells)
        return
    values = read(*(slice(int(start), int(stop)) for start, stop in zip(first, last, strict=True)))
    shifted = lattice - np.array([*first, 0, 0])[:, None, None]
    out[:] = _sample(values, np.ascontiguousarray(shifted), step, nearest, *out.shape)


@compiled
def _sample(source: np.ndarray, lattice: np.ndarray, step: int, nearest: bool, height: int, width: int) -> np.ndarray:
    out = np.empty((height, width), source.dtype)
    last_row, last_col = source.shape[0] - 1, source.shape[1] - 1
    for row in range(height):
        i, down = row // step, (row % step) / step
        for j in range((width + step - 1) // step):
            v0 = lattice[0, i, j] + down * (lattice[0, i + 1, j] - lattice[0, i, j])
            u0 = lattice[1, i, j] + down * (lattice[1, i + 1, j] - lattice[1, i, j])
            dv = (lattice[0, i, j + 1] + down * (lattice[0, i + 1, j + 1] - lattice[0, i, j + 1]) - v0) / step
            du = (lattice[1, i, j + 1] + down * (lattice[1, i + 1, j + 1] - lattice[1, i, j + 1]) - u0) / step
            tall, wide = lattice[2, i, j], lattice[3, i, j]
            interpolated = tall == 1 and wide == 1 and not nearest
            for k in range(min(step, width - j * step)):
                v, u, value = v0 + k * dv, u0 + k * du, np.nan
                if interpolated and 0.5 <= v < last_row + 0.5 and 0.5 <= u < last_col + 0.5:
                    top, left = int(v - 0.5), int(u - 0.5)
                    low, right = v - 0.5 - top, u - 0.5 - left
                    above = source[top, left] * (1 - right) + source[top, left + 1] * right
                    below = source[top + 1, left] * (1 - right) + source[top + 1, left + 1] * right
                    value = above + low * (below - above)
                if np.isnan(value):
                    if tall > 1 or wide > 1:
                        value = _box_mean(source, v, u, tall, wide, 0.5)
                    elif 0 <= v + EDGE_ROUNDING < last_row + 1 and 0 <= u + EDGE_ROUNDING < last_col + 1:
                        value = source[int(v + EDGE_ROUNDING), int(u + EDGE_ROUNDING)]
                        if interpolated and not np.isnan(value):
                            value = _box_mean(source, v, u, 1.0, 1.0, 0.0)
                out[row, j * step + k] = value
    return out


@compiled
def _box_mean(source: np.ndarray, v: float, u: float, tall: float, wide: float, least_share: float) -> float:
    """The mean under a box, by area, if at least this share of it has values."""
    if np.isnan(v + u):
        return np.nan
    top, bottom = max(v - tall / 2, 0.0), min(v + tall / 2, source.shape[0])
    left, right = max(u - wide / 2, 0.0), min(u + wide / 2, source.shape[1])
    total = covered = 0.0
    for row in range(int(top), int(np.ceil(bottom))):
        height = min(row + 1, bottom) - max(row, top)
        for col in range(int(left), int(np.ceil(right))):
            if not np.isnan(source[row, col]):
                area = height * (min(col + 1, right) - max(col, left))
                total += area * source[row, col]
                covered += area
    return total / covered if covered >= least_share * tall * wide * (1 - 1e-6) else np.nan
