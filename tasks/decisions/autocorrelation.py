"""How far apart two places must be before their evidence is no longer alike."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from deadzone.tasks.geodesy import Ruler

MOST_POINTS = 2000
LAGS = 20
FEWEST_PAIRS = 30  # in a lag
SHARE_OF_THE_SILL = 0.95


@dataclass(frozen=True)
class Autocorrelation:
    """By lag, and by feature. A constant feature has NaN."""

    edges: np.ndarray  # (lags, 2): a lag holds the pairs over its first distance, and up to its second
    distances: np.ndarray  # the mean of each lag's pairs
    pairs: np.ndarray
    semivariance: np.ndarray  # as a share of the feature's variance
    moran_i: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, ruler: Ruler, features: np.ndarray) -> Autocorrelation:
        """Out to a third of the extent, in lags that are narrow near 0, from a seeded sample of a large table."""
        from scipy.sparse import coo_array
        from scipy.spatial import KDTree

        rows = np.sort(np.random.default_rng(0).permutation(len(points))[:MOST_POINTS])
        points, values = points[rows], np.asarray(features[rows], dtype=float)
        z = (values - values.mean(axis=0)) / np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.nan)
        edges = extent(points, ruler) / 3 * np.linspace(0, 1, LAGS + 1) ** 1.5
        tree = KDTree(points)
        near = tree.sparse_distance_matrix(tree, ruler.chord(edges[-1]), output_type="ndarray")
        near = near[near["i"] < near["j"]]
        metres = ruler.metres(near["v"])
        lags = (np.searchsorted(edges, metres) - 1).astype(np.int8)  # pairs at one place fall before the first
        counts = np.bincount(lags + 1, minlength=LAGS + 2)[1:-1]
        kept = np.flatnonzero(counts >= FEWEST_PAIRS)
        distances, (semivariance, moran_i) = np.empty(len(kept)), np.empty((2, len(kept), z.shape[1]))
        for at, lag in enumerate(kept):
            chosen = np.flatnonzero(lags == lag)
            ends = near["i"][chosen], near["j"][chosen]
            weights = coo_array((np.full(len(chosen), 1 / len(chosen)), ends), shape=(len(z), len(z)))
            moran_i[at] = (z * (weights @ z)).sum(axis=0)
            # ½ (a − b)² = ½ (a² + b²) − a b
            squares = (weights.sum(axis=0) + weights.sum(axis=1))[:, None] * z**2
            semivariance[at], distances[at] = squares.sum(axis=0) / 2 - moran_i[at], metres[chosen].mean()
        return cls(np.column_stack([edges[kept], edges[kept + 1]]), distances, counts[kept], semivariance, moran_i)

    @property
    def ranges(self) -> np.ndarray:
        """The first lag at which each variogram nears its sill; infinite for one that never does."""
        reached = np.where(self.semivariance >= SHARE_OF_THE_SILL, self.distances[:, None], np.inf)
        return np.where(np.isfinite(self.semivariance).any(axis=0), reached.min(axis=0, initial=np.inf), np.nan)

    @property
    def usual_range(self) -> float:
        """The median range, or NaN where none can be measured."""
        ranges = np.sort(self.ranges[~np.isnan(self.ranges)])
        return float(ranges[len(ranges) // 2]) if len(ranges) else np.nan


def extent(points: np.ndarray, ruler: Ruler) -> float:
    """The diagonal of the box around the points, on the ground."""
    return float(ruler.metres(np.linalg.norm(np.ptp(points, axis=0))))
