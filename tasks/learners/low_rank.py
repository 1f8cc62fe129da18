"""Ridge on a wide table: a fold is a change of low rank to the fit to all rows, and only a sign has to be proved.

In coordinates where the normal matrix of all rows is the identity, that of a fold without the rows U is M = I − UᵀU.
Its margin is qᵀw + qᵀM⁻¹g, where g = −Uᵀ(residuals). Conjugate gradients solve M x = g and M z = q side by side.
Then qᵀw + qᵀx + zᵀr misses the margin by sᵀM⁻¹r, the product of their two residuals r and s.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from deadzone.tasks.compiled import compiled, lean
from deadzone.tasks.learners.scoring import one_blas_thread
from deadzone.tasks.learners.simd import four_dots, padded, subtract_four
from deadzone.tasks.validation.bitsets import list_rows, unite

MOST_STEPS = 40
ROUNDING = 1e-14
WORST_CONDITION = 1e8


class Whitened(NamedTuple):
    """`rows` ends with one of zeros, which fills a list of rows up to a multiple of four."""

    rows: np.ndarray
    queries: np.ndarray  # the same without their weights
    optimum: np.ndarray
    by_row: np.ndarray  # [row, residual | leverage | weight | weight times length]
    weight: float  # of all rows
    pull: float  # the length of their weighted sum
    alpha: float
    largest: float  # eigenvalue of the normal matrix
    condition: float


def whiten(design: np.ndarray, signs: np.ndarray, weights: np.ndarray, penalty: np.ndarray) -> Whitened | None:
    """The first column of `design` is the intercept's. None if the fit to all rows has too few digits."""
    roots = np.sqrt(weights)
    with one_blas_thread():
        values, vectors = np.linalg.eigh((design.T * weights) @ design + np.diag(penalty))
        if not values[0] * WORST_CONDITION > values[-1]:
            return None
        queries = design @ (vectors / np.sqrt(values))
        rows = queries * roots[:, None]
        optimum = rows.T @ (roots * signs)
        residuals, pull = roots * signs - rows @ optimum, float(np.linalg.norm(weights @ design[:, 1:]))
    lengths = np.linalg.norm(design[:, 1:], axis=1)
    return Whitened(
        padded(np.vstack([rows, np.zeros(len(optimum))])),
        padded(queries),
        padded(optimum),
        np.column_stack([residuals, (rows**2).sum(axis=1), weights, weights * lengths]),
        float(weights.sum()),
        pull,
        float(penalty[-1]),
        float(values[-1]),
        float(values[-1] / values[0]),
    )


@compiled
def margins(
    zones: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    first_zone: np.ndarray,
    second_zone: np.ndarray,
    fit: Whitened,
    most_rows: int,
) -> np.ndarray:
    """A number with the sign of each pair's margin; NaN where it is unproved, or over `most_rows` are left out."""
    found, excluded = np.full(len(first), np.nan), np.empty(zones.shape[1], np.uint64)
    listed, vectors = np.empty(len(fit.rows) + 4, np.int64), np.empty((9, len(fit.optimum)))
    for fold in range(len(first)):
        unite(zones[first_zone[fold]], zones[second_zone[fold]], excluded)
        count = list_rows(excluded, listed)
        if count <= most_rows:
            listed[count : count + 3] = len(fit.rows) - 1
            found[fold] = _margin(fit, listed, count, fit.queries[first[fold]], fit.queries[second[fold]], vectors)
    return found


@lean
def _margin(
    fit: Whitened, listed: np.ndarray, count: int, one: np.ndarray, other: np.ndarray, vectors: np.ndarray
) -> float:
    q, x, z, r, s = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    along_r, along_s, image_r, image_s = vectors[5], vectors[6], vectors[7], vectors[8]
    for k in range(len(q)):
        q[k] = s[k] = along_s[k] = one[k] - other[k]
        x[k] = z[k] = r[k] = 0.0
    for at in range(count):
        row, residual = fit.rows[listed[at]], fit.by_row[listed[at], 0]
        for k in range(len(q)):
            r[k] -= residual * row[k]
    for k in range(len(q)):
        along_r[k] = r[k]
    start, ss, _, _ = four_dots(q, (fit.optimum, q, q, q))
    rr, ww = four_dots(r, (r, r, r, r))[0], four_dots(fit.optimum, (fit.optimum, r, r, r))[0]
    least = _least_eigenvalue(fit, listed, count)
    sizes = np.sqrt(four_dots(one, (one, one, one, one))[0]) + np.sqrt(ss), np.sqrt(ww) + np.sqrt(rr)
    noise = ROUNDING * fit.condition * sizes[0] * sizes[1]
    for _ in range(MOST_STEPS if least > 0 else 0):
        margin = start + four_dots(q, (x, x, x, x))[0] + four_dots(z, (r, r, r, r))[0]
        if abs(margin) * least > np.sqrt(rr * ss) + noise:
            return margin
        if np.sqrt(rr * ss) <= noise:
            break
        _times_fold_matrix(fit.rows, listed, count, along_r, along_s, image_r, image_s)
        rr, ss = _step(x, r, along_r, image_r, rr), _step(z, s, along_s, image_s, ss)
    return np.nan


@lean
def _least_eigenvalue(fit: Whitened, listed: np.ndarray, count: int) -> float:
    """A lower bound for M: from the leverages left out, or else from the penalty.

    The intercept has none, but the rows that are left hold it: their sum of squares is at least W (b + x̄ᵀw)².
    """
    leverage, weight, pull = 0.0, fit.weight, fit.pull
    for at in range(count):
        leverage += fit.by_row[listed[at], 1]
        weight -= fit.by_row[listed[at], 2]
        pull += fit.by_row[listed[at], 3]
    return max(1 - leverage, min(1.0, weight / 2, fit.alpha / (1 + 2 * (pull / weight) ** 2)) / fit.largest)


@lean
def _times_fold_matrix(
    rows: np.ndarray, listed: np.ndarray, count: int, u: np.ndarray, v: np.ndarray, of_u: np.ndarray, of_v: np.ndarray
) -> None:
    for k in range(len(u)):
        of_u[k], of_v[k] = u[k], v[k]
    for at in range(0, count, 4):
        a, b, c, d = rows[listed[at]], rows[listed[at + 1]], rows[listed[at + 2]], rows[listed[at + 3]]
        ua, ub, uc, ud = four_dots(u, (a, b, c, d))
        va, vb, vc, vd = four_dots(v, (a, b, c, d))
        subtract_four(of_u, (a, b, c, d), (ua, ub, uc, ud))
        subtract_four(of_v, (a, b, c, d), (va, vb, vc, vd))


@lean
def _step(solution: np.ndarray, residual: np.ndarray, along: np.ndarray, image: np.ndarray, square: float) -> float:
    """One of conjugate gradients. Gives the new residual's square."""
    length = square / four_dots(along, (image, image, image, image))[0]
    for k in range(len(along)):
        solution[k] += length * along[k]
        residual[k] -= length * image[k]
    smaller = four_dots(residual, (residual, residual, residual, residual))[0]
    for k in range(len(along)):
        along[k] = residual[k] + smaller / square * along[k]
    return float(smaller)
