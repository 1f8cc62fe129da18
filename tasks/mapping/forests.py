"""The scores of many trees over a map.

Neighbouring cells mostly take the same turns, so 64 of them go down the trees together, as the bits of one word.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from deadzone.tasks.compiled import compiled
from deadzone.tasks.learners.masked import WORD, at_most
from deadzone.tasks.validation.bitsets import ONE

if TYPE_CHECKING:
    from deadzone.tasks.encoding import Encoding
    from deadzone.tasks.mapping.tree_tables import FittedTrees

LEAF = -1
# A node sends left the values up to its threshold; or those and the gaps; or one category.
GAPS_LEFT, EQUALITY = 1, 2


@dataclass(frozen=True)
class Trees:
    links: np.ndarray  # [node, feature | left | right]; a leaf has the feature LEAF
    kinds: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray
    roots: np.ndarray

    def sums(self, X: np.ndarray) -> np.ndarray:
        """Of each row's leaves."""
        X = np.ascontiguousarray(X, self.thresholds.dtype)
        kinds = self.kinds if np.isnan(X).any() else self.kinds & EQUALITY
        return _sums(X, self.links, kinds, self.thresholds, self.values, self.roots)


@dataclass(frozen=True)
class ForestScorer:
    encoding: Encoding
    trees: Trees
    finish: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def of(cls, encoding: Encoding, fitted: FittedTrees) -> ForestScorer:
        sizes = [len(tree.left) for tree in fitted.trees]
        roots = np.cumsum(sizes) - sizes
        feature, exact, left, right, values, gaps_left = map(np.concatenate, zip(*fitted.trees, strict=True))
        offsets = np.repeat(roots, sizes)
        links = np.column_stack([np.where(left < 0, LEAF, feature), left + offsets, right + offsets]).astype(np.int32)
        rounded: np.ndarray = exact.astype(fitted.precision)
        thresholds = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)
        kinds = np.where(gaps_left, GAPS_LEFT, 0).astype(np.uint8)
        return cls(encoding, Trees(links, kinds, thresholds, values.astype(float), roots), fitted.finish)

    def __call__(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.finish(self.trees.sums(self.encoding.matrix(columns)))


@compiled
def _sums(
    X: np.ndarray, links: np.ndarray, kinds: np.ndarray, thresholds: np.ndarray, values: np.ndarray, roots: np.ndarray
) -> np.ndarray:
    """All trees go level by level in one queue, so no step waits for the last, and no turn is a branch."""
    sums, cells = np.zeros(len(X) + WORD), np.zeros(X.shape[1] * WORD, X.dtype)
    nodes, members = np.empty(len(links) + 1, np.uint32), np.empty(len(links) + 1, np.uint64)
    leaves = np.empty(len(links) + 1, np.uint32)  # their places in the queue
    for start in range(0, len(X), WORD):
        count = min(WORD, len(X) - start)
        for cell in range(count):
            for feature in range(X.shape[1]):
                cells[feature * WORD + cell] = X[start + cell, feature]
        for tree in range(len(roots)):
            nodes[tree], members[tree] = roots[tree], ~np.uint64(0) >> np.uint64(WORD - count)
        head, end, found = np.uint64(0), np.uint64(len(roots)), np.uint64(0)
        while head < end:
            node, feature = nodes[head], links[nodes[head], 0]
            going = members[head] if feature != LEAF else np.uint64(0)
            left = going & at_most(cells, max(feature, 0), thresholds[node])
            if kinds[node] == GAPS_LEFT:
                left |= going & ~at_most(cells, max(feature, 0), np.inf)
            elif kinds[node] == EQUALITY:
                left &= ~at_most(cells, max(feature, 0), thresholds[node] - 0.5)
            nodes[end], members[end] = links[node, 1], left
            end += np.uint64(left != 0)
            nodes[end], members[end] = links[node, 2], going ^ left
            end += np.uint64(going != left)
            leaves[found] = head
            found += np.uint64((feature == LEAF) & (values[node] != 0))
            head += ONE
        own = sums[start : start + WORD]
        for leaf in leaves[:found]:
            value, inside = values[nodes[leaf]], members[leaf]
            for cell in range(len(own)):
                own[cell] += value if (inside >> np.uint64(cell)) & ONE else 0.0
    return sums[: len(X)]
