"""Kriging boost for one scale of the target: krige about three trends, blend, and boost what remains."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.optimize import nnls

from deadzone.tasks.boosting.cross_fitting import FoldRidge, FoldTrees, InnerFolds
from deadzone.tasks.boosting.kriging import SITES_AT_ONCE, Covariance, Patch
from deadzone.tasks.boosting.views import View, Viewpoint

FEATURES_IN_COVARIANCE = 8
FEWEST_LESSONS, MOST_LESSONS = 2000, 8000
CLOSEST = 3  # neighbours that the last trees see one by one
NOISE_OF_HALF_WEIGHT = 0.05  # of the target's variance
NEW = -1  # in place of a fold: the mean of all folds' models


class KrigedStack:
    """The trends are none, a ridge regression and boosted trees.

    A training row is treated exactly as a new one will be: its neighbours are other rows, and both its trend and
    their residuals come from the model of its own fold. Residuals out of the neighbours' folds would come from
    models that saw the row's target, and the last trees would learn to read it back.
    """

    def __init__(self, rows: View, y: np.ndarray, viewpoint: Viewpoint, folds: InnerFolds) -> None:
        self._y, self._spatial = y, len(viewpoint.centre)
        self._noise = NOISE_OF_HALF_WEIGHT * np.maximum(1 / folds.weight - 1, 0)
        categories, numbers = list(viewpoint.categories), list(viewpoint.numbers)
        self._models: tuple[FoldRidge, FoldTrees] | None = None
        self._telling, self.gains = np.arange(0), np.zeros(rows.trees.shape[1])
        if rows.design.shape[1]:
            trees = FoldTrees.fit(rows.trees, y, categories, folds, **_first_trees(rows.trees.shape[1]))
            self._models = FoldRidge.fit(rows.design, y, folds), trees
            self.gains = trees.gains()
            self._telling = np.argsort(-self.gains[numbers], kind="stable")[:FEATURES_IN_COVARIANCE]
        trends = self._trends(rows, folds.count)
        self._residuals, self._axes = y - trends, self._axes_of(rows)
        self._covariances = self._learn_covariances(rows, folds)
        members, variances = self._members(rows, trends[:, folds.fold, np.arange(len(y))], folds.fold)
        root = np.sqrt(folds.weight)
        self._blend = nnls((members * root).T, y * root)[0]
        blend, self.clues = self._clues(rows, members, variances, folds.fold)
        whole, self._folds = folds.keeping_places_whole(), folds.count
        self._last = FoldTrees.fit(self.clues, y - blend, categories, whole, **_last_trees(len(y)))
        self.left_out = blend + self._last.out_of_fold(self.clues, whole.fold)
        self.unexplained = self._residuals[min(1, len(trends) - 1), NEW]  # by a linear trend
        self._residuals = self._residuals[:, [NEW]]

    def predict(self, rows: View) -> tuple[np.ndarray, np.ndarray]:
        """The predictions, and the features that the last trees saw."""
        fold = np.full(len(rows.trees), NEW)
        members, variances = self._members(rows, self._trends(rows, self._folds)[:, NEW], fold)
        blend, clues = self._clues(rows, members, variances, fold)
        return blend + self._last.each(clues).mean(axis=0), clues

    def _trends(self, rows: View, folds: int) -> np.ndarray:
        """Shaped (trend, fold, row), with the mean of the folds as one more."""
        trends = [np.zeros((folds, len(rows.trees)))]
        if self._models is not None:
            trends += [self._models[0].each(rows.design), self._models[1].each(rows.trees)]
        return np.array([[*trend, trend.mean(axis=0)] for trend in trends])

    def _axes_of(self, rows: View) -> np.ndarray:
        return np.ascontiguousarray(np.vstack([rows.place, rows.design.T[self._telling]]))

    def _patch(self, rows: View, axes: np.ndarray, fold: np.ndarray, sites: Any) -> tuple[Patch, np.ndarray]:
        """Some sites, and the residuals around them, shaped (trend, neighbour, site)."""
        neighbours = rows.neighbours[sites]
        around = np.ascontiguousarray(self._residuals[:, fold[sites], neighbours.T])
        return Patch.of(self._axes, self._noise, neighbours, axes[:, sites], self._spatial), around

    def _learn_covariances(self, rows: View, folds: InnerFolds) -> list[Covariance]:
        size = np.clip(len(self._y) // 5, FEWEST_LESSONS, MOST_LESSONS)
        sample = np.random.default_rng(folds.seed).permutation(len(self._y))[:size]
        groups = np.split(sample, range(SITES_AT_ONCE, len(sample), SITES_AT_ONCE))
        patches = [self._patch(rows, self._axes, folds.fold, sites) for sites in groups]
        covariances = []
        for trend, residuals in enumerate(self._residuals):
            lessons = [
                (patch, around[trend], residuals[folds.fold[sites], sites], folds.weight[sites])
                for sites, (patch, around) in zip(groups, patches, strict=True)
            ]
            local = np.concatenate([own - around[:4].mean(axis=0) for _, around, own, _ in lessons])
            sill = np.mean(np.concatenate([own for _, _, own, _ in lessons]) ** 2) + 1e-12
            covariances.append(self._first_guess(np.mean(local**2) + 1e-12, sill, rows).fitted(lessons))
        return covariances

    def _first_guess(self, local: float, sill: float, rows: View) -> Covariance:
        """Lengths at which about the observed share of the variance lies within a neighbourhood."""
        terms, share = [1, len(rows.place) - self._spatial, len(self._telling)], min(local / sill, 1)
        rates = [np.repeat([0.3, 0.05, 0.003], terms) * share**2, np.repeat([0.3, 0.05, 0.03], terms) * share]
        return Covariance(np.array([0.3 * local, sill / 2, sill / 2]), np.array(rates))

    def _members(self, rows: View, trends: np.ndarray, fold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each trend with its kriged residual, then the last trend alone; and the kriging variances."""
        members, variances, axes = np.vstack([trends, trends[-1]]), np.empty_like(trends), self._axes_of(rows)
        for start in range(0, len(fold), SITES_AT_ONCE):
            sites = slice(start, start + SITES_AT_ONCE)
            patch, around = self._patch(rows, axes, fold, sites)
            for trend, covariance in enumerate(self._covariances):
                estimate, variances[trend, sites] = covariance.krige(patch, around[trend])
                members[trend, sites] += estimate
        return members, variances

    def _clues(
        self, rows: View, members: np.ndarray, variances: np.ndarray, fold: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The blend; and the features, with how the members and the neighbours differ from it."""
        blend = (self._blend[:, None] * members).sum(axis=0)
        says = self._residuals[-1, fold[:, None], rows.neighbours] + (members[-1] - blend)[:, None]
        summary = [says.mean(axis=1), says.std(axis=1), np.median(says, axis=1), np.median(says[:, :5], axis=1)]
        level = self._y[rows.neighbours].mean(axis=1) - blend
        clues = [rows.trees, blend, (members - blend).T, variances.T, rows.distances[:, :CLOSEST], says[:, :CLOSEST]]
        return blend, np.column_stack([*clues, *summary, level]).astype(np.float32)


def _first_trees(columns: int) -> dict[str, Any]:
    share = np.clip(np.sqrt(8 / columns), 0.3, 0.7) if columns > 5 else 1.0
    rate = 0.07 if columns > 5 else 0.15
    return {"learning_rate": rate, "num_leaves": 16, "min_data_in_leaf": 10, "feature_fraction": share}


def _last_trees(rows: int) -> dict[str, Any]:
    leaves = int(np.clip(rows // 700, 8, 63))
    return {"learning_rate": 0.1, "num_leaves": leaves, "extra_trees": True, "feature_fraction": 0.5, "max_bin": 63}
