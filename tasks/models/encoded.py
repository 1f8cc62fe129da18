"""Any scikit-learn regressor, on a table with categories and gaps."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import get_tags

from deadzone.tasks.encoding import Encoding


class Encoded(RegressorMixin, BaseEstimator):
    """The estimator sees indicators and standard scores, and the mean in each gap unless it takes gaps itself."""

    def __init__(self, estimator: Any, features: list[str], standardize: bool) -> None:
        self.estimator, self.features, self.standardize = estimator, features, standardize

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.encoding_ = Encoding.of(X[self.features], self.standardize)
        matrix = self.encoding_.matrix(X)
        self.means_ = pd.DataFrame(matrix).mean().fillna(0).to_numpy()
        self.estimator_ = clone(self.estimator).fit(self._filled(matrix), y)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.ravel(self.estimator_.predict(self._filled(self.encoding_.matrix(X)))).astype(float)

    def _filled(self, matrix: np.ndarray) -> np.ndarray:
        return matrix if _takes_gaps(self.estimator) else np.where(np.isnan(matrix), self.means_, matrix)


def _takes_gaps(estimator: Any) -> bool:
    steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    imputes = any(type(step).__module__.startswith("sklearn.impute") for step in steps)
    return imputes or all(hasattr(step, "__sklearn_tags__") and get_tags(step).input_tags.allow_nan for step in steps)
