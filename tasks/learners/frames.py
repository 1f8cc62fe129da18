"""Our classifiers' input: any table, with text and `category` columns and gaps, as numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from deadzone.errors import InputError, suggestion
from deadzone.labels import class_name
from deadzone.tasks.encoding import categories_of, category_names, without_shapes
from deadzone.tasks.gaps import Gaps
from deadzone.tasks.validation.arguments import as_weights


@dataclass(frozen=True)
class Coding:
    """Categories become codes, and -1 where new. Numbers are standardised, if asked. It uses no label."""

    categories: dict[int, pd.Index]  # by position
    centres: np.ndarray
    spreads: np.ndarray
    gaps: Gaps

    @classmethod
    def of(cls, X: Any, standardize: bool) -> Coding:
        frame = as_frame(X)
        categories = categories_of(frame)
        plain = cls(categories, np.zeros(frame.shape[1]), np.ones(frame.shape[1]), Gaps())
        values = pd.DataFrame(plain.codes(frame))
        scaled = ~plain.is_category & standardize
        centres = np.where(scaled, values.mean().fillna(0), 0)
        spreads = np.where(scaled & (values.max() > values.min()), values.std(ddof=0), 1)
        return cls(categories, centres, spreads, Gaps.of(plain._typed((values.to_numpy() - centres) / spreads)))

    @property
    def is_category(self) -> np.ndarray:
        return np.isin(np.arange(len(self.centres)), list(self.categories))

    def codes(self, X: Any) -> np.ndarray:
        """With NaN for a gap."""
        frame = as_frame(X)
        values = np.empty(frame.shape, order="F")
        for at, (name, column) in enumerate(frame.items()):
            if at in self.categories:
                positions, found = pd.factorize(column)
                values[:, at] = np.append(self.categories[at].get_indexer(category_names(found)), np.nan)[positions]
            else:
                values[:, at] = _numbers(name, column)
        return (values - self.centres) / self.spreads

    def filled(self, X: Any) -> np.ndarray:
        return np.asarray(self.gaps.filled(self._typed(self.codes(X))).to_numpy(float))

    def mean_score(self, scorer: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
        """Of `codes`. A gap in a column that had none in training counts as its mean, or as a new category."""
        unforeseen = np.isnan(values) & ~np.isin(np.arange(values.shape[1]), list(self.gaps.fillers))
        values = np.where(unforeseen, np.where(self.is_category, -1, 0), values)
        columns: dict[Any, np.ndarray] = dict(enumerate(values.T))
        return self.gaps.mean_score(lambda cells: scorer(np.column_stack(list(cells.values()))), columns)

    def _typed(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values).astype(dict.fromkeys(self.categories, "category"))


class FrameClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of two classes, whose columns are matched by name."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.classifier_tags.multi_class = True, False
        return tags

    def predict(self, X: Any) -> np.ndarray:
        positive = self.predict_proba(X)[:, 1] > 0.5
        return np.asarray(self.classes_[positive.astype(int)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """With the classes taken as equally common. Against a random background, read it as a rank."""
        check_is_fitted(self, "classes_")
        if hasattr(self, "feature_names_in_") and isinstance(X, pd.DataFrame):
            for name in self.feature_names_in_:
                if name not in X:
                    raise InputError(f"X has no column '{name}'. {suggestion(name, X.columns)}")
            X = X[self.feature_names_in_]
        frame = as_frame(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        positive = self._probabilities(frame)
        return np.column_stack([1 - positive, positive])

    def _probabilities(self, frame: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """Rows of weight 0 are left out."""
        frame = as_frame(X)
        validate_data(self, frame if isinstance(X, pd.DataFrame) else frame.to_numpy(), y, skip_check_array=True)
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        if len(y) != len(frame):
            raise InputError(f"X has {len(frame)} rows and y has {len(y)}. Give one label a row.")
        if type_of_target(y) != "binary":
            raise InputError("Only binary classification is supported. Give labels of two classes.")
        weights = as_weights(sample_weight, len(y))
        self.classes_ = np.unique(y)
        if len(np.unique(y[weights > 0])) < 2:
            raise InputError(f"y holds only one class, '{class_name(y[weights > 0][0])}'. Give samples of two classes.")
        return frame[weights > 0], (y == self.classes_[1])[weights > 0], weights[weights > 0]


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return without_shapes(X)
    return pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False)).infer_objects()


def _numbers(name: Any, column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "mMc":
        raise InputError(f"Column '{name}' holds {column.dtype} values. Turn them into plain numbers, or drop it.")
    try:
        values = column.to_numpy(dtype=float, na_value=np.nan)
    except ValueError as error:
        raise InputError(f"Column '{name}' should hold numbers: {error}. Correct it.") from None
    if np.isinf(values).any():
        raise InputError(f"Column '{name}' holds an infinite value (inf). Correct it, or make it NaN.")
    return np.asarray(values)
