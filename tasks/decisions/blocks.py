"""Whether one regression model's errors are smaller than another's, when near errors are alike."""

from __future__ import annotations

import numpy as np

HALVINGS = 4
SMALLEST_BLOCK = 2


def spatial_blocks(points: np.ndarray) -> list[np.ndarray]:
    """The rows of up to 16 compact blocks of about equal size, each halved across its longest side."""
    blocks = [np.arange(len(points))]
    for _ in range(HALVINGS):
        if min(map(len, blocks)) >= 2 * SMALLEST_BLOCK:
            sides = [points[rows, np.ptp(points[rows], axis=0).argmax()] for rows in blocks]
            ordered = [rows[np.argsort(side, kind="stable")] for rows, side in zip(blocks, sides, strict=True)]
            blocks = [half for rows in ordered for half in np.array_split(rows, 2)]
    return blocks


def block_p_value(gaps: np.ndarray, blocks: list[np.ndarray]) -> float:
    """Two-sided, that the mean of `gaps` is 0. Blocks are the units, because neighbouring rows are not independent."""
    from scipy.special import stdtr

    means = np.array([gaps[rows].mean() for rows in blocks])
    if np.ptp(means) == 0:
        return float(len(means) < 2 or means[0] == 0)
    return float(2 * stdtr(len(means) - 1, -abs(means.mean()) / means.std(ddof=1) * np.sqrt(len(means))))
