"""What any regressor's held-out errors say of its predictions: their bands, and the bias of a logarithm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import skew

from deadzone.tasks.boosting.error_sizes import ErrorSizes, conformal_bound

COVERAGE = 0.9
SKEWED = 1.0
LIFTS = np.linspace(0, 4, 21)


@dataclass(frozen=True)
class TargetScale:
    """The scale on which a model learns."""

    log_shift: float | None = None  # it learns log(y + shift)
    is_positive: bool = False  # no prediction goes below 0

    @classmethod
    def of(cls, y: np.ndarray, transform: str | None) -> TargetScale:
        """By default a logarithm, if the target is never negative, has a long upper tail, and loses most of it so."""
        if y.min() < 0:
            return cls()
        logarithm = cls(0.0 if y.min() > 0 else float(np.quantile(y[y > 0], 0.1)), True)
        suits = skew(y) > SKEWED and abs(skew(logarithm(y))) < skew(y)
        return logarithm if transform == "log" or (transform is None and suits) else cls(None, True)

    def __call__(self, y: np.ndarray) -> np.ndarray:
        return y if self.log_shift is None else np.log(y + self.log_shift)

    def undo(self, values: np.ndarray) -> np.ndarray:
        plain = values if self.log_shift is None else np.exp(values) - self.log_shift
        return np.maximum(plain, 0) if self.is_positive else plain


@dataclass(frozen=True)
class Calibration:
    sizes: ErrorSizes  # on the model's scale
    bound: float  # of a band, in sizes
    lift: float  # 1 for log-normal errors, whose mean is exp(size² / 2) times their median
    keeps_own_ends: bool = True  # of a model that gives intervals

    @classmethod
    def of(
        cls, y: np.ndarray, values: np.ndarray, gaps: np.ndarray, typical: np.ndarray, scale: TargetScale
    ) -> Calibration:
        """From held-out `values` on the model's scale. The `typical` ones lie as the places to predict do."""
        errors = scale(y) - values
        sizes = ErrorSizes.of(errors, gaps)
        own, lift = sizes(gaps[typical]), 0.0
        if scale.log_shift is not None:  # the lift at which the predictions add up to the truth
            totals = [np.exp(values[typical] + each * own**2 / 2).sum() for each in LIFTS]
            lift = float(np.interp(np.sum(y[typical] + scale.log_shift), totals, LIFTS))
        return cls(sizes, conformal_bound(errors[typical] / own, COVERAGE), lift)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Calibration:
        return cls(ErrorSizes(**stored["sizes"]), stored["bound"], stored["lift"], stored["keeps_own_ends"])

    def finished(self, values: np.ndarray, gaps: np.ndarray, scale: TargetScale) -> np.ndarray:
        """Predictions, low and high ends as rows, in the target's unit."""
        sizes = self.sizes(gaps)
        centre = values[0] + self.lift * sizes**2 / 2 if self.lift else values[0]
        ends = values[0] + np.outer([-1, 1], self.bound * sizes)
        low, high = (
            np.where(np.isnan(values[1:]), ends, values[1:]) if len(values) > 1 and self.keeps_own_ends else ends
        )
        return scale.undo(np.array([centre, np.minimum(low, centre), np.maximum(high, centre)]))
