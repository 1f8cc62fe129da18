"""Nearest neighbours: sort each test row's neighbours once, then walk the list past the excluded rows."""

from __future__ import annotations

from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from deadzone.tasks.compiled import compiled, lean
from deadzone.tasks.learners.refit import BYTES_FOR_A_BLOCK, FastPath
from deadzone.tasks.mapping.neighbours import NeighbourScorer
from deadzone.tasks.models.family import Family, Fit, Scorer
from deadzone.tasks.validation.bitsets import ONE, holds, list_rows, pack, popcount, unite
from deadzone.tasks.validation.zones import Block

POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}
ROUNDING = 1e-13
BYTES_SORTED_AT_ONCE = 2**19


class Knn(FastPath):
    name = "fast knn"
    settings = frozenset({"algorithm", "leaf_size", "metric", "n_jobs", "n_neighbors", "p", "weights"})
    assumed = MappingProxyType({"metric_params": (None,)})
    serves_batches = True  # scikit-learn does not break equal distances by row order

    @classmethod
    def accepts(cls, estimator: Any, rows: int) -> bool:
        plain = estimator.weights in (None, "uniform", "distance") and estimator.n_neighbors is not None
        return plain and _power(estimator) in (1, 2) and super().accepts(estimator, rows)

    def shortcut(self, block: Block) -> np.ndarray:
        paired, weighted = block.second[0] >= 0, self.estimator.weights == "distance"
        if self.scaled:
            settings = self.estimator.n_neighbors, _power(self.estimator), weighted
            scores = _scaled_votes(*block.arrays, self.columns, self.y, self.moments(block), *settings)
        else:
            scores = self._walk(block, paired)
        if not paired:
            return scores[: len(block)]
        gaps = scores[: len(block)] - scores[len(block) :]
        return np.where(np.abs(gaps) > ROUNDING, gaps, 0.0) if weighted else gaps

    def _walk(self, block: Block, paired: bool) -> np.ndarray:
        """Each test row is scored in all its folds at once, so only a few rows' lists exist at a time."""
        tests = np.r_[block.first, block.second] if paired else block.first
        own = np.r_[block.first_zone, block.second_zone] if paired else block.first_zone
        other = np.r_[block.second_zone, block.first_zone] if paired else block.second_zone
        rows, starts, turns = _by_row(tests, len(self.y))
        k, weighted = self.estimator.n_neighbors, self.estimator.weights == "distance"
        needed = k + 2 * int(np.bitwise_count(block.zones).sum(axis=1).max())
        scores = np.empty(len(tests))
        step = len(rows) if self._all_neighbours is not None else BYTES_SORTED_AT_ONCE // (8 * len(self.y)) + 1
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            lists = self._all_neighbours if self._all_neighbours is not None else self._neighbours(some, needed)
            places = some if self._all_neighbours is not None else np.arange(len(some))
            walk = lists, places, starts[start : start + step + 1], turns, block.zones, own, other, k, scores
            if weighted:
                _weighted_votes(*walk, self.y, self.X, some, _power(self.estimator))
            else:
                _votes(*walk, pack(self.y))
        return scores

    @cached_property
    def _all_neighbours(self) -> np.ndarray | None:
        """A small table keeps its lists from one block and radius to the next."""
        rows = np.arange(len(self.y))
        if 4 * len(rows) ** 2 > BYTES_FOR_A_BLOCK:
            return None
        return np.vstack([self._neighbours(some, len(rows)) for some in np.array_split(rows, len(rows) // 32 + 1)])

    def _neighbours(self, rows: np.ndarray, count: int) -> np.ndarray:
        """At least the `count` nearest rows to each of `rows`, equal distances in row order."""
        distances = _distances(self.columns, len(self.y), rows, np.ones(len(self.columns)), _power(self.estimator))
        # With the row's number in place of a distance's last bits, a plain SIMD sort orders both.
        low = np.uint64(2 ** len(self.y).bit_length() - 1)
        keys = distances.view(np.uint64) & ~low | np.arange(len(self.y), dtype=np.uint64)
        if 2 * count < len(self.y):
            last = np.partition(keys, count, axis=1)[:, [count]] | low
            count = int(np.count_nonzero(keys <= last, axis=1).max())
            keys = np.partition(keys, count - 1, axis=1)[:, :count]
        keys.sort(axis=1)
        lists = (keys & low).astype(np.uint32)
        _settle(lists, distances)
        return lists


def _power(estimator: Any) -> Any:
    return estimator.p if estimator.metric == "minkowski" else POWERS.get(estimator.metric)


@compiled
def _distances(columns: np.ndarray, size: int, rows: np.ndarray, weights: np.ndarray, power: int) -> np.ndarray:
    """Squared, when Euclidean; summed in feature order, so that ties are the same on every machine."""
    distances = np.zeros((len(rows), size))
    for at in range(len(rows)):
        sums = distances[at]
        for feature in range(len(columns)):
            values, centre, weight = columns[feature], columns[feature, rows[at]], weights[feature]
            for row in range(len(sums)):
                gap = abs(values[row] - centre)
                sums[row] += weight * (gap * gap if power == 2 else gap)
    return distances


@lean
def _settle(lists: np.ndarray, distances: np.ndarray) -> None:
    """An insertion sort, for the few distances that differ only in their last bits."""
    for at in range(len(lists)):
        order, distance = lists[at], distances[at]
        for end in range(1, len(order)):
            row, place = order[end], end
            while place and distance[order[place - 1]] > distance[row]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = row


@compiled
def _by_row(tests: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A counting sort: the distinct rows, where each one's turns start, and the positions in that order."""
    ends = np.zeros(size + 1, np.int64)
    for row in tests:
        ends[row + 1] += 1
    rows, starts, distinct = np.empty(size, np.int64), np.zeros(size + 1, np.int64), 0
    for row in range(size):
        if ends[row + 1]:
            rows[distinct], starts[distinct + 1] = row, ends[row] + ends[row + 1]
            distinct += 1
        ends[row + 1] += ends[row]
    turns = np.empty(len(tests), np.int64)
    for position in range(len(tests)):
        turns[ends[tests[position]]] = position
        ends[tests[position]] += 1
    return rows[:distinct], starts[: distinct + 1], turns


@compiled
def _votes(
    lists: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    turns: np.ndarray,
    zones: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    k: int,
    scores: np.ndarray,
    positives: np.ndarray,
) -> None:
    """Mark the k nearest rows outside a test row's own zone. A fold only replaces those in its other zone."""
    nearest, excluded = np.empty(zones.shape[1], np.uint64), np.empty(zones.shape[1], np.uint64)
    for at in range(len(places)):
        order, home = lists[places[at]], zones[own[turns[starts[at]]]]
        nearest[:] = 0
        walked = found = 0
        while found < k:
            row = np.uint64(order[walked])
            outside = not holds(home, row)
            nearest[row >> np.uint64(6)] |= (ONE if outside else np.uint64(0)) << (row & np.uint64(63))
            found += outside
            walked += 1
        for turn in turns[starts[at] : starts[at + 1]]:
            kept = votes = 0
            away = other[turn]
            for word in range(len(nearest)):
                excluded[word] = home[word] | zones[away, word]
                kept += popcount(nearest[word] & ~excluded[word])
                votes += popcount(nearest[word] & ~excluded[word] & positives[word])
            further = walked
            while kept < k:
                outside = not holds(excluded, order[further])
                kept += outside
                votes += outside & holds(positives, order[further])
                further += 1
            scores[turn] = votes / k


@compiled
def _weighted_votes(
    lists: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    turns: np.ndarray,
    zones: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    k: int,
    scores: np.ndarray,
    labels: np.ndarray,
    X: np.ndarray,
    rows: np.ndarray,
    power: int,
) -> None:
    """Votes of 1 / distance. Where some neighbours are at distance 0, they alone vote."""
    excluded, weights = np.empty(zones.shape[1], np.uint64), np.empty(lists.shape[1])
    for at in range(len(places)):
        order, weighed = lists[places[at]], 0
        for turn in turns[starts[at] : starts[at + 1]]:
            unite(zones[own[turn]], zones[other[turn]], excluded)
            walked = found = identical = identical_votes = 0
            votes = total = 0.0
            while found < k:
                row = order[walked]
                if walked == weighed:
                    distance = 0.0
                    for feature in range(X.shape[1]):
                        gap = abs(X[row, feature] - X[rows[at], feature])
                        distance += gap * gap if power == 2 else gap
                    weights[walked] = 1 / (np.sqrt(distance) if power == 2 else distance)
                    weighed += 1
                outside = not holds(excluded, row)
                found += outside
                if weights[walked] == np.inf:
                    identical += outside
                    identical_votes += outside & labels[row]
                else:
                    total += weights[walked] * outside
                    votes += weights[walked] * (outside & labels[row])
                walked += 1
            scores[turn] = identical_votes / identical if identical else votes / total


@compiled
def _scaled_votes(
    zones: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    first_zone: np.ndarray,
    second_zone: np.ndarray,
    columns: np.ndarray,
    labels: np.ndarray,
    moments: np.ndarray,
    k: int,
    power: int,
    weighted: bool,
) -> np.ndarray:
    """After a scaler each fold has a metric of its own, so no list can be shared."""
    scores, size = np.empty((2, len(first))), len(labels)
    excluded, rows = np.empty(zones.shape[1], np.uint64), np.empty(size, np.int64)
    tests, weights = np.empty(1 + (second[0] >= 0), np.int64), np.empty(len(columns))
    for fold in range(len(first)):
        unite(zones[first_zone[fold]], zones[second_zone[fold]], excluded)
        left_out, tests[-1], tests[0] = list_rows(excluded, rows), second[fold], first[fold]
        for feature in range(len(weights)):
            weights[feature] = moments[fold, 1, feature] ** (-power / 2)
        distances = _distances(columns, size, tests, weights, power)
        for side in range(len(tests)):
            for at in range(left_out):
                distances[side, rows[at]] = np.inf
            scores[side, fold] = _vote(distances[side], labels, k, power if weighted else 0)
    return scores.ravel()


@compiled
def _vote(distances: np.ndarray, labels: np.ndarray, k: int, power: int) -> float:
    """The vote of the k nearest, weighted by 1 / distance unless `power` is 0."""
    bits = distances.view(np.int64)  # which order as the distances do
    low, high, closer = np.int64(-1), np.int64(0x7FF0 << 48), 0
    while high - low > 1:  # bisect for the k-th distance: each count is one SIMD pass
        middle, count = low + (high - low) // 2, 0
        for row in range(len(bits)):
            count += bits[row] <= middle
        if count > k:
            high = middle
        else:
            low, closer = middle, count
            if count == k:
                break
    tied, identical, identical_votes, votes, total = k - closer, 0, 0, 0.0, 0.0
    for row in range(len(bits)):
        if bits[row] <= low or (bits[row] == high and tied):
            tied -= bits[row] > low
            if power and distances[row] == 0:
                identical, identical_votes = identical + 1, identical_votes + labels[row]
            else:
                weight = 1.0 if power == 0 else 1 / (np.sqrt(distances[row]) if power == 2 else distances[row])
                votes, total = votes + weight * labels[row], total + weight
    return identical_votes / identical if identical else votes / total


def _map_scorer(fit: Fit) -> Scorer | None:
    knn = fit.estimator
    if not Knn.accepts(knn, len(fit.labels)) or _power(knn) != 2 or knn.weights == "distance":
        return None
    return NeighbourScorer.of(fit.encoding, fit.columns, fit.labels, knn.n_neighbors)


ESTIMATOR = "sklearn.neighbors.KNeighborsClassifier"
FAMILIES = [
    Family("knn", ESTIMATOR, defaults={"n_neighbors": 10}, costly_from=np.inf, fast_path=Knn, map_scorer=_map_scorer)
]
