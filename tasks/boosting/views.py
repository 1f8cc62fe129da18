"""The same rows as each part of kriging boost needs them: for trees, for a linear trend, for the covariance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from deadzone.tasks.boosting.spatial_estimator import RowArrays

SKEWED = 1.0
COMMONEST_CATEGORIES = 20  # of a column, that get an indicator in the linear trend


@dataclass(frozen=True)
class Warp:
    """Standardises values, after a logarithm if one is given an `origin`. No change of unit affects it."""

    low: float
    high: float
    origin: float | None = None
    mean: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, values: np.ndarray, symmetric: bool = True) -> Warp:
        """With `symmetric`, a long upper tail gets the logarithm that leaves the least skew."""
        known = values[~np.isnan(values)]
        if not len(known) or np.ptp(known) == 0:
            return cls(0.0, 0.0)
        low, high, origin = known.min(), known.max(), None
        if symmetric and _skew(known) > SKEWED:
            some = np.append(known[:: len(known) // 5000 + 1], [low, high])
            origins = low - np.median(known[known > low] - low) * np.geomspace(1e-3, 10, 17)
            origin = min(origins[origins < low], key=lambda at: abs(_skew(np.log(some - at))), default=None)
        warped = known if origin is None else np.log(known - origin)
        return cls(low, high, origin, warped.mean(), warped.std())

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Values beyond those seen count as the nearest seen."""
        within = np.clip(values, self.low, self.high)
        return ((within if self.origin is None else np.log(within - self.origin)) - self.mean) / self.spread

    def undo(self, warped: np.ndarray) -> np.ndarray:
        values = warped * self.spread + self.mean
        return values if self.origin is None else np.exp(values) + self.origin

    def above_least(self, warped: np.ndarray) -> np.ndarray:
        """Undone, less the least value seen. None may pass the highest by more than the range."""
        return np.asarray(np.minimum(self.undo(warped) - self.low, 2 * (self.high - self.low)))


def _skew(values: np.ndarray) -> float:
    z = (values - values.mean()) / values.std()
    return float(np.mean(z * z * z))


@dataclass(frozen=True)
class View:
    """New or training rows, each with its nearest training rows."""

    trees: np.ndarray  # the features, then two diagonal coordinates
    design: np.ndarray  # warped numbers with the mean where one is missing, then indicators
    place: np.ndarray  # (axis, row): the point, then its position along each direction
    distances: np.ndarray
    neighbours: np.ndarray

    @property
    def along(self) -> np.ndarray:
        """Of `place`, the four directions of the compass."""
        return self.place[2:6] if len(self.place) == 6 else self.place[3:7]


@dataclass(frozen=True)
class Viewpoint:
    """What is learnt from the training features, without the target, to give any rows a `View`."""

    centre: np.ndarray
    spacing: float  # the usual reach of a neighbourhood
    directions: np.ndarray  # unit vectors along which the covariance may stretch
    rotate: bool
    numbers: dict[int, Warp]
    categories: dict[int, np.ndarray]

    @classmethod
    def of(cls, rows: RowArrays, reach: np.ndarray, is_category: np.ndarray, is_coordinate: np.ndarray) -> Viewpoint:
        centre = rows.points.mean(axis=0)
        spacing = np.median(reach[reach > 0]) if reach.any() else np.ptp(rows.points, axis=0).max() or 1.0
        numbers = {int(at): Warp.of(rows.features[:, at]) for at in np.flatnonzero(~is_category & ~is_coordinate)}
        categories = {}
        for at in np.flatnonzero(is_category):
            codes, counts = np.unique(rows.features[:, at], return_counts=True)
            categories[int(at)] = codes[np.argsort(-counts, kind="stable")[:COMMONEST_CATEGORIES]]
        return cls(centre, float(spacing), _directions(centre), is_coordinate.sum() == 2, numbers, categories)

    def view(self, features: np.ndarray, points: np.ndarray, distances: np.ndarray, neighbours: np.ndarray) -> View:
        centred = (points - self.centre) / self.spacing
        along = np.einsum("da,ra->rd", self.directions, centred)
        columns = [np.nan_to_num(warp(features[:, [at]])) for at, warp in self.numbers.items()]
        columns += [features[:, [at]] == codes for at, codes in self.categories.items()]
        return View(
            np.hstack([features, along[:, [1, 3]]]) if self.rotate else features,
            np.hstack([np.empty((len(points), 0)), *columns]),
            np.vstack([centred.T, along.T]),
            distances,
            neighbours,
        )


def _directions(centre: np.ndarray) -> np.ndarray:
    """East, north-east, north and north-west; on the sphere, those at the centre, and the polar axis."""
    angles = np.arange(4) * np.pi / 4
    compass = np.column_stack([np.cos(angles), np.sin(angles)])
    if len(centre) == 2:
        return compass
    lon, lat = np.arctan2(centre[1], centre[0]), np.arctan2(centre[2], np.hypot(*centre[:2]))
    east = [-np.sin(lon), np.cos(lon), 0]
    north = [-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)]
    return np.vstack([compass @ [east, north], [0, 0, 1]])
