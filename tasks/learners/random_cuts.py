"""Extra trees' nodes: a cut at random between a feature's extremes, which needs no sorting.

A large node is all the training rows, with a weight of 0 for those outside it, so its passes are plain SIMD.
A small one lists its rows, and gathers their values first. Positives come first in both.
"""

from typing import Any, NamedTuple

import numpy as np

from deadzone.tasks.compiled import compiled, lean
from deadzone.tasks.learners.nodes import (
    BRANCH,
    CONSTANT,
    EQUAL_WITHIN,
    HALF,
    NO_CUT,
    TOO_SMALL,
    TRUNK,
    Cut,
    Rules,
    gain,
    no_cut,
)
from deadzone.tasks.validation.bitsets import holds

LISTED_BELOW_ONE_IN = 8
LANES = 64
LENGTH, POSITIVES, MEMBERS, LISTED = range(4)
HIGHEST = np.int32(2**31 - 1)


class Columns(NamedTuple):
    values: np.ndarray  # [feature, row], and a last line for gathered values
    bits: np.ndarray  # the same memory as integers
    rows: np.ndarray  # [TRUNK | BRANCH, position], when listed
    weights: np.ndarray  # [TRUNK | BRANCH, position], with zeros up to a multiple of LANES
    shape: np.ndarray  # [TRUNK | BRANCH, LENGTH | POSITIVES | MEMBERS | LISTED]


@compiled
def allocate(size: int, features: int) -> Columns:
    room = (size // LANES + 2) * LANES
    values, rows = np.zeros((features + 1, room), np.float32), np.zeros((2, room), np.uint32)
    return Columns(values, values.view(np.int32), rows, np.zeros((2, room), np.int32), np.zeros((2, 4), np.int64))


@lean
def load(X: np.ndarray, numbers: np.ndarray, excluded: np.ndarray, columns: Columns) -> None:
    for row in range(len(X)):
        if not holds(excluded, row):
            for feature in range(X.shape[1]):
                columns.values[feature, numbers[row]] = X[row, feature]


@lean
def _close(level: Any, length: Any, columns: Columns) -> None:
    weights = columns.weights[level, length:]
    for position in range(LANES):
        weights[position] = 0
    columns.shape[level, LENGTH] = (length + LANES - 1) // LANES * LANES


@lean
def plant(draws: np.ndarray, positives: int, columns: Columns) -> None:
    weights, shape, members = columns.weights[TRUNK], columns.shape[TRUNK], np.int32(0)
    for row in range(len(draws)):
        weights[row] = draws[row]
        members = np.int32(members + (draws[row] > 0))
    shape[POSITIVES], shape[MEMBERS], shape[LISTED] = positives, members, 0
    _close(np.int64(TRUNK), len(draws), columns)


@lean
def _line(level: int, feature: int, columns: Columns) -> int:
    """The line of `values` that has this feature for each position of the node."""
    if not columns.shape[level, LISTED]:
        return feature
    rows, source, target = columns.rows[level], columns.values[feature], columns.values[-1]
    for position in range(columns.shape[level, MEMBERS]):
        target[position] = source[rows[position]]
    return len(columns.values) - 1


@lean
def _ordered(bits: Any) -> Any:
    """A float's bits as an integer of the same order, and back: integer extremes go by SIMD."""
    return np.int32(bits ^ ((bits >> 31) & HIGHEST))


@lean
def cut(level: int, feature: int, total: Any, share: float, rules: Rules, columns: Columns) -> Cut:
    shape, weights = columns.shape[level], columns.weights[level]
    if shape[MEMBERS] < rules.split:
        return no_cut(TOO_SMALL)
    line = _line(level, feature, columns)
    values, bits, least, most = columns.values[line], columns.bits[line], HIGHEST, np.int32(-HIGHEST)
    for position in range(shape[LENGTH]):
        key, inside = _ordered(bits[position]), weights[position] > 0
        least = min(least, key if inside else HIGHEST)
        most = max(most, key if inside else np.int32(-HIGHEST))
    lowest, highest = np.int32(_ordered(least)).view(np.float32), np.int32(_ordered(most)).view(np.float32)
    if highest <= lowest + EQUAL_WITHIN:
        return no_cut(CONSTANT)
    threshold = np.float64(lowest) + share * (np.float64(highest) - np.float64(lowest))
    limit = np.float32(threshold)
    if limit > threshold or limit == highest:  # the float below cuts the values as the threshold does
        limit = np.int32(_ordered(np.int32(_ordered(np.float32(limit).view(np.int32)) - 1))).view(np.float32)
    rows, weight, positive, positives = np.int32(0), np.int32(0), np.int32(0), np.int32(shape[POSITIVES])
    for position in range(shape[LENGTH]):
        left = np.int32(weights[position] * (values[position] <= limit))
        rows, weight = np.int32(rows + (left > 0)), np.int32(weight + left)
        positive = np.int32(positive + left * (np.int32(position) < positives))
    if min(rows, shape[MEMBERS] - rows) < rules.leaf:
        return no_cut(NO_CUT)
    below = (np.uint64(positive) << HALF) + np.uint64(weight - positive)
    return Cut(gain(below, total, rules.odds), feature, np.float64(limit), np.int64(rows), below)


@lean
def enter(level: int, chosen: Cut, goes_left: bool, columns: Columns) -> None:
    """Make one child the node."""
    shape, weights, rows = columns.shape[level], columns.weights[level], columns.rows[level]
    values, limit = columns.values[_line(level, chosen.feature, columns)], np.float32(chosen.threshold)
    for position in range(shape[LENGTH]):
        weights[position] = weights[position] * ((values[position] <= limit) == goes_left)
    length = shape[MEMBERS] if shape[LISTED] else shape[LENGTH]
    shape[MEMBERS] = chosen.rows if goes_left else shape[MEMBERS] - chosen.rows
    if not shape[LISTED]:
        if shape[MEMBERS] * LISTED_BELOW_ONE_IN > length:
            return
        for position in range(length):
            rows[position] = position
    kept = np.uint64(0)
    for start, stop in ((0, shape[POSITIVES]), (shape[POSITIVES], length)):
        shape[POSITIVES] = np.int64(kept)
        for position in range(np.uint64(start), np.uint64(stop)):
            weight = weights[position]
            rows[kept], weights[kept] = rows[position], weight
            kept += np.uint64(weight != 0)
    shape[LISTED] = 1
    _close(level, np.int64(kept), columns)


@lean
def branch(columns: Columns) -> None:
    for part in range(4):
        columns.shape[BRANCH, part] = columns.shape[TRUNK, part]
    source, target = columns.weights[TRUNK], columns.weights[BRANCH]
    for position in range(columns.shape[TRUNK, LENGTH]):
        target[position] = source[position]
    for position in range(columns.shape[TRUNK, MEMBERS] * columns.shape[TRUNK, LISTED]):
        columns.rows[BRANCH, position] = columns.rows[TRUNK, position]
