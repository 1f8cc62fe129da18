"""The schemes as scikit-learn splitters, for `cross_val_score`, `GridSearchCV` and loops of one's own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from deadzone.errors import InputError
from deadzone.tasks.geodesy import Ruler, places
from deadzone.tasks.validation.arguments import as_groups, as_labels, as_radii, check_lengths
from deadzone.tasks.validation.bitsets import unpack
from deadzone.tasks.validation.folds import Batches, Folds, Pairs
from deadzone.tasks.validation.zones import Sites

LEAST_SHARE_LEFT = 0.4  # of the rows that plain folds would train on


class _DeadZoneSplitter(BaseCrossValidator):
    """Undefined folds, whose training set lacks a class, are left out."""

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(self, coords: ArrayLike, radius: float = 0, *, crs: Any = None) -> None:
        self.coords, self.radius, self.crs = coords, radius, crs

    def _folds(self, labels: np.ndarray | None, groups: np.ndarray | None, rows: int) -> Folds:
        raise NotImplementedError

    def _labels(self, y: Any) -> np.ndarray | None:
        return None if y is None or len(pd.unique(np.ravel(y))) > 2 else as_labels(y)[0]

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        (coords, crs), (radius,) = places(self.coords, self.crs), as_radii([self.radius])
        check_lengths(coords=coords, X=X, y=y, groups=groups)
        labels, codes = self._labels(y), as_groups(groups)
        sites, folds = Sites.of(coords, Ruler.at(coords, crs), codes), self._folds(labels, codes, len(coords))
        for fold in range(folds.size):
            test = folds.tests(fold)
            train = np.flatnonzero(~unpack(sites.zones(test, radius, np.array([0, len(test)]))[0], len(coords)))
            if len(train) and (labels is None or 0 < labels[train].sum() < len(train)):
                yield train, test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return sum(1 for _ in self.split(X, y, groups))


class LeavePairOut(_DeadZoneSplitter):
    """Each test set is a positive and a negative, in that order. Training rows are over `radius` from both.

    With `scoring="roc_auc"` a fold scores 1, ½ or 0, and the mean of these is the LPO–SCV estimate.

    Parameters
    ----------
    coords : array of shape (n, 2), or GeoPandas points
        x and y of each row. Points bring their own CRS.
    radius : float or str
        Of the dead zone around each test row, such as 5000 or "5 km".
    crs : optional
        Anything that pyproj takes. With one, lengths are metres on the ground; without, they are in the coordinates'
        unit.
    pairs : int
        With more pairs than this, a seeded sample is taken.
    seed : int
        Of everything that is random.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> y = X.sum(axis=1) + random.normal(0, 0.5, 200) > 1
    >>> train, test = next(deadzone.LeavePairOut(coords, "5 km").split(X, y))
    >>> y[test].tolist()
    [True, False]
    """

    def __init__(
        self, coords: ArrayLike, radius: float = 0, *, crs: Any = None, pairs: int = 50_000, seed: int = 0
    ) -> None:
        super().__init__(coords, radius, crs=crs)
        self.pairs, self.seed = pairs, seed

    def _folds(self, labels: np.ndarray | None, groups: np.ndarray | None, rows: int) -> Folds:
        if labels is None:
            raise InputError("LeavePairOut needs y, with two classes.")
        return Pairs.of(labels, self.pairs, self.seed)


class LeaveOneOut(_DeadZoneSplitter):
    """Each test set is one row. Training rows are over `radius` from it.

    Parameters
    ----------
    coords : array of shape (n, 2), or GeoPandas points
        x and y of each row. Points bring their own CRS.
    radius : float or str
        Of the dead zone around each test row, such as 5000 or "5 km".
    crs : optional
        Anything that pyproj takes. With one, lengths are metres on the ground; without, they are in the coordinates'
        unit.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> deadzone.LeaveOneOut(coords, 5_000).get_n_splits(X)
    200
    """

    def _folds(self, labels: np.ndarray | None, groups: np.ndarray | None, rows: int) -> Folds:
        return Batches.single(np.arange(rows))


class DeadZoneKFold(_DeadZoneSplitter):
    """Shuffled folds, stratified if y has two classes. Training rows are over `radius` from every test row.

    Its test rows lie all over the area, so only a small radius leaves enough to train on; a larger one is refused.
    `MatchedKFold` and `BlockKFold` keep their training rows.

    Parameters
    ----------
    coords : array of shape (n, 2), or GeoPandas points
        x and y of each row. Points bring their own CRS.
    radius : float or str
        Of the dead zone around each test row, such as 5000 or "5 km".
    crs : optional
        Anything that pyproj takes. With one, lengths are metres on the ground; without, they are in the coordinates'
        unit.
    folds : int
        How many.
    seed : int
        Of everything that is random.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> y = X.sum(axis=1) + random.normal(0, 0.5, 200) > 1
    >>> deadzone.DeadZoneKFold(coords, 1_000, folds=5).get_n_splits(X, y)
    5
    """

    def __init__(
        self, coords: ArrayLike, radius: float = 0, *, crs: Any = None, folds: int = 10, seed: int = 0
    ) -> None:
        super().__init__(coords, radius, crs=crs)
        self.folds, self.seed = folds, seed

    def _folds(self, labels: np.ndarray | None, groups: np.ndarray | None, rows: int) -> Folds:
        return Batches.stratified(np.zeros(rows, bool) if labels is None else labels, groups, self.folds, self.seed)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        splits, rows = list(super().split(X, y, groups)), np.shape(self.coords)[0]
        left = sum(len(train) for train, _ in splits) / self.folds
        if len(splits) < self.folds or left < LEAST_SHARE_LEFT * rows * (1 - 1 / self.folds):
            unfit = f", and {self.folds - len(splits)} folds too few to fit" if len(splits) < self.folds else ""
            raise InputError(
                f"With a radius of {self.radius!r}, DeadZoneKFold leaves {left:.0f} of {rows} rows to train on{unfit}. "
                "Use MatchedKFold or BlockKFold, which hold out whole places, or a smaller radius."
            )
        return iter(splits)
