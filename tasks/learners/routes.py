"""Which route scores an estimator's folds."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np

from deadzone.tasks.learners.refit import FastPath, Refit
from deadzone.tasks.validation.zones import Block

# By exact type: a subclass may fit anything.
FAST_PATHS = {
    "sklearn.RidgeClassifier": "ridge.Ridge",
    "sklearn.LogisticRegression": "linear.Logistic",
    "sklearn.LinearSVC": "linear.Svm",
    "sklearn.KNeighborsClassifier": "knn.Knn",
    "sklearn.RandomForestClassifier": "forest.Forest",
    "sklearn.ExtraTreesClassifier": "forest.ExtraTrees",
    "sklearn.KernelRidge": "kernel_ridge.KernelRidge",
    "deadzone.ReadyScore": "routes.Ready",
}


def choose_route(estimator: Any, X: Any, y: np.ndarray, seed: int, *, batches: bool = False) -> Refit:
    """A fast path if there is one for these settings and features. `batches`: many rows share each fit."""
    path = _fast_path(estimator)
    if path is None or y.dtype != bool or (values := _finite_numbers(X)) is None or not path.accepts(estimator, len(y)):
        return Refit(estimator, X, y, seed)
    route = path(estimator, values, y, seed)
    return Refit(route.reference, values, y, seed) if batches and not path.serves_batches else route


def _fast_path(estimator: Any) -> type[FastPath] | None:
    kind = type(estimator)
    if (home := FAST_PATHS.get(f"{kind.__module__.partition('.')[0]}.{kind.__qualname__}")) is None:
        return None
    module, name = home.split(".")
    path: type[FastPath] = getattr(import_module(f"{__package__}.{module}"), name)
    return path


def _finite_numbers(X: Any) -> np.ndarray | None:
    try:
        values = np.array(X, dtype=float, order="C")
    except (TypeError, ValueError):
        return None
    return values if np.abs(values).max() < np.finfo(np.float32).max else None


class Ready(FastPath):
    """A ready map needs no training rows, so none of its folds is undefined."""

    name = "no fit"
    settings = frozenset[str]()
    serves_batches = True

    def census(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        return super().census(block)[0], np.ones(len(block), dtype=bool)

    def shortcut(self, block: Block) -> np.ndarray:
        return self.X[block.first, 0] - np.where(block.second >= 0, self.X[block.second, 0], 0)
