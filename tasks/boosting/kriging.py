"""Kriging from each site's nearest neighbours, with the covariance that best predicts sites left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from deadzone.tasks.compiled import compiled, vectorised

LANES = 64  # systems solved side by side, so that the innermost loops use SIMD
SITES_AT_ONCE = 2 * LANES  # their arrays stay in the processor's cache
LEAST_NUGGET = 1e-5  # of the sill: keeps repeated places solvable
SEARCH_STEPS = 20
PRIOR_SPREAD = 3.0  # of each setting's logarithm about its first guess


@dataclass(frozen=True)
class Patch:
    """A few sites with their neighbours. In each array the last axis is the site."""

    squares: np.ndarray  # (term, pair, site): squared separations among the neighbours and then the site
    noise: np.ndarray  # (neighbour, site): variance beyond the nugget, of a row that counts for little

    @classmethod
    def of(cls, known: np.ndarray, noise: np.ndarray, neighbours: np.ndarray, new: np.ndarray, spatial: int) -> Patch:
        """From positions shaped (axis, site). The first `spatial` axes make one term, and each other its own."""
        around = np.ascontiguousarray(neighbours.T)
        return cls(_separations(known, around, np.ascontiguousarray(new), spatial), noise[around])


@dataclass(frozen=True)
class Covariance:
    """A nugget, a rough (exponential) part and a smooth (Matérn 3/2) part, each with a length for every term."""

    sills: np.ndarray  # nugget, rough, smooth
    rates: np.ndarray  # (part, term): inverse squared lengths

    def krige(self, patch: Patch, around: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The estimate at each site, from the values `around` it (neighbour, site), and its relative variance."""
        estimate, variance, _ = _solve(self._between(patch)[0], self._total, patch.noise, around, False)
        return estimate, variance / self._total

    def fitted(self, lessons: Sequence[tuple[Patch, np.ndarray, np.ndarray, np.ndarray]]) -> Covariance:
        """From this first guess, the least squared error on lessons of (patch, around, own value, weight)."""
        start = np.log(np.concatenate([self.sills, self.rates.ravel()]))
        stiffness = 2 / PRIOR_SPREAD**2 / sum(len(own) for _, _, own, _ in lessons)

        def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
            covariance = _from_logs(logs)
            errors, slopes = zip(*(covariance.squared_error(*lesson) for lesson in lessons), strict=True)
            error, pull = sum(errors) + 1e-12, stiffness * (logs - start)
            return np.log(error) + pull @ (logs - start) / 2, sum(slopes) / error + pull

        bounds = np.column_stack([start - 14, start + 14])
        options = {"maxfun": SEARCH_STEPS, "ftol": 1e-4}
        return _from_logs(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)

    def squared_error(
        self, patch: Patch, around: np.ndarray, own: np.ndarray, weight: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The weighted sum, and its gradient in the logarithms of the sills and the rates."""
        between, exponents, decay = self._between(patch)
        estimate, _, solutions = _solve(between, self._total, patch.noise, around, True)
        error = estimate - own
        by_pair, by_total = _slopes(solutions, 2 * weight * error)
        squares = patch.squares.reshape(len(patch.squares), -1)
        by_sills, by_rates = _through_parts(by_pair.ravel(), exponents, decay, squares)
        by_rates *= self.sills[1:, None] * self.rates
        by_sills = np.array([by_total, *(by_sills + by_total * (1 + LEAST_NUGGET))]) * self.sills
        return float(weight @ error**2), np.concatenate([by_sills, by_rates.ravel()])

    @property
    def _total(self) -> float:
        return float(self.sills[0] + (self.sills[1] + self.sills[2]) * (1 + LEAST_NUGGET))

    def _between(self, patch: Patch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        exponents = _exponents(self.rates, patch.squares)
        decay = np.exp(exponents)
        return _sum_parts(exponents, decay, self.sills).reshape(patch.squares.shape[1:]), exponents, decay


def _from_logs(logs: np.ndarray) -> Covariance:
    return Covariance(np.exp(logs[:3]), np.exp(logs[3:]).reshape(2, -1))


@compiled
def _separations(known: np.ndarray, neighbours: np.ndarray, new: np.ndarray, spatial: int) -> np.ndarray:
    count, sites = neighbours.shape
    squares = np.zeros((len(known) - spatial + 1, count * (count + 1) // 2, sites), np.float32)
    offsets = np.zeros((count + 1, sites), np.float32)
    for axis in range(len(known)):
        for i in range(count):
            for site in range(sites):
                offsets[i, site] = known[axis, neighbours[i, site]] - new[axis, site]
        term = max(axis - spatial + 1, 0)
        for i in range(count + 1):
            for j in range(i):
                square, first, second = squares[term, i * (i - 1) // 2 + j], offsets[i], offsets[j]
                for site in range(sites):
                    square[site] += (first[site] - second[site]) ** 2
    return squares


@compiled
def _exponents(rates: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Minus each part's scaled separation r, short of where exp(−r) turns subnormal and slow."""
    terms, pairs, sites = squares.shape
    exponents, total = np.empty((2, pairs, sites), np.float32), np.empty(sites, np.float32)
    for pair in range(pairs):
        for part in range(2):
            total[:] = 0
            for term in range(terms):
                rate = np.float32(rates[part, term])
                for site in range(sites):
                    total[site] += rate * squares[term, pair, site]
            for site in range(sites):
                root = np.sqrt(total[site])
                exponents[part, pair, site] = -root if root < np.float32(30) else np.float32(-30)
    return exponents.reshape(2, -1)


@compiled
def _sum_parts(exponents: np.ndarray, decay: np.ndarray, sills: np.ndarray) -> np.ndarray:
    between, rough, smooth = np.empty(decay.shape[1]), sills[1], sills[2]
    for i in range(len(between)):
        between[i] = rough * decay[0, i] + smooth * (1.0 - exponents[1, i]) * decay[1, i]
    return between


@vectorised
def _through_parts(
    by_pair: np.ndarray, exponents: np.ndarray, decay: np.ndarray, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From the slope in each pair's covariance, that in each part's sill, and in its rates for a sill of 1."""
    # With s = r²:  d exp(−r) = −exp(−r) / 2r ds,  d (1 + r) exp(−r) = −exp(−r) / 2 ds
    by_rough, by_smooth = np.empty_like(by_pair), np.empty_like(by_pair)
    rough = smooth = 0.0
    for i in range(len(by_pair)):
        first, second = by_pair[i] * decay[0, i], by_pair[i] * decay[1, i]
        rough += first
        smooth += second * (1.0 - exponents[1, i])
        by_rough[i], by_smooth[i] = first / (np.float32(1e-12) - exponents[0, i]), second
    by_rates = np.empty((2, len(squares)))
    for term in range(len(squares)):
        along_rough = along_smooth = np.float32(0)
        for i in range(len(by_pair)):
            along_rough += by_rough[i] * squares[term, i]
            along_smooth += by_smooth[i] * squares[term, i]
        by_rates[0, term], by_rates[1, term] = -along_rough / 2, -along_smooth / 2
    return np.array([rough, smooth]), by_rates


# The solver's kernels call each other. Reordered sums would then differ between fresh and cached machine code.
@compiled
def _solve(
    between: np.ndarray, total: float, noise: np.ndarray, around: np.ndarray, fully: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The estimate kᵀK⁻¹y and its variance; and, if `fully`, K⁻¹k and K⁻¹y."""
    # With k and y as two more rows of K, the same rows of its Cholesky factor are L⁻¹k and L⁻¹y.
    count, sites = around.shape
    estimate, variance, solutions = np.zeros(sites), np.full(sites, total), np.empty((2, count, sites))
    factor = np.empty((count + 2, count, LANES))
    for first in range(0, sites, LANES):
        lanes = min(LANES, sites - first)
        if lanes < LANES:
            factor[:] = 0
        for i in range(count + 2):
            for j in range(min(i + 1, count)):
                row = noise[j] if j == i else around[j] if i > count else between[i * (i - 1) // 2 + j]
                source, cell = row[first:], factor[i, j]
                for lane in range(lanes):
                    cell[lane] = source[lane]
        _factorise(factor, total)
        for k in range(count):
            for lane in range(lanes):
                estimate[first + lane] += factor[count, k, lane] * factor[count + 1, k, lane]
                variance[first + lane] -= factor[count, k, lane] ** 2
        for side in range(2 if fully else 0):
            _substitute_back(factor, factor[count + side])
            for k in range(count):
                for lane in range(lanes):
                    solutions[side, k, first + lane] = factor[count + side, k, lane]
    return estimate, variance, solutions


@compiled
def _factorise(factor: np.ndarray, total: float) -> None:
    """Cholesky in place, after adding `total` to the diagonal, which ends as its reciprocal."""
    count, rest = factor.shape[1], np.empty(LANES)
    for i in range(len(factor)):
        for j in range(min(i + 1, count)):
            for lane in range(LANES):
                rest[lane] = factor[i, j, lane]
            for k in range(j):
                for lane in range(LANES):
                    rest[lane] -= factor[i, k, lane] * factor[j, k, lane]
            if j == i:
                for lane in range(LANES):
                    factor[i, i, lane] = 1 / np.sqrt(max(total + rest[lane], LEAST_NUGGET * total / 2))
            else:
                for lane in range(LANES):
                    rest[lane] *= factor[j, j, lane]
                for lane in range(LANES):
                    factor[i, j, lane] = rest[lane]


@compiled
def _substitute_back(factor: np.ndarray, side: np.ndarray) -> None:
    rest = np.empty(LANES)
    for j in range(len(side) - 1, -1, -1):
        for lane in range(LANES):
            rest[lane] = side[j, lane]
        for k in range(j + 1, len(side)):
            for lane in range(LANES):
                rest[lane] -= factor[k, j, lane] * side[k, lane]
        for lane in range(LANES):
            side[j, lane] = rest[lane] * factor[j, j, lane]


@vectorised
def _slopes(solutions: np.ndarray, by_estimate: np.ndarray) -> tuple[np.ndarray, float]:
    """The slope in each pair's covariance, and in the diagonal."""
    # With v = (K⁻¹k, −1) and a = (K⁻¹y, 0):  d estimate = −vᵀ dK a
    _, count, sites = solutions.shape
    v, a = np.full((count + 1, sites), -1.0), np.zeros((count + 1, sites))
    by_total = 0.0
    for i in range(count):
        for site in range(sites):
            v[i, site], a[i, site] = solutions[0, i, site], solutions[1, i, site] * by_estimate[site]
            by_total -= v[i, site] * a[i, site]
    by_pair = np.empty((count * (count + 1) // 2, sites), np.float32)
    for i in range(count + 1):
        for j in range(i):
            slope = by_pair[i * (i - 1) // 2 + j]
            for site in range(sites):
                slope[site] = -v[i, site] * a[j, site] - v[j, site] * a[i, site]
    return by_pair, by_total
