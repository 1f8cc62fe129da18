"""Logistic regression."""

from types import MappingProxyType
from typing import Any

from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from deadzone.tasks.learners.linear import CONVERGED, COSTLY, SHARED_SETTINGS, LinearPath
from deadzone.tasks.mapping.linear import linear_scorer
from deadzone.tasks.models.family import Family


class Logistic(LinearPath):
    name = "fast logistic"
    settings = frozenset({*SHARED_SETTINGS, "alpha", "n_jobs", "random_state", "verbose"})
    assumed = MappingProxyType(
        {"dual": (False, "deprecated"), "penalty": ("l2", "deprecated"), "l1_ratio": (0,), "warm_start": (False,)}
        | {"solver": ("auto", "lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")}
    )
    hinge = False

    @property
    def penalises_intercept(self) -> bool:
        return bool(self.estimator.solver == "liblinear")

    def converged(self) -> Any:
        solver = "liblinear" if self.penalises_intercept else "newton-cholesky"
        return clone(self.estimator).set_params(solver=solver, tol=1e-10, max_iter=10_000)


def _penalty_as_installed(params: dict[str, Any]) -> dict[str, Any]:
    """From 1.10 on, scikit-learn wants `alpha` for 1 / C. One study serves both."""
    if isinstance(params.get("C"), int | float) and params["C"] > 0 and "alpha" in LogisticRegression().get_params():
        return {name: value for name, value in params.items() if name != "C"} | {"alpha": 1 / params["C"]}
    return params


FAMILIES = [
    Family(
        "logistic",
        "sklearn.linear_model.LogisticRegression",
        defaults=CONVERGED,
        complete=_penalty_as_installed,
        takes_sparse=True,
        is_additive=True,
        costly_from=COSTLY,
        fast_path=Logistic,
        map_scorer=linear_scorer,
    )
]
