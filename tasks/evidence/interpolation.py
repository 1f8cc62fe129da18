"""Inverse-distance interpolation of point samples."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from deadzone.tasks.evidence.grid import Grid, Window

WEIGHTS_AT_ONCE = 2**20
COINCIDENT_METRES = 1e-6


@dataclass(frozen=True)
class InverseDistance:
    points: np.ndarray  # `Ground.points`, all different
    values: np.ndarray
    power: float
    neighbours: int
    radius: float | None

    @classmethod
    def of(
        cls, points: np.ndarray, values: np.ndarray, power: float, neighbours: int, radius: float | None
    ) -> InverseDistance:
        """Samples from one place count as one, with their mean."""
        places, owners = np.unique(points, axis=0, return_inverse=True)
        means = np.bincount(owners, values) / np.bincount(owners)
        return cls(places, means, power, min(neighbours, len(places)), radius)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)

    def __call__(self, grid: Grid, window: Window) -> np.ndarray:
        cells = grid.points(window)
        flat = cells.reshape(-1, cells.shape[-1])
        parts = np.array_split(flat, len(flat) * self.neighbours // WEIGHTS_AT_ONCE + 1)
        return np.concatenate([self._at(part, grid) for part in parts]).reshape(cells.shape[:2])

    def _at(self, cells: np.ndarray, grid: Grid) -> np.ndarray:
        chords, nearest = self.tree.query(cells, k=range(1, self.neighbours + 1))
        metres = np.maximum(grid.ground.metres(chords), COINCIDENT_METRES)
        weights = (metres[:, :1] / metres) ** self.power
        if self.radius is not None:
            weights[metres > self.radius] = 0
        with np.errstate(invalid="ignore"):
            return np.einsum("ij,ij->i", weights, self.values[nearest]) / weights.sum(axis=1)
