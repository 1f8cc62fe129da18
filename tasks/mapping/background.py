"""Background cells, drawn without repeats from a grid of any size."""

from collections.abc import Callable, Iterable

import numpy as np

from deadzone.tasks.evidence.grid import Grid, Window

EFFORT_SHARE = 0.8  # of a background, that is drawn from the sites where people looked


def draw_background(
    grid: Grid,
    windows: Iterable[Window],
    weights: Callable[[Window], np.ndarray],
    taken: np.ndarray,
    count: int,
    seed: int | tuple[int, ...],
) -> np.ndarray:
    """Up to `count` cells that are not `taken`, each as likely as its weight times its area.

    Every cell runs a race at the speed of its weight, for an exponential length. The first `count`
    to finish are a weighted sample, and only the leaders so far are kept.
    """
    generator = np.random.default_rng(seed)
    cells, times, slowest = np.empty(0, np.int64), np.empty(0), np.inf
    for rows, cols in windows:
        speeds = weights((rows, cols))
        if grid.ruler.spherical:
            speeds = speeds * grid.row_areas(rows)[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            finishes = generator.standard_exponential(speeds.shape) / np.abs(speeds)
        leading = np.flatnonzero(finishes < slowest)
        found = (leading // speeds.shape[1] + rows.start) * grid.shape[1] + leading % speeds.shape[1] + cols.start
        free = ~np.isin(found, taken)
        cells, times = np.append(cells, found[free]), np.append(times, finishes.ravel()[leading[free]])
        if len(cells) > count:
            first = np.argpartition(times, count)[:count]
            cells, times = cells[first], times[first]
            slowest = times.max()
    return np.sort(cells)
