"""What every spatial regressor does with its input: find the coordinates, code the categories, check the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from deadzone.errors import InputError, suggestion
from deadzone.tasks.encoding import categories_of, category_names, without_shapes
from deadzone.tasks.geodesy import Ruler, check_coordinates, look_like_degrees, places
from deadzone.tasks.validation.arguments import as_weights

POINT_COLUMNS = ("geometry.x", "geometry.y")
USUAL_COORDINATES = [
    ("lon", "lat"),
    ("long", "lat"),
    ("lng", "lat"),
    ("longitude", "latitude"),
    ("easting", "northing"),
    ("x", "y"),
]


@dataclass(frozen=True)
class RowArrays:
    """Samples as arrays. A category is a code in `features`, and a missing value NaN."""

    features: np.ndarray
    points: np.ndarray
    y: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> RowArrays:
        return RowArrays(self.features[rows], self.points[rows], self.y[rows], self.weight[rows])

    def distinct(self) -> tuple[RowArrays, np.ndarray]:
        """Each record once, with its copies' weights summed and none of weight 0; and where each came from.

        A copy would be its own neighbour.
        """
        kept = np.flatnonzero(self.weight)
        digest = np.zeros(len(self), np.uint64)
        for column in (self.y, *self.points.T, *self.features.T):
            digest = pd.util.hash_array(digest ^ column.view(np.uint64))
        codes = pd.factorize(digest[kept])[0]
        first = kept[np.diff(np.maximum.accumulate(codes), prepend=-1) > 0]
        return RowArrays(
            self.features[first], self.points[first], self.y[first], np.bincount(codes, self.weight[kept])
        ), first

    def target_scale(self) -> tuple[float, float]:
        """The target's mean and standard deviation, which is 0 for a constant."""
        if np.ptp(self.y) == 0:
            return float(self.y[0]), 0.0
        mean = np.average(self.y, weights=self.weight)
        return float(mean), float(np.sqrt(np.average((self.y - mean) ** 2, weights=self.weight)))


