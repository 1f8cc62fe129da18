"""Which route scores an estimator's folds."""

from __future__ import annotations

import warnings
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import clone

from deadzone.errors import InputError
from deadzone.tasks.learners.refit import FastPath, Refit, knows_settings
from deadzone.tasks.learners.scoring import fit, library_name, settings_named
from deadzone.tasks.validation.zones import Block

ROWS_OF_A_TRIAL = 10  # of each class
# By exact type: a subclass may fit anything.
FAST_PATHS = {
    "sklearn.RidgeClassifier": "ridge.Ridge",
    "sklearn.LogisticRegression": "linear.Logistic",
    "sklearn.LinearSVC": "linear.Svm",
    "sklearn.KNeighborsClassifier": "knn.Knn",
    "sklearn.RandomForestClassifier": "forest.Forest",
    "sklearn.ExtraTreesClassifier": "forest.ExtraTrees",
    "sklearn.KernelRidge": "kernel_ridge.KernelRidge",
    "lightgbm.LGBMClassifier": "boosters.LightGbm",
    "xgboost.XGBClassifier": "boosters.XgBoost",
    "deadzone.ReadyScore": "routes.Ready",
}


def choose_route(estimator: Any, X: Any, y: np.ndarray, seed: int, *, batches: bool = False) -> Refit:
    """A fast path if there is one for these settings and features. `batches`: many rows share each fit."""
    learner = _after_scaler(estimator)
    path, scaled = _fast_path(learner), learner is not estimator
    accepted = (
        path and y.dtype == bool and path.accepts(learner, len(y)) and (not scaled or path.accepts_scaler(learner))
    )
    if path is None or not accepted or (values := _finite_numbers(X)) is None:
        return Refit(estimator, X, y, seed)
    if library_name(learner).startswith("sklearn."):
        _try_settings(learner, values, y)
    route = path(learner, values, y, seed, scaled)
    return Refit(route.reference, values, y, seed) if batches and not path.serves_batches else route


def _try_settings(learner: Any, X: np.ndarray, y: np.ndarray) -> None:
    """A fast path never calls `fit`, which alone knows the settings that cannot go together."""
    trial = clone(learner).set_params(**dict.fromkeys(settings_named(learner, "n_estimators"), 1))
    few = np.r_[np.flatnonzero(y)[:ROWS_OF_A_TRIAL], np.flatnonzero(~y)[:ROWS_OF_A_TRIAL]]
    for rows in few, np.arange(len(y)):  # some settings only need more rows
        try:
            with warnings.catch_warnings(action="ignore"):
                fit(trial, X[rows], y[rows])
            return
        except ValueError as error:
            refusal = error
    raise InputError(f"{type(learner).__name__} refuses its settings: {refusal}")


def _after_scaler(estimator: Any) -> Any:
    """The learner of a Pipeline that has nothing else but a default StandardScaler; any other estimator itself."""
    if library_name(estimator) != "sklearn.Pipeline" or len(estimator.steps) != 2:
        return estimator
    scaler, learner = (step for _, step in estimator.steps)
    usual = {"with_mean": (True,), "with_std": (True,)}
    plain = library_name(scaler) == "sklearn.StandardScaler" and knows_settings(scaler, ["copy"], usual)
    return learner if plain else estimator


def _fast_path(estimator: Any) -> type[FastPath] | None:
    if (home := FAST_PATHS.get(library_name(estimator))) is None:
        return None
    module, name = home.split(".")
    path: type[FastPath] = getattr(import_module(f"{__package__}.{module}"), name)
    return path


def _finite_numbers(X: Any) -> np.ndarray | None:
    if any(dtype == "category" for dtype in getattr(X, "dtypes", ())):  # which a booster would treat as such
        return None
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

    @classmethod
    def accepts_scaler(cls, estimator: Any) -> bool:
        return False

    def census(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        return super().census(block)[0], np.ones(len(block), dtype=bool)

    def shortcut(self, block: Block) -> np.ndarray:
        return self.X[block.first, 0] - np.where(block.second >= 0, self.X[block.second, 0], 0)
