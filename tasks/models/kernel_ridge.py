"""Kernel ridge: with G = (K + αI)⁻¹, the residuals of held-out rows H are G_HH⁻¹ (G y)_H."""

from __future__ import annotations

from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy.linalg import inv
from scipy.linalg.lapack import dposv
from sklearn.metrics.pairwise import pairwise_kernels

from deadzone.tasks.learners.refit import FastPath, knows_settings
from deadzone.tasks.mapping.kernel_ridge import RbfScorer
from deadzone.tasks.models.family import Family, Fit, Scorer
from deadzone.tasks.validation.bitsets import unpack
from deadzone.tasks.validation.zones import Block

MOST_ROWS = 6000  # the inverse then takes 300 MB
ROUNDING = 1e-14
WORST_CONDITION = 1e8


class KernelRidge(FastPath):
    name = "fast kernel ridge"
    settings = frozenset({"alpha", "gamma", "kernel", "coef0", "degree"})
    assumed = MappingProxyType({"kernel_params": (None,)})

    @classmethod
    def accepts(cls, estimator: Any, rows: int) -> bool:
        bounded = estimator.kernel in ("rbf", "laplacian") and np.ndim(estimator.alpha) == 0
        stable = bounded and rows < WORST_CONDITION * estimator.alpha
        return stable and rows <= MOST_ROWS and super().accepts(estimator, rows)

    @classmethod
    def accepts_scaler(cls, estimator: Any) -> bool:
        return False  # each fold would have a kernel of its own

    @property
    def grain(self) -> int:
        return max(1, 2**26 // len(self.y) ** 2)

    def shortcut(self, block: Block) -> np.ndarray:
        inverse, dual = self._inverse
        noise = ROUNDING * (1 + len(self.y) / self.estimator.alpha)
        margins = np.full(len(block), np.nan)
        for position, (first, second) in enumerate(zip(block.first, block.second, strict=True)):
            held = np.flatnonzero(unpack(block.excluded(position), len(self.y)))
            if second >= 0 and np.array_equal(self.X[first], self.X[second]):
                margins[position] = 0
            elif 3 * len(held) < 2 * len(self.y):  # beyond that, a refit is the smaller problem
                scores = self.y[held] - dposv(inverse.take(held, 0).take(held, 1).T, dual[held], overwrite_a=True)[1]
                margin = scores[held.searchsorted(first)] - (scores[held.searchsorted(second)] if second >= 0 else 0)
                margins[position] = margin if abs(margin) > noise else np.nan
        return margins

    @cached_property
    def _inverse(self) -> tuple[np.ndarray, np.ndarray]:
        kernel = pairwise_kernels(self.X, metric=self.estimator.kernel, gamma=self.estimator.gamma)
        kernel[np.diag_indices_from(kernel)] += self.estimator.alpha
        inverse = np.ascontiguousarray(inv(kernel, overwrite_a=True, assume_a="pos"))
        return inverse, inverse @ self.y


def _map_scorer(fit: Fit) -> Scorer | None:
    known = knows_settings(fit.estimator, KernelRidge.settings, KernelRidge.assumed)
    return RbfScorer.of(fit.encoding, fit.estimator) if known and fit.estimator.kernel == "rbf" else None


ESTIMATOR = "sklearn.kernel_ridge.KernelRidge"
FAMILIES = [
    Family("kernel-ridge", ESTIMATOR, defaults={"kernel": "rbf"}, fast_path=KernelRidge, map_scorer=_map_scorer)
]
