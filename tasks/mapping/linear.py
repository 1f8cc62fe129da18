"""A linear model's scores over a map."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from deadzone.tasks.encoding import Encoding, like
from deadzone.tasks.learners.scoring import score

if TYPE_CHECKING:
    from deadzone.tasks.models.family import Fit


def linear_scorer(fit: Fit) -> Linear | None:
    """Whatever its settings, if its coefficients give its own scores of the samples."""
    scorer = Linear.of(fit.encoding, np.ravel(fit.estimator.coef_), float(np.ravel(fit.estimator.intercept_)[0]))
    own = score(fit.estimator, fit.encoding.matrix(fit.columns))
    return scorer if np.allclose(scorer(fit.columns), own, atol=1e-6) else None


@dataclass(frozen=True)
class Linear:
    """A weighted sum, with a look-up in place of each block of indicators."""

    intercept: float
    slopes: dict[str, tuple[float, float]]  # the mean, and the weight of one raw unit
    effects: dict[str, tuple[np.ndarray, np.ndarray]]  # sorted category codes, and their weights

    @classmethod
    def of(cls, encoding: Encoding, weights: np.ndarray, intercept: float) -> Linear:
        slopes, effects = {}, {}
        for name, positions in encoding.positions.items():
            if name in encoding.categories:
                effects[name] = encoding.categories[name], weights[positions]
            else:
                mean, deviation = encoding.scales.get(name, (0.0, 1.0))
                slopes[name] = mean, weights[positions[0]] / deviation
        return cls(intercept, slopes, effects)

    def __call__(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        scores = np.full(len(columns[next(iter(self.slopes or self.effects))]), self.intercept)
        for name, (mean, slope) in self.slopes.items():
            scores += np.subtract(columns[name], mean, dtype=float) * slope
        for name, (codes, weights) in self.effects.items():
            values = like(np.asarray(columns[name]), codes)
            places = np.searchsorted(codes, values).clip(max=len(codes) - 1)
            scores += np.where(codes[places] == values, weights[places], 0)
        return scores
