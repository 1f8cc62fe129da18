"""MI-GBT: LightGBM and XGBoost with local Moran's I in their loss."""

from __future__ import annotations

import math
from functools import cache
from numbers import Real
from typing import Any, Self

import numpy as np

from deadzone.errors import InputError
from deadzone.tasks.boosting.neighbours import neighbour_count
from deadzone.tasks.boosting.spatial_estimator import RowArrays, SpatialRegressor
from deadzone.tasks.private_names import forget_lightgbm_objective, lightgbm_aliases

# Boosters work in float32 and ignore gains below a fixed size, so they mislearn a target of another spread.
USUAL_SPREAD = (1e-2, 1e12)
# The power of the target's unit that each of these settings is in.
UNITS = {"reg_alpha": 1, "max_delta_step": 1, "min_split_gain": 2, "gamma": 2}
SET_BY_THE_LOSS = ("objective", "base_score")
STARTING_POINTS = {"init_score", "init_model", "base_margin", "xgb_model"}


class _MoranBooster(SpatialRegressor):
    """Gradient boosted trees that also match the target's local Moran's I."""

    def __init__(
        self,
        coords: Any = None,
        crs: Any = None,
        n_neighbors: int | None = None,
        moran_weight: float = 0.5,
        weighted: bool = False,
        moran_loss: str = "mse",
        coords_as_features: Any = True,
        random_state: Any = None,
        n_estimators: int = 100,
        **booster_params: Any,
    ) -> None:
        self.coords = coords
        self.crs = crs
        self.n_neighbors = n_neighbors
        self.moran_weight = moran_weight
        self.weighted = weighted
        self.moran_loss = moran_loss
        self.coords_as_features = coords_as_features
        self.random_state = random_state
        self.n_estimators = n_estimators
        self._booster_params = booster_params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._booster_params

    def set_params(self, **params: Any) -> Self:
        own = self.own_settings()
        self._booster_params = self._booster_params | {name: params[name] for name in params if name not in own}
        return super().set_params(**{name: params[name] for name in params if name in own})

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["_booster_params"][name]
        except KeyError:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'") from None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, eval_set: Any = None, **fit_params: Any) -> Self:
        """Fit the trees. `eval_set`, a list of (X, y), is only scored; `fit_params` go to the library's `fit`."""
        self.check_settings()
        settings = self._booster_settings()
        for name in fit_params:
            if name in STARTING_POINTS:
                raise InputError(
                    f"'{name}' is not supported: the trees learn a rescaled target. Fit the residual instead."
                )
        rows = self._training_rows(X, y, sample_weight)
        objective = self._prepare_loss(rows)
        if objective is not None:
            rows, settings["objective"] = objective
        settings |= {name: settings[name] / self.target_scale_ ** UNITS[name] for name in UNITS if settings.get(name)}
        pairs = _watched_pairs(eval_set, fit_params)
        watched = [(self._new_rows(X)[0], self._scaled(self._target(y, len(X)))) for X, y in pairs]
        if settings.get("early_stopping_rounds") and not watched:
            raise InputError("Early stopping needs rows to watch. Pass eval_set=[(X_valid, y_valid)] to fit.")
        fit_params["sample_weight"] = None if (rows.weight == 1).all() else rows.weight
        self.regressor_ = self._boost(settings, rows.features, self._scaled(rows.y), watched, fit_params)
        return self

    def predict(self, X: Any) -> np.ndarray:
        features = self._new_rows(X)[0]
        return self.regressor_.predict(features).astype(float) * self.target_scale_ + self.target_offset_

    @property
    def feature_importances_(self) -> np.ndarray:
        """The library's, for each column of X."""
        return np.bincount(self._used, self.regressor_.feature_importances_, self.n_features_in_)

    def check_settings(self) -> None:
        if not isinstance(self.moran_weight, Real) or not 0 <= float(self.moran_weight) < math.inf:
            raise InputError(f"moran_weight is {self.moran_weight!r}. Give a number of 0 or more.")
        if self.moran_loss not in ("mse", "pseudo_huber"):
            raise InputError(f'moran_loss is {self.moran_loss!r}. Give "mse" or "pseudo_huber".')
        if self.weighted not in (True, False):
            raise InputError(f"weighted is {self.weighted!r}. Give true or false.")
        for name in SET_BY_THE_LOSS:
            if self.moran_weight and self._booster_settings().get(name) is not None:
                raise InputError(f"The Moran loss sets '{name}' itself. Remove it, or set moran_weight to 0.")

    def _booster_settings(self) -> dict[str, Any]:
        settings = {"n_estimators": self.n_estimators, "random_state": self.random_state}
        return settings | {self.usual_name(name): value for name, value in self._booster_params.items()}

    def _prepare_loss(self, rows: RowArrays) -> tuple[RowArrays, Any] | None:
        """Choose the target's scale. Gives the rows and objective to boost with, unless the library's own serves."""
        mean, spread = rows.target_scale()
        self.target_offset_, self.target_scale_ = mean, spread or 1.0
        if not self.moran_weight:
            if "objective" in self._booster_params or USUAL_SPREAD[0] < spread < USUAL_SPREAD[1]:
                self.target_offset_, self.target_scale_ = 0.0, 1.0
            return None
        from deadzone.tasks.boosting.moran_loss import MoranObjective

        count = neighbour_count(self.n_neighbors, len(rows))
        rows = rows.distinct()[0]
        if np.ptp(rows.y) == 0 or not (np.fmax.reduce(rows.features) > np.fmin.reduce(rows.features)).any():
            return None  # there is nothing to learn but the mean
        return rows, MoranObjective(
            self._scaled(rows.y),
            rows.weight,
            rows.points,
            self.ruler_,
            n_neighbors=min(count, len(rows) - 1),
            moran_weight=self.moran_weight,
            weighted=self.weighted,
            moran_loss=self.moran_loss,
        )

    def _scaled(self, y: np.ndarray) -> np.ndarray:
        # Rounded as the boosters round it, so that the digits that a change of unit disturbs are gone.
        return ((y - self.target_offset_) / self.target_scale_).astype(np.float32).astype(float)

    def _boost(self, settings: dict, features: np.ndarray, y: np.ndarray, watched: list, options: dict) -> Any:
        raise NotImplementedError


