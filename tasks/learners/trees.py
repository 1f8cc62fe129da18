"""Random trees, grown only along the paths of the two test rows.

The nodes on a path depend on no others, so each leaf has the distribution that it has in a whole tree.
Every node draws from a stream of its own, so a training set has one forest whichever rows it is asked about.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from deadzone.tasks.compiled import LEAN, compiled, lean
from deadzone.tasks.learners import best_cuts, random_cuts
from deadzone.tasks.learners.nodes import (
    BRANCH,
    CONSTANT,
    GOLDEN,
    HALF,
    LOW,
    NO_CUT,
    TOO_SMALL,
    TRUNK,
    Cut,
    Rules,
    no_cut,
    uniform,
)
from deadzone.tasks.validation.bitsets import fold_seed, holds, scramble, unite

FIXED, BALANCED, BALANCED_SUBSAMPLE = range(3)
TWICE_THE_POSITIVES = -2.0
WORDS_AT_A_TIME = 256
KINDS = {best_cuts.Lists: best_cuts, random_cuts.Columns: random_cuts}
Nodes = best_cuts.Lists | random_cuts.Columns


class Settings(NamedTuple):
    trees: int
    features: int  # drawn at a node
    depth: int
    leaf: float  # below 1, a share of the training rows; likewise `split` and `draws`
    split: float
    draws: float  # 0 for no bootstrap; -1 for as many as there are rows; or TWICE_THE_POSITIVES
    weighting: int
    negative_weight: float
    positive_weight: float


class TreeScratch(NamedTuple):
    features: np.ndarray
    draws: np.ndarray  # of each training row
    words: np.ndarray  # random bits
    fractions: np.ndarray  # the same memory, as twice as many numbers below 2³²


def _of_the_kind(name: str) -> Any:
    """The kernel of this name from the module of its last argument, the nodes. Only that one is compiled."""

    def kernel(*arguments: Any) -> Any:
        raise TypeError(f"Only a kernel can call {name}.")

    @overload(kernel, jit_options=LEAN | {"forceinline": True}, strict=False)
    def choose(*arguments: Any) -> Any:
        chosen = getattr(KINDS[arguments[-1].instance_class], name)
        return lambda *arguments: chosen(*arguments)

    return kernel


_load, _plant, _cut, _enter, _branch = map(_of_the_kind, ["load", "plant", "cut", "enter", "branch"])


@lean
def _bootstrap(state: Any, count: int, positives: int, chance: float, draws: np.ndarray, scratch: TreeScratch) -> Any:
    """Draw `count` rows, a positive with this `chance`. Positives are the first rows. Gives the total weight."""
    rows, words, fractions = len(draws), scratch.words, scratch.fractions
    among_positives, among_negatives = positives / chance, (rows - positives) / (1 - chance)
    for row in range(rows):
        draws[row] = count == 0
    for start in range(0, count, len(fractions)):
        for word in range(len(words)):
            words[word] = scramble(state + np.uint64(start + word) * GOLDEN)
        for draw in range(len(fractions)):
            u = fractions[draw] * 2.0**-32
            place = u * among_positives if u < chance else positives + (u - chance) * among_negatives
            fractions[draw] = min(np.int32(place), np.int32(rows - 1))
        for draw in range(min(len(fractions), count - start)):
            draws[fractions[draw]] += 1
    drawn = 0
    for row in range(positives):
        drawn += draws[row]
    return (np.uint64(drawn) << HALF) + np.uint64((count or rows) - drawn)


@lean
def _split(level: int, state: Any, total: Any, rules: Rules, features: np.ndarray, nodes: Nodes) -> Cut:
    """As in scikit-learn, a constant feature counts as drawn, but drawing goes on until one is not constant."""
    for position in range(len(features)):
        features[position] = position
    best, varied = no_cut(NO_CUT), False
    for drawn in range(len(features)):
        if drawn >= rules.features and varied:
            break
        state += GOLDEN + GOLDEN
        pick = drawn + np.int64(uniform(state) * (len(features) - drawn))
        feature, features[pick] = features[pick], features[drawn]
        cut = _cut(level, feature, total, uniform(state + GOLDEN), rules, nodes)
        if cut.gain == TOO_SMALL:
            break
        varied |= cut.gain != CONSTANT
        if cut.gain > best.gain:
            best = cut
    return best


@lean
def _is_leaf(total: Any, depth: int, rules: Rules) -> bool:
    return total & LOW == 0 or total >> HALF == 0 or depth >= rules.depth


@lean
def _descend(
    level: Any, state: Any, total: Any, depth: int, cut: Cut, goes_left: bool, rules: Rules, nodes: Nodes
) -> tuple[Any, Any]:
    """The state and weight of a child at `depth`, which becomes the node unless it is a leaf."""
    total = cut.weight if goes_left else total - cut.weight
    if not _is_leaf(total, depth, rules):
        _enter(level, cut, goes_left, nodes)
    return scramble(state ^ np.uint64(1 + goes_left)), total


@lean
def _leaf_value(
    level: Any, state: Any, total: Any, depth: Any, x: np.ndarray, rules: Rules, features: np.ndarray, nodes: Nodes
) -> float:
    """The share of positives in the leaf that `x` reaches from this level's node."""
    while not _is_leaf(total, depth, rules):
        cut, depth = _split(level, state, total, rules, features, nodes), depth + 1
        if cut.feature < 0:
            break
        state, total = _descend(level, state, total, depth, cut, x[cut.feature] <= cut.threshold, rules, nodes)
    mass = rules.odds * np.float64(total >> HALF)
    return mass / (mass + np.float64(total & LOW))


