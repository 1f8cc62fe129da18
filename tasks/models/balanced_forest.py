"""The down-sampled forest: each tree draws as many negatives as positives, on average."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier

from deadzone.tasks.learners import trees
from deadzone.tasks.mapping.forests import ForestScorer
from deadzone.tasks.mapping.tree_tables import forest_trees
from deadzone.tasks.models.family import Family, Fit, Scorer
from deadzone.tasks.models.forests import Forest, settings_of
from deadzone.tasks.private_names import check_sklearn_settings


class BalancedForest(ClassifierMixin, BaseEstimator):
    """Its settings are those of scikit-learn's forest."""

    def __init__(
        self,
        n_estimators: int = 200,
        max_features: Any = "sqrt",
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, X: Any, y: np.ndarray) -> Self:
        self.forest_ = self.forest().set_params(max_samples=2 * int(np.sum(y == np.max(y)))).fit(X, y)
        self.classes_ = self.forest_.classes_
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.asarray(self.forest_.predict_proba(X))

    def forest(self) -> RandomForestClassifier:
        return RandomForestClassifier(class_weight="balanced", **self.get_params())


class FastBalancedForest(Forest):
    name = "fast balanced forest"

    @classmethod
    def accepts(cls, estimator: Any, rows: int) -> bool:
        if not estimator.get_params().keys() <= Forest.settings:
            return False
        check_sklearn_settings(estimator.forest())
        return Forest.accepts(estimator.forest(), rows)

    @cached_property
    def _settings(self) -> trees.Settings:
        return settings_of(self.estimator.forest(), self.X.shape[1])._replace(draws=trees.TWICE_THE_POSITIVES)


def _map_scorer(fit: Fit) -> Scorer:
    return ForestScorer.of(fit.encoding, forest_trees(fit.estimator.forest_))


FAMILIES = [
    Family(
        "balanced-forest",
        f"{__name__}.BalancedForest",
        balanced=True,
        fast_path=FastBalancedForest,
        map_scorer=_map_scorer,
    )
]
