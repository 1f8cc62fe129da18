"""The baseline that knows no geology: the closer to a deposit of the training set, the higher the score."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator, ClassifierMixin

from deadzone.tasks.compiled import compiled, lean
from deadzone.tasks.learners.refit import FastPath
from deadzone.tasks.models.family import Family
from deadzone.tasks.validation.bitsets import holds
from deadzone.tasks.validation.zones import Block


class NearestDeposit(ClassifierMixin, BaseEstimator):
    """Its features are `Ruler.points`."""

    def fit(self, X: Any, y: np.ndarray) -> Self:
        self.classes_, self.deposits_ = np.unique(y), KDTree(X[y == 1])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return np.asarray(-self.deposits_.query(X)[0])


class FastNearestDeposit(FastPath):
    name = "fast nearest deposit"
    settings = frozenset[str]()

    def shortcut(self, block: Block) -> np.ndarray:
        gaps = _distances(self.X, self._deposits, block.zones, block.first, block.first_zone, block.second_zone)
        if block.second[0] < 0:
            return -gaps
        return _distances(self.X, self._deposits, block.zones, block.second, block.second_zone, block.first_zone) - gaps

    @cached_property
    def _deposits(self) -> np.ndarray:
        return np.flatnonzero(self.y)


@lean
def _nearest(
    points: np.ndarray, deposits: np.ndarray, row: int, zone: np.ndarray, other: np.ndarray
) -> tuple[int, float]:
    nearest, least = -1, np.inf
    for deposit in deposits:
        square = 0.0
        for axis in range(points.shape[1]):
            square += (points[deposit, axis] - points[row, axis]) ** 2
        if square < least and not holds(zone, deposit) and not holds(other, deposit):
            nearest, least = deposit, square
    return nearest, np.sqrt(least)


@compiled
def _distances(
    points: np.ndarray, deposits: np.ndarray, zones: np.ndarray, rows: np.ndarray, own: np.ndarray, other: np.ndarray
) -> np.ndarray:
    """The nearest deposit outside a row's own zone is found once, and mostly lies outside the other zone too."""
    found, searched_for = np.empty(len(rows)), np.full(len(zones), -1)
    nearest, distance = np.empty(len(zones), np.int64), np.empty(len(zones))
    for fold in range(len(rows)):
        row, zone = rows[fold], own[fold]
        if searched_for[zone] != row:
            nearest[zone], distance[zone] = _nearest(points, deposits, row, zones[zone], zones[zone])
            searched_for[zone] = row
        found[fold] = distance[zone]
        if holds(zones[other[fold]], nearest[zone]):
            found[fold] = _nearest(points, deposits, row, zones[zone], zones[other[fold]])[1]
    return found


FAMILIES = [
    Family(
        "nearest-deposit", f"{__name__}.NearestDeposit", is_type=False, costly_from=np.inf, fast_path=FastNearestDeposit
    )
]
