"""A study's regressors, as plain data that builds and fits them."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from deadzone.errors import InputError
from deadzone.storage.keys import MODEL_LIBRARIES, content_key, versions
from deadzone.tasks.boosting.calibration import TargetScale
from deadzone.tasks.learners.scoring import seeded
from deadzone.tasks.models.building import build_estimator, check_estimator
from deadzone.tasks.models.encoded import Encoded
from deadzone.tasks.models.family import Family, Space
from deadzone.tasks.models.registry import family_named
from deadzone.workflows.regression.observations import Rows

SET_BY_THE_STUDY = ("coords", "crs", "coords_as_features", "n_jobs")


@dataclass(frozen=True)
class ModelRecipe:
    """All that makes one model, as plain data."""

    type: str
    params: dict[str, Any]
    coords: list[str]
    features: list[str]
    crs: str  # WKT, or "local"
    seed: int
    scale: TargetScale = field(default_factory=TargetScale)
    standardize: bool = True

    @property
    def family(self) -> Family:
        return family_named(self.type, regression=True)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.coords + self.features))

    @property
    def key(self) -> str:
        code = None if self.family.takes_coords else self.estimator()
        return content_key(self.family.version, asdict(self), code, versions(*MODEL_LIBRARIES))

    @property
    def space(self) -> Space:
        """What `params` leave to be searched."""
        return {name: span for name, span in self.family.space.items() if name not in self.params}

    @property
    def stops_early(self) -> bool:
        return self.family.by_epoch or (self.family.takes_coords and bool(self.params.get("early_stopping_rounds")))

    def using(self, params: dict[str, Any]) -> ModelRecipe:
        return replace(self, params=self.params | params)

    def estimator(self) -> Any:
        if not self.family.takes_coords:
            built = build_estimator(self.type, self.params, regression=True)
            return Encoded(seeded(built, self.seed % 2**31), self.features, self.standardize)
        return self.family.estimator_class()(
            coords=tuple(self.coords),
            crs=None if self.crs == "local" else self.crs,
            coords_as_features=tuple(name in self.features for name in self.coords),
            **{"random_state": self.seed % 2**31, **self.family.complete(self.params), **self.family.fixed},
        )

    def fit(self, train: Rows, watched: Rows | None = None) -> Any:
        """A model of the training rows, on its own `scale`. The `watched` rows only say when to stop."""
        options: dict[str, Any] = {}
        if watched is not None:
            options["eval_set"] = [(self.select(watched.columns), self.scale(watched.y))]
        if self.family.takes_time:
            options["time"] = train.times
        estimator = self.estimator()
        with threadpool_limits(1):
            return estimator.fit(self.select(train.columns), self.scale(train.y), **options)

    def select(self, columns: pd.DataFrame) -> pd.DataFrame:
        return columns[self.columns]


def pinned_params(kind: str, params: dict[str, Any]) -> dict[str, Any]:
    """A model's `params`, checked, under the names that the search uses."""
    family = family_named(kind, regression=True)
    if not family.takes_coords:
        check_estimator(build_estimator(kind, params, regression=True), classes=False)
        return params
    if not params and not family.extra:
        return {}
    made = family.estimator_class()
    pinned = {made.usual_name(name): value for name, value in params.items()}
    for name, value in pinned.items():
        if name in SET_BY_THE_STUDY:
            raise InputError(f"The study sets '{name}' itself. Remove it from params.")
        if name in family.fixed:
            raise InputError(f"'{name}' belongs to the Moran loss. Remove it, or use type = \"mi-{kind}\".")
        if isinstance(value, list | dict) and name in family.space:
            raise InputError(f"'{name}' is {value}. Give one value to pin it, or leave it out to have it tuned.")
    made(**pinned).check_settings()
    return pinned
