"""Models fitted once without each fold, so that every training row has one that never saw its target."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

MOST_ROUNDS = 1000
PATIENCE = 15


@dataclass(frozen=True)
class InnerFolds:
    """The rows' folds and weights, and how to run LightGBM on them."""

    fold: np.ndarray
    place: np.ndarray  # the first row at each row's place
    weight: np.ndarray
    seed: int
    threads: int

    @property
    def count(self) -> int:
        return int(self.fold.max()) + 1

    def keeping_places_whole(self) -> InnerFolds:
        """Among rows at one place, the mean of the others betrays a row's own target. Trees that learn this
        would pass a test on other rows of that place."""
        kept, fold = np.unique(self.fold[self.place], return_inverse=True)
        return replace(self, fold=fold) if len(kept) > 1 else self

    @property
    def lightgbm(self) -> dict[str, Any]:
        steady = {"force_row_wise": True, "deterministic": True, "seed": self.seed}
        return {"verbose": -1, "num_threads": self.threads, **steady}


@dataclass(frozen=True)
class FoldTrees:
    """Boosters that all stop at the round with the least error out of fold."""

    boosters: list[Any]
    threads: int

    @classmethod
    def fit(
        cls, features: np.ndarray, y: np.ndarray, categories: list[int], folds: InnerFolds, **params: Any
    ) -> FoldTrees:
        import lightgbm

        params = folds.lightgbm | {"metric": "l2"} | params
        weight = folds.weight if np.ptp(folds.weight) else None
        rows = lightgbm.Dataset(features, y, weight=weight, categorical_feature=categories or "auto", params=params)
        splits = [(np.flatnonzero(folds.fold != k), np.flatnonzero(folds.fold == k)) for k in range(folds.count)]
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        found: Any = lightgbm.cv(params, rows, MOST_ROUNDS, folds=splits, callbacks=[stop], return_cvbooster=True)
        return cls([booster.free_dataset() for booster in found["cvbooster"].boosters], folds.threads)

    def each(self, features: np.ndarray) -> np.ndarray:
        """Predictions shaped (fold, row)."""
        return np.array([booster.predict(features, num_threads=self.threads) for booster in self.boosters])

    def out_of_fold(self, features: np.ndarray, fold: np.ndarray) -> np.ndarray:
        values = np.empty(len(fold))
        for k, booster in enumerate(self.boosters):
            values[fold == k] = booster.predict(features[fold == k], num_threads=self.threads)
        return values

    def gains(self) -> np.ndarray:
        return np.sum([booster.feature_importance("gain") for booster in self.boosters], axis=0)


@dataclass(frozen=True)
class FoldRidge:
    slopes: np.ndarray  # (fold, column)
    levels: np.ndarray

    @classmethod
    def fit(cls, design: np.ndarray, y: np.ndarray, folds: InnerFolds) -> FoldRidge:
        from sklearn.linear_model import Ridge, RidgeCV

        some = slice(None, None, len(y) // 20_000 + 1)
        alpha = RidgeCV(np.logspace(-2, 4, 7)).fit(design[some], y[some], folds.weight[some]).alpha_
        kept = [folds.fold != k for k in range(folds.count)]
        fits = [Ridge(alpha).fit(design[rows], y[rows], folds.weight[rows]) for rows in kept]
        return cls(np.array([fit.coef_ for fit in fits]), np.array([fit.intercept_ for fit in fits]))

    def each(self, design: np.ndarray) -> np.ndarray:
        # Not through BLAS, whose last digit for a row depends on the rows beside it.
        return np.einsum("kc,rc->kr", self.slopes, design) + self.levels[:, None]
