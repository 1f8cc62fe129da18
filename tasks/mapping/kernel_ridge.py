"""Kernel ridge's scores over a map, without the matrix of every cell against every sample."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from deadzone.tasks.compiled import lean
from deadzone.tasks.learners.simd import decay

if TYPE_CHECKING:
    from deadzone.tasks.encoding import Encoding

CELLS_IN_CACHE = 256


@dataclass(frozen=True)
class RbfScorer:
    encoding: Encoding
    samples: np.ndarray
    weights: np.ndarray
    gamma: float

    @classmethod
    def of(cls, encoding: Encoding, fitted: Any) -> RbfScorer:
        gamma = 1 / fitted.n_features_in_ if fitted.gamma is None else float(fitted.gamma)
        return cls(encoding, np.ascontiguousarray(fitted.X_fit_), fitted.dual_coef_, gamma)

    def __call__(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        X = self.encoding.matrix(columns)
        scores, squares = np.zeros(len(X)), np.empty(CELLS_IN_CACHE)
        for start in range(0, len(X), CELLS_IN_CACHE):
            part = slice(start, start + CELLS_IN_CACHE)
            _add_kernels(np.ascontiguousarray(X[part].T), self.samples, self.weights, self.gamma, squares, scores[part])
        return scores


@lean
def _add_kernels(
    cells: np.ndarray, samples: np.ndarray, weights: np.ndarray, gamma: float, squares: np.ndarray, scores: np.ndarray
) -> None:
    """Σ w exp(−γ |cell − sample|²), with the cells side by side in SIMD."""
    for sample in range(len(samples)):
        for cell in range(len(scores)):
            squares[cell] = 0.0
        for feature in range(len(cells)):
            values, centre = cells[feature], samples[sample, feature]
            for cell in range(len(scores)):
                squares[cell] += (values[cell] - centre) ** 2
        weight = weights[sample]
        for cell in range(len(scores)):
            scores[cell] += weight * decay(gamma * squares[cell])
