"""A model with its settings chosen: fitted to the training rows, and applied to any rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.workflows.jobs import Job
from deadzone.workflows.regression.models import ModelRecipe
from deadzone.workflows.regression.observations import Rows, frame_key

COVERAGE = 0.9


@dataclass(frozen=True)
class Predictor:
    """Travels as data, and is fitted where it is first used. It is given no target but the training rows'."""

    recipe: ModelRecipe
    train: Rows

    @classmethod
    def of(cls, recipe: ModelRecipe, train: Rows) -> Predictor:
        return cls(recipe, train.only(recipe.columns))

    @property
    def key(self) -> str:
        return content_key(self.recipe.key, self.train.key)

    @cached_property
    def model(self) -> Any:
        return self.recipe.fit(self.train)

    def __call__(self, columns: pd.DataFrame, intervals: bool = True) -> np.ndarray:
        """A row of predictions; then, if the model gives intervals, their low and their high ends."""
        model = self.model
        with threadpool_limits(1):
            if intervals and hasattr(model, "can_cover") and model.can_cover(COVERAGE):
                return np.array(model.predict(columns, coverage=COVERAGE))
            return model.predict(columns)[None]

    def job(self, name: str, columns: pd.DataFrame) -> Job:
        columns = self.recipe.select(columns)
        return Job(
            key=content_key("predictions", self.key, frame_key(columns), COVERAGE),
            name=f"model '{name}'",
            size=1,
            work=partial(_predict, self, columns),
            unit="fit",
            block=1,
        )


def predictions_of(job: Job, journal: Journal, rows: int) -> np.ndarray:
    payloads = [payload for _, _, payload in journal.blocks(job.key)]
    return np.frombuffer(payloads[0], dtype="<f8").reshape(-1, rows)


def _predict(predictor: Predictor, columns: pd.DataFrame, start: int, stop: int) -> bytes:
    values = predictor(columns)
    if not np.isfinite(values).all():
        raise ValueError("its predictions are not finite. Check its params.")
    return values.astype("<f8").tobytes()