@lean
def _leaf_gap(
    state: Any, total: Any, x: np.ndarray, z: np.ndarray, rules: Rules, features: np.ndarray, nodes: Nodes
) -> float:
    trunk: Any = np.int64(TRUNK)  # not a literal, for which numba would compile each callee again
    branch, depth = trunk + BRANCH, trunk
    while not _is_leaf(total, depth, rules):
        cut, depth = _split(trunk, state, total, rules, features, nodes), depth + 1
        if cut.feature < 0:
            break
        goes_left = x[cut.feature] <= cut.threshold
        if goes_left == (z[cut.feature] <= cut.threshold):
            state, total = _descend(trunk, state, total, depth, cut, goes_left, rules, nodes)
            continue
        _branch(nodes)
        x_state, x_total = _descend(branch, state, total, depth, cut, goes_left, rules, nodes)
        x_value = _leaf_value(branch, x_state, x_total, depth, x, rules, features, nodes)
        state, total = _descend(trunk, state, total, depth, cut, not goes_left, rules, nodes)
        return x_value - _leaf_value(trunk, state, total, depth, z, rules, features, nodes)
    return 0.0


@lean
def _number_rows(labels: np.ndarray, excluded: np.ndarray, numbers: np.ndarray) -> tuple[int, int]:
    """Number the training rows, positives first. Gives how many there are of all, and of positives."""
    rows = positives = 0
    for label in (True, False):
        positives = rows
        for row in range(len(labels)):
            if labels[row] == label:
                numbers[row] = rows
                rows += not holds(excluded, row)
    return rows, positives


@lean
def _forest(
    seed: Any,
    rows: int,
    positives: int,
    x: np.ndarray,
    z: np.ndarray,
    settings: Settings,
    scratch: TreeScratch,
    nodes: Nodes,
) -> float:
    """The mean leaf value at `x`; or, unless `z` is empty, a number with the sign of its lead over `z`."""
    low, high = settings.negative_weight, settings.positive_weight
    if settings.weighting == BALANCED:
        low, high = rows / (2 * (rows - positives)), rows / (2 * positives)
    mass = low * (rows - positives) + high * positives
    count = rows if settings.draws < 0 else int(settings.draws)
    if settings.draws == TWICE_THE_POSITIVES:
        count = 2 * positives
    if 0 < settings.draws < 1:
        count = max(int(settings.draws * (rows if settings.weighting != FIXED else mass)), 1)
    leaf = int(np.ceil(settings.leaf * rows) if settings.leaf < 1 else settings.leaf)
    split = max(int(np.ceil(settings.split * rows) if settings.split < 1 else settings.split), 2 * leaf)
    # With a bootstrap, scikit-learn draws by class weight; without one, it weights the impurity.
    odds, summed, draws = 1.0 if count else high / low, 0.0, scratch.draws[:rows]
    for tree in range(settings.trees):
        state = scramble(seed + np.uint64(tree) * GOLDEN)
        total = _bootstrap(scramble(~state), count, positives, high * positives / mass, draws, scratch)
        if settings.weighting == BALANCED_SUBSAMPLE:
            odds = max(np.float64(total & LOW), 1.0) / max(np.float64(total >> HALF), 1.0)
        rules = Rules(settings.features, settings.depth, leaf, split, odds)
        _plant(draws, positives, nodes)
        if len(z) == 0:
            summed += _leaf_value(np.int64(TRUNK), state, total, np.int64(0), x, rules, scratch.features, nodes)
            continue
        summed += _leaf_gap(state, total, x, z, rules, scratch.features, nodes)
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
    table: np.ndarray,
    nodes: Nodes,
    settings: Settings,
    seed: int,
) -> np.ndarray:
    """`table` and `nodes` are what one kind of node prepares and allocates."""
    size, features = X.shape
    words, numbers = np.empty(WORDS_AT_A_TIME, np.uint64), np.empty(size, np.uint32)
    scratch = TreeScratch(np.empty(features, np.int64), np.empty(size, np.int32), words, words.view(np.uint32))
    excluded, answers = np.empty(zones.shape[1], np.uint64), np.empty(len(first))
    for fold in range(len(first)):
        unite(zones[first_zone[fold]], zones[second_zone[fold]], excluded)
        rows, positives = _number_rows(labels, excluded, numbers)
        _load(table, numbers, excluded, nodes)
        other = X[second[fold]][: features if second[fold] >= 0 else 0]
        answers[fold] = _forest(
            fold_seed(seed, excluded), rows, positives, X[first[fold]], other, settings, scratch, nodes
        )
    return answers
