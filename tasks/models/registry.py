"""Every model family. A new one is a file in this folder with its `FAMILIES`, and a line here."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from deadzone.errors import InputError, suggestion
from deadzone.tasks.models.family import Family

FILES = (
    "ensemble",
    "blend",
    "balanced_forest",
    "weights_of_evidence",
    "nearest_deposit",
    "ridge",
    "logistic",
    "svm",
    "knn",
    "forests",
    "kernel_ridge",
    "lightgbm",
    "xgboost",
    "layer",
    "kriging_boost",
    "gpr",
    "pe_gnn",
)
FAMILIES: list[Family] = [family for file in FILES for family in import_module(f"{__package__}.{file}").FAMILIES]


def types(regression: bool) -> dict[str, Family]:
    return {family.name: family for family in FAMILIES if family.is_type and family.regression == regression}


def family_named(name: str, *, regression: bool = False) -> Family:
    """A study's `type`: the name of a family, or the import path of any other estimator."""
    if name in (known := types(regression)):
        return known[name]
    if not regression and name in ("coordinates", "nearest-deposit"):
        raise InputError(f"'{name}' is a baseline, which every study has. Take it out of [[models]].")
    if not name.replace(":", ".").rpartition(".")[0].strip("."):
        kind = "regressor" if regression else "model"
        raise InputError(f"'{name}' is not a {kind} type or an import path. {suggestion(name, known)}")
    return Family(name, name, regression)


def family_of(estimator: Any) -> Family | None:
    """Of a classifier or its class, by exact type: a subclass may fit anything."""
    kind = estimator if isinstance(estimator, type) else type(estimator)
    library = kind.__module__.partition(".")[0]
    for family in (each for each in FAMILIES if not each.regression):
        if family.estimator.startswith(f"{library}.") and family.estimator.endswith(f".{kind.__qualname__}"):
            return family
    return None
