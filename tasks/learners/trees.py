"""Random trees, grown only along the paths of the two test rows.

The nodes on a path depend on no others, so each leaf has the distribution that it has in a whole tree.
Every node draws from a stream of its own, so a training set has one forest whichever rows it is asked about.

Each feature keeps the node's rows in sorted order, as entries (value << 32 | row). A feature's list is
filtered only when a node draws it; rows that have left the node are those whose weight is now 0.
"""

from typing import Any, NamedTuple

import numpy as np

from deadzone.tasks.compiled import compiled, lean
from deadzone.tasks.validation.bitsets import fold_seed, holds, scramble, unite

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
LOW, HALF = np.uint64(2**32 - 1), np.uint64(32)
# A weight counts a negative's draws in its low half and a positive's in its high half, so one sum has both.
NEGATIVE, POSITIVE = np.uint64(1), np.uint64(2**32)
EQUAL_WITHIN = np.float32(1e-7)  # scikit-learn's FEATURE_THRESHOLD
FIXED, BALANCED, BALANCED_SUBSAMPLE = range(3)
SORTED, TRUNK, BRANCH = range(3)


class Settings(NamedTuple):
    trees: int
    features: int  # drawn at a node
    depth: int
    leaf: float  # below 1, a share of the training rows; likewise `split` and `draws`
    split: float
    draws: float  # 0 for no bootstrap; -1 for as many as there are rows
    weighting: int
    negative_weight: float
    positive_weight: float
    random_cuts: bool


class Scratch(NamedTuple):
    entries: np.ndarray  # [SORTED | TRUNK | BRANCH, feature, position]
    halves: np.ndarray  # the same memory as floats: an entry's value is at 2 · position + 1
    spans: np.ndarray  # [TRUNK | BRANCH, feature]: in which lists its entries are, from where, to where
    weights: np.ndarray  # [TRUNK | BRANCH, row]
    sums: np.ndarray  # [feature, position]: the running sum of the weights along a list
    gains: np.ndarray
    gain_bits: np.ndarray  # the same memory: floats of one sign order as their bits do, and those go by SIMD
    picks: np.ndarray
    features: np.ndarray


class Rules(NamedTuple):
    """Settings as they work out for one training set and one bootstrap sample."""

    features: int
    depth: int
    leaf: int
    split: int
    odds: float  # the weight of a positive draw, in negative ones
    random_cuts: bool


@lean
def _uniform(state: Any) -> float:
    return np.int64(scramble(state) >> np.uint64(11)) * 2.0**-53


@lean
def _bootstrap(state: Any, draws: int, rows: int, positives: int, chance: float, scratch: Scratch) -> Any:
    """Draw rows, a positive with this `chance`. Positives are the first rows. Gives the total weight."""
    weights, picks = scratch.weights[TRUNK], scratch.picks
    if draws == 0:
        for row in range(rows):
            weights[row] = POSITIVE if row < positives else NEGATIVE
        return np.uint64(positives) * POSITIVE + np.uint64(rows - positives)
    among_positives, among_negatives = positives / chance, (rows - positives) / (1 - chance)
    for row in range(rows):
        weights[row] = 0
    for start in range(0, draws, len(picks)):
        count = min(len(picks), draws - start)
        for draw in range(count):
            u = _uniform(state + np.uint64(start + draw) * GOLDEN)
            place = u * among_positives if u < chance else positives + (u - chance) * among_negatives
            picks[draw] = min(np.int32(place), np.int32(rows - 1))
        for draw in range(count):
            weights[picks[draw]] += NEGATIVE
    total = np.uint64(0)
    for row in range(positives):
        total += weights[row]
        weights[row] <<= HALF
    return total * POSITIVE + (np.uint64(draws) - total)


@lean
def _refresh(level: int, feature: int, scratch: Scratch) -> int:
    """Filter a feature's list into this level's own, with its running sums. Gives its length."""
    span = scratch.spans[level, feature]
    source, target = scratch.entries[span[0], feature, span[1] : span[2]], scratch.entries[level, feature]
    weights, sums = scratch.weights[level], scratch.sums[feature]
    kept, total = np.uint64(0), np.uint64(0)
    for position in range(len(source)):  # without a branch: a row that has left is overwritten by the next
        entry = source[position]
        weight = weights[entry & LOW]
        total += weight
        target[kept], sums[kept] = entry, total
        kept += np.uint64(weight != 0)
    span[0], span[1], span[2] = level, 0, np.int64(kept)
    return span[2]


@lean
def _gain(left: Any, negatives: float, positives: float, odds: float) -> float:
    """The fall in Gini impurity, up to a factor that all the cuts of a node share."""
    low, high = np.float64(np.int32(left & LOW)), np.float64(np.int32(left >> HALF))
    mass = low + odds * high
    return (high * negatives - low * positives) ** 2 / (mass * (negatives + odds * positives - mass))


