"""How much a cell's rank changes when the model is fitted to other samples."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

STREAM = 1  # keeps these random numbers apart from those of the background draws


def resampled_rows(labels: np.ndarray, groups: np.ndarray, seed: int, refit: int) -> np.ndarray:
    """As many deposits as there are, drawn whole and with repeats, and every other sample once."""
    codes = np.unique(groups, return_inverse=True)[1]
    deposits = np.unique(codes[labels])
    drawn = np.random.default_rng((seed, refit, STREAM)).integers(len(deposits), size=len(deposits))
    repeats = np.ones(codes.max() + 1, np.int64)
    repeats[deposits] = np.bincount(drawn, minlength=len(deposits))
    return np.repeat(np.arange(len(codes)), repeats[codes])


def percentiles_among(scores: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """The first scores are those of the ground, in cells of these areas. Ties count half, as on the map."""
    scores = scores.astype(np.float32)
    order = np.argsort(scores[: len(areas)], kind="stable")
    ground, running = scores[order], np.append(0, np.cumsum(areas[order]))
    below, up_to = (running[ground.searchsorted(scores, side)] for side in ("left", "right"))  # type: ignore[call-overload]
    return np.asarray(50 * (below + up_to) / running[-1], np.float32)


@dataclass(frozen=True)
class RankSpread:
    deviation: np.ndarray  # the standard deviation of each cell's percentile
    in_top: np.ndarray  # the share of the fits in which it reaches the top
    fits: int

    @classmethod
    def of(cls, percentiles: Iterable[np.ndarray], cells: int, least: float) -> RankSpread:
        """One fit is held at a time (Welford's sums). Under two say nothing of a spread."""
        (mean, squares, high), fits = np.zeros((3, cells)), 0
        for fits, values in enumerate(percentiles, 1):
            step = values - mean
            mean += step / fits
            squares += step * (values - mean)
            high += values >= least
        if fits < 2:
            return cls(np.full(cells, np.nan), np.full(cells, np.nan), fits)
        return cls(np.sqrt(squares / (fits - 1)), high / fits, fits)
