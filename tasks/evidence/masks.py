"""The ground on which a model can be used."""

from collections.abc import Callable

import numpy as np

from deadzone.tasks.evidence.grid import Grid, Window


def valid_ground(
    inside: Callable[[Window], np.ndarray] | None, grid: Grid, window: Window, *layers: np.ndarray
) -> np.ndarray:
    """The cells that have a value in every layer, and whose centres lie inside the boundary."""
    shape = [span.stop - span.start for span in window]
    valid = np.ones(shape, dtype=bool) if inside is None else inside(window)
    for values in layers:
        valid &= ~np.isnan(values)
    return valid
