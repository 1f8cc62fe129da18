"""Sets of rows as bits: row k is bit k % 64 of word k // 64."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from deadzone.tasks.compiled import lean

ONE = np.uint64(1)


def pack(mask: np.ndarray) -> np.ndarray:
    padded = np.zeros(-(-len(mask) // 64) * 64, dtype=bool)
    padded[: len(mask)] = mask
    return np.packbits(padded, bitorder="little").view(np.uint64)


def unpack(bits: np.ndarray, rows: int) -> np.ndarray:
    return np.unpackbits(bits.view(np.uint8), count=rows, bitorder="little").view(bool)


@intrinsic
def _popcount(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


popcount: Any = _popcount


@lean
def holds(bits: np.ndarray, row: Any) -> bool:
    row = np.uint64(row)
    return (bits[row >> np.uint64(6)] >> (row & np.uint64(63))) & ONE != 0


@lean
def list_rows(bits: np.ndarray, rows: np.ndarray) -> int:
    """Write the members of a set into `rows`, and count them."""
    count = 0
    for position in range(len(bits)):
        word = bits[position]
        while word:
            rows[count] = 64 * position + popcount(~word & (word - ONE))
            word &= word - ONE
            count += 1
    return count


@lean
def unite(first: np.ndarray, second: np.ndarray, union: np.ndarray) -> None:
    for position in range(len(union)):
        union[position] = first[position] | second[position]


@lean
def scramble(state: Any) -> Any:
    """SplitMix64's output function: neighbouring states give independent-looking bits."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@lean
def fold_seed(seed: Any, excluded: np.ndarray) -> Any:
    """A seed that depends on the training set alone, not on the fold's number or its test rows."""
    state = np.uint64(seed)
    for position in range(len(excluded)):
        state = scramble(state + np.uint64(0x9E3779B97F4A7C15)) ^ excluded[position]
    return scramble(state)
