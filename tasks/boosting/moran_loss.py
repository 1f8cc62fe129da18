"""The loss of MI-GBT: squared error, plus the error in each point's local Moran's I."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from deadzone.tasks.boosting.neighbours import Weights, local_moran, search_tree
from deadzone.tasks.compiled import compiled, vectorised
from deadzone.tasks.geodesy import Ruler

# I(ŷ) ignores the scale of ŷ, so without a floor under Σ z² the first, nearly flat predictions blow up.
FLOOR = 0.5


class MoranObjective:
    """Gradient and Gauss–Newton diagonal of Σ w ½ (ŷ − y)² + λ var(y) Σ w ℓ(I(ŷ) − I(y)), for either booster."""

    def __init__(
        self,
        y: np.ndarray,
        weight: np.ndarray,
        points: np.ndarray,
        ruler: Ruler,
        *,
        n_neighbors: int,
        moran_weight: float,
        weighted: bool,
        moran_loss: str,
    ) -> None:
        order = search_tree(points).indices  # near points lie together in memory
        spatial = Weights.of(points[order], ruler, n_neighbors, weighted)
        y, weight = y[order], weight[order]
        variance = np.average((y - np.average(y, weights=weight)) ** 2, weights=weight)
        self._order = order.astype(np.uint32)
        self._y, self._weight, self._wanted = np.array([y, weight, local_moran(y, spatial)], dtype=np.float32)
        self._rows = spatial.rows.astype(np.uint32, order="C")
        self._shares = spatial.shares.astype(np.float32) if weighted else None
        self._strength, self._floor = float(moran_weight * variance), float(FLOOR * len(y) * y.var())
        self._robust = moran_loss == "pseudo_huber"
        self.__signature__ = inspect.signature(self.__call__)  # LightGBM asks for it in every round

    def __call__(self, _: Any, predicted: np.ndarray, sample_weight: Any = None) -> tuple[np.ndarray, np.ndarray]:
        # With e = w ℓ′ and c = (n − 1) / S:  u = c (e ⊙ W z + Wᵀ (e ⊙ z)) − 2 / S (e · I) z
        z, mean, spread = _centred(predicted, self._order)
        c = (len(z) - 1) / max(spread, self._floor)
        lag = _lag(z, self._rows, self._shares)
        sums, sent, e_dot_i, centre = _own_terms(z, lag, self._wanted, self._weight, c, self._robust)
        _add_transposed(sums, sent, self._rows, self._shares)
        shrink = 2 * e_dot_i / spread if spread > self._floor else 0.0
        return _derivatives(z, sums, self._y, self._weight, self._order, mean, c, centre, shrink, self._strength)

    def __deepcopy__(self, _: Any) -> MoranObjective:
        return self  # LightGBM copies its settings several times


@vectorised
def _centred(values: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, float, float]:
    total = spread = 0.0
    for i in range(len(values)):
        total += values[i]
    mean = total / len(values)
    for i in range(len(values)):
        spread += (values[i] - mean) ** 2
    z = np.empty(len(order), np.float32)
    for i in range(len(order)):
        z[i] = values[order[i]] - mean
    return z, mean, spread


@compiled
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
def _own_terms(
    z: np.ndarray, lag: np.ndarray, wanted: np.ndarray, weight: np.ndarray, c: float, robust: bool
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """For gradient and Hessian in turn, what each point keeps and what it sends to its neighbours; then e · I,
    and the mean of what the gradient keeps and sends, which Wᵀ preserves because W's rows sum to 1."""
    n, scale = len(z), np.float32(c)
    kept, sent = np.empty(2 * n, np.float32), np.empty(2 * n, np.float32)
    e_dot_i = total = 0.0
    for i in range(n):
        local = scale * z[i] * lag[i]
        gap = local - wanted[i]
        e = weight[i] * (gap / np.sqrt(np.float32(1) + gap * gap) if robust else gap)
        e_dot_i += e * local
        total += e * (z[i] + lag[i])
        kept[2 * i], kept[2 * i + 1] = e * lag[i], weight[i] * lag[i] * lag[i]
        sent[2 * i], sent[2 * i + 1] = e * z[i], weight[i] * z[i] * z[i]
    return kept, sent, e_dot_i, total / n


@intrinsic
def _add_pair(_: Any, pairs: Any, position: Any, first: Any, second: Any) -> Any:
    """Add to two adjacent float32 in one instruction, which numba would not find by itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = ir.VectorType(ir.FloatType(), 2)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        offset = builder.zext(arguments[1], ir.IntType(64))
        address = builder.gep(builder.bitcast(data, pair.as_pointer()), [offset], source_etype=pair)
        added = ir.Constant(pair, None)
        for lane in (0, 1):
            added = builder.insert_element(added, arguments[2 + lane], ir.IntType(32)(lane))
        builder.store(builder.fadd(builder.load(address, align=4, typ=pair), added), address, align=4)

    return types.void(pairs, types.uint32, types.float32, types.float32), generate


@compiled
def _add_transposed(sums: np.ndarray, sent: np.ndarray, rows: np.ndarray, shares: np.ndarray | None) -> None:
    """Add Wᵀ of the pairs' first halves and (W ⊙ W)ᵀ of their second halves, in one pass."""
    equal = np.float32(1 / rows.shape[1])
    for i in range(len(rows)):
        first, second = sent[2 * i], sent[2 * i + 1]
        for k in range(rows.shape[1]):
            share = equal if shares is None else shares[i, k]
            _add_pair(sums, rows[i, k], share * first, share * share * second)  # type: ignore[call-arg]


@compiled
def _derivatives(
    z: np.ndarray,
    sums: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    order: np.ndarray,
    mean: float,
    c: float,
    centre: float,
    shrink: float,
    strength: float,
) -> tuple[np.ndarray, np.ndarray]:
    gradient, hessian = np.empty_like(z), np.empty_like(z)
    for i in range(len(z)):
        u = c * (sums[2 * i] - centre) - shrink * z[i]
        gradient[order[i]] = weight[i] * (z[i] + mean - y[i]) + strength * u
        hessian[order[i]] = weight[i] + strength * c * c * sums[2 * i + 1]
    return gradient, hessian