def _watched_pairs(eval_set: Any, fit_params: dict[str, Any]) -> list[tuple[Any, Any]]:
    """Each (X, y), however the libraries let it be given. They have to be coded and rescaled like the training rows."""
    if "eval_X" in fit_params:
        X, y = fit_params.pop("eval_X"), fit_params.pop("eval_y", None)
        return list(zip(X, y, strict=True)) if isinstance(X, tuple) else [(X, y)]
    return [eval_set] if eval_set and hasattr(eval_set[0], "shape") else list(eval_set or [])


class MoranLGBMRegressor(_MoranBooster):
    """LightGBM's boosted trees, with a loss that also matches the target's local Moran's I.

    Parameters
    ----------
    coords : two labels or positions, optional
        The columns of X with x or longitude, then y or latitude. By default a GeoDataFrame's points, columns with
        usual names (lon and lat, x and y), or an array's first two.
    crs : optional
        Anything that pyproj takes. Without it, coordinates are planar unless they are named lon and lat.
    n_neighbors : int, optional
        The paper's k. By default 10, or all other rows if there are fewer.
    moran_weight : float
        The paper's λ, in units of the target's variance. At 0 this is the library's own model.
    weighted : bool
        Weigh neighbours by inverse distance instead of equally.
    moran_loss : {"mse", "pseudo_huber"}
        Of the difference in local Moran's I.
    coords_as_features : bool
        Whether the trees may split on the coordinates.
    random_state, n_estimators, **booster_params
        The booster's own, such as `learning_rate` or `early_stopping_rounds`.

    Attributes
    ----------
    regressor_
        The library's fitted regressor. It predicts (y − `target_offset_`) / `target_scale_`.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> model = deadzone.MoranLGBMRegressor(moran_weight=0.5, n_estimators=20).fit(coords, X[:, 0])
    >>> model.predict(coords[:3]).shape
    (3,)
    """

    @property
    def booster_(self) -> Any:
        return self.regressor_.booster_

    @property
    def best_iteration_(self) -> int:
        """How many trees predict."""
        return self.regressor_.best_iteration_ or self.regressor_.n_estimators_

    @classmethod
    @cache
    def _spellings(cls) -> dict[str, str]:
        from lightgbm import LGBMRegressor

        usual = {*LGBMRegressor().get_params(), "early_stopping_rounds", "verbose"}
        spellings = {name: name for name in usual}
        for aliases in lightgbm_aliases():
            spellings |= dict.fromkeys(aliases, next((name for name in aliases if name in usual), aliases[0]))
        return spellings

    def _boost(self, settings: dict, features: np.ndarray, y: np.ndarray, watched: list, options: dict) -> Any:
        from lightgbm import LGBMRegressor

        # Left to choose, LightGBM times both layouts, and the order of its sums then depends on the clock.
        layout = {} if settings.get("force_col_wise") else {"force_row_wise": True}
        if callable(settings.get("objective")):  # which fails where too few rows leave no feature to split on
            layout["feature_pre_filter"] = False
        regressor = LGBMRegressor(**{"verbose": -1, "metric": "l2", **layout, **settings})
        if watched:
            options["eval_X"], options["eval_y"] = zip(*watched, strict=True)
        regressor.fit(features, y, categorical_feature=np.flatnonzero(self._is_category).tolist() or "auto", **options)
        if callable(regressor.objective):
            forget_lightgbm_objective(regressor)
        return regressor


