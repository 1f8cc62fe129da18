"""How any estimator is fitted, and what its score is."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import ThreadpoolController


def fit(estimator: Any, X: Any, y: np.ndarray) -> Any:
    """A fitted copy. Labels reach it as 0 and 1, however the user spelt them."""
    return clone(estimator).fit(X, y.astype(np.int64) if y.dtype == bool else y)


def score(fitted: Any, X: Any) -> np.ndarray:
    """`decision_function`, else the positive class's probability, else a regressor's prediction."""
    if hasattr(fitted, "decision_function"):
        scores = fitted.decision_function(X)
    elif hasattr(fitted, "predict_proba"):
        scores = fitted.predict_proba(X)[:, 1]
    else:
        scores = fitted.predict(X)
    return np.asarray(scores, dtype=float).reshape(X.shape[0])


def one_blas_thread() -> AbstractContextManager[Any]:
    """Small products are slower on more, and their last digits differ."""
    return _blas().limit(limits=1, user_api="blas")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def settings_named(estimator: Any, name: str) -> dict[str, Any]:
    """The parameters of this name, in an estimator and in those nested in it."""
    return {key: value for key, value in estimator.get_params().items() if key.rsplit("__")[-1] == name}


def seeded(estimator: Any, seed: int) -> Any:
    """A copy that has this seed wherever the estimator has none of its own."""
    unseeded = [key for key, state in settings_named(estimator, "random_state").items() if state is None]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))


def seeded_anew(estimator: Any, turn: int) -> Any:
    """A copy whose seeds are others in each turn."""
    seeds = {
        key: (state + turn + 1) % 2**32
        for key, state in settings_named(estimator, "random_state").items()
        if isinstance(state, int)
    }
    return clone(estimator).set_params(**seeds)


def library_name(estimator: Any) -> str:
    """Its exact type, as in "sklearn.LinearSVC"."""
    return f"{type(estimator).__module__.partition('.')[0]}.{type(estimator).__qualname__}"
