"""The ensemble's trees: each is grown in full on equally many drawn positives and negatives.

A node draws from a stream of its own, so a tree grown only along two rows' paths gives them the leaves of the whole
one.
"""

from typing import Any, NamedTuple

import numpy as np

from deadzone.tasks.compiled import compiled, lean
from deadzone.tasks.learners.candidate_cuts import best_cut
from deadzone.tasks.learners.nodes import GOLDEN, HALF, LOW, uniform
from deadzone.tasks.validation.bitsets import holds, scramble

MOST_DRAWS = 200  # of each class, for one tree
LEAF = -1
NEGLIGIBLE = 1e-12


class Grove(NamedTuple):
    """What all trees of one forest share."""

    columns: np.ndarray  # [feature, row], in single precision
    is_category: np.ndarray
    tried: int  # features, at each node
    features: np.ndarray  # scratch
    rows: np.ndarray  # [parity of the depth, position]: a tree's positives, then its negatives


class Node(NamedTuple):
    positives: tuple[Any, Any]  # where its rows start and stop
    negatives: tuple[int, int]
    side: Any  # of `Grove.rows`
    state: Any


def grove_of(X: np.ndarray, is_category: np.ndarray) -> Grove:
    columns, count = np.ascontiguousarray(X.T, np.float32), X.shape[1]
    return Grove(
        columns, is_category, max(int(np.sqrt(count)), 1), np.arange(count), np.empty((2, 2 * MOST_DRAWS), np.uint32)
    )


@lean
def _plant(grove: Grove, positives: np.ndarray, negatives: np.ndarray, draws: int, seed: Any, tree: int) -> Node:
    state = scramble(np.uint64(seed) + np.uint64(tree) * GOLDEN)
    rows, stream = grove.rows[0], scramble(~state)
    for draw in range(draws):
        bits = scramble(stream + np.uint64(draw) * GOLDEN)
        rows[draw] = positives[((bits & LOW) * np.uint64(len(positives))) >> HALF]
        rows[draws + draw] = negatives[((bits >> HALF) * np.uint64(len(negatives))) >> HALF]
    return Node((np.int64(0), draws), (draws, 2 * draws), np.int64(0), state)


@lean
def _choose(grove: Grove, node: Node) -> tuple[Any, np.float32]:
    """The feature and the value to cut at; or LEAF. Features are drawn until one of them parts the rows."""
    chosen, most, where = np.int64(LEAF), np.int32(-1), np.float32(0)
    if node.positives[0] == node.positives[1] or node.negatives[0] == node.negatives[1]:
        return chosen, where
    features, state = grove.features, node.state
    for position in range(len(features)):
        features[position] = position
    for drawn in range(len(features)):
        if drawn >= grove.tried and chosen != LEAF:
            break
        state += GOLDEN
        pick = drawn + np.int64(uniform(state) * (len(features) - drawn))
        feature, features[pick] = features[pick], features[drawn]
        gain, cut = best_cut(
            grove.columns[feature], grove.rows[node.side], node.positives, node.negatives, grove.is_category[feature]
        )
        if gain > most:
            chosen, most, where = feature, gain, cut
    return chosen, where


@lean
def _part(grove: Grove, node: Node, span: tuple[int, int], feature: int, cut: np.float32) -> tuple[Any, np.float32]:
    """Write one class's rows to the other side, those that go left first. Gives their end, and the next value up."""
    source, target, column = grove.rows[node.side], grove.rows[1 - node.side], grove.columns[feature]
    lowest = cut if grove.is_category[feature] else np.float32(-np.inf)
    front, back, above = np.uint64(span[0]), np.uint64(span[1] - 1), np.float32(np.inf)
    for position in range(np.uint64(span[0]), np.uint64(span[1])):
        row = source[position]
        value = column[row]
        left = np.uint64((value <= cut) & (value >= lowest))
        target[front], target[back] = row, row  # without a branch: the wrong one is overwritten
        front, back = front + left, back + left - np.uint64(1)
        above = min(above, value if value > cut else np.float32(np.inf))
    return np.int64(front), above


