"""Damped Newton for the logistic and squared-hinge losses, stopped once the sign of a score gap is proved.

It minimises ½ wᵀPw + Σ c_k loss(z_kᵀw), where z_k is a row times its label ±1. The coordinates are whitened,
so that every fold's Hessian is near the identity.
"""

from typing import NamedTuple

import numpy as np

from deadzone.tasks.compiled import compiled, lean
from deadzone.tasks.learners.losses import Loss, differentiate, dot, dots, leave_out, multiply
from deadzone.tasks.learners.simd import LANES
from deadzone.tasks.validation.bitsets import unite

MOST_STEPS = 200
CONVERGED = 1e-11  # the distance to the optimum, in the Hessian's norm, as a share of the weights' length
USES_THAT_REPAY_A_FIT = 4
UNKNOWNS_THAT_REPAY_PACKING = 16
CURVATURE_LET_GO = 0.1  # in all, against 1 in each direction


class Problem(NamedTuple):
    columns: np.ndarray  # z, with a row for each unknown, padded with zeros for `four_dots`
    lengths: np.ndarray  # |z_k|
    penalty: np.ndarray  # P
    loss: Loss
    unwhiten: np.ndarray  # gives the features' weights, and last the intercept at `centre`
    centre: np.ndarray
    intercept_penalty: float


class Scratch(NamedTuple):
    costs: np.ndarray  # c_k, and 0 for a row that is left out
    margins: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    weighted: np.ndarray
    packed: np.ndarray  # the columns of the rows that bend the loss
    rows: np.ndarray
    factor: np.ndarray  # the inverse of the Hessian's Cholesky factor
    gradient: np.ndarray
    step: np.ndarray
    half_solved: np.ndarray


@compiled
def new_scratch(problem: Problem) -> Scratch:
    unknowns, rows = problem.columns.shape
    long, short = np.zeros((5, rows)), np.empty((3, unknowns))
    square, listed = np.zeros((unknowns, unknowns)), np.empty(rows, np.int64)
    packed = np.zeros((unknowns, rows * (unknowns >= UNKNOWNS_THAT_REPAY_PACKING)))
    return Scratch(long[0], long[1], long[2], long[3], long[4], packed, listed, square, short[0], short[1], short[2])


@lean
def _scale_penalty(problem: Problem, means: np.ndarray, variances: np.ndarray, scratch: Scratch) -> None:
    """After a scaler, the penalised weights are each feature's times its deviation, and the score at the mean."""
    unwhiten, penalty, at_mean = problem.unwhiten, problem.penalty, scratch.step
    for i in range(len(penalty)):
        at_mean[i] = unwhiten[-1, i]
        for k in range(len(means)):
            at_mean[i] += (means[k] - problem.centre[k]) * unwhiten[k, i]
        for j in range(i + 1):
            total = problem.intercept_penalty * at_mean[i] * at_mean[j]
            for k in range(len(means)):
                total += variances[k] * unwhiten[k, i] * unwhiten[k, j]
            penalty[i, j] = penalty[j, i] = total


@lean
def _differentiate(problem: Problem, weights: np.ndarray, scratch: Scratch) -> None:
    multiply(problem.columns, weights, scratch.margins)
    differentiate(problem.loss, scratch.costs, scratch.margins, scratch.slopes, scratch.curvatures)
    dots(scratch.slopes, problem.columns, len(weights), scratch.gradient)
    for k in range(len(weights)):
        scratch.gradient[k] += dot(problem.penalty[k], weights)


@lean
def lowest_curvatures(problem: Problem, reach: float, scratch: Scratch) -> None:
    """Put in `slopes` the least curvature that each row has within `reach` of the weights.

    There a margin moves by at most m = reach · |z_k|. A hinge stays bent if its slack is above m;
    the logistic curvature falls by at most exp(−m) ≥ 1 − m.
    """
    lowest, lengths, margins, costs = scratch.slopes, problem.lengths, scratch.margins, scratch.costs
    if problem.loss.hinge:
        for row in range(len(lowest)):
            lowest[row] = 2 * costs[row] * (1 - margins[row] > reach * lengths[row])
    else:
        curvatures = scratch.curvatures
        for row in range(len(lowest)):
            lowest[row] = curvatures[row] * max(1 - reach * lengths[row], 0.0)