class SpatialRegressor(RegressorMixin, BaseEstimator):
    """A regressor two of whose columns, `coords`, say where each row is.

    Features may be missing but coordinates may not, so scikit-learn's `allow_nan` tag stays off.
    """

    coords: Any
    crs: Any
    coords_as_features: Any

    @classmethod
    def usual_name(cls, name: str) -> str:
        """A setting's name in scikit-learn's style. The boosters would ignore a misspelt one."""
        known = cls._spellings() | {own: own for own in cls.own_settings()}
        if name not in known:
            raise InputError(f"'{name}' is not a setting of this model. {suggestion(name, known)}")
        return known[name]

    @classmethod
    def own_settings(cls) -> list[str]:
        return [name for name, each in signature(cls).parameters.items() if each.kind != each.VAR_KEYWORD]

    @property
    def fewest_rows(self) -> int:
        """That can be fitted. Cross-validation skips a fold with fewer."""
        return (getattr(self, "n_neighbors", None) or 1) + 1

    def check_settings(self) -> None:
        """Refuse settings that would fail on any data."""

    @classmethod
    def _spellings(cls) -> dict[str, str]:
        """The names of a library's own settings, by each of their aliases."""
        return {}

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> RowArrays:
        self._points_crs, coords = None, self.coords
        if self._has_points(X):
            self._points_crs, coords = self.crs or X.crs, POINT_COLUMNS
            X = _with_point_columns(X, self._points_crs)
        X = without_shapes(X)
        validate_data(self, X, y, skip_check_array=True)
        self._labels = list(X.columns) if isinstance(X, pd.DataFrame) else None
        self._categories = _categories(X)
        matrix = self._matrix(X, least_rows=2, least_columns=2)
        self.n_features_in_ = matrix.shape[1]
        self._xy = _find_coordinates(coords, self._labels, matrix.shape[1])
        xy = self._coordinates(matrix)
        self.ruler_ = Ruler.at(xy, self._points_crs or self._crs_of(xy))
        self._west = None
        if self.ruler_.crs is not None and self.ruler_.crs.is_geographic:
            west, east = xy[:, 0].min(), xy[:, 0].max()
            self._west = -180.0 if west < 0 and east > 180 else (west + east) / 2 - 180
        hidden = np.array(self._xy)[~np.broadcast_to(self.coords_as_features, 2)]
        self._used = np.delete(np.arange(matrix.shape[1]), hidden)
        if not len(self._used):
            raise InputError("X holds only the coordinates, and coords_as_features is off. Add a feature.")
        target = self._target(y, len(matrix))
        weight = as_weights(sample_weight, len(matrix))
        return RowArrays(*self._split(matrix), target, weight)

    def _new_rows(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The features and points of rows to predict. Columns are matched by name."""
        check_is_fitted(self, "ruler_")
        if self._has_points(X):
            names = [self._labels[column] for column in self._xy] if self._labels else POINT_COLUMNS
            X = _with_point_columns(X, self.ruler_.crs, names)
        X = without_shapes(X)
        if self._labels is not None and isinstance(X, pd.DataFrame) and list(X.columns) != self._labels:
            for label in self._labels:
                if label not in X.columns:
                    raise InputError(f"X has no column '{label}'. {suggestion(str(label), X.columns)}")
            X = X[self._labels]
        if self._labels is None and getattr(X, "ndim", 0) == 2:
            validate_data(self, X, reset=False, skip_check_array=True)
        matrix = self._matrix(X)
        if matrix.shape[1] != self.n_features_in_:
            name = type(self).__name__
            raise InputError(f"X has {matrix.shape[1]} features, but {name} is expecting {self.n_features_in_}.")
        if self._west is not None and self.ruler_.crs is not None:
            check_coordinates(self._coordinates(matrix), self.ruler_.crs)
        return self._split(matrix)

    def _has_points(self, X: Any) -> bool:
        """Whether a GeoDataFrame's own points say where its rows are, which they do unless `coords` names columns."""
        return hasattr(X, "get_coordinates") and (
            self.coords is None or not set(self.coords) <= set(getattr(X, "columns", ()))
        )

    @property
    def _is_category(self) -> np.ndarray:
        return np.isin(self._used, list(self._categories))

    @property
    def _is_coordinate(self) -> np.ndarray:
        return np.isin(self._used, self._xy)

    def _crs_of(self, xy: np.ndarray) -> Any:
        x, y = (str(self._labels[column]).casefold() if self._labels else "" for column in self._xy)
        if x.startswith(("lat", "north")) and y.startswith(("lon", "lng", "east")):
            raise InputError(f"coords=('{x}', '{y}') are swapped. Give the longitude or easting first.")
        in_degrees = x.startswith(("lon", "lng")) and y.startswith("lat") and look_like_degrees(xy)
        return "EPSG:4326" if self.crs is None and in_degrees else self.crs

    def _matrix(self, X: Any, least_rows: int = 1, least_columns: int = 1) -> np.ndarray:
        if isinstance(X, pd.DataFrame) or (self._categories and np.ndim(X) == 2):
            frame = _as_frame(X)
            X = np.empty(frame.shape, order="F")
            for position, (name, column) in enumerate(frame.items()):
                X[:, position] = _as_numbers(name, column, self._categories.get(position))
        return check_array(
            X,
            dtype=np.float64,
            copy=True,
            ensure_all_finite="allow-nan",
            ensure_min_samples=least_rows,
            ensure_min_features=least_columns,
            estimator=self,
            input_name="X",
        )

    def _coordinates(self, matrix: np.ndarray) -> np.ndarray:
        xy = matrix[:, self._xy]
        if np.isnan(xy).any():
            row = np.isnan(xy).any(axis=1).argmax()
            raise InputError(f"The coordinates of row {row} are missing (NaN). Fill them in or drop the row.")
        return xy

    def _split(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._west is not None:  # longitudes 245 and −115 are one place to the trees too
            longitude = matrix[:, self._xy[0]]
            outside = (longitude < self._west) | (longitude > self._west + 360)
            longitude[outside] = np.round((longitude[outside] - self._west) % 360 + self._west, 10)
        return np.ascontiguousarray(matrix[:, self._used]), self.ruler_.points(self._coordinates(matrix))

    @staticmethod
    def _target(y: Any, rows: int) -> np.ndarray:
        target = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite=False, input_name="y")
        target = column_or_1d(target, warn=True)
        if len(target) != rows:
            raise InputError(f"X has {rows} rows and y has {len(target)}. Give one target value a row.")
        if not np.isfinite(target).all():
            row = np.flatnonzero(~np.isfinite(target))[0]
            raise InputError(f"The target y is missing (NaN) or infinite in row {row}. Drop such rows.")
        return target


def _with_point_columns(X: Any, crs: Any, names: Sequence[Any] = POINT_COLUMNS) -> pd.DataFrame:
    xy = places(X.to_crs(crs) if crs and X.crs else X, None)[0]
    others = without_shapes(X) if hasattr(X, "columns") else pd.DataFrame(index=X.index)
    others[names[0]], others[names[1]] = xy.T
    return others


def _as_frame(X: Any) -> pd.DataFrame:
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X, dtype=object))


def _categories(X: Any) -> dict[int, pd.Index]:
    if not isinstance(X, pd.DataFrame) and not (isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype == object):
        return {}
    return categories_of(_as_frame(X))


def _as_numbers(name: Any, column: pd.Series, categories: pd.Index | None) -> np.ndarray:
    if categories is not None:
        codes, values = pd.factorize(column)
        known = np.append(categories.get_indexer(category_names(values)), -1)[codes]
        return np.where(known < 0, np.nan, known)  # a new category is a missing one
    if column.dtype.kind in "mMc":
        raise InputError(f"Column '{name}' holds {column.dtype} values. Turn them into plain numbers, or drop it.")
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column '{name}' should hold numbers: {error}. Correct it.") from None


def _find_coordinates(coords: Any, labels: list[Any] | None, width: int) -> list[int]:
    names = labels or []
    if coords is None:
        if not any(isinstance(name, str) for name in names):
            return [0, 1]
        lower = [str(name).casefold() for name in names]
        for x, y in USUAL_COORDINATES:
            if x in lower and y in lower:
                return [lower.index(x), lower.index(y)]
        raise InputError('Say which columns hold the coordinates, such as coords=("lon", "lat").')
    if isinstance(coords, str) or not hasattr(coords, "__len__") or len(coords) != 2 or len(set(coords)) != 2:
        raise InputError(f'coords is {coords!r}. Name two columns of X, such as ("lon", "lat") or (0, 1).')
    positions = []
    for column in coords:
        if column in names:
            positions.append(names.index(column))
        elif isinstance(column, Integral) and -width <= int(column) < width:
            positions.append(int(column) % width)
        else:
            remedy = suggestion(str(column), names) if names else f"Give positions from 0 to {width - 1}."
            raise InputError(f"coords names {column!r}, which is not a column of X. {remedy}")
    return positions
