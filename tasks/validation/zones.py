"""Dead zones: the rows that leave the training set with a test sample."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deadzone.tasks.compiled import compiled
from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.validation.bitsets import pack, popcount


@dataclass(frozen=True, eq=False)
class Sites:
    """Where the samples lie, and which of them leave a training set together."""

    axes: np.ndarray  # `Ruler.points`, with a row for each of three axes
    ruler: Ruler
    groups: np.ndarray  # integer codes; empty when no groups are held out
    barred: np.ndarray  # the bit set of rows that no fold may train on

    @classmethod
    def of(
        cls, coords: np.ndarray, ruler: Ruler, groups: np.ndarray | None = None, train: np.ndarray | None = None
    ) -> Sites:
        points = ruler.points(coords)
        axes = np.zeros((3, len(points)))
        axes[: points.shape[1]] = points.T
        barred = pack(np.zeros(len(points), dtype=bool) if train is None else ~train)
        return cls(axes, ruler, np.array([] if groups is None else groups, dtype=np.int64), barred)

    def __len__(self) -> int:
        return self.axes.shape[1]

    def shuffled(self, labels: np.ndarray, units: np.ndarray, seed: int) -> Sites:
        """Each unit (a group, or a sample with none) moved to the place of a random one of its class."""
        centres = centres_of(self.axes.T, units)
        classes, random = np.bincount(units, labels) > 0, np.random.default_rng(seed)
        moved = centres.copy()
        for members in classes, ~classes:
            moved[members] = random.permutation(centres[members])
        return replace(self, axes=np.ascontiguousarray((self.axes.T - centres[units] + moved[units]).T))

    def zones(self, tests: np.ndarray, radius: float, offsets: np.ndarray | None = None) -> np.ndarray:
        """A bit set for each test row; with `offsets`, one for each run of test rows between them."""
        offsets = np.arange(len(tests) + 1) if offsets is None else offsets
        zones = _zones(self.axes, self.groups, tests, offsets, _largest_square(self.ruler.chord(radius)))
        return np.bitwise_or(zones, self.barred, out=zones)


@dataclass(frozen=True, eq=False)
class Block:
    """Held-out pairs, or single rows, each with the two zones that its training set lacks.

    A single row has -1 as its `second`, and the same zone twice.
    """

    zones: np.ndarray  # bit sets
    first: np.ndarray  # rows
    second: np.ndarray
    first_zone: np.ndarray  # positions in `zones`
    second_zone: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, picked: np.ndarray) -> Block:
        return Block(self.zones, *(column[picked] for column in self.arrays[1:]))

    def pruned(self) -> Block:
        """Without the zones that none of its folds uses."""
        used, places = np.unique(np.r_[self.first_zone, self.second_zone], return_inverse=True)
        return Block(self.zones[used], self.first, self.second, *np.split(places, 2))

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The form in which kernels take a block."""
        return self.zones, self.first, self.second, self.first_zone, self.second_zone

    def excluded(self, position: int) -> np.ndarray:
        return self.zones[self.first_zone[position]] | self.zones[self.second_zone[position]]

    def count_excluded(self, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many rows each training set lacks: in all, and of those that a mask picks."""
        return _count_excluded(self.zones, self.first_zone, self.second_zone, pack(among))


def centres_of(points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The mean of the points of each owner, numbered from 0."""
    return np.column_stack([np.bincount(owners, axis) for axis in points.T]) / np.bincount(owners)[:, None]


def _largest_square(distance: float) -> float:
    """The largest float whose root is at most `distance`, so that squares compare as distances do."""
    square = distance * distance
    while math.sqrt(square) > distance:
        square = math.nextafter(square, 0)
    while math.sqrt(larger := math.nextafter(square, math.inf)) <= distance:
        square = larger
    return square


@compiled
def _zones(axes: np.ndarray, groups: np.ndarray, tests: np.ndarray, offsets: np.ndarray, reach: float) -> np.ndarray:
    x, y, z = axes[0], axes[1], axes[2]
    zones = np.empty((len(offsets) - 1, (len(x) + 63) // 64 * 8), np.uint8)
    inside = np.empty(zones.shape[1] * 8, np.uint8)
    octets = inside.view(np.uint64)
    for zone in range(len(zones)):
        inside[:] = 0
        for test in tests[offsets[zone] : offsets[zone + 1]]:
            x0, y0, z0 = x[test], y[test], z[test]
            for row in range(len(x)):
                inside[row] |= (x[row] - x0) ** 2 + (y[row] - y0) ** 2 + (z[row] - z0) ** 2 <= reach
            if len(groups):
                group = groups[test]
                for row in range(len(x)):
                    inside[row] |= groups[row] == group
        for octet in range(len(octets)):  # the product gathers eight 0/1 bytes in its top byte
            zones[zone, octet] = (octets[octet] * np.uint64(0x0102040810204080)) >> np.uint64(56)
    return zones.view(np.uint64)


@compiled
def _count_excluded(
    zones: np.ndarray, first: np.ndarray, second: np.ndarray, among: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    rows, picked = np.empty(len(first), np.int64), np.empty(len(first), np.int64)
    for fold in range(len(first)):
        a, b, in_all, in_picked = first[fold], second[fold], 0, 0
        for word in range(len(among)):
            excluded = zones[a, word] | zones[b, word]
            in_all += popcount(excluded)
            in_picked += popcount(excluded & among[word])
        rows[fold], picked[fold] = in_all, in_picked
    return rows, picked
