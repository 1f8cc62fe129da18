"""How sure an RMSE is, and whether one is smaller than another, when near errors are alike."""

from __future__ import annotations

import numpy as np
from scipy.special import stdtr, stdtrit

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
    return _p_value(_means(gaps, blocks))


def is_clearly_smaller(errors: np.ndarray, others: np.ndarray, blocks: list[np.ndarray], level: float) -> bool:
    """Each block counts alike however large its errors, or one rich patch would hide what all the others show."""
    own, rival = _means(errors**2, blocks), _means(others**2, blocks)
    gains = np.divide(rival - own, rival + own, out=np.zeros(len(blocks)), where=rival + own > 0)
    return bool(np.mean(errors**2) < np.mean(others**2) and gains.mean() > 0 and _p_value(gains) < level)


def rmse_interval(errors: np.ndarray, blocks: list[np.ndarray], confidence: float) -> np.ndarray:
    """Student's, on the logarithm of the mean square."""
    means, square = _means(errors**2, blocks), np.mean(errors**2)
    if len(blocks) < 2:
        return np.full(2, np.nan)
    return np.asarray(np.sqrt(square * np.exp(np.array([-1, 1]) * _margin(means, confidence) / (square or 1))))


def rmse_difference(
    errors: np.ndarray, others: np.ndarray, blocks: list[np.ndarray], confidence: float
) -> tuple[float, float, float, float]:
    """The first RMSE less the second, the ends of its interval, and its p-value."""
    own, rival = np.sqrt(np.mean(errors**2)), np.sqrt(np.mean(others**2))
    means = _means(errors**2 - others**2, blocks) / (own + rival or 1)
    means += own - rival - means.mean()  # blocks may differ by a row
    margin = _margin(means, confidence) if len(blocks) > 1 else np.nan
    return own - rival, own - rival - margin, own - rival + margin, _p_value(means)


def _means(values: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
    return np.array([values[rows].mean() for rows in blocks])


def _margin(means: np.ndarray, confidence: float) -> float:
    return float(stdtrit(len(means) - 1, (1 + confidence) / 2) * means.std(ddof=1) / np.sqrt(len(means)))


def _p_value(means: np.ndarray) -> float:
    if np.ptp(means) == 0:
        return float(len(means) < 2 or means[0] == 0)
    return float(2 * stdtr(len(means) - 1, -abs(means.mean()) / means.std(ddof=1) * np.sqrt(len(means))))
