"""Kriging from samples all over the area, for places whose nearest samples all lie in one direction."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

ROWS_FOR_THE_LIKELIHOOD, SEARCH_STEPS = 300, 25
PRIOR_SPREAD = 3.0  # of each setting's logarithm about its first guess
SITES_AT_ONCE = 128
LEAST_NUGGET = 1e-6
# The nugget; the sill and length of a rough and a smooth part in space, and of a smooth one in the features; and the
# variance of a linear trend. The target has a variance of 1, and so have the places and the features.
FIRST_GUESS = np.log([0.05, 0.2, 0.15, 0.4, 0.3, 0.1, 1.5, 0.1])


@dataclass(frozen=True)
class Positions:
    """Rows in space and among the features, each scaled to a summed variance of about 1."""

    place: np.ndarray
    features: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> Positions:
        return Positions(self.place[rows], self.features[rows])

    def against(self, other: Positions) -> tuple[np.ndarray, ...]:
        """Distances in space; and if there are features, distances and products among them."""
        apart = cdist(self.place, other.place)
        if not self.features.shape[1]:
            return (apart,)
        unlike = cdist(self.features, other.features, "sqeuclidean")
        lengths = (self.features**2).sum(axis=1)[:, None] + (other.features**2).sum(axis=1)
        # Not through BLAS, whose last digit for a row depends on the rows beside it.
        return apart, np.sqrt(unlike), (lengths - unlike) / 2


@dataclass(frozen=True)
class WideKriging:
    known: Positions
    logs: np.ndarray  # as in FIRST_GUESS
    weights: np.ndarray  # K⁻¹ y

    @classmethod
    def fit(
        cls, known: Positions, y: np.ndarray, weight: np.ndarray, foldings: list[np.ndarray]
    ) -> tuple[WideKriging, np.ndarray]:
        """The model with the likeliest covariance; and for each folding, each row's estimate from the other folds."""
        some, noise = np.random.default_rng(0).permutation(len(y))[:ROWS_FOR_THE_LIKELIHOOD], 1 / weight
        found = minimize(
            _misfit,
            FIRST_GUESS,
            (known[some].against(known[some]), y[some], noise[some]),
            jac=True,
            method="L-BFGS-B",
            bounds=np.column_stack([FIRST_GUESS - 9, FIRST_GUESS + 5]),
            options={"maxfun": SEARCH_STEPS, "ftol": 1e-4},
        )
        inverse = _inverse(_covariance(found.x, known.against(known))[0], np.exp(found.x[0]) * noise)[0]
        weights, held_out = inverse @ y, np.empty((len(foldings), len(y)))
        for estimates, fold in zip(held_out, foldings, strict=True):
            for rows in (fold == number for number in np.unique(fold)):
                # Without the rows B, their errors are (K⁻¹)_BB⁻¹ (K⁻¹ y)_B.
                estimates[rows] = y[rows] - np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows])
        return cls(known, found.x, weights), held_out

    def predict(self, new: Positions) -> np.ndarray:
        parts = (new[start : start + SITES_AT_ONCE] for start in range(0, len(new.place), SITES_AT_ONCE))
        covariances = (_covariance(self.logs, part.against(self.known))[0] for part in parts)
        return np.concatenate([np.einsum("nk,k->n", each, self.weights) for each in covariances])


def _covariance(
    logs: np.ndarray, separations: tuple[np.ndarray, ...], with_slopes: bool = False
) -> tuple[np.ndarray, list[np.ndarray]]:
    """With a constant for the unknown mean; and its slope in each of the logarithms after the nugget's."""
    settings, total, slopes = np.exp(logs), np.ones_like(separations[0]), []
    for part, distances in enumerate([separations[0], *separations[:2]]):
        scaled = np.minimum(distances / settings[2 + 2 * part], 50)  # short of where exp turns slow
        decay = settings[1 + 2 * part] * np.exp(-scaled)
        term = decay if part == 0 else decay * (1 + scaled)
        total += term
        if with_slopes:
            slopes += [term, decay * scaled if part == 0 else decay * scaled**2]
    if len(separations) > 1:
        slopes.append(settings[7] * separations[2])
        total += slopes[-1]
    return total, slopes


def _inverse(covariance: np.ndarray, nuggets: np.ndarray) -> tuple[np.ndarray, float]:
    """And half the logarithm of the determinant."""
    factor = lapack.dpotrf(covariance + np.diag(nuggets + LEAST_NUGGET), lower=True)[0]
    lower = lapack.dpotri(factor, lower=True)[0]
    return lower + np.tril(lower, -1).T, float(np.log(np.diag(factor)).sum())


def _misfit(
    logs: np.ndarray, separations: tuple[np.ndarray, ...], y: np.ndarray, noise: np.ndarray
) -> tuple[float, np.ndarray]:
    """Minus the logarithm of the posterior, and its gradient."""
    covariance, slopes = _covariance(logs, separations, with_slopes=True)
    inverse, half_log_determinant = _inverse(covariance, nuggets := np.exp(logs[0]) * noise)
    weights, pull = inverse @ y, (logs - FIRST_GUESS) / PRIOR_SPREAD**2
    by_covariance = (inverse - np.outer(weights, weights)) / 2
    gradient = pull.copy()
    gradient[: 1 + len(slopes)] += [
        np.diag(by_covariance) @ nuggets,
        *(np.vdot(by_covariance, each) for each in slopes),
    ]
    return weights @ y / 2 + half_log_determinant + pull @ (logs - FIRST_GUESS) / 2, gradient
