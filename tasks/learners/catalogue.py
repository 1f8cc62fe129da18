"""The classifier types of a study file, and a check of any estimator before its folds start."""

from __future__ import annotations

import inspect
from importlib import import_module
from typing import Any

from deadzone.errors import InputError, suggestion
from deadzone.tasks.private_names import check_sklearn_settings, lightgbm_aliases

# The defaults are the paper's. Linear models are solved closely, so that a map shows the model that was scored.
CLASSIFIERS: dict[str, tuple[str, dict[str, Any]]] = {
    "ridge": ("sklearn.linear_model.RidgeClassifier", {}),
    "logistic": (
        "sklearn.linear_model.LogisticRegression",
        {"class_weight": "balanced", "tol": 1e-8, "max_iter": 10_000},
    ),
    "svm": ("sklearn.svm.LinearSVC", {"class_weight": "balanced", "tol": 1e-8, "max_iter": 10_000}),
    "knn": ("sklearn.neighbors.KNeighborsClassifier", {"n_neighbors": 10}),
    "forest": ("sklearn.ensemble.RandomForestClassifier", {}),
    "extra-trees": ("sklearn.ensemble.ExtraTreesClassifier", {}),
    "kernel-ridge": ("sklearn.kernel_ridge.KernelRidge", {"kernel": "rbf"}),
    "lightgbm": (
        "lightgbm.LGBMClassifier",
        {"n_jobs": 1, "verbose": -1, "deterministic": True, "force_col_wise": True},
    ),
    "xgboost": ("xgboost.XGBClassifier", {"n_jobs": 1}),
    "layer": ("deadzone.tasks.learners.scoring.ReadyScore", {}),
}


def build_estimator(kind: str, params: dict[str, Any]) -> Any:
    """An estimator from a type or an import path. A table with a `type` among the params is one too."""
    path, defaults = CLASSIFIERS.get(kind, (kind, {}))
    estimator_class = _import_class(path)
    known = [*inspect.signature(estimator_class).parameters, *defaults]
    if unknown := [name for name in params if name not in known and name not in _extra_names(estimator_class)]:
        raise InputError(f"'{unknown[0]}' is not a parameter of {kind}. {suggestion(unknown[0], known)}")
    try:
        return estimator_class(**defaults | {name: _setting(name, value) for name, value in params.items()})
    except TypeError as error:
        raise InputError(f"{error}. Give it in params.") from None


def check_estimator(estimator: Any, *, classes: bool) -> None:
    """Refuse what cannot be scored, and settings that scikit-learn would refuse in every fold."""
    from sklearn.base import is_classifier

    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise InputError(f"{estimator!r} is not a scikit-learn estimator. Give one, such as RidgeClassifier().")
    ranks = hasattr(estimator, "decision_function") or hasattr(estimator, "predict_proba")
    classifier = hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)
    if classifier and not classes:
        raise InputError("it is a classifier, but y has more than two values. Give labels of two classes.")
    if not ranks and (classifier or not hasattr(estimator, "predict")):
        raise InputError("it gives no score to rank by. Choose a model with decision_function or predict_proba.")
    try:
        for part in (estimator, *estimator.get_params().values()):
            check_sklearn_settings(part)
    except ValueError as error:
        raise InputError(str(error)) from None


def _import_class(path: str) -> Any:
    module, _, name = path.replace(":", ".").rpartition(".")
    if not module.strip("."):
        raise InputError(f"'{path}' is not a model type or an import path. {suggestion(path, CLASSIFIERS)}")
    try:
        found = getattr(import_module(module), name)
    except OSError as error:
        raise InputError(f"{module} cannot load: {error}. Install OpenMP (libgomp1, or libomp on macOS).") from None
    except (ImportError, AttributeError, TypeError) as error:
        raise InputError(f"'{path}' cannot be imported: {error}. Check the path, and install its package.") from None
    if not (isinstance(found, type) and hasattr(found, "fit") and hasattr(found, "get_params")):
        raise InputError(f"'{path}' is not a scikit-learn estimator class. Give one, such as sklearn.svm.SVC.")
    return found


def _extra_names(estimator_class: Any) -> set[str]:
    """The boosters take more settings than their signatures show, and would ignore a misspelt one."""
    library = estimator_class.__module__.partition(".")[0]
    if library == "lightgbm":
        return {name for names in lightgbm_aliases() for name in names}
    return set(estimator_class().get_params()) if library == "xgboost" else set()


def _setting(name: str, value: Any) -> Any:
    """A TOML value as scikit-learn wants it. TOML has no None, and its keys are text."""
    if name == "steps" and isinstance(value, list):
        return [(f"step{number}", _setting("", step)) for number, step in enumerate(value, 1)]
    if isinstance(value, dict) and "type" in value:
        if unknown := value.keys() - {"type", "params"}:
            raise InputError(f"'{min(unknown)}' is unknown beside a type. Put settings in its params.")
        return build_estimator(str(value["type"]), value.get("params", {}))
    if name == "class_weight" and isinstance(value, dict):
        if not value.keys() <= {"0", "1"}:
            raise InputError("class_weight has the keys 1 (occurrences) and 0 (the rest), such as { 1 = 10 }.")
        return {0: value.get("0", 1), 1: value.get("1", 1)}
    return None if value == "None" else value
