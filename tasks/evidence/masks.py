"""The ground on which a model can be used."""

import numpy as np

from deadzone.tasks.evidence.grid import Grid, Window


def valid_ground(boundary: np.ndarray | None, grid: Grid, window: Window, *layers: np.ndarray) -> np.ndarray:
    """The cells that have a value in every layer, and whose centres lie in the boundary's polygons."""
    valid = np.ones((window[0].stop - window[0].start, window[1].stop - window[1].start), dtype=bool)
    if boundary is not None:
        from deadzone.tasks.evidence.shapes import covered

        valid = covered(boundary, grid, window)
    for values in layers:
        valid &= ~np.isnan(values)
    return valid
