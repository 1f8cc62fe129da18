"""LightGBM: a classifier, and a regressor without and with the Moran loss."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from deadzone.tasks.mapping.forests import ForestScorer
from deadzone.tasks.mapping.tree_tables import lightgbm_trees
from deadzone.tasks.models.boosters import BareRefit, regressors
from deadzone.tasks.models.family import Family, Fit, Scorer
from deadzone.tasks.private_names import lightgbm_aliases

MOST_LEAVES = 255


class LightGbm(BareRefit):
    settings = frozenset(
        {"colsample_bytree", "learning_rate", "max_depth", "min_child_samples", "min_child_weight", "min_split_gain"}
        | {"n_estimators", "n_jobs", "num_leaves", "random_state", "reg_alpha", "reg_lambda", "scale_pos_weight"}
        | {"subsample", "subsample_freq", "deterministic", "force_col_wise", "is_unbalance", "max_bin", "verbose"}
        | {"importance_type"}
    )
    assumed = MappingProxyType(
        {"boosting_type": ("gbdt",), "class_weight": (None,), "objective": (None, "binary")}
        | {"subsample_for_bin": (200_000,)}
    )

    def train(self, rows: np.ndarray, random_state: int) -> Callable[[Any], np.ndarray]:
        import lightgbm

        params = {**self._params, "random_state": random_state}
        booster = lightgbm.Booster(params, lightgbm.Dataset(self.X[rows], self.y[rows], params=params))
        for _ in range(self.estimator.n_estimators):
            booster.update()
        return lambda X: np.asarray(booster.predict(X, raw_score=True))

    @cached_property
    def _params(self) -> dict[str, Any]:
        given = self.estimator.get_params()
        params = {
            name: given[name]
            for name in self.settings - {"n_estimators", "importance_type"}
            if given.get(name) is not None
        }
        return {**params, "objective": "binary", "metric": "None", "n_jobs": max(params.get("n_jobs", 0), 0)}


def _map_scorer(fit: Fit) -> Scorer | None:
    known = LightGbm.accepts(fit.estimator, len(fit.labels))
    return ForestScorer.of(fit.encoding, lightgbm_trees(fit.estimator)) if known else None


def _complete(params: dict[str, Any]) -> dict[str, Any]:
    """LightGBM ignores the row share without a frequency, and depth unless the leaves follow it."""
    depth = params.get("max_depth", -1)
    leaves = {"num_leaves": min(2**depth, MOST_LEAVES)} if depth > 0 else {}
    return {"subsample_freq": 1, **leaves, **params}


FAMILIES = [
    Family(
        "lightgbm",
        "lightgbm.LGBMClassifier",
        defaults={"n_jobs": 1, "verbose": -1, "deterministic": True, "force_col_wise": True},
        further_settings=lambda: [name for names in lightgbm_aliases() for name in names],
        fast_path=LightGbm,
        map_scorer=_map_scorer,
    ),
    *regressors(Family("lightgbm", "deadzone.tasks.boosting.moran_boosters.MoranLGBMRegressor", complete=_complete)),
]
