"""The regressor types of a study: what each builds, and what is searched for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from deadzone.errors import InputError, suggestion
from deadzone.storage.keys import MODEL_LIBRARIES, content_key, versions
from deadzone.workflows.regression.observations import Rows

MOST_LEAVES = 255
SET_BY_THE_STUDY = ("coords", "crs", "coords_as_features", "n_jobs")


@dataclass(frozen=True)
class Range:
    """Whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False
    step: float | None = None


Space = dict[str, Range | tuple[Any, ...]]
BOOSTER_SPACE: Space = {
    "n_estimators": Range(50, 1000, log=True),
    "learning_rate": Range(0.01, 0.3, log=True),
    "colsample_bytree": Range(0.5, 1.0, step=0.125),  # XGBoost rounds down, so all columns takes exactly 1
    "max_depth": Range(3, 12),
    "subsample": Range(0.5, 1.0),
}
FIRST_TRIAL = {"n_estimators": 400, "learning_rate": 0.05, "colsample_bytree": 1.0, "max_depth": 7, "subsample": 0.8}
MORAN_SPACE: Space = {
    "n_neighbors": Range(3, 20),
    "moran_weight": Range(0.01, 2.0, log=True),
    "weighted": (False, True),
    "moran_loss": ("mse", "pseudo_huber"),
}


def _lightgbm_settings(params: dict[str, Any]) -> dict[str, Any]:
    """LightGBM ignores the row share without a frequency, and depth unless the leaves follow it."""
    depth = params.get("max_depth", -1)
    leaves = {"num_leaves": min(2**depth, MOST_LEAVES)} if depth > 0 else {}
    return {"subsample_freq": 1, **leaves, **params}


@dataclass(frozen=True)
class ModelType:
    estimator: str  # under deadzone.tasks.boosting
    libraries: tuple[str, ...]
    space: Space = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)
    complete: Callable[[dict[str, Any]], dict[str, Any]] = dict
    by_epoch: bool = False  # searched on a grid, and stopped at its best validation epoch
    version: int = 1  # raise it when the estimator's results change

    def check_installed(self) -> None:
        if not all(map(find_spec, self.libraries)):
            raise InputError(
                f"it needs {' and '.join(self.libraries)}. Install the extra: pip install 'deadzone[baselines]'"
            )

    @property
    def estimator_class(self) -> Any:
        self.check_installed()
        module, name = self.estimator.split(".")
        return getattr(import_module(f"deadzone.tasks.boosting.{module}"), name)


_LIGHTGBM = ModelType("moran_boosters.MoranLGBMRegressor", ("lightgbm",), complete=_lightgbm_settings)
_XGBOOST = ModelType("moran_boosters.MoranXGBRegressor", ("xgboost",))
TYPES = {
    "lightgbm": replace(_LIGHTGBM, space=BOOSTER_SPACE, fixed={"moran_weight": 0}),
    "xgboost": replace(_XGBOOST, space=BOOSTER_SPACE, fixed={"moran_weight": 0}),
    "mi-lightgbm": replace(_LIGHTGBM, space=BOOSTER_SPACE | MORAN_SPACE),
    "mi-xgboost": replace(_XGBOOST, space=BOOSTER_SPACE | MORAN_SPACE),
    "kriging-boost": ModelType("kriging_boost.KrigingBoostRegressor", ("lightgbm",), version=3),
    "gpr": ModelType("gaussian_process.GPRegressor", ("torch", "gpytorch"), by_epoch=True),
    "pe-gnn": ModelType(
        "pe_gnn.PEGNNRegressor",
        ("torch",),
        {"moran_weight": (0.25, 0.5, 0.75), "embedding_size": (32, 64)},
        by_epoch=True,
    ),
}


@dataclass(frozen=True)
class ModelRecipe:
    """All that makes one model, as plain data."""

    type: str
    params: dict[str, Any]
    coords: list[str]
    features: list[str]
    crs: str  # WKT, or "local"
    seed: int

    @property
    def kind(self) -> ModelType:
        return TYPES[self.type]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.coords + self.features))

    @property
    def key(self) -> str:
        return content_key(self.kind.version, vars(self), versions(*MODEL_LIBRARIES))

    @property
    def space(self) -> Space:
        """What `params` leave to be searched."""
        return {name: span for name, span in self.kind.space.items() if name not in self.params}

    @property
    def stops_early(self) -> bool:
        return self.kind.by_epoch or bool(self.params.get("early_stopping_rounds"))

    def using(self, params: dict[str, Any]) -> ModelRecipe:
        return replace(self, params=self.params | params)

    def estimator(self) -> Any:
        made = self.kind.estimator_class
        threads = {} if self.kind.by_epoch else {"n_jobs": 1}
        return made(
            coords=tuple(self.coords),
            crs=None if self.crs == "local" else self.crs,
            coords_as_features=tuple(name in self.features for name in self.coords),
            **{"random_state": self.seed % 2**31, **self.kind.complete(self.params), **self.kind.fixed, **threads},
        )

    def fit(self, train: Rows, watched: Rows | None = None) -> Any:
        """A model of the training rows. The `watched` rows only say when to stop."""
        options: dict[str, Any] = {}
        if watched is not None:
            options["eval_set"] = [(self.select(watched.columns), watched.y)]
        if self.type == "kriging-boost":
            options["time"] = train.times
        estimator = self.estimator()
        with threadpool_limits(1):
            return estimator.fit(self.select(train.columns), train.y, **options)

    def select(self, columns: pd.DataFrame) -> pd.DataFrame:
        return columns[self.columns]


def pinned_params(kind: str, params: dict[str, Any]) -> dict[str, Any]:
    """A model's `params`, checked, under the names that the search uses."""
    if kind not in TYPES:
        raise InputError(f"'{kind}' is not a regressor type. {suggestion(kind, TYPES)}")
    TYPES[kind].check_installed()
    if not params:
        return {}
    made = TYPES[kind].estimator_class
    pinned = {made.usual_name(name): value for name, value in params.items()}
    for name, value in pinned.items():
        if name in SET_BY_THE_STUDY:
            raise InputError(f"The study sets '{name}' itself. Remove it from params.")
        if TYPES[kind].fixed and name in MORAN_SPACE:
            raise InputError(f"'{name}' belongs to the Moran loss. Remove it, or use type = \"mi-{kind}\".")
        if isinstance(value, list | dict) and name in TYPES[kind].space:
            raise InputError(f"'{name}' is {value}. Give one value to pin it, or leave it out to have it tuned.")
    made(**pinned).check_settings()
    return pinned
