"""The ground on which a model can be used."""

from collections.abc import Callable

import numpy as np

from deadzone.tasks.evidence.grid import Grid, Window


def valid_ground(
    inside: Callable[[Window], np.ndarray] | None, grid: Grid, window: Window, *layers: np.ndarray, optional: int = 0
) -> np.ndarray:
    """The cells that have a value in every layer, and whose centres lie inside the boundary.

    Of the first `optional` layers, one is enough.
    """
    shape = [span.stop - span.start for span in window]
    valid = np.ones(shape, dtype=bool) if inside is None else inside(window)
    if optional:
        valid &= ~np.isnan(layers[:optional]).all(axis=0)
    for values in layers[optional:]:
        valid &= ~np.isnan(values)
    return valid
