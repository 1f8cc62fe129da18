"""The linear support vector machine."""

from types import MappingProxyType
from typing import Any

from sklearn.base import clone

from deadzone.tasks.learners.linear import CONVERGED, COSTLY, SHARED_SETTINGS, LinearPath
from deadzone.tasks.mapping.linear import linear_scorer
from deadzone.tasks.models.family import Family


class Svm(LinearPath):
    name = "fast svm"
    settings = frozenset({*SHARED_SETTINGS, "dual", "random_state", "verbose"})
    assumed = MappingProxyType({"loss": ("squared_hinge",), "penalty": ("l2",), "multi_class": ("ovr",)})
    hinge = True

    def converged(self) -> Any:
        return clone(self.estimator).set_params(dual=False, tol=1e-10, max_iter=10_000)


FAMILIES = [
    Family(
        "svm",
        "sklearn.svm.LinearSVC",
        defaults=CONVERGED,
        is_additive=True,
        costly_from=COSTLY,
        fast_path=Svm,
        map_scorer=linear_scorer,
    )
]
