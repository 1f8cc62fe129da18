"""Extra trees' nodes: a cut at random between a feature's extremes, which needs no sorting.

A node is a bit set over a pack of rows, positives first, so a cut is two SIMD passes and a count of bits.
A node that has become a small part of its pack moves to a pack of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from deadzone.tasks.compiled import lean
from deadzone.tasks.learners.masked import HIGHEST, WORD, at_most, summary
from deadzone.tasks.learners.nodes import (
    BRANCH,
    CONSTANT,
    EQUAL_WITHIN,
    HALF,
    NO_CUT,
    TOO_SMALL,
    TRUNK,
    WHOLE,
    Cut,
    Rules,
    gain,
    no_cut,
)
from deadzone.tasks.validation.bitsets import ONE, holds, list_rows, popcount

REPACKED_BELOW_ONE_IN = 16
FEWEST_WORDS_REPACKED = 24  # shorter passes cost less than the move
MEMBERS, POSITIVES, PICKED = range(3)
PACK, WORDS, SIZE, REPEATS = range(4)
DRAWS = -1  # the last line of a pack
CACHE_LINE = 64


class Columns(NamedTuple):
    packs: np.ndarray  # [TRUNK | BRANCH | WHOLE, feature, position]: values as `_ordered` gives them
    sets: np.ndarray  # [TRUNK | BRANCH, MEMBERS | POSITIVES | PICKED, word]
    shape: np.ndarray  # [TRUNK | BRANCH, PACK | WORDS | SIZE | REPEATS]; the last: whether a row was drawn twice
    positions: np.ndarray


def allocate(size: int, features: int) -> Columns:
    words = -(-size // WORD)
    cells = 3 * (features + 1) * words * WORD
    memory = np.zeros(cells + CACHE_LINE, np.int32)
    aligned = memory[-memory.ctypes.data % CACHE_LINE // memory.itemsize :][:cells]
    sets, shape = np.zeros((2, 3, words), np.uint64), np.zeros((2, 4), np.int64)
    return Columns(aligned.reshape(3, features + 1, -1), sets, shape, np.empty(size, np.uint32))


def prepare(values: np.ndarray) -> np.ndarray:
    return _ordered.py_func((values + np.float32(0)).view(np.int32))  # type: ignore[attr-defined]


@lean
def _ordered(bits: Any) -> Any:
    """A float's bits as an integer of the same order, and back."""
    return np.int32(bits ^ ((bits >> 31) & HIGHEST))


@lean
def load(table: np.ndarray, numbers: np.ndarray, excluded: np.ndarray, columns: Columns) -> None:
    for row in range(len(table)):
        if not holds(excluded, row):
            for feature in range(table.shape[1]):
                columns.packs[WHOLE, feature, numbers[row]] = table[row, feature]


@lean
def _first(count: int, word: int) -> Any:
    """One word of the set of the first `count` positions."""
    inside = min(max(count - WORD * word, 0), WORD)
    return ~np.uint64(0) if inside == WORD else (ONE << np.uint64(inside)) - ONE


@lean
def plant(draws: np.ndarray, positives: int, columns: Columns) -> None:
    line, sets, shape = columns.packs[WHOLE, DRAWS], columns.sets[TRUNK], columns.shape[TRUNK]
    for row in range(len(draws)):
        line[row] = draws[row]
    words, size = (len(draws) + WORD - 1) // WORD, 0
    for word in range(words):
        sets[MEMBERS, word] = ~at_most(line, word, 0) & _first(len(draws), word)
        sets[POSITIVES, word] = _first(positives, word)
        size += popcount(sets[MEMBERS, word])
    shape[PACK], shape[WORDS], shape[SIZE] = WHOLE, words, size
    shape[REPEATS] = summary(line, sets[MEMBERS], words)[1] > 1


@lean
def cut(level: int, feature: int, total: Any, share: float, rules: Rules, columns: Columns) -> Cut:
    shape, sets = columns.shape[level], columns.sets[level]
    if shape[SIZE] < rules.split:
        return no_cut(TOO_SMALL)
    values, words = columns.packs[shape[PACK], feature], shape[WORDS]
    least, most, _ = summary(values, sets[MEMBERS], words)
    lowest, highest = np.int32(_ordered(least)).view(np.float32), np.int32(_ordered(most)).view(np.float32)
    if highest <= lowest + EQUAL_WITHIN:
        return no_cut(CONSTANT)
    threshold = np.float64(lowest) + share * (np.float64(highest) - np.float64(lowest))
    rounded = np.float32(threshold)
    # The float below cuts the values as the threshold does.
    limit = np.int32(min(_ordered(np.float32(rounded).view(np.int32)) - (rounded > threshold), most - 1))
    rows = positive = 0
    for word in range(words):
        left = sets[PICKED, word] = at_most(values, word, limit) & sets[MEMBERS, word]
        rows += popcount(left)
        positive += popcount(left & sets[POSITIVES, word])
    if min(rows, shape[SIZE] - rows) < rules.leaf:
        return no_cut(NO_CUT)
    weight = rows
    if shape[REPEATS]:
        draws = columns.packs[shape[PACK], DRAWS]
        weight = summary(draws, sets[PICKED], words)[2]
        for word in range(words):
            sets[PICKED, word] &= sets[POSITIVES, word]
        positive = summary(draws, sets[PICKED], words)[2]
    below = (np.uint64(positive) << HALF) + np.uint64(weight - positive)
    return Cut(
        gain(below, total, rules.odds), feature, np.float64(np.int32(_ordered(limit)).view(np.float32)), rows, below
    )


@lean
def enter(level: int, chosen: Cut, goes_left: bool, columns: Columns) -> None:
    """Make one child the node."""
    shape, members = columns.shape[level], columns.sets[level, MEMBERS]
    values, limit = columns.packs[shape[PACK], chosen.feature], _ordered(np.float32(chosen.threshold).view(np.int32))
    side = np.uint64(np.int64(goes_left) - 1)
    for word in range(shape[WORDS]):
        members[word] &= at_most(values, word, limit) ^ side
    shape[SIZE] = chosen.rows if goes_left else shape[SIZE] - chosen.rows
    if shape[WORDS] >= FEWEST_WORDS_REPACKED and shape[SIZE] * REPACKED_BELOW_ONE_IN <= shape[WORDS] * WORD:
        _repack(level, columns)


@lean
def _repack(level: int, columns: Columns) -> None:
    shape, sets, positives = columns.shape[level], columns.sets[level], 0
    kept = columns.positions[: list_rows(sets[MEMBERS, : shape[WORDS]], columns.positions)]
    for word in range(shape[WORDS]):
        positives += popcount(sets[MEMBERS, word] & sets[POSITIVES, word])
    for line in range(columns.packs.shape[1]):
        source, target = columns.packs[shape[PACK], line], columns.packs[level, line]
        for position in range(len(kept)):
            target[position] = source[kept[position]]
    shape[PACK], shape[WORDS] = level, (len(kept) + WORD - 1) // WORD
    for word in range(shape[WORDS]):
        sets[MEMBERS, word], sets[POSITIVES, word] = _first(len(kept), word), _first(positives, word)


@lean
def branch(columns: Columns) -> None:
    for part in range(4):
        columns.shape[BRANCH, part] = columns.shape[TRUNK, part]
    for part in (MEMBERS, POSITIVES):
        for word in range(columns.shape[TRUNK, WORDS]):
            columns.sets[BRANCH, part, word] = columns.sets[TRUNK, part, word]
