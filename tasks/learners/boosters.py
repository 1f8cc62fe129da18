"""LightGBM and XGBoost, refitted without their scikit-learn wrappers.

Their bins depend on the training rows, so one data set cannot serve all folds and give the same answers.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from deadzone.tasks.learners.refit import FastPath, Refit, knows_settings
from deadzone.tasks.validation.zones import Block

DEFAULT_ROUNDS = 100


class _Booster(FastPath):
    name = "bare refit"

    @classmethod
    def accepts_scaler(cls, estimator: Any) -> bool:
        return False

    @property
    def grain(self) -> int:
        return 1

    def margins(self, block: Block) -> np.ndarray:
        return Refit.margins(self, block)


class LightGbm(_Booster):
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


class XgBoost(_Booster):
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
