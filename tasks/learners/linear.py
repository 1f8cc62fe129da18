"""Logistic regression and the linear SVM, as problems for `newton`, or for `quasi_newton` where the table is wide."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from deadzone.tasks.learners import newton
from deadzone.tasks.learners.losses import Loss, leave_out
from deadzone.tasks.learners.refit import FastPath, class_weights, has_plain_class_weights
from deadzone.tasks.learners.simd import padded
from deadzone.tasks.learners.wide_linear import WideLinear
from deadzone.tasks.validation.zones import Block

WIDE = 8  # columns, from which a step without a Hessian is the quicker
COSTLY = 25
MOST_FEATURES = 200  # for steps with one
WORST_CONDITION = 1e9
# Solved closely, so that a map shows the model that was scored.
CONVERGED = {"class_weight": "balanced", "tol": 1e-8, "max_iter": 10_000}
SHARED_SETTINGS = {"C", "class_weight", "fit_intercept", "intercept_scaling", "max_iter", "tol"}


class LinearPath(FastPath):
    hinge: bool

    @classmethod
    def accepts(cls, estimator: Any, rows: int) -> bool:
        """A solver that is told to stop early is another model than the optimum, so it is refitted."""
        if not super().accepts(estimator, rows):
            return False
        usual = type(estimator)()
        converging = estimator.max_iter >= usual.max_iter and estimator.tol <= usual.tol
        return converging and _cost(estimator) < np.inf and has_plain_class_weights(estimator)

    @property
    def grain(self) -> int:
        if self._wide:
            return max(1, min(super().grain, 2**25 // self._wide.problem.columns.size))
        slow = 2**29 // (len(self.y) * (self.X.shape[1] + 8) ** 2) * 16
        return max(1, min(super().grain, slow)) if self._whitened else 1

    @property
    def penalises_intercept(self) -> bool:
        return True

    def shortcut(self, block: Block) -> np.ndarray:
        if self._wide is None:
            return self._by_newton(block)
        margins = self._wide.margins(block)
        if (declined := np.isnan(margins)).any():
            margins[declined] = self._by_newton(block[declined])
        return margins

    @cached_property
    def _wide(self) -> WideLinear | None:
        if self.scaled or self.X.shape[1] < WIDE:
            return None
        if not self.estimator.fit_intercept:
            return WideLinear.of(self.X, self._loss, 0.0, penalised=True)
        scaling = _intercept_scaling(self.estimator) if self.penalises_intercept else 1.0
        return WideLinear.of(self.X, self._loss, scaling, self.penalises_intercept)

    @cached_property
    def _loss(self) -> Loss:
        weights = class_weights(self.estimator.class_weight)
        return Loss(self.y, _cost(self.estimator) * np.array(weights or (1.0, 1.0)), weights is None, self.hinge)

    def _by_newton(self, block: Block) -> np.ndarray:
        if self._whitened is None:
            return np.full(len(block), np.nan)
        problem, whitened, optimum, tolerance = self._whitened
        problem = problem._replace(penalty=problem.penalty.copy())  # with a scaler, each fold writes its own
        return newton.margins(*block.arrays, problem, whitened, optimum, tolerance, self.moments(block))

    @cached_property
    def _whitened(self) -> tuple[newton.Problem, np.ndarray, np.ndarray, float] | None:
        """The problem in coordinates where the Hessian at the optimum for all rows is the identity."""
        if self.X.shape[1] > MOST_FEATURES:
            return None
        design, root = self._design()
        curvatures, optimum = np.full(len(self.y), _cost(self.estimator) / 4), np.zeros(design.shape[1])
        for _ in range(2):  # first for a guess at the curvatures, then for the real ones
            triangle = np.linalg.qr(np.vstack([design * np.sqrt(curvatures)[:, None], root]), mode="r")
            condition = np.linalg.cond(triangle / np.linalg.norm(triangle, axis=0))
            if not condition < WORST_CONDITION:
                return None
            inverse = np.linalg.inv(triangle)
            # Column by column, because a matrix product can round equal rows differently.
            whitened = sum(np.outer(column, line) for column, line in zip(design.T, inverse, strict=True))
            problem = self._problem(np.asarray(whitened), root @ inverse, inverse)
            tolerance = newton.CONVERGED + 1e-16 * condition
            weights, scratch = triangle @ optimum, newton.new_scratch(problem)
            leave_out(self._loss, np.zeros(1, dtype=np.uint64), scratch.rows, scratch.costs)
            if np.isnan(newton.descend(problem, weights, np.empty(0), tolerance, scratch)):
                return None
            newton.lowest_curvatures(problem, 0.0, scratch)
            curvatures, optimum = scratch.slopes[: len(self.y)], inverse @ weights
        return problem, np.asarray(whitened), weights, tolerance

    def _design(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns, centred to keep digits, and a matrix R for which the penalty is ½ |R w|²."""
        features = self.X.shape[1]
        if not self.estimator.fit_intercept:
            return self.X, np.eye(features)
        root, origin = np.eye(features + 1), np.zeros(features)
        if self.scaled:
            nothing = np.zeros(1, dtype=np.int64)
            zones = np.zeros((1, len(self.y) // 64 + 1), dtype=np.uint64)
            origin, variances = self.moments(Block(zones, nothing, nothing, nothing, nothing))[0]
            root = np.diag(np.sqrt(np.r_[variances, 1]))
        root[-1] = np.r_[origin - self.centre, 1] * self.penalises_intercept / _intercept_scaling(self.estimator)
        return np.column_stack([self.X - self.centre, np.ones(len(self.y))]), root

    def _problem(self, whitened: np.ndarray, root: np.ndarray, unwhiten: np.ndarray) -> newton.Problem:
        return newton.Problem(
            columns=padded(whitened.T * (2.0 * self.y - 1)),
            lengths=padded(np.linalg.norm(whitened, axis=1)),
            penalty=root.T @ root,
            loss=self._loss,
            unwhiten=np.ascontiguousarray(unwhiten),
            centre=self.centre,
            intercept_penalty=self.penalises_intercept / _intercept_scaling(self.estimator) ** 2,
        )


def _cost(estimator: Any) -> float:
    """C, which logistic regression spells as 1 / alpha from scikit-learn 1.10 on."""
    if not isinstance(cost := getattr(estimator, "C", "deprecated"), str):
        return float(cost)
    return 1 / estimator.alpha if estimator.alpha else np.inf


def _intercept_scaling(estimator: Any) -> float:
    return 1.0 if isinstance(scaling := getattr(estimator, "intercept_scaling", 1), str) else float(scaling)