@lean
def _best_cut(values: np.ndarray, sums: np.ndarray, rules: Rules, scratch: Scratch) -> tuple[float, int, float]:
    """The gain of the best cut, how many rows go left, and the threshold. The gain is 0 if there is no cut."""
    negatives, positives = np.float64(sums[-1] & LOW), np.float64(sums[-1] >> HALF)
    skipped, cuts = rules.leaf - 1, len(sums) - 2 * rules.leaf + 1
    left, lower, gains, bits = sums[skipped:], values[2 * skipped :], scratch.gains, scratch.gain_bits
    for cut in range(cuts):
        distinct = lower[2 * cut + 3] > lower[2 * cut + 1] + EQUAL_WITHIN
        gains[cut] = (_gain(left[cut], negatives, positives, rules.odds) + 1e-300) * distinct
    best = 0
    for cut in range(cuts):
        best = max(best, bits[cut])
    first = cuts
    for cut in range(cuts):
        first = min(first, cut if bits[cut] == best else cuts)
    return (
        gains[first],
        skipped + first + 1,
        np.float64(lower[2 * first + 1]) / 2 + np.float64(lower[2 * first + 3]) / 2,
    )


@lean
def _random_cut(values: np.ndarray, sums: np.ndarray, rules: Rules, u: float) -> tuple[float, int, float]:
    lowest, highest = np.float64(values[1]), np.float64(values[-1])
    threshold = lowest + u * (highest - lowest)
    last, span = 0, len(sums) - 1
    while span > 1:
        half = span // 2
        last += half * (values[2 * (last + half) + 1] <= threshold)
        span -= half
    if min(last + 1, len(sums) - last - 1) < rules.leaf:
        return 0.0, 0, threshold
    negatives, positives = np.float64(sums[-1] & LOW), np.float64(sums[-1] >> HALF)
    return _gain(sums[last], negatives, positives, rules.odds) + 1e-300, last + 1, threshold


@lean
def _split(level: int, state: Any, rules: Rules, scratch: Scratch) -> tuple[int, int, float]:
    """A node's feature (-1 for a leaf), how many rows go left, and the threshold.

    As in scikit-learn, a constant feature counts as drawn, but drawing goes on until one is not constant.
    """
    features = scratch.features
    for position in range(len(features)):
        features[position] = position
    best_gain, best, varied = 0.0, (-1, 0, 0.0), False
    for drawn in range(len(features)):
        if drawn >= rules.features and varied:
            break
        state += GOLDEN
        pick = drawn + np.int64(_uniform(state) * (len(features) - drawn))
        feature, features[pick] = features[pick], features[drawn]
        size = _refresh(level, feature, scratch)
        if size < rules.split:
            break
        values, sums = scratch.halves[level, feature, : 2 * size], scratch.sums[feature, :size]
        if values[-1] <= values[1] + EQUAL_WITHIN:
            continue
        varied = True
        if rules.random_cuts:
            state += GOLDEN
            gain, left, threshold = _random_cut(values, sums, rules, _uniform(state))
        else:
            gain, left, threshold = _best_cut(values, sums, rules, scratch)
        if gain > best_gain:
            best_gain, best = gain, (feature, left, threshold)
    return best


@lean
def _is_leaf(total: Any, depth: int, rules: Rules) -> bool:
    return total & LOW == 0 or total >> HALF == 0 or depth >= rules.depth


@lean
def _enter(level: int, feature: int, left: int, goes_left: bool, scratch: Scratch) -> None:
    """Make one child the node."""
    span, weights = scratch.spans[level, feature], scratch.weights[level]
    entries = scratch.entries[span[0], feature]
    leaving = entries[left : span[2]] if goes_left else entries[:left]
    for position in range(len(leaving)):
        weights[leaving[position] & LOW] = 0
    span[2 if goes_left else 1] = left


@lean
def _child(state: Any, total: Any, below: Any, goes_left: bool) -> tuple[Any, Any]:
    return scramble(state ^ np.uint64(1 + goes_left)), below if goes_left else total - below


@lean
def _leaf_value(level: Any, state: Any, total: Any, depth: Any, x: np.ndarray, rules: Rules, scratch: Scratch) -> float:
    """The share of positives in the leaf that `x` reaches from this level's node."""
    while not _is_leaf(total, depth, rules):
        feature, left, threshold = _split(level, state, rules, scratch)
        if feature < 0:
            break
        goes_left, depth = x[feature] <= threshold, depth + 1
        state, total = _child(state, total, scratch.sums[feature, left - 1], goes_left)
        if not _is_leaf(total, depth, rules):
            _enter(level, feature, left, goes_left, scratch)
    mass = rules.odds * np.float64(total >> HALF)
    return mass / (mass + np.float64(total & LOW))


