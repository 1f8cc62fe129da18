"""L-BFGS for the logistic and squared-hinge losses on wide tables, stopped once the sign of a score gap is proved.

It minimises ½ Σ p_j w_j² + Σ c_k loss(m_k), where the margin m_k is a row's score times its label ±1. A step costs two
passes over the table, in which a run of indicators is one look-up. The Hessian at the optimum for all rows is the first
guess at every fold's.
"""

from typing import NamedTuple

import numpy as np

from deadzone.tasks.compiled import compiled, lean
from deadzone.tasks.learners.losses import Loss, differentiate, dot, dots, leave_out, multiply
from deadzone.tasks.validation.bitsets import unite

MOST_STEPS = 400
MEMORY = 24
CONVERGED = 1e-6  # proved of a score, whose real error is about a hundredth of that
USES_THAT_REPAY_A_FIT = 4
ROUGHLY = 0.1


class Problem(NamedTuple):
    """The weights are the intercept, the plain columns', the runs' with the longest run last, and one that stays 0."""

    loss: Loss
    columns: np.ndarray  # the plain ones, times the labels
    codes: np.ndarray  # [run, row]: which weight each row has in it
    signs: np.ndarray
    penalty: np.ndarray  # p, which is 1, or 0 for a free intercept
    longest_row: float


class Inverse(NamedTuple):
    """Of [[A, Bᵀ], [B, D]], where the longest run's block D is diagonal."""

    corner: np.ndarray  # (A − Bᵀ D⁻¹ B)⁻¹
    coupling: np.ndarray  # Bᵀ D⁻¹
    diagonal: np.ndarray  # D⁻¹


class Scratch(NamedTuple):
    costs: np.ndarray
    margins: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    moves: np.ndarray  # of the margins, for a whole step
    rows: np.ndarray
    gradient: np.ndarray
    step: np.ndarray
    spare: np.ndarray
    steps: np.ndarray  # the last ones,
    changes: np.ndarray  # what each did to the gradient,
    shares: np.ndarray  # and two numbers for each


@compiled
def new_scratch(problem: Problem) -> Scratch:
    rows, unknowns = problem.columns.shape[1], len(problem.penalty)
    long, short, past = np.zeros((5, rows)), np.zeros((3, unknowns)), np.zeros((2, MEMORY, unknowns))
    listed, shares = np.empty(rows, np.int64), np.empty((2, MEMORY))
    return Scratch(
        long[0], long[1], long[2], long[3], long[4], listed, short[0], short[1], short[2], past[0], past[1], shares
    )


@lean
def _add(target: np.ndarray, share: float, source: np.ndarray) -> None:
    for k in range(len(source)):
        target[k] += share * source[k]


@lean
def _long_dot(a: np.ndarray, b: np.ndarray) -> float:
    """Four sums side by side, so that none waits for the last."""
    first = second = third = fourth = 0.0
    for k in range(0, len(a) - 3, 4):
        first, second = first + a[k] * b[k], second + a[k + 1] * b[k + 1]
        third, fourth = third + a[k + 2] * b[k + 2], fourth + a[k + 3] * b[k + 3]
    rest = len(a) // 4 * 4
    return (first + second) + (third + fourth) + dot(a[rest:], b[rest:])


@lean
def _margins_of(problem: Problem, weights: np.ndarray, margins: np.ndarray) -> None:
    multiply(problem.columns, weights, margins)
    for run in range(len(problem.codes)):
        codes = problem.codes[run]
        for row in range(len(codes)):
            margins[row] += problem.signs[row] * weights[codes[row]]


@lean
def _gradient_of(problem: Problem, weights: np.ndarray, scratch: Scratch) -> None:
    gradient = scratch.gradient
    for k in range(len(gradient)):
        gradient[k] = 0.0
    dots(scratch.slopes, problem.columns, len(problem.columns), gradient)
    for run in range(len(problem.codes)):
        codes = problem.codes[run]
        for row in range(len(codes)):
            gradient[codes[row]] += problem.signs[row] * scratch.slopes[row]
    gradient[-1] = 0.0
    for k in range(len(gradient)):
        gradient[k] += problem.penalty[k] * weights[k]


@lean
def _solve(inverse: Inverse, vector: np.ndarray, spare: np.ndarray) -> None:
    """In place."""
    size = len(inverse.corner)
    head, tail = vector[:size], vector[size:-1]
    for k in range(size):
        spare[k], head[k] = head[k] - _long_dot(inverse.coupling[k], tail), 0.0
    for k in range(size):
        _add(head, spare[k], inverse.corner[k])
    for k in range(len(tail)):
        tail[k] *= inverse.diagonal[k]
    for k in range(size):
        _add(tail, -head[k], inverse.coupling[k])


@lean
def _choose_step(inverse: Inverse, taken: int, scratch: Scratch) -> None:
    """The two loops of L-BFGS."""
    step, (scales, shares) = scratch.step, (scratch.shares[0], scratch.shares[1])
    for k in range(len(step)):
        step[k] = -scratch.gradient[k]
    for past in range(taken - 1, max(taken - MEMORY, 0) - 1, -1):
        at = past % MEMORY
        shares[at] = scales[at] * _long_dot(scratch.steps[at], step)
        _add(step, -shares[at], scratch.changes[at])
    _solve(inverse, step, scratch.spare)
    for past in range(max(taken - MEMORY, 0), taken):
        at = past % MEMORY
        _add(step, shares[at] - scales[at] * _long_dot(scratch.changes[at], step), scratch.steps[at])


