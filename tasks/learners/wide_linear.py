"""A wide table as a problem for `quasi_newton`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from deadzone.tasks.learners import quasi_newton
from deadzone.tasks.learners.losses import Loss, leave_out
from deadzone.tasks.learners.scoring import one_blas_thread
from deadzone.tasks.learners.simd import padded
from deadzone.tasks.validation.zones import Block

SHORTEST_RUN = 6  # of indicators, for a look-up to beat their columns
LARGEST_CORNER = 2000
PAIRS_THAT_REPAY_A_HESSIAN = 30  # of one positive, on a table without runs
Design: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class WideLinear:
    problem: quasi_newton.Problem
    inverse: quasi_newton.Inverse
    optimum: np.ndarray
    design: Design

    @classmethod
    def of(cls, X: np.ndarray, loss: Loss, intercept: float, penalised: bool) -> WideLinear | None:
        """`intercept` is the value of its column. None where the optimum for all rows cannot be proved."""
        runs = sorted(indicator_runs(X), key=len)
        plain = np.delete(X, [column for run in runs for column in run], axis=1)
        if not penalised:  # which a free intercept takes up
            plain = plain - np.median(plain, axis=0)
        plain, signs = np.column_stack([np.full(len(X), intercept), plain]), 2.0 * loss.labels - 1
        starts = np.cumsum([plain.shape[1], *map(len, runs)])
        if (corner := starts[-2] if runs else starts[0]) > LARGEST_CORNER:
            return None
        codes = np.empty((len(runs), len(X)), np.uint32)
        for line, start, run in zip(codes, starts, runs, strict=False):
            line[:] = np.where(X[:, run].any(axis=1), start + X[:, run].argmax(axis=1), starts[-1])
        parts = plain, *(X[:, run] for run in runs)
        design = sparse.hstack(list(map(sparse.csr_array, parts)), "csr") if runs else plain
        longest = np.sqrt(np.square(plain[:, 1:]).sum(axis=1).max() + len(runs))
        penalty = np.r_[penalised, np.ones(starts[-1])]
        problem = quasi_newton.Problem(loss, padded(plain.T * signs), codes, signs, penalty, longest)

        scratch = quasi_newton.new_scratch(problem)
        leave_out(loss, nothing := np.zeros(1, np.uint64), scratch.rows, scratch.costs)
        guess = cls(
            problem, _inverse(design, scratch.costs[: len(X)] / 4, penalty, corner), np.zeros(len(penalty)), design
        )
        rough = guess._without(nothing, 1.0)  # which gives a better Hessian
        return rough and rough._without(nothing, quasi_newton.CONVERGED / longest.clip(1))

    def margins(self, block: Block) -> np.ndarray:
        """A rare positive weighs so much that its own fit is a far better start for its pairs than that to all rows."""
        found, rest = np.empty(len(block)), np.ones(len(block), dtype=bool)
        repaid = np.bincount(block.first_zone) >= PAIRS_THAT_REPAY_A_HESSIAN
        for zone in np.flatnonzero(repaid) if block.second[0] >= 0 and isinstance(self.design, np.ndarray) else ():
            if own := self._without(block.zones[zone], quasi_newton.ROUGHLY):
                rest[pairs := block.first_zone == zone] = False
                found[pairs] = own._margins(block[pairs].pruned())
        if rest.any():
            found[rest] = self._margins(block[rest])
        return found

    def _margins(self, block: Block) -> np.ndarray:
        return quasi_newton.margins(*block.arrays, self.problem, self.inverse, self.optimum)

    def _without(self, excluded: np.ndarray, tolerance: float) -> WideLinear | None:
        """With the optimum and the Hessian of the other rows."""
        problem, optimum = self.problem, self.optimum.copy()
        scratch = quasi_newton.new_scratch(problem)
        leave_out(problem.loss, excluded, scratch.rows, scratch.costs)
        if np.isnan(quasi_newton.descend(problem, self.inverse, optimum, np.empty(0), tolerance, scratch)):
            return None
        curvatures = 2 * scratch.costs * (scratch.margins < 1) if problem.loss.hinge else scratch.curvatures
        inverse = _inverse(self.design, curvatures[: len(problem.signs)], problem.penalty, len(self.inverse.corner))
        return WideLinear(problem, inverse, optimum, self.design)


def indicator_runs(X: np.ndarray) -> list[list[int]]:
    """Neighbouring 0/1 columns of which no row has two."""
    runs: list[list[int]] = [[]]
    taken = np.zeros(len(X), dtype=bool)
    for column in np.flatnonzero(((X == 0) | (X == 1)).all(axis=0)).tolist():
        ones = X[:, column] == 1
        if (taken & ones).any():
            runs.append([])
            taken[:] = False
        runs[-1].append(column)
        taken |= ones
    return [run for run in runs if len(run) >= SHORTEST_RUN]


def _inverse(design: Design, curvatures: np.ndarray, penalty: np.ndarray, corner: int) -> quasi_newton.Inverse:
    if isinstance(design, np.ndarray):
        with one_blas_thread():
            inverse = np.linalg.inv((design.T * curvatures) @ design + np.diag(penalty[:-1] + 1e-9))
        return quasi_newton.Inverse(np.ascontiguousarray(inverse), np.empty((corner, 0)), np.empty(0))
    hessian = (design.T @ (design * curvatures[:, None])).tocsr() + sparse.diags_array(penalty[:-1] + 1e-9)
    diagonal, side = 1 / hessian.diagonal()[corner:], hessian[:corner, corner:].toarray()
    with one_blas_thread():
        inverse = np.linalg.inv(hessian[:corner, :corner].toarray() - side * diagonal @ side.T)
    return quasi_newton.Inverse(np.ascontiguousarray(inverse), np.ascontiguousarray(side * diagonal), diagonal)
