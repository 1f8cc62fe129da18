"""Features as the matrix that a model sees."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Encoding:
    """Numbers, standardised once and without labels; and a 0/1 indicator for each category.

    Indicators are not standardised, or rare rock units would rule kNN. A category that the samples
    never had has no indicator set.
    """

    names: tuple[str, ...]
    scales: dict[str, tuple[float, float]]  # mean and standard deviation
    categories: dict[str, np.ndarray]
    as_frame: bool = False  # with a `category` column in place of indicators

    @classmethod
    def of(cls, features: pd.DataFrame, standardize: bool) -> Encoding:
        """Columns of dtype `category` are categories."""
        scales, categories = {}, {}
        for name, column in features.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                categories[name] = np.unique(np.asarray(column.dropna()))
            elif standardize:
                values = column.to_numpy(dtype=float)
                scales[name] = float(np.nanmean(values)), float(np.nanstd(values)) if column.nunique() > 1 else 1.0
        return cls(tuple(features.columns), scales, categories)

    @property
    def positions(self) -> dict[str, range]:
        """The columns of the matrix that each feature has."""
        edges = np.cumsum([0, *(1 if self.as_frame else len(self.categories.get(name, [0])) for name in self.names)])
        return {name: range(edges[at], edges[at + 1]) for at, name in enumerate(self.names)}

    def matrix(self, features: Any) -> Any:
        """Encode a frame, or a dict of arrays, whose columns are found by name."""
        if self.as_frame:
            given = {name: np.asarray(features[name]) for name in self.names}
            return pd.DataFrame(given | {name: pd.Categorical(given[name]) for name in self.categories}, copy=False)
        columns = []
        for name in self.names:
            values = np.asarray(features[name])
            if name in self.categories:
                columns.append(like(values, self.categories[name])[:, None] == self.categories[name])
            else:
                mean, deviation = self.scales.get(name, (0.0, 1.0))
                columns.append(((values.astype(float) - mean) / deviation)[:, None])
        return np.hstack(columns, dtype=float)


def stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows of all, whose categories stay categories although each frame has its own."""
    return pd.concat(frames, ignore_index=True).astype(dict.fromkeys(frames[0].select_dtypes("category"), "category"))


def without_shapes(X: Any) -> Any:
    """A GeoDataFrame's other columns; anything else as it is."""
    name = getattr(X, "active_geometry_name", None)
    return X if name is None else pd.DataFrame(X.drop(columns=name))


def categories_of(frame: pd.DataFrame) -> dict[int, pd.Index]:
    """By position, the values of each column that holds text or has dtype `category`."""
    return {
        at: pd.Index(sorted(set(category_names(column.dropna().unique()))))
        for at, (_, column) in enumerate(frame.items())
        if pd.api.types.infer_dtype(column) in ("string", "categorical")
    }


def category_names(values: Any) -> list[str]:
    """Categories as text, with one spelling for 7 and 7.0."""
    return [re.sub(r"^(-?\d+)\.0$", r"\1", str(value)) for value in values]


def like(values: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """Codes from a raster as text, where the samples' table had them as text."""
    if categories.dtype != object or values.dtype == object:
        return values
    codes, found = pd.factorize(values)
    spelt = dict(zip(category_names(categories), categories, strict=True))
    return np.array([spelt.get(name, name) for name in category_names(found)], dtype=object)[codes]