@lean
def _distance(problem: Problem, scratch: Scratch) -> float:
    """At least the distance Δ to the optimum, since the penalty alone bends the objective by 1 in every direction.

    A free intercept is within 2 |g₀| / h of its best for these weights, and that best moves by at most |x| |Δ|.
    """
    gradient = scratch.gradient
    length = np.sqrt(_long_dot(gradient, gradient))
    if problem.penalty[0]:
        return length
    bend, pull = _total(scratch.curvatures), abs(gradient[0])
    return length + pull * (problem.longest_row + np.sqrt(2 / bend)) if 2 * pull < bend else np.inf


@lean
def _total(values: np.ndarray) -> float:
    total = 0.0
    for k in range(0, len(values), 4):  # the length is padded
        total += (values[k] + values[k + 1]) + (values[k + 2] + values[k + 3])
    return total


@lean
def _walk(problem: Problem, weights: np.ndarray, scratch: Scratch) -> float:
    """Go along the step until the ground is about level. Gives the share of it that was taken."""
    step, fall = scratch.step, -_long_dot(scratch.gradient, scratch.step)
    _margins_of(problem, step, scratch.moves)
    low, high, share, done = 0.0, np.inf, 1.0, 0.0
    for _ in range(60):
        _add(weights, share - done, step)
        _add(scratch.margins, share - done, scratch.moves)
        differentiate(problem.loss, scratch.costs, scratch.margins, scratch.slopes, scratch.curvatures)
        rise, done = _long_dot(scratch.slopes, scratch.moves), share
        for k in range(len(step)):
            rise += problem.penalty[k] * weights[k] * step[k]
        if -0.7 * fall <= rise <= 0.5 * fall:
            break
        low, high = (share, high) if rise < 0 else (low, share)
        guess = share * fall / (fall + rise)
        share = guess if low * 1.1 < guess < min(high * 0.9, 8 * share) else min((low + high) / 2, 4 * share)
    return done


@lean
def descend(
    problem: Problem, inverse: Inverse, weights: np.ndarray, query: np.ndarray, tolerance: float, scratch: Scratch
) -> float:
    """Move `weights` to within `tolerance` of the optimum, or until qᵀw's sign is proved. Gives the distance."""
    _margins_of(problem, weights, scratch.margins)
    differentiate(problem.loss, scratch.costs, scratch.margins, scratch.slopes, scratch.curvatures)
    _gradient_of(problem, weights, scratch)
    query_length = np.sqrt(_long_dot(query, query))
    for taken in range(MOST_STEPS):
        distance = _distance(problem, scratch)
        if distance < tolerance or abs(_long_dot(query, weights)) > distance * query_length > 0:
            return distance
        _choose_step(inverse, taken, scratch)
        share, at = _walk(problem, weights, scratch), taken % MEMORY
        for k in range(len(weights)):
            scratch.steps[at, k], scratch.changes[at, k] = share * scratch.step[k], -scratch.gradient[k]
        _gradient_of(problem, weights, scratch)
        _add(scratch.changes[at], 1.0, scratch.gradient)
        scratch.shares[0, at] = 1 / _long_dot(scratch.steps[at], scratch.changes[at])
        if not 0 < scratch.shares[0, at] < np.inf:
            break
    return np.nan


@lean
def _add_row(problem: Problem, row: int, share: float, query: np.ndarray) -> None:
    for k in range(len(problem.columns)):
        query[k] += share * problem.signs[row] * problem.columns[k, row]
    for run in range(len(problem.codes)):
        query[problem.codes[run, row]] += share
    query[-1] = 0.0


@compiled
def margins(
    zones: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    first_zone: np.ndarray,
    second_zone: np.ndarray,
    problem: Problem,
    inverse: Inverse,
    optimum: np.ndarray,
) -> np.ndarray:
    """A pair starts from the optimum for all rows, moved as each of its two zones alone would move it."""
    scratch, excluded, answers = new_scratch(problem), np.empty(zones.shape[1], np.uint64), np.empty(len(first))
    shifts, query = np.zeros((len(zones), len(optimum))), np.zeros(len(optimum))
    uses = np.bincount(np.concatenate((first_zone, second_zone)), minlength=len(zones))
    for zone in np.flatnonzero((uses >= USES_THAT_REPAY_A_FIT) & (second[0] >= 0)):
        leave_out(problem.loss, zones[zone], scratch.rows, scratch.costs)
        weights = optimum.copy()
        if descend(problem, inverse, weights, query[:0], ROUGHLY, scratch) >= 0:
            shifts[zone] = weights - optimum
    for fold in range(len(first)):
        a, b, paired = first_zone[fold], second_zone[fold], second[fold] >= 0
        unite(zones[a], zones[b], excluded)
        leave_out(problem.loss, excluded, scratch.rows, scratch.costs)
        weights, query[:] = optimum + shifts[a] + shifts[b], 0.0
        _add_row(problem, first[fold], 1.0, query)
        if paired:
            _add_row(problem, second[fold], -1.0, query)
        length = np.sqrt(dot(query, query))
        left = descend(problem, inverse, weights, query if paired else query[:0], CONVERGED / length, scratch)
        gap = dot(query, weights)
        answers[fold] = gap if abs(gap) > left * length * paired or length == 0 else np.nan
    return answers
