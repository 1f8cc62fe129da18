"""What LightGBM and XGBoost share: a refit without the scikit-learn wrapper, and the second paper's search.

Their bins depend on the training rows, so one data set cannot serve all folds and give the same answers.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from deadzone.tasks.learners.refit import FastPath, Refit
from deadzone.tasks.models.family import Family, Range, Space
from deadzone.tasks.validation.zones import Block

SPACE: Space = {
    "n_estimators": Range(50, 1000, log=True),
    "learning_rate": Range(0.01, 0.3, log=True),
    "colsample_bytree": Range(0.5, 1.0, step=0.125),  # XGBoost rounds down, so all columns takes exactly 1
    "max_depth": Range(3, 12),
    "subsample": Range(0.5, 1.0),
}
FIRST_TRIAL = {"n_estimators": 400, "learning_rate": 0.05, "colsample_bytree": 1.0, "max_depth": 7, "subsample": 0.8}
# A few rows cannot tell a setting that overfits from a good one, so they are not offered any.
SMALL_SPACE: Space = {"n_estimators": Range(100, 400, log=True), "learning_rate": Range(0.01, 0.05, log=True)}
MORAN_SPACE: Space = {
    "n_neighbors": Range(3, 20),
    "moran_weight": Range(0.01, 2.0, log=True),
    "weighted": (False, True),
    "moran_loss": ("mse", "pseudo_huber"),
}
NO_MORAN_LOSS = {"n_neighbors": None, "moran_weight": 0, "weighted": False, "moran_loss": "mse"}


class BareRefit(FastPath):
    name = "bare refit"

    @classmethod
    def accepts_scaler(cls, estimator: Any) -> bool:
        return False

    @property
    def grain(self) -> int:
        return 1

    def margins(self, block: Block) -> np.ndarray:
        return Refit.margins(self, block)


def regressors(plain: Family) -> list[Family]:
    """A booster without and with the Moran loss."""
    tuned = replace(plain, regression=True, takes_coords=True, first_trial=FIRST_TRIAL, small_space=SMALL_SPACE)
    return [
        replace(tuned, space=SPACE, fixed={"n_jobs": 1, **NO_MORAN_LOSS}),
        replace(tuned, name=f"mi-{plain.name}", space={**SPACE, **MORAN_SPACE}, fixed={"n_jobs": 1}),
    ]
