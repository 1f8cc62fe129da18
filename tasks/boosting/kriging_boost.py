"""Kriging boost: trees that are told what a kriging model knows."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy.optimize import nnls
from scipy.sparse.csgraph import connected_components
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from deadzone.errors import InputError
from deadzone.tasks.boosting.cross_fitting import InnerFolds
from deadzone.tasks.boosting.far_field import FarField
from deadzone.tasks.boosting.intervals import Intervals
from deadzone.tasks.boosting.kriged_stack import KrigedStack
from deadzone.tasks.boosting.neighbours import Weights, nearest, nearest_others, neighbour_count, search_tree
from deadzone.tasks.boosting.spatial_estimator import RowArrays, SpatialRegressor
from deadzone.tasks.boosting.views import Viewpoint, Warp

USUAL_NEIGHBOURS, MOST_NEIGHBOURS = 24, 64
FOLDS = 5
PERIODS = 10
LINKS, LARGEST_PLACE = 8, 200  # rows linked to no others through their nearest few count as one place
ROWS_PREDICTED_AT_ONCE = 32_768


class KrigingBoostRegressor(SpatialRegressor):
    """A spatial regressor that needs no tuning, with prediction intervals.

    It kriges the target about no trend, a linear one and boosted trees, blends the results, and boosts what
    remains. A target with a long upper tail is modelled on a logarithmic scale too. Away from the samples it turns
    to a model that it judged on whole clusters held out, and its intervals widen as their errors did.

    Parameters
    ----------
    coords : two labels or positions, optional
        The columns of X with x or longitude, then y or latitude. By default a GeoDataFrame's points, columns with
        usual names (lon and lat, x and y), or an array's first two.
    crs : optional
        Anything that pyproj takes. Without it, coordinates are planar unless they are named lon and lat.
    n_neighbors : int, optional
        The training rows that each place is kriged from. By default 24, or all if there are fewer.
    coords_as_features : bool
        Whether the trees may split on the coordinates.
    random_state : int, optional
        Seeds the inner folds and the trees.
    n_jobs : int, optional
        LightGBM's threads.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> model = deadzone.KrigingBoostRegressor().fit(coords, X[:, 0])
    >>> low, high = model.predict_interval(coords[:3], coverage=0.9)
    >>> bool((low < high).all())
    True
    """

    def __init__(
        self,
        coords: Any = None,
        crs: Any = None,
        n_neighbors: int | None = None,
        coords_as_features: Any = True,
        random_state: Any = 0,
        n_jobs: int | None = 1,
    ) -> None:
        self.coords = coords
        self.crs = crs
        self.n_neighbors = n_neighbors
        self.coords_as_features = coords_as_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_settings(self) -> None:
        if isinstance(self.n_neighbors, Integral) and int(self.n_neighbors) > MOST_NEIGHBOURS:
            raise InputError(f"n_neighbors is {self.n_neighbors}. Kriging takes at most {MOST_NEIGHBOURS}.")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, time: Any = None) -> Self:
        """With each row's `time`, it learns to predict from earlier rows, as it will have to for later ones."""
        self.check_settings()
        given = self._training_rows(X, y, sample_weight)
        count = neighbour_count(self.n_neighbors, len(given), USUAL_NEIGHBOURS)
        rows, sources = _in_order_of_place(given)
        self._mean, self._spread = rows.target_scale()
        self._stacks: list[tuple[Warp, KrigedStack]] = []
        if not self._spread:
            return self
        # Single precision drops the digits that a change of unit disturbs.
        y = ((rows.y - self._mean) / self._spread).astype(np.float32).astype(float)
        times = None if time is None else _ranks(time, len(given))[sources]
        self._count, self._tree = min(count, len(rows) - 1), search_tree(rows.points)
        distances, neighbours = _training_neighbours(rows.points, self._count, times)
        self._viewpoint = Viewpoint.of(rows, distances[:, -1], self._is_category, self._is_coordinate)
        view, folds = (
            self._viewpoint.view(rows.features, rows.points, distances, neighbours),
            self._folds(rows, neighbours, times),
        )
        for warp in dict.fromkeys([Warp.of(y, symmetric=False), Warp.of(y)]):
            self._stacks.append((warp, KrigedStack(view, warp(y), self._viewpoint, folds)))
        left_out = self._undone([stack.left_out for _, stack in self._stacks])
        self._shares = _shares(left_out, y, folds.weight)
        warp, stack = self._stacks[-1]
        errors = warp(y) - _warped(warp, self._combined(left_out))
        self._intervals = Intervals.fit(errors, stack.clues, rows.points, stack.unexplained, folds)
        for _, stack in self._stacks:
            del stack.clues
        self._far = FarField.fit(view, rows.points, y, warp, self._viewpoint.rotate, folds)
        return self

    def predict(self, X: Any, coverage: float | None = None) -> Any:
        """The predictions; with `coverage`, a tuple of them and their intervals' low and high ends."""
        features, points = self._new_rows(X)
        values = np.zeros((1 if coverage is None else 3, len(points)))
        for start in range(0, len(points) if self._stacks else 0, ROWS_PREDICTED_AT_ONCE):
            rows = slice(start, start + ROWS_PREDICTED_AT_ONCE)
            values[:, rows] = self._predict(features[rows], points[rows], coverage)
        values = values * self._spread + self._mean
        return values[0] if coverage is None else tuple(values)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends of intervals that hold this share of the values at places like the training rows'."""
        return self.predict(X, coverage)[1:]

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of what the trend's trees gained. With no other column, the coordinates share all."""
        check_is_fitted(self, "ruler_")
        gains = sum((stack.gains for _, stack in self._stacks), np.zeros(len(self._used) + 2 * self._rotates))
        own, diagonals = np.split(gains, [len(self._used)])
        shares = np.bincount(self._used, own, self.n_features_in_)
        shares[self._xy] += diagonals.sum() / 2 if gains.any() else 1
        return np.asarray(shares / shares.sum())

    @property
    def _rotates(self) -> bool:
        return bool(self._is_coordinate.sum() == 2)

    def can_cover(self, coverage: float) -> bool:
        """Whether there were enough training rows to give such intervals."""
        return not self._stacks or self._intervals.rank(coverage) >= 1

    def _predict(self, features: np.ndarray, points: np.ndarray, coverage: float | None) -> Any:
        view = self._viewpoint.view(features, points, *nearest(self._tree, points, self._count))
        warped, clues = zip(*(stack.predict(view) for _, stack in self._stacks), strict=True)
        values, gaps = self._combined(self._undone(list(warped))), view.distances[:, 0]
        remoteness = self._far.remoteness(gaps) if self._far else np.zeros(len(gaps))
        if self._far and len(far := np.flatnonzero(remoteness)):
            values[far] += self._far.largest_share * remoteness[far] * (self._far.predict(view, far) - values[far])
            values = self._in_range(values)
        if coverage is None:
            return values
        warp, margins = self._stacks[-1][0], np.array(self._intervals.margins(clues[-1], gaps, coverage))
        if self._far:
            margins += remoteness * (self._far.margins(gaps, coverage) - margins)
        low, high = warp.undo(_warped(warp, values) + margins * [[-1], [1]])
        return values, np.minimum(low, values), np.maximum(high, values)

    def _undone(self, warped: list[np.ndarray]) -> np.ndarray:
        return np.array([warp.above_least(values) for (warp, _), values in zip(self._stacks, warped, strict=True)])

    def _combined(self, undone: np.ndarray) -> np.ndarray:
        return self._in_range(self._stacks[-1][0].low + (self._shares[:, None] * undone).sum(axis=0))

    def _in_range(self, values: np.ndarray) -> np.ndarray:
        """Of the logarithm, if there is one."""
        warp = self._stacks[-1][0]
        return values if warp.origin is None else np.maximum(values, warp.low)

    def _folds(self, rows: RowArrays, neighbours: np.ndarray, times: np.ndarray | None) -> InnerFolds:
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        rank = np.random.default_rng(seed).permutation(len(rows))
        if times is not None:
            rank = np.lexsort([rank, times]).argsort()
        fold = rank * min(FOLDS, len(rows)) // len(rows)
        return InnerFolds(
            fold,
            _places(rows.points, neighbours),
            rows.weight / rows.weight.mean(),
            seed,
            effective_n_jobs(self.n_jobs),
        )


