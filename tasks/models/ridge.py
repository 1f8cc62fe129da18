"""Ridge from sums: a fold's moments are all − zone(i) − zone(j) + their overlap, then one small solve."""

from __future__ import annotations

from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from deadzone.tasks.compiled import compiled, lean
from deadzone.tasks.learners import low_rank
from deadzone.tasks.learners.refit import BYTES_FOR_A_BLOCK, FastPath, class_weights, has_plain_class_weights
from deadzone.tasks.mapping.linear import linear_scorer
from deadzone.tasks.models.family import Family
from deadzone.tasks.validation.bitsets import list_rows
from deadzone.tasks.validation.zones import Block

LANES = 32  # folds solved side by side, in SIMD
ROUNDING = 1e-14
WORST_CANCELLATION = 1e7
MOST_FEATURES = 500
WIDE = 24  # columns, from which a pair is sooner done by `low_rank`


class Ridge(FastPath):
    name = "fast ridge"
    settings = frozenset(
        {"alpha", "class_weight", "copy_X", "fit_intercept", "random_state", "solver", "max_iter", "tol"}
    )
    assumed = MappingProxyType({"positive": (False,)})

    @classmethod
    def accepts(cls, estimator: Any, rows: int) -> bool:
        exact = estimator.solver in ("auto", "cholesky", "svd") and np.ndim(estimator.alpha) == 0
        return exact and has_plain_class_weights(estimator) and super().accepts(estimator, rows)

    @property
    def grain(self) -> int:
        return self.folds_within_budget(8 * self._sums_a_zone) if self.X.shape[1] <= MOST_FEATURES else 1

    def shortcut(self, block: Block) -> np.ndarray:
        if block.second[0] < 0 or self._whitened is None:
            return self._from_sums(block)
        # With more rows left out, the zones' sums are the quicker.
        most_rows = self.X.shape[1] ** 2 // 6 if self.X.shape[1] <= MOST_FEATURES else len(self.y)
        margins = low_rank.margins(*block.arrays, self._whitened, most_rows)
        if (declined := np.isnan(margins)).any():
            margins[declined] = self._from_sums(block[declined].pruned())
        return margins

    def _from_sums(self, block: Block) -> np.ndarray:
        if self.X.shape[1] > MOST_FEATURES:
            return np.full(len(block), np.nan)
        terms, table, total = self._moments
        return _margins(
            *block.arrays, terms, self._halves, table, total, self._design, self._penalty, self.moments(block)
        )

    @cached_property
    def _whitened(self) -> low_rank.Whitened | None:
        if self.scaled or self._weights is None or not WIDE <= self.X.shape[1] <= 4 * MOST_FEATURES:
            return None
        return low_rank.whiten(self._design, 2.0 * self.y - 1, np.take(self._weights, self.y), self._penalty)

    @property
    def _penalty(self) -> np.ndarray:
        return np.r_[not self.estimator.fit_intercept, np.full(self.X.shape[1], float(self.estimator.alpha))]

    @property
    def _weights(self) -> tuple[float, float] | None:
        return class_weights(self.estimator.class_weight)

    @cached_property
    def _halves(self) -> np.ndarray:
        """Which half of the sums each row adds to: balanced classes are summed apart."""
        return self.y.astype(np.int64) * (self._weights is None)

    @property
    def _sums_a_zone(self) -> int:
        width = self.X.shape[1] + 2
        return width * (width + 1) // 2 * (2 if self._weights is None else 1)

    @cached_property
    def _design(self) -> np.ndarray:
        """The intercept's column and the features, centred to keep digits."""
        intercept = bool(self.estimator.fit_intercept)
        return np.ascontiguousarray(
            np.column_stack([np.full(len(self.y), float(intercept)), self.X - self.centre * intercept])
        )

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's terms (1, x, ±1); their products, if that table is small; and the sums over all rows."""
        rows = len(self.y)
        terms = np.column_stack([self._design, 2.0 * self.y - 1])
        terms *= np.sqrt(np.take(self._weights or (1.0, 1.0), self.y))[:, None]
        table = np.zeros((rows if 8 * rows * self._sums_a_zone <= BYTES_FOR_A_BLOCK else 0, self._sums_a_zone))
        _tabulate(terms, self._halves, table)
        total = np.zeros(self._sums_a_zone)
        _add_rows(np.arange(rows), terms, self._halves, table, total)
        return terms, table, total


FAMILIES = [
    Family(
        "ridge",
        "sklearn.linear_model.RidgeClassifier",
        is_additive=True,
        costly_from=50,
        fast_path=Ridge,
        map_scorer=linear_scorer,
    )
]


@lean
def _add_products(terms: np.ndarray, half: int, sums: np.ndarray) -> None:
    """The lower triangle of one row's outer product, row by row."""
    at = half * len(terms) * (len(terms) + 1) // 2
    for i in range(len(terms)):
        line, term = sums[at : at + i + 1], terms[i]
        for j in range(i + 1):
            line[j] += term * terms[j]
        at += i + 1


@lean
def _tabulate(terms: np.ndarray, halves: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(table)):
        _add_products(terms[row], halves[row], table[row])


