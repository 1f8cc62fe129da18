"""Each point's nearest other points, and the spatial weights W made of them."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from deadzone.errors import InputError
from deadzone.tasks.geodesy import SPHERE_ROUNDING, Ruler

USUAL_NEIGHBOURS = 10
MOST_NEIGHBOURS = 200


def neighbour_count(asked: int | None, rows: int, usual: int = USUAL_NEIGHBOURS) -> int:
    """The count that was asked for, if these rows allow it; by default the usual one, or all other rows."""
    if asked is None:
        return min(usual, rows - 1)
    if not isinstance(asked, Integral) or not 1 <= asked <= MOST_NEIGHBOURS:
        raise InputError(f"n_neighbors is {asked!r}. Give a whole number from 1 to {MOST_NEIGHBOURS}.")
    if asked >= rows:
        raise InputError(
            f"n_neighbors is {asked}, but there are only {rows} samples, and none is its own neighbour. "
            f"Give at most {rows - 1}."
        )
    return int(asked)


def search_tree(points: np.ndarray) -> KDTree:
    """A tree that is quick to build. Its `indices` list near points together."""
    return KDTree(points, balanced_tree=False)


def nearest(tree: KDTree, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and rows, each of shape (points, count), nearest first."""
    distances, rows = tree.query(points, count)
    return distances.reshape(-1, count), rows.reshape(-1, count)


def nearest_others(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest`, among the points themselves. One at the same place is a neighbour; the point itself is not."""
    distances, rows = nearest(search_tree(points), points, count + 1)
    own = np.arange(len(points))
    # A point that is not first in its own list shares its place with the one that is.
    displaced = np.flatnonzero(rows[:, 0] != own)
    rows[displaced] = np.where(rows[displaced] == own[displaced, None], rows[displaced, :1], rows[displaced])
    return distances[:, 1:], rows[:, 1:]


@dataclass(frozen=True)
class Weights:
    """Row-standardised weights: row i of W has `shares[i]` in the columns `rows[i]`."""

    rows: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, ruler: Ruler, count: int, weighted: bool = False) -> Weights:
        """Equal weights, or by inverse distance. The same place counts as half the way to the nearest other."""
        chords, rows = nearest_others(points, count)
        if not weighted:
            return cls(rows, np.full(rows.shape, 1 / count))
        metres, least = ruler.metres(chords), SPHERE_ROUNDING * ruler.spherical
        shared = np.flatnonzero(metres[:, 0] <= least)
        apart = metres[shared] > least
        halfway = np.nan_to_num(metres[shared].min(axis=1, where=apart, initial=np.inf) / 2, posinf=1)
        metres[shared] = np.where(apart, metres[shared], halfway[:, None])
        inverse = 1 / metres
        return cls(rows, inverse / inverse.sum(axis=1, keepdims=True))

    def matrix(self) -> sparse.csr_array:
        size, count = self.rows.shape
        starts = np.arange(size + 1) * count
        return sparse.csr_array((self.shares.flatten(), self.rows.flatten(), starts), shape=(size, size))


def local_moran(values: np.ndarray, weights: Weights) -> np.ndarray:
    """I_i = (n − 1) z_i (W z)_i / Σ z², and 0 for a constant field."""
    z = values - values.mean()
    return (len(z) - 1) * z * (weights.matrix() @ z) / (z @ z or 1.0)