def _in_order_of_place(rows: RowArrays) -> tuple[RowArrays, np.ndarray]:
    """Distinct rows in an order that their order in the table does not affect, near ones together."""
    distinct, sources = rows.distinct()
    order = np.lexsort([*distinct.features.T, distinct.y, *distinct.points.T])
    # Rows at one place are shuffled: in order of target, a row's nearest neighbours would betray its rank.
    order = order[np.lexsort([np.random.default_rng(0).permutation(len(order)), *distinct.points[order].T])]
    order = order[search_tree(distinct.points[order]).indices]
    return distinct[order], sources[order]


def _places(points: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """For each row, the first row at its very point, or of its small and isolated cluster, such as one pit."""
    links = neighbours[:, :LINKS]
    cluster = connected_components(Weights(links, np.ones(links.shape)).matrix(), directed=False)[1]
    small = np.bincount(cluster)[cluster] <= min(LARGEST_PLACE, len(points) // 4)
    point = np.unique(points, axis=0, return_inverse=True)[1]
    _, first, place = np.unique(np.where(small, -1 - cluster, point), return_index=True, return_inverse=True)
    return first[place]


def _ranks(time: Any, rows: int) -> np.ndarray:
    times = pd.Series(time).infer_objects()
    if pd.api.types.is_string_dtype(times):
        times = pd.to_datetime(times, format="ISO8601", errors="coerce", utc=True)
    if len(times) != rows or times.isna().any() or times.dtype.kind not in "iufMm":
        raise InputError(f"time must hold a number or a date like 1996-04-23 for each of the {rows} rows.")
    return times.rank(method="min").to_numpy()


def _training_neighbours(points: np.ndarray, count: int, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest other rows; with times, those of earlier periods wherever there are enough."""
    distances, neighbours = nearest_others(points, count)
    if times is not None:
        starts = np.unique(np.quantile(times, np.arange(PERIODS) / PERIODS, method="higher"))
        for start, end in pairwise([*starts, np.inf]):
            earlier, period = np.flatnonzero(times < start), (times >= start) & (times < end)
            if len(earlier) >= count:
                distances[period], found = nearest(search_tree(points[earlier]), points[period], count)
                neighbours[period] = earlier[found]
    return distances, neighbours


def _shares(left_out: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """How to mix the plain and the logarithmic stack. Errors grow with the value, so large values count less."""
    if len(left_out) == 1:
        return np.ones(1)
    above = y - y.min()
    root = np.sqrt(weight / np.maximum(left_out[-1], above.mean()))
    return nnls((left_out * root).T, above * root)[0]


def _warped(warp: Warp, predictions: np.ndarray) -> np.ndarray:
    """Predictions, unlike features, may lie beyond the values seen."""
    return replace(warp, low=-np.inf, high=np.inf)(predictions)
