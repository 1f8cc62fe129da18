"""kNN scores over a map, with equal distances broken by row order as in validation.

The last cell's neighbours bound this cell's kth distance, so only the few leaves of samples whose
boxes come that near are searched.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deadzone.tasks.compiled import compiled
from deadzone.tasks.encoding import Encoding, like

LEAF = 32
FEW = 6  # surplus candidates, which are quicker dropped one by one than by a partition
# A category stays one column, with its codes spread apart and the squared gap capped at that of two indicators.
CODE_SPACING, OTHER_CATEGORY = 2.0, 2.0


@dataclass(frozen=True)
class NeighbourScorer:
    encoding: Encoding
    caps: np.ndarray
    samples: np.ndarray  # (feature, sample), leaf after leaf
    rows: np.ndarray  # of the samples, in the table
    boxes: np.ndarray  # (low or high, feature, leaf)
    labels: np.ndarray
    k: int

    @classmethod
    def of(cls, encoding: Encoding, columns: Any, labels: np.ndarray, k: int) -> NeighbourScorer:
        if k > len(labels):
            raise ValueError(f"n_neighbors is {k}, and there are only {len(labels)} samples")
        X = compact(encoding, columns)
        rows = _leaf_order(X, np.arange(len(X)))
        starts = np.arange(0, len(X), LEAF)
        boxes = np.stack([extreme.reduceat(X[rows], starts).T for extreme in (np.minimum, np.maximum)])
        caps = np.array([OTHER_CATEGORY if name in encoding.categories else np.inf for name in encoding.names])
        return cls(encoding, caps, X[rows].T.copy(), rows, boxes.copy(), labels[rows], k)

    def __call__(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        X = compact(self.encoding, columns)
        return _votes(X, self.caps, self.samples, self.rows, self.boxes, self.labels, self.k)


def compact(encoding: Encoding, columns: Any) -> np.ndarray:
    """A category that no sample has is equally far from all of them, as it is with indicators."""
    X = np.column_stack([_numbers(encoding, name, np.asarray(columns[name])) for name in encoding.names])
    for position, name in enumerate(encoding.names):
        mean, deviation = (0.0, 1 / CODE_SPACING) if name in encoding.categories else encoding.scales.get(name, (0, 1))
        X[:, position] = (X[:, position] - mean) / deviation
    return X


def _numbers(encoding: Encoding, name: str, values: np.ndarray) -> np.ndarray:
    if (categories := encoding.categories.get(name)) is not None and categories.dtype == object:
        return pd.Index(categories).get_indexer(like(values, categories)).astype(float)
    return values.astype(float)


def _leaf_order(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Halve along the widest feature, as a KD-tree does."""
    if len(rows) <= LEAF:
        return rows
    rows = rows[np.argsort(X[rows, X[rows].std(axis=0).argmax()], kind="stable")]
    half = -(-len(rows) // (2 * LEAF)) * LEAF
    return np.concatenate([_leaf_order(X, rows[:half]), _leaf_order(X, rows[half:])])


@compiled
def _votes(
    X: np.ndarray,
    caps: np.ndarray,
    samples: np.ndarray,
    rows: np.ndarray,
    boxes: np.ndarray,
    labels: np.ndarray,
    k: int,
) -> np.ndarray:
    size, scores = len(rows), np.empty(len(X))
    found, distances = np.arange(size + 1).astype(np.uint32), np.empty(size + 1)
    reaches, squares = np.empty(boxes.shape[2]), np.empty(LEAF)
    for cell in range(len(X)):
        distances[:k], reaches[:] = 0, 0
        for feature in range(len(caps)):
            value, cap = X[cell, feature], caps[feature]
            for place in range(k):
                distances[place] += min((samples[feature, found[place]] - value) ** 2, cap)
            for leaf in range(len(reaches)):
                gap = max(boxes[0, feature, leaf] - value, value - boxes[1, feature, leaf], 0.0)
                reaches[leaf] += min(gap * gap, cap)
        bound, count = 0.0, 0
        for place in range(k):
            bound = max(bound, distances[place])
        for leaf in range(len(reaches)):
            if reaches[leaf] <= bound:
                first, members = np.uint64(leaf * LEAF), np.uint64(min(LEAF, size - leaf * LEAF))
                squares[:] = 0
                for feature in range(len(caps)):
                    value, cap = X[cell, feature], caps[feature]
                    for member in range(members):
                        squares[member] += min((samples[feature, first + np.uint64(member)] - value) ** 2, cap)
                for member in range(members):
                    found[np.uint64(count)], distances[np.uint64(count)] = first + np.uint64(member), squares[member]
                    count += squares[member] <= bound
        if count > k + FEW:
            _keep_nearest(found, distances, rows, count, k)
        elif count > k:
            _drop_farthest(found, distances, rows, count, k)
        votes = 0
        for place in range(k):
            votes += labels[found[place]]
        scores[cell] = votes / k
    return scores


@compiled
def _drop_farthest(found: np.ndarray, distances: np.ndarray, rows: np.ndarray, count: int, k: int) -> None:
    for last in range(count - 1, k - 1, -1):
        worst, farthest = last, distances[last]
        for place in range(last):
            if distances[place] >= farthest and (
                distances[place] > farthest or rows[found[place]] > rows[found[worst]]
            ):
                worst, farthest = place, distances[place]
        found[worst], distances[worst] = found[last], distances[last]


@compiled
def _keep_nearest(found: np.ndarray, distances: np.ndarray, rows: np.ndarray, count: int, k: int) -> None:
    """Quickselect on (distance, row): the nearest k end up first."""
    low, high = 0, count
    while low < k < high:
        pivot = (low + high) // 2
        sample, limit = found[pivot], distances[pivot]
        found[pivot], distances[pivot] = found[high - 1], distances[high - 1]
        edge, row = low, rows[sample]
        for place in range(low, high - 1):
            other, distance = found[place], distances[place]
            found[place], distances[place] = found[edge], distances[edge]
            found[edge], distances[edge] = other, distance
            edge += (distance < limit) | ((distance == limit) & (rows[other] < row))
        found[high - 1], distances[high - 1] = found[edge], distances[edge]
        found[edge], distances[edge] = sample, limit
        low, high = (edge + 1, high) if edge < k else (low, edge)
