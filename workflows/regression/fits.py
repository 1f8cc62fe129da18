"""A model with its settings chosen: fitted to the training rows, and applied to any rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from deadzone.storage.keys import content_key
from deadzone.workflows.evidence.scoring import Predictor
from deadzone.workflows.regression.models import ModelRecipe
from deadzone.workflows.regression.observations import Rows

COVERAGE = 0.9


@dataclass(frozen=True)
class FittedModel:
    """Travels as data, and is fitted where it is first used. It is given no target but the training rows'."""

    recipe: ModelRecipe
    train: Rows

    @classmethod
    def of(cls, recipe: ModelRecipe, train: Rows) -> FittedModel:
        return cls(recipe, train.only(recipe.columns))

    @property
    def key(self) -> str:
        return content_key(self.recipe.key, self.train.key)

    @cached_property
    def model(self) -> Any:
        return self.recipe.fit(self.train)

    def predictor(self, name: str) -> Predictor:
        return Predictor(
            name, content_key(self.key, COVERAGE), tuple(self.recipe.columns), self._values, self._with_interval
        )

    def _values(self, columns: dict[str, Any]) -> np.ndarray:
        model = self.model
        with threadpool_limits(1):
            return np.asarray(model.predict(self.recipe.select(pd.DataFrame(columns))))

    def _with_interval(self, columns: dict[str, Any]) -> np.ndarray:
        """A row of predictions; then, if the model gives intervals, their low and their high ends."""
        if hasattr(self.model, "can_cover") and self.model.can_cover(COVERAGE):
            with threadpool_limits(1):
                values = np.array(self.model.predict(pd.DataFrame(columns), coverage=COVERAGE))
        else:
            values = self._values(columns)[None]
        if not np.isfinite(values).all():
            raise ValueError("its predictions are not finite. Check its params.")
        return values
