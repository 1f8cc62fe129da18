"""The ground on which a model can be used."""

import numpy as np

from deadzone.tasks.evidence.areas import Areas
from deadzone.tasks.evidence.grid import Grid, Window


def valid_ground(boundary: Areas | None, grid: Grid, window: Window, *layers: np.ndarray) -> np.ndarray:
    """The cells that have a value in every layer, and whose centres lie in the boundary's polygons."""
    shape = [span.stop - span.start for span in window]
    valid = np.ones(shape, dtype=bool) if boundary is None else boundary.cover(window)
    for values in layers:
        valid &= ~np.isnan(values)
    return valid
