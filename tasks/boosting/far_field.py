"""What kriging boost turns to away from its samples: a model that is judged on whole clusters held out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from deadzone.tasks.boosting.cross_fitting import InnerFolds
from deadzone.tasks.boosting.error_sizes import ErrorSizes, conformal_bound
from deadzone.tasks.boosting.intervals import USUAL_GAP
from deadzone.tasks.boosting.neighbours import nearest_others
from deadzone.tasks.boosting.views import View, Warp
from deadzone.tasks.boosting.wide_kriging import Positions, WideKriging
from deadzone.tasks.learners.scoring import one_blas_thread
from deadzone.tasks.validation.matching import PlaceTree, deal, held_out_gaps

MOST_ROWS, FEWEST_PLACES = 1000, 20
SCALES = ((5, 5), (15, 5), (60, 5))  # clusters, and the folds that they are dealt into
TREES, TREES_OF_A_FOLD, MOST_COLUMNS_TRIED = 64, 5, 12
LARGEST_SHARE = 0.75


@dataclass(frozen=True)
class FarField:
    """A blend of extra trees and wide kriging, on rows spread over the whole area."""

    trees: Any
    kriging: WideKriging
    warp: Warp
    reach: float  # of the places
    place_is_feature: bool
    lift: float  # which undoes the logarithm's bias
    tree_share: float
    usual_gap: float  # among its own rows
    largest_share: float
    sizes: ErrorSizes  # on the scale of `warp`
    ratios: np.ndarray  # of held-out errors to their sizes

    @classmethod
    def fit(
        cls, view: View, points: np.ndarray, y: np.ndarray, warp: Warp, place_is_feature: bool, folds: InnerFolds
    ) -> FarField | None:
        """None for too few places to hold clusters out."""
        rows = np.flatnonzero(folds.weight > 0.01)
        seen = min(MOST_ROWS / len(rows), 1)
        if seen < 1:
            shuffled = np.random.default_rng(0).permutation(rows)
            rows = shuffled[np.unique(PlaceTree(points[shuffled]).clusters(MOST_ROWS), return_index=True)[1]]
        points, y, weight = points[rows], y[rows], folds.weight[rows]
        if len(places := np.unique(points, axis=0)) < FEWEST_PLACES:
            return None
        tree, reach = PlaceTree(points), float(np.sqrt(view.place[:, rows].var(axis=1).sum()))
        foldings = [deal(points, tree.clusters(clusters), count) for clusters, count in SCALES]
        gaps = np.concatenate([held_out_gaps(points, fold, np.arange(len(rows))) for fold in foldings])
        with one_blas_thread():
            kriging, kriged = WideKriging.fit(_positions(view, reach)[rows], warp(y), weight, foldings)
        columns, truth = _columns(view, place_is_feature)[rows], np.tile(y - warp.low, len(foldings))
        by_kriging = warp.above_least(kriged.ravel())
        lift = 1.0 if warp.origin is None else float(np.clip(truth.sum() / by_kriging.sum(), 1, 2))
        by_trees = np.concatenate([_out_of_fold(columns, y - warp.low, weight, fold, folds.seed) for fold in foldings])
        apart, missed = by_trees - lift * by_kriging, truth - lift * by_kriging
        tree_share = float(np.clip(apart @ missed / (apart @ apart or 1), 0, 1))
        errors = warp(warp.low + truth) - warp(warp.low + lift * by_kriging + tree_share * apart)
        sizes = ErrorSizes.of(errors, gaps)
        return cls(
            _extra_trees(TREES, columns, folds.seed).fit(columns, y - warp.low, weight),
            kriging,
            warp,
            reach,
            place_is_feature,
            lift,
            tree_share,
            float(np.quantile(nearest_others(places, 1)[0], USUAL_GAP)),
            LARGEST_SHARE * seen**0.1,  # the less of the table it saw, the less it counts
            sizes,
            errors / sizes(gaps),
        )

    def remoteness(self, gaps: np.ndarray) -> np.ndarray:
        """0 within the usual gap, and 1 from twice that."""
        return np.asarray(np.log2(np.clip(gaps / self.usual_gap, 1, 2)))

    def predict(self, view: View, rows: np.ndarray) -> np.ndarray:
        kriged = self.lift * self.warp.above_least(self.kriging.predict(_positions(view, self.reach)[rows]))
        by_trees = self.trees.predict(_columns(view, self.place_is_feature)[rows])
        return np.asarray(self.warp.low + kriged + self.tree_share * (by_trees - kriged))

    def margins(self, gaps: np.ndarray, coverage: float) -> np.ndarray:
        return conformal_bound(self.ratios, coverage) * self.sizes(gaps)


def _positions(view: View, reach: float) -> Positions:
    return Positions(view.place.T / reach, view.design / np.sqrt(max(view.design.shape[1], 1)))


def _columns(view: View, place_is_feature: bool) -> np.ndarray:
    if place_is_feature or not view.design.shape[1]:
        return np.hstack([view.design, view.along.T])
    return view.design


def _extra_trees(count: int, columns: np.ndarray, seed: int) -> Any:
    from sklearn.ensemble import ExtraTreesRegressor

    return ExtraTreesRegressor(count, max_features=min(columns.shape[1], MOST_COLUMNS_TRIED), random_state=seed)


def _out_of_fold(columns: np.ndarray, y: np.ndarray, weight: np.ndarray, fold: np.ndarray, seed: int) -> np.ndarray:
    values = np.empty(len(y))
    for number in np.unique(fold):
        held = fold == number
        trees = _extra_trees(TREES_OF_A_FOLD, columns, seed + int(number)).fit(columns[~held], y[~held], weight[~held])
        values[held] = trees.predict(columns[held])
    return values
