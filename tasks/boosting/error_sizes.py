"""How large errors are at each distance from the samples, learnt from rows that were held out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

MOST_GROUPS, SMALLEST_GROUP = 10, 25


@dataclass(frozen=True)
class ErrorSizes:
    """Root mean square errors that never fall with the gap to the nearest sample, and are level beyond the last."""

    gaps: list[float]
    sizes: list[float]

    @classmethod
    def of(cls, errors: np.ndarray, gaps: np.ndarray) -> ErrorSizes:
        count = int(np.clip(len(gaps) // SMALLEST_GROUP, 1, MOST_GROUPS))
        groups = np.array_split(np.argsort(gaps, kind="stable"), count)
        squares = isotonic_regression([np.mean(errors[rows] ** 2) for rows in groups]).x
        least = 1e-3 * np.sqrt(squares[-1]) or 1e-300  # so that errors can be divided by their sizes
        return cls([float(np.median(gaps[rows])) for rows in groups], np.sqrt(squares).clip(min=least).tolist())

    def __call__(self, gaps: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(gaps, self.gaps, self.sizes))


def conformal_bound(ratios: np.ndarray, coverage: float) -> float:
    """What this share of new ratios will not pass in size; with too few to tell, the largest."""
    rank = min(int(np.ceil((len(ratios) + 1) * coverage)), len(ratios))
    return float(np.partition(np.abs(ratios), rank - 1)[rank - 1])
