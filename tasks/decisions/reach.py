"""How far the ground lies from the known deposits, and so which radii describe a map of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from deadzone.tasks.geodesy import Ruler


@dataclass(frozen=True)
class Reach:
    distances: np.ndarray  # from places on the ground to their nearest known deposit, rising
    shares: np.ndarray  # of the ground that each place stands for

    @classmethod
    def of(cls, places: np.ndarray, deposits: np.ndarray, ruler: Ruler, areas: np.ndarray | None = None) -> Reach:
        distances = ruler.gaps(deposits, places)
        order = np.argsort(distances, kind="stable")
        sizes = np.ones(len(order)) if areas is None else areas[order]
        return cls(distances[order], sizes / sizes.sum())

    def quantile(self, share: float) -> float:
        return float(np.quantile(self.distances, share, weights=self.shares, method="inverted_cdf"))

    def beyond(self, radius: float) -> float:
        return float(self.shares[self.distances > radius].sum())

    def weights(self, radii: np.ndarray) -> np.ndarray:
        """Each radius's part in the ground's mean of a curve that is straight between radii and level outside."""
        return np.array([np.sum(np.interp(self.distances, radii, own) * self.shares) for own in np.eye(len(radii))])