class MoranXGBRegressor(_MoranBooster):
    """XGBoost's boosted trees, with a loss that also matches the target's local Moran's I.

    Parameters
    ----------
    coords : two labels or positions, optional
        The columns of X with x or longitude, then y or latitude. By default a GeoDataFrame's points, columns with
        usual names (lon and lat, x and y), or an array's first two.
    crs : optional
        Anything that pyproj takes. Without it, coordinates are planar unless they are named lon and lat.
    n_neighbors : int, optional
        The paper's k. By default 10, or all other rows if there are fewer.
    moran_weight : float
        The paper's λ, in units of the target's variance. At 0 this is the library's own model.
    weighted : bool
        Weigh neighbours by inverse distance instead of equally.
    moran_loss : {"mse", "pseudo_huber"}
        Of the difference in local Moran's I.
    coords_as_features : bool
        Whether the trees may split on the coordinates.
    random_state, n_estimators, **booster_params
        The booster's own, such as `learning_rate` or `early_stopping_rounds`.

    Attributes
    ----------
    regressor_
        The library's fitted regressor. It predicts (y − `target_offset_`) / `target_scale_`.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> model = deadzone.MoranXGBRegressor(moran_weight=0.5, n_estimators=20).fit(coords, X[:, 0])
    >>> model.predict(coords[:3]).shape
    (3,)
    """

    @property
    def booster_(self) -> Any:
        return self.regressor_.get_booster()

    @property
    def best_iteration_(self) -> int:
        """How many trees predict."""
        return getattr(self.regressor_, "best_iteration", self.booster_.num_boosted_rounds() - 1) + 1

    @classmethod
    @cache
    def _spellings(cls) -> dict[str, str]:
        from xgboost import XGBRegressor

        aliases = {"eta": "learning_rate", "lambda": "reg_lambda", "alpha": "reg_alpha", "min_split_loss": "gamma"}
        aliases |= {"seed": "random_state", "nthread": "n_jobs"}
        return {name: name for name in XGBRegressor().get_params()} | aliases

    def _boost(self, settings: dict, features: np.ndarray, y: np.ndarray, watched: list, options: dict) -> Any:
        from xgboost import XGBRegressor

        if self._is_category.any():
            settings |= {"enable_categorical": True, "feature_types": np.where(self._is_category, "c", "q").tolist()}
        if custom := callable(settings.get("objective")):
            settings["base_score"] = 0.0
        regressor = XGBRegressor(**settings).fit(features, y, eval_set=watched or None, **{"verbose": False, **options})
        if custom:  # a fitted model need not carry the training rows about
            regressor.objective = "reg:squarederror"
        return regressor
