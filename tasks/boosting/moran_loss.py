"""The loss of MI-GBT: squared error, plus the error in each point's local Moran's I."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from deadzone.tasks.boosting.neighbours import Weights, local_moran, search_tree
from deadzone.tasks.compiled import vectorised
from deadzone.tasks.geodesy import Ground

# I(ŷ) ignores the scale of ŷ, so without a floor under Σ z² the first, nearly flat predictions blow up.
FLOOR = 0.5


class MoranObjective:
    """Gradient and Gauss–Newton diagonal of Σ w ½ (ŷ − y)² + λ var(y) Σ w ℓ(I(ŷ) − I(y)), for either booster."""

    def __init__(
        self,
        y: np.ndarray,
        weight: np.ndarray,
        points: np.ndarray,
        ground: Ground,
        *,
        n_neighbors: int,
        moran_weight: float,
        weighted: bool,
        moran_loss: str,
    ) -> None:
        order = search_tree(points).indices  # near points lie together in memory
        spatial = Weights.of(points[order], ground, n_neighbors, weighted)
        y, weight = y[order], weight[order]
        variance = np.average((y - np.average(y, weights=weight)) ** 2, weights=weight)
        self._order = order.astype(np.uint32)
        self._table = np.array([y, weight, local_moran(y, spatial)], dtype=np.float32)
        self._rows = spatial.rows.astype(np.uint32, order="C")
        self._shares = spatial.shares.astype(np.float32) if weighted else None
        self._settings = moran_weight * variance, FLOOR * len(y) * y.var(), moran_loss == "pseudo_huber"
        self.__signature__ = inspect.signature(self.__call__)  # LightGBM asks for it in every round

    def __call__(self, _: Any, predicted: np.ndarray, sample_weight: Any = None) -> tuple[np.ndarray, np.ndarray]:
        return _derivatives(predicted, self._order, self._table, self._rows, self._shares, *self._settings)

    def __deepcopy__(self, _: Any) -> MoranObjective:
        return self  # LightGBM copies its settings several times


@vectorised
def _derivatives(
    predicted: np.ndarray,
    order: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
    shares: np.ndarray | None,
    strength: float,
    floor: float,
    robust: bool,
) -> tuple[np.ndarray, np.ndarray]:
    # With e = w ℓ′ and c = (n − 1) / S:  u = c (e ⊙ W z + Wᵀ (e ⊙ z)) − 2 / S (e · I) z
    n, y, weight, wanted = len(order), table[0], table[1], table[2]
    z, mean, spread = _centred(predicted, order)
    c = np.float32((n - 1) / max(spread, floor))
    lag = _lag(z, rows, shares)
    pull, curve, sums = np.empty_like(z), np.empty_like(z), np.empty((n, 2), np.float32)
    e_dot_i = e_dot_z = 0.0
    for i in range(n):
        local = c * z[i] * lag[i]
        gap = local - wanted[i]
        e = weight[i] * (gap / np.sqrt(np.float32(1) + gap * gap) if robust else gap)
        e_dot_i += e * local
        e_dot_z += e * (z[i] + lag[i])
        pull[i], curve[i] = e * z[i], weight[i] * z[i] * z[i]
        sums[i, 0], sums[i, 1] = e * lag[i], weight[i] * lag[i] * lag[i]
    _add_transposed(sums, pull, curve, rows, shares)
    shrink = np.float32(2 * e_dot_i / spread if spread > floor else 0.0)
    centre, factor = np.float32(e_dot_z / n), np.float32(strength)  # each row of W sums to 1
    gradient, hessian = np.empty_like(z), np.empty_like(z)
    for i in range(n):
        u = c * (sums[i, 0] - centre) - shrink * z[i]
        gradient[order[i]] = weight[i] * (z[i] + mean - y[i]) + factor * u
        hessian[order[i]] = weight[i] + factor * c * c * sums[i, 1]
    return gradient, hessian


@vectorised
def _centred(values: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.float32, float]:
    total = spread = 0.0
    for i in range(len(values)):
        total += values[i]
    mean = total / len(values)
    z = np.empty(len(order), np.float32)
    for i in range(len(order)):
        z[i] = values[order[i]] - mean
        spread += (values[i] - mean) ** 2
    return z, np.float32(mean), spread


@vectorised
def _lag(z: np.ndarray, rows: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
    """W z. Without `shares`, neighbours count equally."""
    lag, equal = np.empty_like(z), np.float32(1 / rows.shape[1])
    for i in range(len(z)):
        total = np.float32(0)
        for k in range(rows.shape[1]):
            total += z[rows[i, k]] if shares is None else shares[i, k] * z[rows[i, k]]
        lag[i] = total * equal if shares is None else total
    return lag


@vectorised
def _add_transposed(
    sums: np.ndarray, first: np.ndarray, second: np.ndarray, rows: np.ndarray, shares: np.ndarray | None
) -> None:
    """Add Wᵀ first and (W ⊙ W)ᵀ second to the two columns of `sums`, in one pass."""
    equal = np.float32(1 / rows.shape[1])
    for i in range(len(first)):
        a, b = first[i], second[i]
        for k in range(rows.shape[1]):
            j, share = rows[i, k], equal if shares is None else shares[i, k]
            sums[j, 0] += share * a
            sums[j, 1] += share * share * b
