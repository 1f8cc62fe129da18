"""Prediction intervals from the errors of rows that were left out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from deadzone.errors import InputError
from deadzone.tasks.boosting.cross_fitting import InnerFolds
from deadzone.tasks.boosting.neighbours import nearest_others

MOST_ROWS = 40_000
PAIRS_AT_EACH_SPACING = 2000
USUAL_GAP = 0.95  # the quantile of the distances to the nearest sample up to which left-out errors speak
FEWEST_ROWS_TO_SHAPE = 200


@dataclass(frozen=True)
class Intervals:
    """Split conformal intervals, in units of a learnt error size, that widen by the variogram away from samples."""

    trees: Any
    least_size: float
    ratios: np.ndarray  # sorted errors over their expected sizes, of rows that `trees` did not see
    gaps: np.ndarray
    variances: np.ndarray  # what each gap to the nearest sample adds

    @classmethod
    def fit(
        cls, errors: np.ndarray, clues: np.ndarray, points: np.ndarray, field: np.ndarray, folds: InnerFolds
    ) -> Intervals:
        import lightgbm

        random = np.random.default_rng(folds.seed)
        rows = random.permutation(np.flatnonzero(folds.weight > 0.01))
        rows = rows[np.argsort(pd.factorize(folds.place[rows])[0], kind="stable")][:MOST_ROWS]  # places stay whole
        sizes = np.abs(errors) + 1e-9
        trees, least = None, sizes[rows].mean()
        if len(rows) >= FEWEST_ROWS_TO_SHAPE:
            taught, rows = np.array_split(rows, 2)
            params = folds.lightgbm | {"objective": "gamma", "num_leaves": 6, "min_data_in_leaf": 40, "max_bin": 63}
            least = 0.1 * np.median(sizes[taught])
            trees = lightgbm.train(params, lightgbm.Dataset(clues[taught], sizes[taught] + least, params=params), 40)
        ratios = np.sort(errors[rows] / _sizes(trees, least, clues[rows]))
        return cls(trees, least, ratios, *_added_variance(points, field, random))

    def rank(self, coverage: float) -> int:
        """Which of the sorted errors, from either end, bounds an interval."""
        return int((len(self.ratios) + 1) * (1 - coverage) / 2 + 1e-9)

    def margins(self, clues: np.ndarray, gaps: np.ndarray, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        """How far each interval reaches below and above its prediction."""
        if not 0 < coverage < 1:
            raise InputError(f"coverage is {coverage!r}. Give a share between 0 and 1, such as 0.9.")
        if (rank := self.rank(coverage)) < 1:
            raise InputError(
                f"{len(self.ratios)} rows left out cannot show where {coverage:.4g} of the errors lie. "
                "Ask for less coverage, or fit to more rows."
            )
        sizes = _sizes(self.trees, self.least_size, clues)
        far = ndtri((1 + coverage) / 2) * np.sqrt(np.interp(gaps, self.gaps, self.variances))
        below, above = max(-self.ratios[rank - 1], 0), max(self.ratios[-rank], 0)
        return np.hypot(below * sizes, far), np.hypot(above * sizes, far)


def _sizes(trees: Any, least: float, clues: np.ndarray) -> np.ndarray:
    return np.full(len(clues), least) if trees is None else np.maximum(trees.predict(clues, num_threads=1), least)


def _added_variance(points: np.ndarray, field: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """How much worse the nearest sample predicts beyond the usual gap, from ever thinner samples."""
    pairs, size = [], len(points)
    while size >= 2:
        # Thin samples are drawn many times, so that long gaps have enough pairs.
        for _ in range(np.clip(256 // size, 1, 16)):
            kept = random.choice(len(points), size, replace=False)
            gaps, others = (found[:PAIRS_AT_EACH_SPACING, 0] for found in nearest_others(points[kept], 1))
            pairs.append((gaps, (field[kept[: len(gaps)]] - field[kept[others]]) ** 2))
        size //= 2
    usual = np.quantile(pairs[0][0], USUAL_GAP)
    gaps, squares = np.hstack(pairs)
    distinct, codes, counts = np.unique(gaps, return_inverse=True, return_counts=True)
    rising = isotonic_regression(np.bincount(codes, squares) / counts, weights=counts).x
    rising = np.minimum(rising, 2 * field.var())  # that of two unrelated samples
    return distinct, np.maximum(rising - np.interp(usual, distinct, rising), 0)