@lean
def _add_rows(rows: np.ndarray, terms: np.ndarray, halves: np.ndarray, table: np.ndarray, sums: np.ndarray) -> None:
    if len(table) == 0:
        for at in range(len(rows)):
            _add_products(terms[rows[at]], halves[rows[at]], sums)
        return
    for at in range(0, len(rows) - 3, 4):
        a, b, c, d = table[rows[at]], table[rows[at + 1]], table[rows[at + 2]], table[rows[at + 3]]
        for entry in range(len(sums)):
            sums[entry] += (a[entry] + b[entry]) + (c[entry] + d[entry])
    for at in range(len(rows) // 4 * 4, len(rows)):
        a = table[rows[at]]
        for entry in range(len(sums)):
            sums[entry] += a[entry]


@lean
def _balance(sums: np.ndarray) -> float:
    """Fold the two classes' sums into the first half, weighted n / (2 n_class). Gives the larger weight."""
    half = len(sums) // 2
    negatives, positives = sums[half - 1], sums[2 * half - 1]  # the sums of y², which are counts
    low, high = (negatives + positives) / (2 * negatives), (negatives + positives) / (2 * positives)
    for entry in range(half):
        sums[entry] = low * sums[entry] + high * sums[half + entry]
    return max(low, high)


@lean
def _solve(system: np.ndarray, sizes: np.ndarray, answers: np.ndarray) -> None:
    """Eliminate the unknowns from each lane's packed triangle, whose last two rows are b = Xᵀy and a query q.

    With A = L D Lᵀ, that leaves −qᵀA⁻¹b, −qᵀA⁻¹q and the residual sum of squares in their corner.
    `answers` gets, for each lane, the worst ratio of a diagonal's `sizes` before subtraction to its pivot.
    """
    unknowns = len(sizes)
    inverse, factor, worst = answers[0], answers[1], answers[2]
    for lane in range(LANES):
        worst[lane] = 1.0
    for k in range(unknowns):
        pivot = system[k * (k + 3) // 2]
        for lane in range(LANES):
            inverse[lane] = 1 / pivot[lane]
            worst[lane] = max(worst[lane], sizes[k] * abs(inverse[lane]))
        for i in range(k + 1, unknowns + 2):
            line = i * (i + 1) // 2
            for lane in range(LANES):
                factor[lane] = system[line + k, lane] * inverse[lane]
            for j in range(k + 1, i + 1):
                target, source = system[line + j], system[j * (j + 1) // 2 + k]
                for lane in range(LANES):
                    target[lane] -= factor[lane] * source[lane]


@compiled
def _margins(
    zones: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    first_zone: np.ndarray,
    second_zone: np.ndarray,
    terms: np.ndarray,
    halves: np.ndarray,
    table: np.ndarray,
    total: np.ndarray,
    design: np.ndarray,
    penalty: np.ndarray,
    moments: np.ndarray,
) -> np.ndarray:
    unknowns = design.shape[1]
    query = (unknowns + 1) * (unknowns + 2) // 2  # where the query's row starts in the triangle
    rows, shared = np.empty(len(terms), np.int64), np.empty(zones.shape[1], np.uint64)
    zone_sums = np.zeros((len(zones), len(total)))
    for zone in range(len(zones)):
        _add_rows(rows[: list_rows(zones[zone], rows)], terms, halves, table, zone_sums[zone])
    sizes = np.zeros(unknowns)
    for half in range(0, len(total), query):
        for k in range(unknowns):
            sizes[k] += total[half + k * (k + 3) // 2]
    margins, sums = np.empty(len(first)), np.empty(len(total))
    system, answers = np.ones((query + unknowns + 2, LANES)), np.empty((5, LANES))
    weight, squares = answers[3], answers[4]
    for base in range(0, len(first), LANES):
        lanes = min(LANES, len(first) - base)
        for lane in range(lanes):
            a, b = first_zone[base + lane], second_zone[base + lane]
            overlapping = np.uint64(0)
            for word in range(len(shared)):
                shared[word] = zones[a, word] & zones[b, word]
                overlapping |= shared[word]
            twice = 1.0 if a != b else 0.0
            for entry in range(len(sums)):
                sums[entry] = total[entry] - zone_sums[a, entry] - twice * zone_sums[b, entry]
            if overlapping and a != b:
                _add_rows(rows[: list_rows(shared, rows)], terms, halves, table, sums)
            weight[lane] = _balance(sums) if len(sums) > query else 1.0
            squares[lane] = sums[query - 1]
            for entry in range(query):
                system[entry, lane] = sums[entry]
            i, j = first[base + lane], second[base + lane]
            for k in range(unknowns):
                # Scaling a feature by 1 / s is scaling its penalty by s².
                system[k * (k + 3) // 2, lane] += penalty[k] * (
                    moments[base + lane, 1, k - 1] if len(moments) and k else 1
                )
                system[query + k, lane] = design[i, k] - design[j, k] if j >= 0 else design[i, k]
            system[-2, lane] = system[-1, lane] = 0.0
        _solve(system, sizes, answers)
        for lane in range(lanes):
            margin, length, cancellation = -system[-2, lane], -system[-1, lane], answers[2, lane] * weight[lane]
            # |qᵀA⁻¹b| is at most √(qᵀA⁻¹q · yᵀy), and rounding is a share of that. Equal rows have q = 0.
            noise = ROUNDING * cancellation * np.sqrt(length * squares[lane])
            sure = abs(margin) > noise or length == 0 or second[base + lane] < 0
            margins[base + lane] = margin if sure and cancellation < WORST_CANCELLATION else np.nan
    return margins
