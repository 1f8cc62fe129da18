"""The fitted trees of each library, in one form."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit


class Tree(NamedTuple):
    """By node, the root first. A value up to the threshold goes left; a leaf's children are -1."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    gaps_left: np.ndarray


class FittedTrees(NamedTuple):
    trees: list[Tree]
    precision: type  # in which the library compares values
    finish: Callable[[np.ndarray], np.ndarray]  # from the sum of the leaves to the score


def forest_trees(forest: Any) -> FittedTrees:
    trees = [
        Tree(
            tree.feature,
            tree.threshold,
            tree.children_left,
            tree.children_right,
            tree.value[:, 0, 1],
            tree.missing_go_to_left,
        )
        for tree in (estimator.tree_ for estimator in forest.estimators_)
    ]
    return FittedTrees(trees, np.float32, partial(_mean, len(trees)))


def lightgbm_trees(classifier: Any) -> FittedTrees:
    trees = [_flattened(tree["tree_structure"]) for tree in classifier.booster_.dump_model()["tree_info"]]
    return FittedTrees(trees, np.float64, np.asarray)


def xgboost_trees(classifier: Any) -> FittedTrees:
    """Its values go left only below a threshold, and a leaf keeps its value in the threshold's place."""
    trees = []
    for tree in json.loads(classifier.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]:
        conditions = np.array(tree["split_conditions"], np.float32)
        feature, left, right = (np.array(tree[part]) for part in ("split_indices", "left_children", "right_children"))
        trees.append(
            Tree(feature, np.nextafter(conditions, -np.inf), left, right, conditions, np.array(tree["default_left"]))
        )
    return FittedTrees(trees, np.float32, partial(_probability, float(classifier.intercept_[0])))


def _mean(trees: int, sums: np.ndarray) -> np.ndarray:
    return sums / trees


def _probability(start: float, sums: np.ndarray) -> np.ndarray:
    return np.asarray(expit(logit(start) + sums))


def _flattened(root: dict[str, Any]) -> Tree:
    nodes, rows = [root], []
    for node in nodes:  # which grows as children are found
        if "leaf_value" in node:
            rows.append((-1, 0.0, -1, -1, node["leaf_value"], False))
        else:
            # Where training had no gaps, LightGBM takes one for 0.
            gaps_left = node["threshold"] >= 0 if node["missing_type"] == "None" else node["default_left"]
            rows.append((node["split_feature"], node["threshold"], len(nodes), len(nodes) + 1, 0.0, gaps_left))
            nodes += node["left_child"], node["right_child"]
    return Tree(*map(np.array, zip(*rows, strict=True)))
