"""How much a cell's rank changes when the model is fitted to other samples."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

STREAM = 1  # keeps these random numbers apart from those of the background draws


@dataclass(frozen=True)
class Resampling:
    groups: np.ndarray
    seed: int
    refits: int
    negatives: int | None = None  # how many to draw; by default each is taken once

    def rows(self, labels: np.ndarray, refit: int) -> np.ndarray:
        """As many deposits as there are, drawn whole and with repeats. Over all refits, each is drawn equally often."""
        deposits, owners = np.unique(self.groups[labels], return_inverse=True)
        dealt = np.random.default_rng((self.seed, STREAM)).permutation(self.refits * len(deposits)) % len(deposits)
        repeats = np.bincount(dealt[refit :: self.refits], minlength=len(deposits))[owners]
        others = np.flatnonzero(~labels)
        if self.negatives:
            others = np.random.default_rng((self.seed, refit, STREAM)).choice(others, self.negatives)
        return np.sort(np.r_[np.flatnonzero(labels).repeat(repeats), others])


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