@lean
def _children(grove: Grove, node: Node, feature: int, cut: np.float32) -> tuple[Node, Node, np.float32]:
    """With the threshold, which for a number lies midway to the next value."""
    high, above = _part(grove, node, node.positives, feature, cut)
    low, other = _part(grove, node, node.negatives, feature, cut)
    above = min(above, other)
    middle = np.float32(0.5) * cut + np.float32(0.5) * above
    left = Node((node.positives[0], high), (node.negatives[0], low), 1 - node.side, scramble(node.state ^ np.uint64(1)))
    right = Node(
        (high, node.positives[1]), (low, node.negatives[1]), 1 - node.side, scramble(node.state ^ np.uint64(2))
    )
    return left, right, middle if middle < above and not grove.is_category[feature] else cut


@lean
def _goes_left(grove: Grove, row: int, feature: int, threshold: np.float32) -> bool:
    value = grove.columns[feature, row]
    return value == threshold if grove.is_category[feature] else value <= threshold


@lean
def _share(node: Node) -> float:
    positives = node.positives[1] - node.positives[0]
    return positives / (positives + node.negatives[1] - node.negatives[0])


@lean
def _leaf_value(grove: Grove, node: Node, row: int) -> float:
    while True:
        feature, cut = _choose(grove, node)
        if feature == LEAF:
            return _share(node)
        left, right, threshold = _children(grove, node, feature, cut)
        node = left if _goes_left(grove, row, feature, threshold) else right


@lean
def _leaf_gap(grove: Grove, node: Node, first: int, second: int) -> float:
    while True:
        feature, cut = _choose(grove, node)
        if feature == LEAF:
            return 0.0
        left, right, threshold = _children(grove, node, feature, cut)
        goes_left = _goes_left(grove, first, feature, threshold)
        node, other = (left, right) if goes_left else (right, left)
        if goes_left != _goes_left(grove, second, feature, threshold):
            return _leaf_value(grove, node, first) - _leaf_value(grove, other, second)


@compiled
def fold_sum(
    grove: Grove,
    labels: np.ndarray,
    excluded: np.ndarray,
    first: int,
    second: int,
    trees: int,
    seed: Any,
    head_start: float,
) -> float:
    """`head_start` plus the forest's mean leaf at a row; or, with a `second`, a number with the sign of that gap."""
    pools, counts = np.empty((2, len(labels)), np.uint32), np.zeros(2, np.int64)
    for row in range(len(labels)):
        label = np.int64(labels[row])
        pools[label, counts[label]] = row
        counts[label] += not holds(excluded, row)
    negatives, positives, total = pools[0, : counts[0]], pools[1, : counts[1]], head_start * trees
    for tree in range(trees):
        if second >= 0 and abs(total) > trees - tree + 1e-9:  # the remaining trees cannot change the sign
            break
        root = _plant(grove, positives, negatives, min(counts[1], MOST_DRAWS), seed, tree)
        total += _leaf_value(grove, root, first) if second < 0 else _leaf_gap(grove, root, first, second)
    return total / trees if abs(total) > NEGLIGIBLE else 0.0


@compiled
def grow(
    grove: Grove, positives: np.ndarray, negatives: np.ndarray, draws: int, trees: int, seed: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Whole trees: each node's feature and children, its threshold and its value; and each tree's root."""
    size = trees * 4 * draws
    links, thresholds = np.full((size, 3), LEAF, np.int32), np.zeros(size, np.float32)
    values, roots, count = np.zeros(size), np.empty(trees, np.int64), 0
    for tree in range(trees):
        waiting, roots[tree] = [(_plant(grove, positives, negatives, draws, seed, tree), count)], count
        count += 1
        while waiting:
            node, number = waiting.pop()
            feature, cut = _choose(grove, node)
            values[number] = _share(node)
            if feature != LEAF:
                left, right, thresholds[number] = _children(grove, node, feature, cut)
                links[number, 0], links[number, 1], links[number, 2] = feature, count, count + 1
                waiting += [(left, count), (right, count + 1)]
                count += 2
    return links[:count].copy(), thresholds[:count].copy(), values[:count].copy(), roots
