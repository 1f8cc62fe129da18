"""The scores of many trees over a map. The next cell mostly falls in the same leaves, so few trees are walked again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from deadzone.tasks.compiled import compiled

if TYPE_CHECKING:
    from deadzone.tasks.encoding import Encoding
    from deadzone.tasks.mapping.tree_tables import Tree

# A leaf has the feature -1, and its value as its threshold.
NODE = np.dtype([("threshold", "f8"), ("feature", "i4"), ("left", "u4"), ("right", "u4"), ("parent", "u4")])
WHOLE = 2.0**40  # values are counted in whole numbers, so that a running total never drifts


@dataclass(frozen=True)
class ForestScorer:
    encoding: Encoding
    nodes: np.ndarray
    roots: np.ndarray
    divisor: int  # of the sum of the leaves
    precision: type  # in which the library compares values

    @classmethod
    def of(cls, encoding: Encoding, trees: Sequence[Tree], divisor: int, precision: type) -> ForestScorer:
        starts = np.cumsum([0, *(len(tree.left) for tree in trees)])
        nodes = np.zeros(starts[-1], NODE)
        for root, tree in zip(starts, trees, strict=False):
            own, splits = nodes[root : root + len(tree.left)], np.flatnonzero(tree.left >= 0)
            own["feature"], own["threshold"] = -1, tree.value
            own["feature"][splits], own["threshold"][splits] = tree.feature[splits], tree.threshold[splits]
            for side, children in (("left", tree.left[splits]), ("right", tree.right[splits])):
                own[side][splits], own["parent"][children] = root + children, root + splits
        return cls(encoding, nodes, starts[:-1].astype(np.uint32), divisor, precision)

    def __call__(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        X = self.encoding.matrix(columns).astype(self.precision, copy=False).astype(float, order="C", copy=False)
        return _scores(X, self.nodes, self.roots) / self.divisor


@compiled
def _scores(X: np.ndarray, nodes: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Each tree's present leaf is a box, `lows` < x <= `highs`. Only a cell outside it walks that tree."""
    scores, trees = np.empty(len(X)), len(roots)
    lows, highs = np.full((X.shape[1], trees), -np.inf), np.full((X.shape[1], trees), np.inf)
    leaves, shares, left_leaf = roots.copy(), np.zeros(trees, np.int64), np.ones(trees, np.int64)
    total = 0
    for row in range(len(X)):
        for feature in range(X.shape[1] if row else 0):
            value = X[row, feature]
            if value != X[row - 1, feature]:
                for tree in range(trees):
                    left_leaf[tree] |= (value <= lows[feature, tree]) | (value > highs[feature, tree])
        for tree in range(trees):
            if left_leaf[tree]:
                left_leaf[tree], node = 0, leaves[tree]
                while node != roots[tree]:
                    node = nodes[node].parent
                    lows[nodes[node].feature, tree], highs[nodes[node].feature, tree] = -np.inf, np.inf
                while nodes[node].feature >= 0:
                    split = nodes[node]
                    if X[row, split.feature] <= split.threshold:
                        highs[split.feature, tree], node = split.threshold, split.left
                    else:
                        lows[split.feature, tree], node = split.threshold, split.right
                share = int(nodes[node].threshold * WHOLE)
                total += share - shares[tree]
                leaves[tree], shares[tree] = node, share
        scores[row] = total / WHOLE
    return scores
