"""The area of applicability: how far a cell's evidence lies from that of every training sample."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deadzone.tasks.encoding import Encoding
from deadzone.tasks.mapping.neighbours import NeighbourScorer, compact

USUAL_SHARE = 0.99  # of the samples, which lie within the threshold of another
MOST_PROBES = 3000
GAPS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Applicability:
    """Distances are those of kNN: measurements in standard deviations, and √2 between two categories."""

    nearest: NeighbourScorer  # whose one neighbour's label is its row
    samples: np.ndarray
    seen: dict[str, np.ndarray]  # the values of categories, and of measurements that never vary
    threshold: float

    @classmethod
    def of(cls, features: pd.DataFrame, groups: np.ndarray) -> Applicability:
        """The cells of one deposit are near copies, so a sample's own distance is to the nearest of another group."""
        encoding = Encoding.of(features, standardize=True)
        nearest = NeighbourScorer.of(encoding, features, np.arange(len(features)), 1)
        X = compact(encoding, features)
        probes = np.arange(0, len(X), -(-len(X) // MOST_PROBES))
        own = []
        for rows in np.array_split(probes, min(len(probes), len(probes) * len(X) // GAPS_AT_ONCE + 1)):
            squares = _squares(X[rows, None], X, nearest.caps)
            own.append(np.where(groups[rows, None] == groups, np.inf, squares).min(axis=1))
        threshold = np.sqrt(np.quantile(np.concatenate(own), USUAL_SHARE, method="higher"))
        constant = {name: np.asarray(column)[:1] for name, column in features.items() if column.nunique() == 1}
        return cls(nearest, X, constant | encoding.categories, float(threshold))

    def measure(self, columns: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's dissimilarity, and whether it is unlike any sample."""
        closest = self.samples[self.nearest(columns).astype(np.int64)]
        distances = np.sqrt(_squares(compact(self.nearest.encoding, columns), closest, self.nearest.caps))
        unlike = distances > self.threshold
        for name, values in self.seen.items():
            unlike |= ~np.isin(columns[name], values)
        return distances, unlike

    def signed(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """Both in one number, whose sign bit is the flag."""
        distances, unlike = self.measure(columns)
        return np.where(unlike, -distances, distances)


def least_unlike(signed: np.ndarray) -> np.ndarray:
    """Of each cell's `signed` under several values for its gaps: a gap does not make ground unlike."""
    return np.take_along_axis(signed, np.abs(signed).argmin(axis=0)[None], axis=0)[0]


def _squares(first: np.ndarray, second: np.ndarray, caps: np.ndarray) -> np.ndarray:
    return np.asarray(sum(np.minimum((first[..., at] - second[..., at]) ** 2, cap) for at, cap in enumerate(caps)))
