"""AUC in exploration's terms: how much ground must be searched to find each deposit."""

from __future__ import annotations

import numpy as np

ROUNDING = 1e-12  # 1 − 0.8 is in the top 0.2


def search_shares(outcomes: np.ndarray, owners: np.ndarray, deposits: int) -> np.ndarray:
    """One minus each deposit's mean outcome: the share of the negatives that outrank it. NaN if it has none."""
    scored = ~np.isnan(outcomes)
    counts = np.bincount(owners[scored], minlength=deposits)
    return 1 - np.bincount(owners[scored], outcomes[scored], deposits) / np.where(counts, counts, np.nan)


def fitted_outcomes(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each positive's mean outcome against all negatives, under one set of scores."""
    others = np.sort(scores[~labels])
    beaten = sum(np.searchsorted(others, scores[labels], side) for side in ("left", "right")) / (2 * len(others))
    return np.where(np.isnan(scores[labels]), np.nan, beaten)


def found_within(shares: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """The rate curve: the share of the scored deposits that lie in each top share of the ground."""
    scored = np.sort(shares[~np.isnan(shares)])
    return np.searchsorted(scored, tops + ROUNDING, "right") / (len(scored) or np.nan)


def crossing(shares: np.ndarray) -> float:
    """The least share a of the ground that holds 1 − a of the deposits, where a prediction-area plot's lines meet."""
    scored = np.sort(shares[~np.isnan(shares)])
    if not len(scored):
        return np.nan
    return float(np.maximum(scored, 1 - np.arange(1, len(scored) + 1) / len(scored)).min())


def are_missed(shares: np.ndarray, top: float) -> np.ndarray:
    return shares > top + ROUNDING
