"""A fitted model as a function of the layers' values, by the quickest route that gives its own scores."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadzone.tasks.encoding import Encoding
from deadzone.tasks.learners.boosters import LightGbm, XgBoost
from deadzone.tasks.learners.forest import Forest
from deadzone.tasks.learners.kernel_ridge import KernelRidge
from deadzone.tasks.learners.knn import Knn
from deadzone.tasks.learners.refit import knows_settings
from deadzone.tasks.learners.scoring import fit, library_name, score
from deadzone.tasks.mapping.forests import ForestScorer
from deadzone.tasks.mapping.kernel_ridge import RbfScorer
from deadzone.tasks.mapping.neighbours import NeighbourScorer
from deadzone.tasks.mapping.tree_tables import forest_trees, lightgbm_trees, xgboost_trees

Columns = Mapping[str, np.ndarray]
Scorer = Callable[[Columns], np.ndarray]


def fit_scorer(estimator: Any, encoding: Encoding, columns: Any, labels: np.ndarray) -> Scorer:
    """Fit to all samples. Quick routes are chosen by exact type, since a subclass may score anything."""
    fitted = fit(estimator, encoding.matrix(columns), labels)
    match library_name(fitted):
        case "sklearn.RidgeClassifier" | "sklearn.LogisticRegression" | "sklearn.LinearSVC":
            scorer: Scorer = Linear.of(encoding, np.ravel(fitted.coef_), float(np.ravel(fitted.intercept_)[0]))
            linear = np.allclose(scorer(columns), score(fitted, encoding.matrix(columns)), atol=1e-6)
            return scorer if linear else AnyModel(encoding, fitted)
        case "sklearn.RandomForestClassifier" | "sklearn.ExtraTreesClassifier" if knows_settings(
            fitted, {*Forest.settings, *Forest.assumed} - {"categorical_features"}, Forest.assumed
        ):
            return ForestScorer.of(encoding, forest_trees(fitted))
        case "lightgbm.LGBMClassifier" if LightGbm.accepts(estimator, len(labels)):
            return ForestScorer.of(encoding, lightgbm_trees(fitted))
        case "xgboost.XGBClassifier" if XgBoost.accepts(estimator, len(labels)):
            return ForestScorer.of(encoding, xgboost_trees(fitted))
        case "sklearn.KernelRidge" if fitted.kernel == "rbf" and knows_settings(
            fitted, KernelRidge.settings, KernelRidge.assumed
        ):
            return RbfScorer.of(encoding, fitted)
        case "sklearn.KNeighborsClassifier" if (
            Knn.accepts(fitted, len(labels))
            and fitted.effective_metric_ == "euclidean"
            and fitted.weights != "distance"
        ):
            return NeighbourScorer.of(encoding, columns, labels, fitted.n_neighbors)
    return AnyModel(encoding, fitted)


@dataclass(frozen=True)
class AnyModel:
    encoding: Encoding
    fitted: Any

    def __call__(self, columns: Columns) -> np.ndarray:
        return score(self.fitted, self.encoding.matrix(columns))


@dataclass(frozen=True)
class Linear:
    """A weighted sum, with a look-up in place of each block of indicators."""

    intercept: float
    slopes: dict[str, tuple[float, float]]  # the mean, and the weight of one raw unit
    effects: dict[str, tuple[np.ndarray, np.ndarray]]  # sorted category codes, and their weights

    @classmethod
    def of(cls, encoding: Encoding, weights: np.ndarray, intercept: float) -> Linear:
        slopes, effects = {}, {}
        for name, positions in encoding.positions.items():
            if name in encoding.categories:
                effects[name] = encoding.categories[name], weights[positions]
            else:
                mean, deviation = encoding.scales.get(name, (0.0, 1.0))
                slopes[name] = mean, weights[positions[0]] / deviation
        return cls(intercept, slopes, effects)

    def __call__(self, columns: Columns) -> np.ndarray:
        scores = np.full(len(columns[next(iter(self.slopes or self.effects))]), self.intercept)
        for name, (mean, slope) in self.slopes.items():
            scores += np.subtract(columns[name], mean, dtype=float) * slope
        for name, (codes, weights) in self.effects.items():
            places = np.searchsorted(codes, columns[name]).clip(max=len(codes) - 1)
            scores += np.where(codes[places] == columns[name], weights[places], 0)
        return scores
