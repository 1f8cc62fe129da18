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
from deadzone.tasks.validation.camps import FEWEST_CAMPS, camps_of
from deadzone.tasks.validation.folds import Pairs
from deadzone.tasks.validation.zones import centres_of

REFITTING = 1.35  # times the variance
REFITTING_NEAR_CHANCE = 0.9  # more, fading as the true AUC is some standard errors from 0.5
CLEAR_SIGNAL = 4.0  # standard errors
NEAR_COVARIANCE = 1.3  # times its estimate, which is noisy and skewed
# A few camps cannot show that their deposits are independent, so with close neighbours this share is added at least.
LEAST_CLUSTERING = 0.6
PRIOR_DEPOSITS = 8  # the weight of the textbook variance, against the observed one
FREEDOM_OF_A_DEPOSIT = 8  # in Student's t; over 1, since the factors above already widen a small sample's interval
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
    learns: bool = True  # whether the model is fitted anew in each fold

    @property
    def size(self) -> float:
        """As many deposits as would tell the same against endless negatives."""
        return 1 / (1 / self.deposits + 1 / self.negatives)

    @property
    def clustering(self) -> float:
        return 1 + LEAST_CLUSTERING * min(self.near_share * (self.deposits - 1), 1)

    def freedom(self, of_a_camp: float) -> float:
        """In Student's t. A few camps show their own variance poorly, however many deposits they hold."""
        return 1 / (1 / (FREEDOM_OF_A_DEPOSIT * self.size) + self.near_share / of_a_camp)

    @property
    def ratio(self) -> float:
        """Of its variance to Hanley and McNeil's. Outcomes near 1 say little about that."""
        evidence = self.size * _placement_variance(self.mean) / _placement_variance(0.5)
        observed = self.variance * self.size / max(_placement_variance(self.mean), 1e-12)
        return (evidence * observed + PRIOR_DEPOSITS * self.clustering) / (evidence + PRIOR_DEPOSITS)

    def refitting(self, auc: float) -> float:
        """By how much the refits multiply its variance, if this is the true AUC."""
        signal = (auc - 0.5) ** 2 / (self.ratio * _placement_variance(0.5) / self.size)
        return float(REFITTING + REFITTING_NEAR_CHANCE * np.exp(-signal / CLEAR_SIGNAL**2)) if self.learns else 1.0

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

    def spread(self, outcomes: np.ndarray, radius: float, learns: bool = True) -> Spread:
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
        if len(np.unique(self.camps[present])) < FEWEST_CAMPS:
            return Spread(mean, np.nan, np.nan, deposits, negatives, 0.0)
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
        return Spread(mean, independent, spatial, deposits, negatives, max(near, 0.0), learns)

    @cached_property
    def camps(self) -> np.ndarray:
        """Of each unit, and -1 for a negative one."""
        camps, deposits = np.full(len(self._centres), -1), np.unique(self.units[self.pairs.positives])
        camps[deposits] = camps_of(self._centres[deposits], self.points[self.pairs.negatives])
        return camps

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


@dataclass(frozen=True, eq=False)
class Scored:
    """One model's outcomes at one radius."""

    design: PairDesign
    outcomes: np.ndarray
    radius: float
    learns: bool = True

    @cached_property
    def spread(self) -> Spread:
        return self.design.spread(self.outcomes, self.radius, self.learns)

    def over(self, other: Scored, confidence: float) -> tuple[float, float, float, float]:
        """Its lead on the pairs that both scored, the limits of that, and the p-value."""
        gaps = self.design.spread(self.outcomes - other.outcomes, self.radius)
        return gaps.mean, *difference_interval(gaps, self.spread, other.spread, confidence)


def auc_interval(spread: Spread, confidence: float) -> tuple[float, float]:
    """The true AUCs under which the mean outcome would be no surprise. It has a width at AUC 1 too.

    The variance at a true AUC is Hanley and McNeil's, times the ratio that was observed at the mean.
    """
    if np.isnan(spread.independent):
        return np.nan, np.nan
    mean, size, ratio = spread.mean, spread.size, spread.ratio
    quantile = stdtrit(spread.freedom(of_a_camp=1), (1 + confidence) / 2)

    def excess(auc: float) -> float:
        return abs(mean - auc) - quantile * np.sqrt(spread.refitting(auc) * ratio * _placement_variance(auc) / size)

    inside = min(max(mean, 1e-9), 1 - 1e-9)
    return brentq(excess, 0, inside) if mean > 0 else 0.0, brentq(excess, inside, 1) if mean < 1 else 1.0


def difference_interval(spread: Spread, one: Spread, other: Spread, confidence: float) -> tuple[float, float, float]:
    """The limits of a paired difference in AUC, and the two-sided p-value of there being none."""
    if np.isnan(spread.independent):
        return np.nan, np.nan, np.nan
    if spread.variance == 0:  # every deposit agrees, which is a sign test
        return spread.mean, spread.mean, 2.0 ** (1 - spread.deposits) if spread.mean else 1.0
    both = [each for each in (one, other) if np.isfinite(each.variance)]
    refitting = np.average(
        [each.refitting(each.mean) for each in both], weights=[each.variance + 1e-12 for each in both]
    )
    error = np.sqrt(refitting * spread.variance)
    freedom = spread.freedom(of_a_camp=2)  # differences are less skewed
    margin = stdtrit(freedom, (1 + confidence) / 2) * error
    return spread.mean - margin, spread.mean + margin, float(2 * stdtr(freedom, -abs(spread.mean) / error))


def _placement_variance(auc: float) -> float:
    """Of one sample's mean outcome, in Hanley and McNeil's model with the two classes averaged."""
    return auc * (1 - auc) * ((1 - auc) / (2 - auc) + auc / (1 + auc)) / 2


def _squares(values: np.ndarray) -> float:
    return float(np.square(values).sum())  # not BLAS, whose last digit depends on its threads
