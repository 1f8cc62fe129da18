"""A fitted model as a function of the layers' values, by the quickest route that gives its own scores."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from deadzone.tasks.encoding import Encoding

Columns = Mapping[str, np.ndarray]
Scorer = Callable[[Columns], np.ndarray]


def fit_scorer(estimator: Any, encoding: Encoding, columns: Any, labels: np.ndarray) -> Scorer:
    """Fit to all samples. Quick routes are chosen by exact type, since a subclass may score anything."""
    from deadzone.tasks.learners.scoring import fit

    X = encoding.matrix(columns)
    fitted = fit(estimator, X, labels)
    kind = type(fitted).__name__ if type(fitted).__module__.startswith("sklearn.") else ""
    if kind in ("RidgeClassifier", "LogisticRegression", "LinearSVC"):
        return Linear.of(encoding, np.ravel(fitted.coef_), float(np.ravel(fitted.intercept_)[0]))
    if kind in ("RandomForestClassifier", "ExtraTreesClassifier"):
        from deadzone.tasks.mapping.forests import ForestScorer

        return ForestScorer.of(encoding, fitted)
    if (
        kind == "KNeighborsClassifier"
        and fitted.effective_metric_ == "euclidean"
        and fitted.weights in (None, "uniform")
    ):
        from deadzone.tasks.mapping.neighbours import NeighbourScorer

        return NeighbourScorer.of(encoding, columns, labels, fitted.n_neighbors)
    return AnyModel(encoding, fitted)


@dataclass(frozen=True)
class AnyModel:
    encoding: Encoding
    fitted: Any

    def __call__(self, columns: Columns) -> np.ndarray:
        from deadzone.tasks.learners.scoring import score

        return score(self.fitted, self.encoding.matrix(columns))


@dataclass(frozen=True)
class Linear:
    """A weighted sum, with a look-up in place of each block of indicators. Workers need only NumPy for it."""

    intercept: float
    slopes: dict[str, tuple[float, float]]  # the mean, and the weight of one raw unit
    effects: dict[str, tuple[np.ndarray, np.ndarray]]  # sorted category codes, and their weights

    @classmethod
    def of(cls, encoding: Encoding, weights: np.ndarray, intercept: float) -> Linear:
        slopes, effects, position = {}, {}, 0
        for name in encoding.names:
            if name in encoding.categories:
                codes = encoding.categories[name]
                effects[name] = codes, weights[position : position + len(codes)]
                position += len(codes)
            else:
                mean, deviation = encoding.scales.get(name, (0.0, 1.0))
                slopes[name] = mean, weights[position] / deviation
                position += 1
        return cls(intercept, slopes, effects)

    def __call__(self, columns: Columns) -> np.ndarray:
        scores = np.full(len(next(iter(columns.values()))), self.intercept)
        for name, (mean, slope) in self.slopes.items():
            scores += np.subtract(columns[name], mean, dtype=float) * slope
        for name, (codes, weights) in self.effects.items():
            places = np.searchsorted(codes, columns[name]).clip(max=len(codes) - 1)
            scores += np.where(codes[places] == columns[name], weights[places], 0)
        return scores
