"""A ready map as a model: its one feature is the score, and nothing is learnt."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from deadzone.tasks.learners.refit import FastPath
from deadzone.tasks.models.family import Family
from deadzone.tasks.validation.zones import Block


class ReadyScore(ClassifierMixin, BaseEstimator):
    def fit(self, X: Any, y: np.ndarray) -> "ReadyScore":
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return np.asarray(X, dtype=float)[:, 0]


class Ready(FastPath):
    """A ready map needs no training rows, so none of its folds is undefined."""

    name = "no fit"
    settings = frozenset[str]()
    serves_batches = True

    @classmethod
    def accepts_scaler(cls, estimator: Any) -> bool:
        return False

    def census(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        return super().census(block)[0], np.ones(len(block), dtype=bool)

    def shortcut(self, block: Block) -> np.ndarray:
        return self.X[block.first, 0] - np.where(block.second >= 0, self.X[block.second, 0], 0)


FAMILIES = [
    Family("layer", f"{__name__}.ReadyScore", learns=False, is_additive=True, costly_from=np.inf, fast_path=Ready)
]
