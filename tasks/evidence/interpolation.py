"""Inverse-distance interpolation of point samples."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from deadzone.tasks.compiled import compiled
from deadzone.tasks.evidence.grid import Grid, Window
from deadzone.tasks.geodesy import EARTH_RADIUS, Ruler

BLOCK = 8
WEIGHTS_AT_ONCE = 2**22
COINCIDENT_METRES = 1e-6


@dataclass(frozen=True)
class InverseDistance:
    points: np.ndarray  # `Ruler.points`, all different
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
        """Blocks of cells share a search where samples are sparse. The other cells are searched one by one."""
        cells = grid.points(window)
        height, width, axes = cells.shape
        padded = np.pad(cells, ((0, -height % BLOCK), (0, -width % BLOCK), (0, 0)), mode="edge")
        blocks = padded.reshape(len(padded) // BLOCK, BLOCK, -1, BLOCK, axes).swapaxes(1, 2).reshape(-1, BLOCK**2, axes)
        parts = np.array_split(blocks, blocks.size * self.neighbours // WEIGHTS_AT_ONCE + 1)
        values = np.concatenate([self._blocks(part, grid.ruler) for part in parts if len(part)])
        return (
            values.reshape(len(padded) // BLOCK, -1, BLOCK, BLOCK)
            .swapaxes(1, 2)
            .reshape(padded.shape[:2])[:height, :width]
        )

    def without_each(self, point: np.ndarray) -> np.ndarray:
        """The value at a point, and then its value without each of the samples that give it."""
        chords, nearest = self.tree.query(point, k=range(1, min(self.neighbours + 1, len(self.points)) + 1))
        count = len(nearest)
        used = np.vstack([np.arange(count) < self.neighbours, ~np.eye(count, dtype=bool)[: count - 1]])
        weights = used * (np.maximum(chords, COINCIDENT_METRES) / max(chords[0], COINCIDENT_METRES)) ** -self.power
        return np.asarray(weights @ self.values[nearest] / weights.sum(axis=1))

    def _blocks(self, blocks: np.ndarray, ruler: Ruler) -> np.ndarray:
        """No cell within `reach` of a block's middle has a neighbour beyond the middle's kth plus twice that."""
        k, middles = self.neighbours, blocks.mean(axis=1)
        offsets = blocks - middles[:, None]
        reaches = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets).max(axis=1))
        chords, candidates = self.tree.query(middles, k=range(1, min(3 * k, len(self.points)) + 1))
        counts = (chords <= (chords[:, k - 1] + 2 * reaches)[:, None]).sum(axis=1)
        shared = (counts < candidates.shape[1]) | (counts == len(self.points))
        lone = blocks[~shared].reshape(-1, 1, blocks.shape[2])
        radius = np.inf if self.radius is None else ruler.chord(self.radius)
        settings = self.points, self.values, k, float(self.power), radius, EARTH_RADIUS if ruler.spherical else 0.0
        means = np.empty(blocks.shape[:2])
        means[shared] = _means(blocks[shared], candidates[shared], counts[shared], *settings)
        nearest = self.tree.query(lone[:, 0], k=range(1, k + 1))[1]
        means[~shared] = _means(lone, nearest, np.full(len(lone), k), *settings).reshape(-1, BLOCK**2)
        return means


@compiled
def _means(
    blocks: np.ndarray,
    candidates: np.ndarray,
    counts: np.ndarray,
    points: np.ndarray,
    values: np.ndarray,
    k: int,
    power: float,
    radius: float,
    sphere: float,
) -> np.ndarray:
    out, squares = np.empty(blocks.shape[:2]), np.empty(candidates.shape[1])
    for block in range(len(blocks)):
        order = candidates[block, : counts[block]].copy()
        for cell in range(blocks.shape[1]):
            for end in range(len(order)):  # an insertion sort: the last cell's order is nearly right
                sample, square, place = order[end], 0.0, end
                for axis in range(points.shape[1]):
                    square += (points[sample, axis] - blocks[block, cell, axis]) ** 2
                while place and squares[place - 1] > square:
                    order[place], squares[place] = order[place - 1], squares[place - 1]
                    place -= 1
                order[place], squares[place] = sample, square
            total = weights = nearest = 0.0
            for place in range(k):
                if squares[place] > radius**2:
                    break
                square = max(squares[place], COINCIDENT_METRES**2)
                if sphere:
                    square = (2 * sphere * np.arcsin(min(np.sqrt(square) / (2 * sphere), 1.0))) ** 2
                nearest = nearest or square
                weight = nearest / square if power == 2 else (nearest / square) ** (power / 2)
                total += weight * values[order[place]]
                weights += weight
            out[block, cell] = total / weights
    return out
