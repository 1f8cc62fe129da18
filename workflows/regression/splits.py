"""Which rows train a model, which tune it, and which test it."""

from __future__ import annotations

import numpy as np

from deadzone.storage.columns import Table
from deadzone.workflows.regression.settings import Split

PARTS = ("train", "validation", "test")
SPELLINGS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
RANDOM_SHARES = (0.7, 0.15, 0.15)
TIME_SHARES = (0.6, 0.2, 0.2)


def split_rows(
    table: Table, section: Split, times: np.ndarray | None, groups: np.ndarray | None, seed: int
) -> np.ndarray:
    """Each row's part. Rows of one time, or in a random split of one group, stay together."""
    if not section.is_fixed:  # folds test every row
        return np.full(len(table.frame), "test", dtype=object)
    if section.column is not None:
        cells = table.text(section.column)
        parts = cells.str.casefold().replace(SPELLINGS)
        if (odd := ~parts.isin(PARTS)).any():
            raise table.error(section.column, odd, f"'{cells[odd].iloc[0]}' is not train, validation or test.")
        return parts.to_numpy(dtype=object)
    if times is not None:
        return _cut(times, section.shares or TIME_SHARES)
    units = np.arange(len(table.frame)) if groups is None else groups
    return _cut(np.random.default_rng(seed).permutation(units.max() + 1)[units], section.shares or RANDOM_SHARES)


def _cut(keys: np.ndarray, shares: list[float] | tuple[float, ...]) -> np.ndarray:
    """Equal keys go to the part that holds the middle of their run."""
    _, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    middles = (np.cumsum(counts) - counts / 2) / len(keys)
    return np.array(PARTS, dtype=object)[np.searchsorted(np.cumsum(shares)[:2] / sum(shares), middles)[codes]]
