"""Folds of whole places: as far apart as the ground is from the samples (kNNDM), or square blocks."""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import KDTree
from scipy.stats import ks_2samp, wasserstein_distance

from deadzone.errors import InputError
from deadzone.tasks.validation.zones import centres_of

MOST_CLUSTERED, MOST_PROBES, MOST_GROUND = 2500, 2000, 5000
CANDIDATES = 24
LEVEL = 0.05
LARGEST_FOLD = 0.5  # of the rows


def random_folds(units: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. `units` are codes from 0, and the rows of one stay together."""
    if (count := units.max() + 1) < folds:
        raise InputError(f"{folds} folds are more than the {count} samples or groups. Ask for fewer.")
    return np.asarray(np.random.default_rng(seed).permutation(count)[units] % folds)


def matched_folds(points: np.ndarray, ground: np.ndarray, units: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold, so that held-out rows lie as far from the others as the `ground` does from all of them.

    Random folds stay, unless they are significantly nearer than that.
    """
    # A fixed seed, so that the same samples get the same spatial folds in every study.
    steady = np.random.default_rng(0)
    wanted = KDTree(points).query(steady.permutation(ground)[:MOST_GROUND])[0]
    probes = steady.permutation(len(points))[:MOST_PROBES]
    candidates = [random_folds(units, folds, seed)]
    nearest = held_out_gaps(points, random_folds(units, folds, 0), probes)
    if ks_2samp(nearest, wanted, "greater", method="asymp").pvalue > LEVEL:
        return candidates[0]
    tree, misfits = PlaceTree(centres_of(points, units)), [wasserstein_distance(nearest, wanted)]
    for count in np.unique(np.geomspace(folds, max(tree.size, folds), CANDIDATES).round().astype(int)):
        sizes = np.bincount(fold := deal(points, tree.clusters(count)[units], folds), minlength=folds)
        if sizes.min() > 0 and sizes.max() <= LARGEST_FOLD * len(points):
            candidates.append(fold)
            misfits.append(wasserstein_distance(held_out_gaps(points, fold, probes), wanted))
    return candidates[int(np.argmin(misfits))]


def block_folds(plane: np.ndarray, size: float, units: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold, by the square that holds the centre of its unit. `plane` is in the unit of `size`."""
    corners = (centres_of(plane, units) - plane.min(axis=0)) // size
    blocks = np.unique(corners, axis=0, return_inverse=True)[1][units]
    if (count := blocks.max() + 1) < folds:
        raise InputError(f"Blocks of size {size:g} make {count}, too few for {folds} folds. Give a smaller size.")
    sizes, totals, fold = np.bincount(blocks), np.zeros(folds), np.empty(count, dtype=np.int64)
    shuffled = np.random.default_rng(seed).permutation(count)
    for block in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold[block] = totals.argmin()
        totals[fold[block]] += sizes[block]
    return np.asarray(fold[blocks])


class PlaceTree:
    """Ward's clusters of places, at any count. Of many places, some are clustered and the others join the nearest."""

    def __init__(self, points: np.ndarray) -> None:
        some = np.unique(np.random.default_rng(0).permutation(points)[:MOST_CLUSTERED], axis=0)
        self.size, self._nearest = len(some), KDTree(some).query(points)[1]
        self._merges = linkage(some, "ward") if len(some) > 1 else None

    def clusters(self, count: int) -> np.ndarray:
        """Codes from 0."""
        if self._merges is None:
            return np.zeros_like(self._nearest)
        return np.asarray(fcluster(self._merges, count, "maxclust")[self._nearest] - 1)


def deal(points: np.ndarray, clusters: np.ndarray, folds: int) -> np.ndarray:
    """Clusters go to the folds in turn along the area's longest axis, so that neighbours seldom share one."""
    clusters = np.unique(clusters, return_inverse=True)[1]
    centred = points - points.mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    along = centres_of(centred, clusters) @ (axis * np.sign(axis[np.abs(axis).argmax()]))
    return np.asarray((np.argsort(along, kind="stable").argsort() % folds)[clusters])


def held_out_gaps(points: np.ndarray, fold: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The distance from each of these rows to the nearest of another fold."""
    gaps = np.full(len(rows), np.inf)
    for number in np.unique(fold):
        others = np.flatnonzero(fold[rows] != number)
        tree = KDTree(points[fold == number], balanced_tree=False)
        gaps[others] = np.minimum(gaps[others], tree.query(points[rows[others]])[0])
    return gaps
