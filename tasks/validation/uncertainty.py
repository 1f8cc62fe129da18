"""Intervals and paired tests for leave-pair-out AUC, from the outcomes alone.

The variance is DeLong's, with the deposit as the unit, plus the covariance of units within a dead zone of
each other. That still takes the model as fixed, but it is refitted: a deposit also moves the outcomes of the
others. Without signal this doubles the variance, and with a clear signal it adds little. The factors below
were chosen by simulation; `benchmarks/interval_coverage.py` measures what they give.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.spatial import cKDTree
from scipy.special import stdtr, stdtrit

from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.validation.folds import Pairs
from deadzone.tasks.validation.zones import centres_of

REFITTING = 1.55  # times the variance
REFITTING_NEAR_CHANCE = 1.2  # more, fading as the true AUC is some standard errors from 0.5
CLEAR_SIGNAL = 4.0  # standard errors
REFITTING_OF_TWO = 2.9  # for a difference between models
NEAR_COVARIANCE = 1.3  # times its estimate, which is noisy and skewed
# A few camps cannot show that their deposits are independent, so with close neighbours this share is added at least.
LEAST_CLUSTERING = 0.8
PRIOR_DEPOSITS = 8  # the weight of the textbook variance, against the observed one
FREEDOM_OF_A_DEPOSIT = 8  # in Student's t; over 1, since the factors above already widen a small sample's interval
FEWEST_DEPOSITS = 3
LARGEST_NEAR_SHARE = 0.8
MOST_UNITS = 5000  # beyond these, neighbours are counted between the cells of a grid
CELLS_IN_A_RADIUS = 4


@dataclass(frozen=True)
class Spread:
    """A mean outcome, and how much it would vary if the models were fixed."""

    mean: float
    independent: float  # the variance, were all units independent
    spatial: float  # the variance, with the covariance of units that are near each other
    deposits: int
    negatives: int
    near_share: float  # of all pairs of deposits

    @property
    def size(self) -> float:
        """As many deposits as would tell the same against endless negatives."""
        return 1 / (1 / self.deposits + 1 / self.negatives)

    @property
    def clustering(self) -> float:
        return 1 + LEAST_CLUSTERING * min(self.near_share * (self.deposits - 1), 1)

    @property
    def variance(self) -> float:
        estimated = self.independent + NEAR_COVARIANCE * (self.spatial - self.independent)
        return max(estimated, self.independent * self.clustering)


@dataclass(frozen=True, eq=False)
class PairDesign:
    """Whose each pair is, and where they lie. A unit is a group, or a sample that has none."""

    pairs: Pairs
    units: np.ndarray  # of each sample
    points: np.ndarray  # of each sample, from `Ruler.points`
    ruler: Ruler
    _neighbourhoods: dict[float, tuple[np.ndarray, cKDTree]] = field(default_factory=dict)

    def spread(self, outcomes: np.ndarray, radius: float) -> Spread:
        """`outcomes` has a number for each pair, or NaN: outcomes, their differences, or a blend of radii."""
        owners, others = self._owners
        if (scored := ~np.isnan(outcomes)).sum() < len(outcomes):
            owners, others, outcomes = owners[scored], others[scored], outcomes[scored]
        outcomes = outcomes.astype(float, copy=False)
        counts = np.bincount(owners, minlength=len(self._centres))
        present, negatives = counts > 0, int(np.count_nonzero(np.bincount(others)))
        if not (deposits := int(present.sum())):
            return Spread(np.nan, np.nan, np.nan, 0, 0, 0.0)
        means = np.bincount(owners, outcomes, len(counts)) / np.maximum(counts, 1)
        mean = float(means[present].mean())
        of_deposits = (means - mean) * present / np.sqrt(deposits * max(deposits - 1, 1))
        residuals = (outcomes - means[owners]) / (deposits * counts)[owners]
        of_negatives = np.bincount(others, residuals, len(counts))
        # Each pair's own noise, which includes that of sampling pairs, is in both sums and counts once.
        independent = _squares(of_deposits) + max(_squares(of_negatives) - _squares(residuals), 0)
        influence = of_deposits + of_negatives
        near = (self._near_sum(present * 1.0, radius) - deposits) / max(deposits * (deposits - 1), 1)
        near = min(near, LARGEST_NEAR_SHARE)
        # Influences sum to 0, which takes this share from their covariance.
        spatial = (independent + self._near_sum(influence, radius) - _squares(influence)) / (1 - near)
        return Spread(mean, independent, spatial, deposits, negatives, max(near, 0.0))

    @cached_property
    def _owners(self) -> tuple[np.ndarray, np.ndarray]:
        first, second = self.pairs.rows(0, self.pairs.size)
        return self.units[first], self.units[second]

    @cached_property
    def _centres(self) -> np.ndarray:
        return centres_of(self.points, self.units)

    def _near_sum(self, values: np.ndarray, radius: float) -> float:
        """Σ values[a] · values[b] over the units a and b that are within the radius of each other."""
        if radius not in self._neighbourhoods:
            cells = np.arange(len(self._centres))
            if len(cells) > MOST_UNITS and radius > 0:
                corners = np.floor(self._centres * (CELLS_IN_A_RADIUS / radius))
                cells = np.unique(corners, axis=0, return_inverse=True)[1]
            self._neighbourhoods[radius] = cells, cKDTree(centres_of(self._centres, cells))
        cells, tree = self._neighbourhoods[radius]
        return float(tree.count_neighbors(tree, self.ruler.chord(radius), weights=np.bincount(cells, values)))


def auc_interval(spread: Spread, confidence: float) -> tuple[float, float]:
    """The true AUCs under which the mean outcome would be no surprise. It has a width at AUC 1 too.

    The variance at a true AUC is Hanley and McNeil's, times the ratio that was observed at the mean.
    """
    if spread.deposits < FEWEST_DEPOSITS:
        return np.nan, np.nan
    mean, size = spread.mean, spread.size
    evidence = size * _placement_variance(mean) / _placement_variance(0.5)  # outcomes near 1 say little about it
    observed = spread.variance * size / max(_placement_variance(mean), 1e-12)
    ratio = (evidence * observed + PRIOR_DEPOSITS * spread.clustering) / (evidence + PRIOR_DEPOSITS)
    quantile = stdtrit(FREEDOM_OF_A_DEPOSIT * size / max(ratio, 1), (1 + confidence) / 2)

    def excess(auc: float) -> float:
        signal = (auc - 0.5) ** 2 / (ratio * _placement_variance(0.5) / size)
        refitting = REFITTING + REFITTING_NEAR_CHANCE * np.exp(-signal / CLEAR_SIGNAL**2)
        return abs(mean - auc) - quantile * np.sqrt(refitting * ratio * _placement_variance(auc) / size)

    inside = min(max(mean, 1e-9), 1 - 1e-9)
    return brentq(excess, 0, inside) if mean > 0 else 0.0, brentq(excess, inside, 1) if mean < 1 else 1.0


def difference_interval(spread: Spread, confidence: float) -> tuple[float, float, float]:
    """The limits of a paired difference in AUC, and the two-sided p-value of there being none."""
    if spread.deposits < FEWEST_DEPOSITS:
        return np.nan, np.nan, np.nan
    if spread.variance == 0:  # every deposit agrees, which is a sign test
        return spread.mean, spread.mean, 2.0 ** (1 - spread.deposits) if spread.mean else 1.0
    error = np.sqrt(REFITTING_OF_TWO * spread.variance)
    freedom = FREEDOM_OF_A_DEPOSIT / 2 * spread.size * max(spread.independent / spread.variance, 0.1)
    margin = stdtrit(freedom, (1 + confidence) / 2) * error
    return spread.mean - margin, spread.mean + margin, float(2 * stdtr(freedom, -abs(spread.mean) / error))


def _placement_variance(auc: float) -> float:
    """Of one sample's mean outcome, in Hanley and McNeil's model with the two classes averaged."""
    return auc * (1 - auc) * ((1 - auc) / (2 - auc) + auc / (1 + auc)) / 2


def _squares(values: np.ndarray) -> float:
    return float(np.square(values).sum())  # not BLAS, whose last digit depends on its threads
