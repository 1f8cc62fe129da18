"""Which route scores an estimator's folds, and which its map."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from deadzone.errors import InputError
from deadzone.tasks.encoding import Encoding
from deadzone.tasks.learners.refit import FastPath, Refit, knows_settings
from deadzone.tasks.learners.scoring import fit, library_name, one_blas_thread, score, settings_named
from deadzone.tasks.models.family import Fit, Scorer
from deadzone.tasks.models.registry import family_of

SPARSE = 0.2  # of a table's cells, that are not 0
ROWS_OF_A_TRIAL = 10  # of each class


def choose_route(estimator: Any, X: Any, y: np.ndarray, seed: int, *, batches: bool = False) -> Refit:
    """A fast path if there is one for these settings and features. `batches`: many rows share each fit."""
    learner = _after_scaler(estimator)
    family, scaled = family_of(learner), learner is not estimator
    path = family.fast_path if family else None
    accepted = (
        path and y.dtype == bool and path.accepts(learner, len(y)) and (not scaled or path.accepts_scaler(learner))
    )
    if path is None or not accepted or (values := X if path.takes_frames else _finite_numbers(X)) is None:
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


def _finite_numbers(X: Any) -> np.ndarray | None:
    if any(dtype == "category" for dtype in getattr(X, "dtypes", ())):  # which a booster would treat as such
        return None
    try:
        values = np.array(X, dtype=float, order="C")
    except (TypeError, ValueError):
        return None
    return values if np.abs(values).max() < np.finfo(np.float32).max else None


def is_costly(route: Refit) -> bool:
    """Whether its folds are so dear that by default it gets fewer pairs. No timing decides that."""
    family = family_of(route.estimator)
    return not isinstance(route, FastPath) or family is None or route.X.shape[1] >= family.costly_from


def encoding_for(estimator: Any, features: Any, standardize: bool) -> Encoding:
    """The features as this estimator's family wants them."""
    family = family_of(estimator)
    if family and family.takes_frames:
        return replace(Encoding.of(features, standardize=False), as_frame=True)
    return Encoding.of(features, standardize and (family is None or family.learns))


def fit_all(estimator: Any, X: Any, labels: np.ndarray) -> Any:
    family = family_of(estimator)
    is_sparse = family and family.takes_sparse and np.count_nonzero(X) < SPARSE * X.size
    with one_blas_thread():
        return fit(estimator, sparse.csr_matrix(X) if is_sparse else X, labels)


def fit_scorer(estimator: Any, encoding: Encoding, columns: Any, labels: np.ndarray) -> Scorer:
    """A model fitted to all samples, as a function of the layers' values, by the quickest route to its own scores."""
    fitted, family = fit_all(estimator, encoding.matrix(columns), labels), family_of(estimator)
    quick = family.map_scorer(Fit(fitted, encoding, columns, labels)) if family and family.map_scorer else None
    return quick or AnyModel(encoding, fitted)


@dataclass(frozen=True)
class AnyModel:
    encoding: Encoding
    fitted: Any

    def __call__(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        return score(self.fitted, self.encoding.matrix(columns))