@lean
def _pack(problem: Problem, scratch: Scratch) -> int:
    """Keep the rows that add to the Hessian, which in a wide table are few. What is left is still a lower bound."""
    lowest, rows, kept = scratch.slopes, scratch.rows, 0
    for row in range(len(lowest)):
        curvature = lowest[row]
        rows[kept], lowest[kept] = row, curvature
        kept += curvature * problem.lengths[row] ** 2 * len(lowest) > CURVATURE_LET_GO
    for k in range(len(scratch.packed)):
        source, target = problem.columns[k], scratch.packed[k]
        for at in range(kept):
            target[at] = source[np.uint64(rows[at])]
    length = (kept + LANES - 1) // LANES * LANES
    for at in range(kept, length):
        lowest[at] = 0.0
    return length


@lean
def _factorise(problem: Problem, reach: float, scratch: Scratch) -> None:
    """Put L⁻¹ in `factor`, where L Lᵀ is no more than the Hessian anywhere within `reach`."""
    lowest_curvatures(problem, reach, scratch)
    factor, weighted, lowest, columns = scratch.factor, scratch.weighted, scratch.slopes, problem.columns
    if scratch.packed.size:
        weighted, columns = weighted[: _pack(problem, scratch)], scratch.packed
    for i in range(len(factor)):
        column = columns[i]
        for row in range(len(weighted)):
            weighted[row] = lowest[row] * column[row]
        dots(weighted, columns, i + 1, factor[i])
        for j in range(i + 1):
            factor[i, j] += problem.penalty[i, j]
    _invert_root(factor, scratch.half_solved)


@lean
def _invert_root(matrix: np.ndarray, column: np.ndarray) -> None:
    """Replace the lower triangle of L Lᵀ by L⁻¹. Every inner loop updates a row, which goes by SIMD."""
    for k in range(len(matrix)):
        pivot, scale = matrix[k], 1 / np.sqrt(matrix[k, k])
        pivot[k] = 1.0
        for j in range(k + 1):
            column[j] = pivot[j] = pivot[j] * scale
        for i in range(k + 1, len(matrix)):
            line = matrix[i]
            share = column[i] = line[k] * scale
            line[k] = 0.0
            for j in range(i + 1):
                line[j] -= share * column[j]


@lean
def _newton_step(scratch: Scratch) -> float:
    """Put −H⁻¹g in `step`, and give its length in H's norm."""
    factor, half_solved = scratch.factor, scratch.half_solved
    for i in range(len(factor)):
        half_solved[i] = dot(factor[i], scratch.gradient)
    for j in range(len(factor)):
        total = 0.0
        for i in range(j, len(factor)):
            total -= factor[i, j] * half_solved[i]
        scratch.step[j] = total
    return np.sqrt(dot(half_solved, half_solved))


@lean
def _query_length(query: np.ndarray, factor: np.ndarray) -> float:
    total = 0.0
    for i in range(len(factor)):
        total += dot(factor[i], query) ** 2
    return np.sqrt(total)


@lean
def _longest_axis(factor: np.ndarray, line: np.ndarray) -> float:
    """At least the largest singular value of L⁻¹: the root of the largest absolute row sum of H⁻¹."""
    largest = 0.0
    for i in range(len(factor)):
        for j in range(len(line)):
            line[j] = 0.0
        for k in range(i, len(factor)):
            share, other = factor[k, i], factor[k]
            for j in range(k + 1):
                line[j] += share * other[j]
        total = 0.0
        for j in range(len(line)):
            total += abs(line[j])
        largest = max(largest, total)
    return np.sqrt(largest)


@lean
def _proved_gap(problem: Problem, weights: np.ndarray, query: np.ndarray, reach: float, scratch: Scratch) -> float:
    """A number with the sign of qᵀw* if that can be proved from here, else 0.

    If H bounds the Hessian from below within `reach`, the offset Δ of the optimum has ΔᵀHΔ ≤ −gᵀΔ.
    That is an ellipsoid around half the Newton step, and it holds as long as it lies within reach.
    """
    _factorise(problem, reach, scratch)
    radius = _newton_step(scratch) / 2
    extent = np.sqrt(dot(scratch.step, scratch.step)) / 2 + radius * _longest_axis(scratch.factor, scratch.half_solved)
    centre = dot(query, weights) + dot(query, scratch.step) / 2
    return centre if extent < reach and abs(centre) > 1.01 * radius * _query_length(query, scratch.factor) else 0.0


