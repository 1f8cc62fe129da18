"""Estimators from the words of a study file, and a check of any estimator before its folds start."""

from __future__ import annotations

import inspect
from typing import Any

from deadzone.errors import InputError, suggestion
from deadzone.tasks.models.registry import family_named, family_of
from deadzone.tasks.private_names import check_sklearn_settings


def build_estimator(kind: str, params: dict[str, Any], regression: bool = False) -> Any:
    """An estimator from a type or an import path. A table with a `type` among the params is one too."""
    family = family_named(kind, regression=regression)
    estimator_class = family.estimator_class()
    known = [*inspect.signature(estimator_class).parameters, *family.defaults]
    further = (family_of(estimator_class) or family).further_settings()  # the boosters would ignore a misspelt one
    if unknown := [name for name in params if name not in known and name not in further]:
        raise InputError(f"'{unknown[0]}' is not a parameter of {kind}. {suggestion(unknown[0], known)}")
    try:
        return estimator_class(
            **family.complete(
                {**family.defaults, **{name: _setting(name, value, regression) for name, value in params.items()}}
            )
        )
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
        raise InputError(
            "it is a classifier, but the target has more than two values. Give a regressor, or two classes."
        )
    if not ranks and (classifier or not hasattr(estimator, "predict")):
        raise InputError("it gives no score to rank by. Choose a model with decision_function or predict_proba.")
    try:
        for part in (estimator, *estimator.get_params().values()):
            check_sklearn_settings(part)
    except ValueError as error:
        raise InputError(str(error)) from None


def _setting(name: str, value: Any, regression: bool) -> Any:
    """A TOML value as scikit-learn wants it. TOML has no None, and its keys are text."""
    if name == "steps" and isinstance(value, list):
        return [(f"step{number}", _setting("", step, regression)) for number, step in enumerate(value, 1)]
    if isinstance(value, dict) and "type" in value:
        if unknown := value.keys() - {"type", "params"}:
            raise InputError(f"'{min(unknown)}' is unknown beside a type. Put settings in its params.")
        return build_estimator(str(value["type"]), value.get("params", {}), regression)
    if name == "class_weight" and isinstance(value, dict):
        if not value.keys() <= {"0", "1"}:
            raise InputError("class_weight has the keys 1 (occurrences) and 0 (the rest), such as { 1 = 10 }.")
        return {0: value.get("0", 1), 1: value.get("1", 1)}
    return None if value == "None" else value
