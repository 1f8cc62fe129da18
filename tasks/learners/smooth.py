"""The ensemble's smooth member: class-balanced ridge on Nyström features of a Matérn 3/2 kernel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dposv
from scipy.special import expit

from deadzone.tasks.compiled import lean
from deadzone.tasks.learners.simd import decay

LANDMARKS = 128
PENALTY = 0.5
LENGTH = 1.5  # times the root of the summed variances
CLIP = 4.0  # standard deviations
OTHER_CATEGORY = 2.0  # the squared distance between two categories, as between their indicators
CELLS_IN_CACHE = 256


@dataclass(frozen=True)
class Basis:
    """It uses no label. `X` has standardised numbers, and codes for categories."""

    landmarks: np.ndarray
    is_category: np.ndarray
    rate: float  # √3 over the kernel's length
    whitening: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, is_category: np.ndarray, seed: int) -> Basis:
        X = _clipped(X, is_category)
        variances = [
            1 - np.square(np.unique(column, return_counts=True)[1] / len(X)).sum() if coded else column.var()
            for column, coded in zip(X.T, is_category, strict=True)
        ]
        rate = np.sqrt(3) / (LENGTH * np.sqrt(sum(variances) or 1))
        landmarks = _landmarks(X, is_category, seed)
        strengths, axes = np.linalg.eigh(cls(landmarks, is_category, rate, np.empty(0)).kernels(landmarks))
        kept = strengths > 1e-9 * strengths.max()
        return cls(landmarks, is_category, rate, axes[:, kept] / np.sqrt(strengths[kept]))

    def kernels(self, X: np.ndarray) -> np.ndarray:
        """[landmark, row]"""
        found = np.empty((len(self.landmarks), len(X)))
        _kernels(
            np.ascontiguousarray(_clipped(X, self.is_category).T), self.landmarks, self.is_category, self.rate, found
        )
        return found

    def design(self, X: np.ndarray) -> np.ndarray:
        """The Nyström features, and last the intercept's column."""
        return np.column_stack([self.kernels(X).T @ self.whitening, np.ones(len(X))])

    def probabilities(self, weights: np.ndarray, X: np.ndarray) -> np.ndarray:
        scores, dual = np.full(len(X), weights[-1]), self.whitening @ weights[:-1]
        for start in range(0, len(X), CELLS_IN_CACHE):
            part = slice(start, start + CELLS_IN_CACHE)
            _add_rows(self.kernels(X[part]), dual, scores[part])
        return as_probability(scores)


def as_probability(scores: np.ndarray) -> np.ndarray:
    """With labels ±1, twice the score is about the logit."""
    return np.asarray(expit(2 * scores))


def gram(rows: np.ndarray) -> np.ndarray:
    """The upper triangle of RᵀR. With the intercept last, its last column holds the sums."""
    return np.asarray(dsyrk(1.0, rows.T)) if len(rows) else np.zeros((rows.shape[1],) * 2, order="F")


def less(total: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A `gram` without these rows."""
    return np.asarray(dsyrk(-1.0, rows.T, 1.0, total)) if len(rows) else total


def solve(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """The ridge weights, from each class's `gram`. The negatives together weigh as much as the positives."""
    system = negatives * (positives[-1, -1] / negatives[-1, -1])
    targets = positives[:, -1] - system[:, -1]
    system += positives
    system.ravel(order="K")[: -1 : len(system) + 1] += PENALTY
    return np.asarray(dposv(system, targets, overwrite_a=True, overwrite_b=True)[1])


def _landmarks(X: np.ndarray, is_category: np.ndarray, seed: int) -> np.ndarray:
    """Each is drawn by its squared distance from the earlier ones, so that rare ground gets some too."""
    random, rows = np.random.default_rng(seed), np.unique(X, axis=0)
    numbers, codes = (np.ascontiguousarray(rows[:, own].T) for own in (~is_category, is_category))
    chosen: list[int] = []
    squares = np.ones(len(rows))
    while len(chosen) < LANDMARKS and squares.any():
        running = np.cumsum(squares)
        chosen.append(row := int(running.searchsorted(random.random() * running[-1], "right")))
        own = np.square(numbers - numbers[:, [row]]).sum(axis=0) + OTHER_CATEGORY * (codes != codes[:, [row]]).sum(
            axis=0
        )
        squares = np.minimum(squares, own) if len(chosen) > 1 else own
    return np.asarray(rows[chosen])


def _clipped(X: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    return np.where(is_category, X, X.clip(-CLIP, CLIP))


@lean
def _kernels(cells: np.ndarray, landmarks: np.ndarray, is_category: np.ndarray, rate: float, out: np.ndarray) -> None:
    """(1 + s) exp(−s), with the cells side by side in SIMD."""
    for landmark in range(len(landmarks)):
        line = out[landmark]
        for cell in range(len(line)):
            line[cell] = 0.0
        for feature in range(len(cells)):
            values, centre = cells[feature], landmarks[landmark, feature]
            if is_category[feature]:
                for cell in range(len(line)):
                    line[cell] += OTHER_CATEGORY * (values[cell] != centre)
            else:
                for cell in range(len(line)):
                    line[cell] += (values[cell] - centre) ** 2
        for cell in range(len(line)):
            scaled = rate * np.sqrt(line[cell])
            line[cell] = (1 + scaled) * decay(scaled)


@lean
def _add_rows(kernels: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    """Not BLAS, which can round equal cells differently."""
    for landmark in range(len(kernels)):
        line, weight = kernels[landmark], weights[landmark]
        for cell in range(len(scores)):
            scores[cell] += weight * line[cell]
