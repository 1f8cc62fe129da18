"""A model with its settings chosen: fitted to the training rows, and applied to any rows."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from deadzone.storage.keys import content_key
from deadzone.tasks.boosting.calibration import COVERAGE, Calibration
from deadzone.tasks.geodesy import Ruler
from deadzone.workflows.evidence.scoring import Predictor
from deadzone.workflows.regression.models import ModelRecipe
from deadzone.workflows.regression.observations import Rows


@dataclass(frozen=True)
class FittedModel:
    """Travels as data, and is fitted where it is first used. It is given no target but the training rows'.

    Without a `calibration`, its values are on the model's own scale.
    """

    recipe: ModelRecipe
    train: Rows
    calibration: Calibration | None = None

    @classmethod
    def of(cls, recipe: ModelRecipe, train: Rows, calibration: Calibration | None = None) -> FittedModel:
        return cls(recipe, train.only(recipe.columns), calibration)

    @property
    def key(self) -> str:
        return content_key(self.recipe.key, self.train.key, self.calibration and asdict(self.calibration))

    @cached_property
    def model(self) -> Any:
        return self.recipe.fit(self.train)

    def predictor(self, name: str) -> Predictor:
        key, columns = content_key(self.key, COVERAGE), tuple(self.recipe.columns)
        return Predictor(name, key, columns, self._values, self._with_interval)

    def _values(self, columns: dict[str, Any]) -> np.ndarray:
        return np.asarray(self._with_interval(columns)[0])

    def _with_interval(self, columns: dict[str, Any]) -> np.ndarray:
        """A row of predictions; then, if there are any, the low and the high ends of their intervals."""
        model, rows = self.model, self.recipe.select(pd.DataFrame(columns))
        with threadpool_limits(1):
            if hasattr(model, "can_cover") and model.can_cover(COVERAGE):
                values = np.array(model.predict(rows, coverage=COVERAGE))
            else:
                values = np.asarray(model.predict(rows))[None]
        if self.calibration:
            known, new = (each[self.recipe.coords].to_numpy() for each in (self.train.columns, rows))
            values = self.calibration.finished(values, self._ruler.gaps(known, new), self.recipe.scale)
        elif self.recipe.scale.log_shift is None:
            values = self.recipe.scale.undo(values)
        if not np.isfinite(values).all():
            raise ValueError("its predictions are not finite. Check its params.")
        return values

    @cached_property
    def _ruler(self) -> Ruler:
        return Ruler.at(self.train.columns[self.recipe.coords], None if self.recipe.crs == "local" else self.recipe.crs)
