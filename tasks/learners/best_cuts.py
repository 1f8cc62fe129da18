"""A random forest's nodes: the best cut of a feature, from lists that are sorted once.

Each feature keeps the node's rows in order, as entries (value << 32 | row). A list is filtered only when a
node draws its feature; rows that have left the node are those whose weight is now 0.
"""

from typing import Any, NamedTuple

import numpy as np

from deadzone.tasks.compiled import lean
from deadzone.tasks.learners.nodes import (
    BRANCH,
    CONSTANT,
    EQUAL_WITHIN,
    HALF,
    LOW,
    NO_CUT,
    TOO_SMALL,
    TRUNK,
    WHOLE,
    Cut,
    Rules,
    gain,
    no_cut,
)
from deadzone.tasks.validation.bitsets import holds

POSITION_BITS = 2**24 - 1  # so a table has fewer rows than this


class Lists(NamedTuple):
    entries: np.ndarray  # [TRUNK | BRANCH | WHOLE, feature, position]
    halves: np.ndarray  # the same memory as floats: an entry's value is at 2 · position + 1
    spans: np.ndarray  # [TRUNK | BRANCH, feature]: in which lists its entries are, from where, to where
    weights: np.ndarray  # [TRUNK | BRANCH, row]
    sums: np.ndarray  # the running sum of the weights along the list filtered last


def allocate(size: int, features: int) -> Lists:
    entries = np.empty((3, features, size + 1), np.uint64)
    spans, weights = np.empty((2, features, 3), np.int64), np.empty((2, size), np.uint64)
    return Lists(entries, entries.view(np.float32), spans, weights, np.empty(size + 1, np.uint64))


def prepare(values: np.ndarray) -> np.ndarray:
    order = np.argsort(values.T, axis=1, kind="stable")
    bits = np.take_along_axis(values.T, order, axis=1).view(np.uint32).astype(np.uint64)
    return np.ascontiguousarray(bits << HALF | order.astype(np.uint64))


@lean
def load(presorted: np.ndarray, numbers: np.ndarray, excluded: np.ndarray, lists: Lists) -> None:
    """Keep only the training rows, under their new numbers."""
    for feature in range(len(presorted)):
        source, target, kept = presorted[feature], lists.entries[WHOLE, feature], 0
        for position in range(len(source)):
            row = source[position] & LOW
            target[kept] = source[position] - row + np.uint64(numbers[row])
            kept += not holds(excluded, row)


@lean
def plant(draws: np.ndarray, positives: int, lists: Lists) -> None:
    weights = lists.weights[TRUNK]
    for row in range(len(draws)):
        weights[row] = np.uint64(draws[row]) << (HALF if row < positives else np.uint64(0))
    for feature in range(lists.spans.shape[1]):
        span = lists.spans[TRUNK, feature]
        span[0], span[1], span[2] = WHOLE, 0, len(draws)


@lean
def _refresh(level: int, feature: int, lists: Lists) -> int:
    """Filter a feature's list into this level's own, with its running sums. Gives its length."""
    span = lists.spans[level, feature]
    source, target = lists.entries[span[0], feature, span[1] : span[2]], lists.entries[level, feature]
    weights, sums = lists.weights[level], lists.sums
    kept, total = np.uint64(0), np.uint64(0)
    for position in range(len(source)):  # without a branch: a row that has left is overwritten by the next
        entry = source[position]
        weight = weights[entry & LOW]
        total += weight
        target[kept], sums[kept] = entry, total
        kept += np.uint64(weight != 0)
    span[0], span[1], span[2] = level, 0, np.int64(kept)
    return span[2]


@lean
def cut(level: int, feature: int, total: Any, share: float, rules: Rules, lists: Lists) -> Cut:
    """The random `share` is only for the other kind of node."""
    size = _refresh(level, feature, lists)
    if size < rules.split:
        return no_cut(TOO_SMALL)
    values = lists.halves[level, feature, : 2 * size]
    if values[-1] <= values[1] + EQUAL_WITHIN:
        return no_cut(CONSTANT)
    skipped, best = rules.leaf - 1, np.int64(-1)
    left, lower = lists.sums[skipped:], values[2 * skipped :]
    for at in range(size - 2 * rules.leaf + 1):
        # Gains order as their bits do. With the position in the last bits, one SIMD maximum finds the first best.
        merit = (np.float64(gain(left[at], total, rules.odds)).view(np.int64) | POSITION_BITS) - at
        best = max(best, merit if lower[2 * at + 3] > lower[2 * at + 1] + EQUAL_WITHIN else np.int64(-1))
    if best < 0:
        return no_cut(NO_CUT)
    first = POSITION_BITS - (best & POSITION_BITS)
    threshold = np.float64(lower[2 * first + 1]) / 2 + np.float64(lower[2 * first + 3]) / 2
    return Cut(gain(left[first], total, rules.odds), feature, threshold, skipped + first + 1, left[first])


@lean
def enter(level: int, chosen: Cut, goes_left: bool, lists: Lists) -> None:
    """Make one child the node."""
    span, weights = lists.spans[level, chosen.feature], lists.weights[level]
    entries = lists.entries[span[0], chosen.feature]
    leaving = entries[chosen.rows : span[2]] if goes_left else entries[: chosen.rows]
    for position in range(len(leaving)):
        weights[leaving[position] & LOW] = 0
    span[2 if goes_left else 1] = chosen.rows


@lean
def branch(lists: Lists) -> None:
    source, target = lists.weights[TRUNK], lists.weights[BRANCH]
    for row in range(len(target)):
        target[row] = source[row]
    for feature in range(lists.spans.shape[1]):
        for part in range(3):
            lists.spans[BRANCH, feature, part] = lists.spans[TRUNK, feature, part]
