"""scikit-learn splitters that hold out whole places, for any target."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from deadzone.errors import InputError
from deadzone.tasks.geodesy import Ruler, places
from deadzone.tasks.validation.arguments import as_groups, as_radii, check_lengths
from deadzone.tasks.validation.ground import as_ground, spanned_by
from deadzone.tasks.validation.matching import block_folds, matched_folds


class _PlaceSplitter(BaseCrossValidator):
    """Every row is tested once, and trains every other fold. The rows of one of the `groups` stay together."""

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(self, coords: ArrayLike, crs: Any, folds: int, seed: int) -> None:
        self.coords, self.crs, self.folds, self.seed = coords, crs, folds, seed

    def _fold_of_rows(self, coords: np.ndarray, ruler: Ruler, units: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if not isinstance(self.folds, Integral) or self.folds < 2:
            raise InputError(f"folds is {self.folds!r}. Give 2 or more, as a whole number.")
        coords, crs = places(self.coords, self.crs)
        check_lengths(coords=coords, X=X, y=y, groups=groups)
        units = np.arange(len(coords)) if (codes := as_groups(groups)) is None else codes
        fold = self._fold_of_rows(coords, Ruler.at(coords, crs), units)
        return ((np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in range(self.folds))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.folds


class MatchedKFold(_PlaceSplitter):
    """Folds whose test rows lie as far from their training rows as the ground to be predicted lies from the samples.

    A random split measures the error beside the samples, and a map is mostly elsewhere. These folds measure that of
    the map (kNNDM; Linnenbrink and others, 2024). Evenly spread samples get random folds.

    Parameters
    ----------
    coords : array of shape (n, 2), or GeoPandas points
        x and y of each row. Points bring their own CRS.
    ground : array of shape (m, 2), or GeoPandas points or polygons, optional
        Where predictions are wanted. By default the area that the samples span.
    crs : optional
        Anything that pyproj takes. Without it, coordinates are planar.
    folds : int
        How many.
    seed : int
        Of random folds. Spatial ones depend on the places alone.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = np.repeat(random.uniform(0, 50_000, (20, 2)), 10, axis=0) + random.normal(0, 100, (200, 2))
    >>> train, test = next(deadzone.MatchedKFold(coords, random.uniform(0, 50_000, (1000, 2))).split(coords))
    >>> set(train // 10) & set(test // 10)  # no cluster is on both sides
    set()
    """

    def __init__(self, coords: ArrayLike, ground: Any = None, crs: Any = None, folds: int = 10, seed: int = 0) -> None:
        super().__init__(coords, crs, folds, seed)
        self.ground = ground

    def _fold_of_rows(self, coords: np.ndarray, ruler: Ruler, units: np.ndarray) -> np.ndarray:
        ground = spanned_by(coords, ruler) if self.ground is None else as_ground(self.ground, ruler.crs)
        return matched_folds(ruler.points(coords), ruler.points(ground), units, self.folds, self.seed)


class BlockKFold(_PlaceSplitter):
    """Square blocks, dealt into folds of about equal size.

    Parameters
    ----------
    coords : array of shape (n, 2), or GeoPandas points
        x and y of each row. Points bring their own CRS.
    size : float or str
        A block's side, such as 5000 or "5 km".
    crs : optional
        Anything that pyproj takes. With one, lengths are metres on the ground; without, the coordinates' unit.
    folds : int
        How many.
    seed : int
        Of the dealing.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> coords = np.random.default_rng(0).uniform(0, 50_000, (200, 2))
    >>> sum(len(test) for _, test in deadzone.BlockKFold(coords, "10 km", folds=5).split(coords))
    200
    """

    def __init__(self, coords: ArrayLike, size: float | str, crs: Any = None, folds: int = 10, seed: int = 0) -> None:
        super().__init__(coords, crs, folds, seed)
        self.size = size

    def _fold_of_rows(self, coords: np.ndarray, ruler: Ruler, units: np.ndarray) -> np.ndarray:
        if not (size := as_radii([self.size])[0]):
            raise InputError("size is 0. Give the side of a block, such as '5 km'.")
        return block_folds(ruler.plane(coords), size, units, self.folds, self.seed)
