"""What the two ways of cutting a tree's node have in common."""

from typing import Any, NamedTuple

import numpy as np

from deadzone.tasks.compiled import lean
from deadzone.tasks.validation.bitsets import scramble

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# A weight counts a negative's draws in its low half and a positive's in its high half, so one sum has both.
LOW, HALF = np.uint64(2**32 - 1), np.uint64(32)
EQUAL_WITHIN = np.float32(1e-7)  # scikit-learn's FEATURE_THRESHOLD
# Two rows share the trunk until they part. One then goes on in the branch, a copy of the node.
TRUNK, BRANCH = 0, 1
WHOLE = 2  # the training set, which both start from
# In place of a gain: no cut is allowed; the feature is constant; the node has too few rows to be split.
NO_CUT, CONSTANT, TOO_SMALL = -1.0, -2.0, -3.0


class Rules(NamedTuple):
    """A forest's settings as they work out for one training set and one bootstrap sample."""

    features: int
    depth: int
    leaf: int
    split: int
    odds: float  # the weight of a positive draw, in negative ones


class Cut(NamedTuple):
    gain: float
    feature: int
    threshold: float
    rows: Any  # that go left
    weight: Any  # of those


@lean
def no_cut(reason: float) -> Cut:
    return Cut(reason, -1, 0.0, np.int64(0), np.uint64(0))


@lean
def uniform(state: Any) -> float:
    return np.int64(scramble(state) >> np.uint64(11)) * 2.0**-53


@lean
def gain(left: Any, total: Any, odds: float) -> float:
    """The fall in Gini impurity, up to a factor that all the cuts of a node share."""
    negatives, positives = np.float64(np.int32(total & LOW)), np.float64(np.int32(total >> HALF))
    low, high = np.float64(np.int32(left & LOW)), np.float64(np.int32(left >> HALF))
    mass = low + odds * high
    return (high * negatives - low * positives) ** 2 / (mass * (negatives + odds * positives - mass))