@lean
def _leaf_gap(state: Any, total: Any, rows: int, x: np.ndarray, z: np.ndarray, rules: Rules, scratch: Scratch) -> float:
    """Two rows go down the trunk together. Where they part, one goes on in a copy of the node."""
    depth = 0
    while not _is_leaf(total, depth, rules):
        feature, left, threshold = _split(TRUNK, state, rules, scratch)
        if feature < 0:
            break
        goes_left, below, depth = x[feature] <= threshold, scratch.sums[feature, left - 1], depth + 1
        if goes_left == (z[feature] <= threshold):
            state, total = _child(state, total, below, goes_left)
            if not _is_leaf(total, depth, rules):
                _enter(TRUNK, feature, left, goes_left, scratch)
            continue
        x_state, x_total = _child(state, total, below, goes_left)
        z_state, z_total = _child(state, total, below, not goes_left)
        if not _is_leaf(x_total, depth, rules):
            trunk, branch = scratch.weights[TRUNK], scratch.weights[BRANCH]
            for row in range(rows):
                branch[row] = trunk[row]
            for other in range(len(x)):
                for part in range(3):
                    scratch.spans[BRANCH, other, part] = scratch.spans[TRUNK, other, part]
            _enter(BRANCH, feature, left, goes_left, scratch)
        x_value = _leaf_value(np.int64(BRANCH), x_state, x_total, depth, x, rules, scratch)
        if not _is_leaf(z_total, depth, rules):
            _enter(TRUNK, feature, left, not goes_left, scratch)
        return x_value - _leaf_value(np.int64(TRUNK), z_state, z_total, depth, z, rules, scratch)
    return 0.0


@lean
def _training_lists(
    presorted: np.ndarray, labels: np.ndarray, excluded: np.ndarray, scratch: Scratch
) -> tuple[int, int]:
    """Number the training rows, positives first, and keep only them in the sorted lists. Gives both counts."""
    numbers, rows, positives = scratch.picks, 0, 0
    for label in (True, False):
        positives = rows
        for row in range(len(labels)):
            if labels[row] == label:
                numbers[row] = rows
                rows += not holds(excluded, row)
    for feature in range(len(presorted)):
        source, target, kept = presorted[feature], scratch.entries[SORTED, feature], 0
        for position in range(len(source)):
            row = source[position] & LOW
            target[kept] = source[position] - row + np.uint64(numbers[row])
            kept += not holds(excluded, row)
    return rows, positives


@lean
def _forest(
    seed: Any, rows: int, positives: int, x: np.ndarray, z: np.ndarray, settings: Settings, scratch: Scratch
) -> float:
    """The mean leaf value at `x`; or, unless `z` is empty, a number with the sign of its lead over `z`."""
    low, high = settings.negative_weight, settings.positive_weight
    if settings.weighting == BALANCED:
        low, high = rows / (2 * (rows - positives)), rows / (2 * positives)
    mass = low * (rows - positives) + high * positives
    draws = rows if settings.draws < 0 else int(settings.draws)
    if 0 < settings.draws < 1:
        draws = max(int(settings.draws * (rows if settings.weighting != FIXED else mass)), 1)
    leaf = int(np.ceil(settings.leaf * rows) if settings.leaf < 1 else settings.leaf)
    split = max(int(np.ceil(settings.split * rows) if settings.split < 1 else settings.split), 2 * leaf)
    # With a bootstrap, scikit-learn draws by class weight; without one, it weights the impurity.
    odds, summed = 1.0 if draws else high / low, 0.0
    for tree in range(settings.trees):
        state = scramble(seed + np.uint64(tree) * GOLDEN)
        total = _bootstrap(scramble(~state), draws, rows, positives, high * positives / mass, scratch)
        if settings.weighting == BALANCED_SUBSAMPLE:
            odds = max(np.float64(total & LOW), 1.0) / max(np.float64(total >> HALF), 1.0)
        rules = Rules(settings.features, settings.depth, leaf, split, odds, settings.random_cuts)
        for feature in range(len(x)):
            span = scratch.spans[TRUNK, feature]
            span[0], span[1], span[2] = SORTED, 0, rows
        if len(z) == 0:
            summed += _leaf_value(np.int64(TRUNK), state, total, np.int64(0), x, rules, scratch)
            continue
        summed += _leaf_gap(state, total, rows, x, z, rules, scratch)
        if abs(summed) > settings.trees - tree - 1 + 1e-9:  # the remaining trees cannot change the sign
            break
    return summed / settings.trees if len(z) == 0 or abs(summed) > 1e-12 else 0.0


@compiled
def margins(
    zones: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    first_zone: np.ndarray,
    second_zone: np.ndarray,
    X: np.ndarray,
    labels: np.ndarray,
    presorted: np.ndarray,
    settings: Settings,
    seed: int,
) -> np.ndarray:
    size, features = X.shape
    entries, gains = np.empty((3, features, size + 1), np.uint64), np.empty(size)
    scratch = Scratch(
        entries,
        entries.view(np.float32),
        np.empty((3, features, 3), np.int64),
        np.empty((3, size), np.uint64),
        np.empty((features, size + 1), np.uint64),
        gains,
        gains.view(np.int64),
        np.empty(size, np.uint32),
        np.empty(features, np.int64),
    )
    excluded, answers = np.empty(zones.shape[1], np.uint64), np.empty(len(first))
    for fold in range(len(first)):
        unite(zones[first_zone[fold]], zones[second_zone[fold]], excluded)
        rows, positives = _training_lists(presorted, labels, excluded, scratch)
        other = X[second[fold]][: features if second[fold] >= 0 else 0]
        answers[fold] = _forest(fold_seed(seed, excluded), rows, positives, X[first[fold]], other, settings, scratch)
    return answers
