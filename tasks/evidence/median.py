"""The exact median within a radius, at a cost that grows with the radius and not with its square.

A patch's values are replaced by their ranks, so a neighbourhood is a set of bits. One step sideways
flips the bits of its two rims, and the median is a short walk from where it was.
"""

import numpy as np

from deadzone.tasks.compiled import compiled
from deadzone.tasks.evidence.grid import Grid, Window
from deadzone.tasks.evidence.neighbourhoods import Neighbourhood
from deadzone.tasks.validation.bitsets import ONE, popcount

SMALLEST_PATCH = 64  # small patches have few ranks, which keeps the walks short


def deviation_from_median(around: Neighbourhood, grid: Grid, window: Window, padded: np.ndarray) -> np.ndarray:
    spans, (halo_rows, halo_cols) = around.spans(grid, window[0]), around.halo
    out = around.inner(padded).astype(float)
    side = max(SMALLEST_PATCH, 4 * max(around.halo))
    for top in range(0, out.shape[0], side):
        for left in range(0, out.shape[1], side):
            patch = padded[top : top + side + 2 * halo_rows, left : left + side + 2 * halo_cols]
            known = ~np.isnan(patch)
            values = patch[known].astype(float)
            order = np.argsort(values)
            positions = np.empty(len(order), np.int32)
            positions[order] = np.arange(len(order))
            ranks = np.full(patch.shape, -1, np.int32)
            ranks[known] = positions
            out[top : top + side, left : left + side] -= _medians(
                ranks, values[order], spans[top : top + side], halo_cols
            )
    return out


@compiled
def _medians(ranks: np.ndarray, ordered: np.ndarray, spans: np.ndarray, halo: int) -> np.ndarray:
    out = np.full((len(spans), ranks.shape[1] - 2 * halo), np.nan)
    bits = np.zeros(len(ordered) // 64 + 1, np.uint64)
    for row in range(len(spans)):
        bits[:] = 0
        count = word = below = 0  # `below` members lie in the words before `word`
        for offset, span in enumerate(spans[row]):
            for rank in ranks[row + offset, halo - span : halo + span + 1]:
                if rank >= 0:
                    _flip(bits, rank)
                    count += 1
        for col in range(out.shape[1]):
            if col:
                gained, sunk = _slide(ranks[row:], spans[row], col + halo, bits, word)
                count, below = count + gained, below + sunk
            if count:
                lower, word, below = _select(bits, (count - 1) // 2, word, below)
                upper, word, below = _select(bits, count // 2, word, below)
                out[row, col] = (ordered[lower] + ordered[upper]) / 2
    return out


@compiled
def _slide(ranks: np.ndarray, spans: np.ndarray, centre: int, bits: np.ndarray, word: int) -> tuple[int, int]:
    """Move one column on. Gives the change in members, and in members before `word`."""
    gained = sunk = 0
    for row in range(len(spans)):
        span = spans[row]
        if span < 0:
            continue
        leaving, entering = ranks[row, centre - span - 1], ranks[row, centre + span]
        if leaving >= 0:
            _flip(bits, leaving)
            gained -= 1
            sunk -= int(leaving < 64 * word)
        if entering >= 0:
            _flip(bits, entering)
            gained += 1
            sunk += int(entering < 64 * word)
    return gained, sunk


@compiled
def _flip(bits: np.ndarray, rank: int) -> None:
    bits[np.uint64(rank >> 6)] ^= ONE << np.uint64(rank & 63)


@compiled
def _select(bits: np.ndarray, position: int, word: int, below: int) -> tuple[int, int, int]:
    """The rank of the member at this position, and where the walk ended."""
    while below > position:
        word -= 1
        below -= popcount(bits[word])
    while below + popcount(bits[word]) <= position:
        below += popcount(bits[word])
        word += 1
    rest = bits[word]
    for _ in range(position - below):
        rest &= rest - ONE
    return 64 * word + popcount(~rest & (rest - ONE)), word, below
