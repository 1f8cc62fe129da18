"""Which rows each fold tests. Dead zones come later, so folds are the same for every model and radius."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from deadzone.errors import InputError
from deadzone.tasks.validation.zones import Block, Sites

USUAL_LOSS = 0.02  # of a row's training rows, when it shares a fit
PAIRS_A_DEPOSIT, FEWEST_NEEDED, MOST_NEEDED = 100, 3000, 10_000
MOST_PAIRS = 5_000_000  # the driver holds the outcomes of one model and radius


@dataclass(frozen=True, eq=False)
class Pairs:
    """Positive-negative pairs, computed from their number so that none is stored.

    Each positive takes an equal run of folds, while the negatives go round in a cycle. A run is never
    longer than the cycle, so no pair repeats, and all rows of a class appear equally often, give or take one.
    """

    positives: np.ndarray
    negatives: np.ndarray
    size: int

    @classmethod
    def of(cls, labels: np.ndarray, most: int, seed: int, among: np.ndarray | bool = True) -> Pairs:
        positives, negatives = np.flatnonzero(labels & among), np.flatnonzero(~labels & among)
        if min(len(positives) * len(negatives), most) > MOST_PAIRS:
            raise InputError(f"{most:,} pairs are over the limit. Ask for at most {MOST_PAIRS:,}.")
        if len(positives) * len(negatives) <= most:
            return cls(positives, negatives, len(positives) * len(negatives))
        random = np.random.default_rng(seed)
        return cls(random.permutation(positives), random.permutation(negatives), most)

    def rows(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        return self._rows(np.arange(start, stop))

    def part(self, size: int) -> Pairs:
        """Some of them, in which the rows of each class still appear about equally often.

        Each lap of the negatives takes evenly spaced folds, a little further on than the last lap's.
        """
        if size >= self.size:
            return self
        laps, places = np.divmod(np.arange(self.size), len(self.negatives))
        turns = laps[-1] + 1
        phases = (places * size * turns + laps * self.size) % (self.size * turns)
        return PickedPairs.among(self, np.sort(np.argsort(phases, kind="stable")[:size]))

    def by_group(self, groups: np.ndarray) -> Pairs:
        """With those of the same two groups in a row: they often share a training set, and so a fit."""
        first, second = self.rows(0, self.size)
        return PickedPairs.among(self, np.lexsort([first, groups[second], groups[first]]))

    def in_place(self, values: np.ndarray, blank: float) -> np.ndarray:
        """A value for each of these pairs, laid out as one for each pair of the whole sample."""
        return values

    def _rows(self, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        laps = folds // len(self.negatives)
        return (
            self.positives[folds * len(self.positives) // self.size],
            self.negatives[folds - laps * len(self.negatives)],
        )

    def tests(self, fold: int) -> np.ndarray:
        return np.concatenate(self.rows(fold, fold + 1))

    def block(self, start: int, stop: int, sites: Sites, radius: float) -> Block:
        first, second = self.rows(start, stop)
        tested = np.zeros(len(sites), dtype=bool)
        tested[first] = tested[second] = True
        rows = np.flatnonzero(tested)
        zone = np.empty(len(sites), dtype=np.int64)
        zone[rows] = np.arange(len(rows))
        return Block(sites.zones(rows, radius), first, second, zone[first], zone[second])


@dataclass(frozen=True, eq=False)
class PickedPairs(Pairs):
    """Some pairs of a sample, in any order."""

    sample: Pairs
    numbers: np.ndarray

    @classmethod
    def among(cls, sample: Pairs, numbers: np.ndarray) -> PickedPairs:
        if isinstance(sample, PickedPairs):
            return cls.among(sample.sample, sample.numbers[numbers])
        return cls(sample.positives, sample.negatives, len(numbers), sample, numbers)

    def in_place(self, values: np.ndarray, blank: float) -> np.ndarray:
        placed = np.full(self.sample.size, blank, values.dtype)
        placed[self.numbers] = values
        return placed

    def _rows(self, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.sample._rows(self.numbers[folds])


def pairs_needed(deposits: int) -> int:
    """More would narrow an interval by under 1%: the deposits limit what is known, not the pairs."""
    return min(max(PAIRS_A_DEPOSIT * deposits, FEWEST_NEEDED), MOST_NEEDED)


@dataclass(frozen=True, eq=False)
class Batches:
    """Folds that each score some rows with one model: a single row in leave-one-out, a tenth in k-fold."""

    order: np.ndarray  # the test rows, fold after fold
    offsets: np.ndarray  # where each fold starts in `order`, and its end

    @classmethod
    def single(cls, rows: np.ndarray) -> Batches:
        return cls(rows, np.arange(len(rows) + 1))

    @classmethod
    def stratified(cls, labels: np.ndarray, groups: np.ndarray | None, folds: int, seed: int) -> Batches:
        """scikit-learn's shuffled stratified folds, of whole groups where there are any."""
        from sklearn.model_selection import StratifiedKFold

        units = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
        classes = np.bincount(units, weights=labels) > 0
        if (most := np.bincount(classes).max()) < folds:
            raise InputError(f"{folds} folds are more than the {most} samples or groups of a class. Ask for fewer.")
        fold_of_unit = np.empty(len(classes), dtype=np.int64)
        with warnings.catch_warnings():  # a fold without one class is counted later
            warnings.filterwarnings("ignore", "The least populated class")
            for fold, (_, test) in enumerate(
                StratifiedKFold(folds, shuffle=True, random_state=seed).split(classes, classes)
            ):
                fold_of_unit[test] = fold
        fold_of_row = fold_of_unit[units]
        return cls(np.argsort(fold_of_row, kind="stable"), np.r_[0, np.bincount(fold_of_row).cumsum()])

    @classmethod
    def sharing_fits(cls, rows: np.ndarray, sites: Sites, radius: float, share: float = USUAL_LOSS) -> Batches:
        """Rows in their order, together while that costs none of them over this share of its training rows."""
        offsets, smallest, union = [], 0, None
        for position in range(len(rows)):
            zone = sites.zones(rows[position : position + 1], radius)[0]
            size = int(np.bitwise_count(zone).sum())
            if union is not None:
                union, smallest = union | zone, min(smallest, size)
                if int(np.bitwise_count(union).sum()) - smallest <= share * (len(sites) - smallest):
                    continue
            offsets.append(position)
            union, smallest = zone, size
        return cls(rows, np.array([*offsets, len(rows)]))

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def tests(self, fold: int) -> np.ndarray:
        return self.order[self.offsets[fold] : self.offsets[fold + 1]]

    def block(self, start: int, stop: int, sites: Sites, radius: float) -> Block:
        offsets = self.offsets[start : stop + 1]
        rows = self.order[offsets[0] : offsets[-1]]
        zone = np.repeat(np.arange(stop - start), np.diff(offsets))
        return Block(sites.zones(self.order, radius, offsets), rows, np.full(len(rows), -1), zone, zone)


Folds = Pairs | Batches