@lean
def descend(problem: Problem, weights: np.ndarray, query: np.ndarray, tolerance: float, scratch: Scratch) -> float:
    """Move `weights` to the optimum, and give qᵀw there; NaN if it does not converge.

    With a query that is not empty, stop when its sign is proved; a gap lost in rounding is then NaN too.
    """
    step, gradient = scratch.step, scratch.gradient
    query_norm, stretch = np.sqrt(dot(query, query)), 1.0
    _differentiate(problem, weights, scratch)
    for _ in range(MOST_STEPS):
        rounding = tolerance * (1 + np.sqrt(dot(weights, weights)))
        distance = stretch * np.sqrt(dot(gradient, gradient))
        likely = dot(query, weights) - dot(query, gradient) / 2
        if len(query) and distance < 1 and abs(likely) > (0.7 * distance + 100 * rounding) * query_norm:
            gap = _proved_gap(problem, weights, query, 2.2 * distance + rounding, scratch)
            if gap:
                return gap
        _factorise(problem, 0.0, scratch)
        decrement = _newton_step(scratch)
        if not np.isfinite(decrement):
            break
        for k in range(len(weights)):
            weights[k] += step[k]
        if decrement < rounding:
            gap = dot(query, weights)
            return gap if abs(gap) >= 100 * rounding * _query_length(query, scratch.factor[: len(query)]) else np.nan
        stretch = max(1.0, _longest_axis(scratch.factor, scratch.half_solved) ** 2 / 1.5)
        share = 1.0
        for _ in range(40):  # shorten a step that ends far up the other side of the valley
            _differentiate(problem, weights, scratch)
            rise = dot(gradient, step) / decrement**2
            if rise <= 0.1:
                break
            shorter = share * min(max(1 / (1 + rise), 0.1), 0.5 if share < 1 else 0.9)
            for k in range(len(weights)):
                weights[k] += (shorter - share) * step[k]
            share = shorter
    return np.nan


@compiled
def margins(
    zones: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    first_zone: np.ndarray,
    second_zone: np.ndarray,
    problem: Problem,
    whitened: np.ndarray,
    optimum: np.ndarray,
    tolerance: float,
    moments: np.ndarray,
) -> np.ndarray:
    """A pair starts from the optimum for all rows, moved as each of its two zones alone would move it.

    The start depends on the block, but a proved sign does not. Single rows all start from that optimum.
    """
    scratch, unknowns = new_scratch(problem), len(optimum)
    excluded, answers = np.empty(zones.shape[1], np.uint64), np.empty(len(first))
    weights, query, shifts = np.empty(unknowns), np.empty(unknowns), np.zeros((len(zones), unknowns))
    uses = np.zeros(len(zones), np.int64)
    for fold in range(len(first)):
        uses[first_zone[fold]] += 1
        uses[second_zone[fold]] += 1
    for zone in range(len(zones)):
        if uses[zone] >= USES_THAT_REPAY_A_FIT and second[0] >= 0:
            leave_out(problem.loss, zones[zone], scratch.rows, scratch.costs)
            for k in range(unknowns):
                weights[k] = optimum[k]
            if descend(problem, weights, query[:0], 1e-2, scratch) == 0:
                for k in range(unknowns):
                    shifts[zone, k] = weights[k] - optimum[k]
    for fold in range(len(first)):
        i, j, a, b = first[fold], second[fold], first_zone[fold], second_zone[fold]
        unite(zones[a], zones[b], excluded)
        leave_out(problem.loss, excluded, scratch.rows, scratch.costs)
        if len(moments):
            _scale_penalty(problem, moments[fold, 0], moments[fold, 1], scratch)
        for k in range(unknowns):
            weights[k] = optimum[k] + shifts[a, k] + shifts[b, k]
            query[k] = whitened[i, k] - whitened[j, k] if j >= 0 else whitened[i, k]
        if j < 0:  # NaN carries over from a failure, and 0 from a success
            answers[fold] = descend(problem, weights, query[:0], tolerance, scratch)
            answers[fold] += dot(query, weights)
        else:
            answers[fold] = descend(problem, weights, query, tolerance, scratch) if dot(query, query) else 0.0
    return answers
