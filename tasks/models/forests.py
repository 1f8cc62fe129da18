"""Random forests and extra trees, as settings for `trees`."""

from __future__ import annotations

from functools import cached_property
from numbers import Integral
from types import MappingProxyType, ModuleType
from typing import Any, ClassVar

import numpy as np

from deadzone.tasks.learners import best_cuts, random_cuts, trees
from deadzone.tasks.learners.refit import FastPath, class_weights, has_plain_class_weights, knows_settings
from deadzone.tasks.mapping.forests import ForestScorer
from deadzone.tasks.mapping.tree_tables import forest_trees
from deadzone.tasks.models.family import Family, Fit, Scorer
from deadzone.tasks.validation.zones import Block


class Forest(FastPath):
    name = "fast forest"
    settings = frozenset(
        {"bootstrap", "class_weight", "max_depth", "max_features", "max_samples", "min_samples_leaf"}
        | {"min_samples_split", "n_estimators", "n_jobs", "oob_score", "random_state", "verbose"}
    )
    assumed = MappingProxyType(
        {"criterion": ("gini",), "warm_start": (False,)}
        | dict.fromkeys(["ccp_alpha", "min_impurity_decrease", "min_weight_fraction_leaf"], (0,))
        | dict.fromkeys(["categorical_features", "max_leaf_nodes", "monotonic_cst"], (None,))
    )
    cuts: ClassVar[ModuleType] = best_cuts

    @classmethod
    def accepts(cls, estimator: Any, rows: int) -> bool:
        # The kernel tells a share from a count by its being below 1.
        sizes = estimator.min_samples_split, estimator.max_samples
        whole_share = any(isinstance(size, float) and size >= 1 for size in sizes)
        return (
            not whole_share
            and rows < best_cuts.POSITION_BITS
            and has_plain_class_weights(estimator)
            and super().accepts(estimator, rows)
        )

    @property
    def grain(self) -> int:
        return max(1, min(super().grain, 2**27 // (self.X.size * self.estimator.n_estimators)))

    def shortcut(self, block: Block) -> np.ndarray:
        (values, table), nodes = self._prepared, self.cuts.allocate(*self.X.shape)
        return trees.margins(*block.arrays, values, self.y, table, nodes, self._settings, self.own_seed)

    @cached_property
    def _prepared(self) -> tuple[np.ndarray, np.ndarray]:
        values = self.X
        if self.scaled:  # which moves no cut; it only keeps digits. A power of two rounds nothing.
            values = np.ldexp(values - np.median(values, axis=0), -np.frexp(values.std(axis=0))[1])
        values = np.ascontiguousarray(values, dtype=np.float32)  # as scikit-learn's trees see them
        return values, self.cuts.prepare(values)

    @cached_property
    def _settings(self) -> trees.Settings:
        return settings_of(self.estimator, self.X.shape[1])


class ExtraTrees(Forest):
    name = "fast extra trees"
    cuts: ClassVar[ModuleType] = random_cuts


def settings_of(forest: Any, features: int) -> trees.Settings:
    weights = class_weights(forest.class_weight)
    weighting = trees.FIXED if weights else trees.BALANCED
    if forest.class_weight == "balanced_subsample" and forest.bootstrap:
        weighting = trees.BALANCED_SUBSAMPLE
    return trees.Settings(
        int(forest.n_estimators),
        _features_drawn(forest.max_features, features),
        int(forest.max_depth or 2**31),
        float(forest.min_samples_leaf),
        float(forest.min_samples_split),
        float(forest.max_samples or -1) if forest.bootstrap else 0.0,
        weighting,
        *(weights or (1.0, 1.0)),
    )


def _features_drawn(setting: Any, features: int) -> int:
    if isinstance(setting, str):
        return max(1, int({"sqrt": np.sqrt, "log2": np.log2}[setting](features)))
    if setting is None:
        return features
    return int(setting) if isinstance(setting, Integral) else max(1, int(setting * features))


def _map_scorer(fit: Fit) -> Scorer | None:
    """How the trees grew does not matter here, as long as each cut is a threshold."""
    known = knows_settings(
        fit.estimator, {*Forest.settings, *Forest.assumed} - {"categorical_features"}, Forest.assumed
    )
    return ForestScorer.of(fit.encoding, forest_trees(fit.estimator)) if known else None


FAMILIES = [
    Family("forest", "sklearn.ensemble.RandomForestClassifier", fast_path=Forest, map_scorer=_map_scorer),
    Family("extra-trees", "sklearn.ensemble.ExtraTreesClassifier", fast_path=ExtraTrees, map_scorer=_map_scorer),
    Family("forest", "sklearn.ensemble.RandomForestRegressor", regression=True),
    Family("extra-trees", "sklearn.ensemble.ExtraTreesRegressor", regression=True),
]
