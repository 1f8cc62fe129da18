"""XGBoost: a classifier, and a regressor without and with the Moran loss."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from deadzone.tasks.learners.refit import knows_settings
from deadzone.tasks.mapping.forests import ForestScorer
from deadzone.tasks.mapping.tree_tables import xgboost_trees
from deadzone.tasks.models.boosters import BareRefit, regressors
from deadzone.tasks.models.family import Family, Fit, Scorer

DEFAULT_ROUNDS = 100


class XgBoost(BareRefit):
    settings = frozenset(
        {"colsample_bylevel", "colsample_bynode", "colsample_bytree", "gamma", "learning_rate", "max_depth"}
        | {"max_leaves", "min_child_weight", "n_estimators", "n_jobs", "random_state", "reg_alpha", "reg_lambda"}
        | {"scale_pos_weight", "subsample", "verbosity", "enable_categorical"}
    )
    assumed = MappingProxyType({"objective": ("binary:logistic",), "missing": (np.nan,)})

    @classmethod
    def accepts(cls, estimator: Any, rows: int) -> bool:
        """It leaves a setting that is None to the booster, as we do."""
        unset = [name for name, value in estimator.get_params().items() if value is None]
        return knows_settings(estimator, cls.settings.union(unset), cls.assumed)

    def train(self, rows: np.ndarray, random_state: int) -> Callable[[Any], np.ndarray]:
        import xgboost

        data = xgboost.QuantileDMatrix(self.X[rows], self.y[rows], nthread=self.estimator.n_jobs)
        booster = xgboost.Booster({**self._params, "random_state": random_state}, [data])
        for turn in range(DEFAULT_ROUNDS if self.estimator.n_estimators is None else self.estimator.n_estimators):
            booster.update(data, turn)
        return lambda X: np.asarray(booster.inplace_predict(X), dtype=float)

    @cached_property
    def _params(self) -> dict[str, Any]:
        return dict(self.estimator.get_xgb_params())


def _map_scorer(fit: Fit) -> Scorer | None:
    known = XgBoost.accepts(fit.estimator, len(fit.labels))
    return ForestScorer.of(fit.encoding, xgboost_trees(fit.estimator)) if known else None


def _further_settings() -> list[str]:
    from xgboost import XGBClassifier

    return list(XGBClassifier().get_params())


FAMILIES = [
    Family(
        "xgboost",
        "xgboost.XGBClassifier",
        defaults={"n_jobs": 1},
        further_settings=_further_settings,
        fast_path=XgBoost,
        map_scorer=_map_scorer,
    ),
    *regressors(Family("xgboost", "deadzone.tasks.boosting.moran_boosters.MoranXGBRegressor")),
]
