"""The fitted trees of each library, in one form."""

from typing import Any, NamedTuple

import numpy as np


class Tree(NamedTuple):
    """By node, the root first. A value up to the threshold goes left; a leaf's children are -1."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


def forest_trees(forest: Any) -> list[Tree]:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    return [
        Tree(each.feature, each.threshold, each.children_left, each.children_right, each.value[:, 0, 1])
        for each in trees
    ]


def lightgbm_trees(classifier: Any) -> list[Tree]:
    return [_flattened(tree["tree_structure"]) for tree in classifier.booster_.dump_model()["tree_info"]]


def _flattened(root: dict[str, Any]) -> Tree:
    nodes, rows = [root], []
    for node in nodes:  # which grows as children are found
        if "leaf_value" in node:
            rows.append((-1, 0.0, -1, -1, node["leaf_value"]))
        else:
            rows.append((node["split_feature"], node["threshold"], len(nodes), len(nodes) + 1, 0.0))
            nodes += node["left_child"], node["right_child"]
    return Tree(*map(np.array, zip(*rows, strict=True)))
