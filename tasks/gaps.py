"""Gaps in the evidence, filled so that having a value is never evidence itself.

A survey was often flown because of the deposits. So a sample's gap gets a random value like those of the surveyed
ground, given the other layers, and no model can tell it from a real one. A cell's score is the mean over such values.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

DRAWS = 8  # that a cell's score is the mean of
FEWEST_KNOWN = 20  # values on the ground, below which those of all samples stand in
Columns = Mapping[str, Any]


@dataclass(frozen=True)
class Filler:
    """Of one layer: its normal scores are linear in those of the complete layers, with a residual."""

    known: np.ndarray  # rising
    slopes: np.ndarray
    intercept: float
    residual: float

    def values(self, others: np.ndarray, chances: np.ndarray) -> np.ndarray:
        shares = ndtr(self.intercept + (others * self.slopes).sum(axis=1) + self.residual * ndtri(chances))
        return np.asarray(self.known[np.minimum(shares * len(self.known), len(self.known) - 1).astype(int)])


@dataclass(frozen=True)
class Gaps:
    fillers: dict[str, Filler] = field(default_factory=dict)
    complete: dict[str, np.ndarray] = field(default_factory=dict)  # the rising values of measurements with no gaps

    @classmethod
    def of(cls, features: pd.DataFrame, ground: np.ndarray | None = None, gappy: Collection[str] = ()) -> Gaps:
        """`ground` picks the rows to learn from. `gappy` names layers that may have gaps elsewhere."""
        names = [name for name, column in features.items() if name in gappy or column.isna().any()]
        measured = [name for name in features.select_dtypes("number") if name not in names] if names else []
        gaps = cls({}, {name: np.sort(features[name].to_numpy(float)) for name in measured})
        others = gaps._normal_scores(features, np.ones(len(features), dtype=bool))
        for name in names:
            known = features[name].notna().to_numpy()
            if ground is not None and (known & ground).sum() >= FEWEST_KNOWN:
                known = known & ground
            gaps.fillers[name] = _filler(features[name][known], others[known])
        return gaps

    def filled(self, features: pd.DataFrame) -> pd.DataFrame:
        """A row's random values follow from its own, so equal rows stay equal, whatever other rows there are."""
        if not self.fillers:
            return features
        filled, own = features.copy(), features[[*self.complete, *self.fillers]]
        digests = pd.util.hash_pandas_object(own if self.complete else features, index=False).to_numpy()
        for number, (name, filler) in enumerate(self.fillers.items()):
            gap = features[name].isna().to_numpy()
            chances = ((pd.util.hash_array(digests[gap] + np.uint64(number)) >> np.uint64(12)) + 0.5) / 2**52
            values = filler.values(self._normal_scores(features, gap), chances)
            if filled[name].dtype == "category" and not len(filled[name].cat.categories):
                filled[name] = filled[name].cat.set_categories(filler.known)
            filled.loc[gap, name] = values
        return filled

    def needs(self, names: Sequence[str]) -> tuple[str, ...]:
        """The columns that it takes to score these."""
        return tuple(dict.fromkeys([*names, *self.complete]) if self.fillers.keys() & set(names) else names)

    def mean_score(self, scorer: Callable[[Any], np.ndarray], columns: Columns) -> np.ndarray:
        return self.over_draws(scorer, lambda drawn: drawn.mean(axis=0), columns)

    def over_draws(
        self, scorer: Callable[[Any], np.ndarray], combine: Callable[[np.ndarray], np.ndarray], columns: Columns
    ) -> np.ndarray:
        """Each draw takes another part of each layer's range, in an order of that layer's own."""
        arrays = {name: np.asarray(values) for name, values in columns.items()}
        missing = {name: pd.isna(arrays[name]) for name in self.fillers if name in arrays}
        if not (gappy := np.any(list(missing.values()), axis=0)).any():
            return scorer(arrays)
        scores, drawn_scores = np.zeros(len(gappy)), []
        if not gappy.all():
            scores[~gappy] = scorer({name: values[~gappy] for name, values in arrays.items()})
        others = {name: self._normal_scores(arrays, gap) for name, gap in missing.items()}
        shuffles = np.random.default_rng(0).random((len(self.fillers), DRAWS)).argsort()
        orders = dict(zip(self.fillers, shuffles, strict=True))
        for draw in range(DRAWS):
            cells = {name: values[gappy] for name, values in arrays.items()}
            for name, gap in missing.items():
                drawn = self.fillers[name].values(others[name], np.array((orders[name][draw] + 0.5) / DRAWS))
                cells[name] = cells[name].astype(np.result_type(cells[name], drawn))
                cells[name][gap[gappy]] = drawn
            drawn_scores.append(scorer(cells))
        scores[gappy] = combine(np.array(drawn_scores))
        return scores

    def _normal_scores(self, columns: Any, rows: np.ndarray) -> np.ndarray:
        scores = np.empty((np.count_nonzero(rows), len(self.complete)))
        for at, (name, ordered) in enumerate(self.complete.items()):
            values = np.asarray(columns[name], dtype=float)[rows]
            scores[:, at] = ndtri(
                (ordered.searchsorted(values) + ordered.searchsorted(values, "right") + 1) / (2 * len(ordered) + 2)
            )
        return scores


def _filler(known: pd.Series, others: np.ndarray) -> Filler:
    """Categories, and a layer with few values, are drawn without regard to the others."""
    values, count = np.asarray(known), others.shape[1]
    if known.dtype == "category" or len(values) < FEWEST_KNOWN + 5 * count:
        return Filler(np.sort(values) if len(values) else np.zeros(1), np.zeros(count), 0.0, 1.0)
    scores, design = ndtri(rankdata(values) / (len(values) + 1)), np.column_stack([others, np.ones(len(values))])
    weights = np.linalg.lstsq(design, scores, rcond=1e-3)[0]
    residual = np.sqrt(np.square(scores - design @ weights).sum() / (len(values) - count - 1))
    return Filler(np.sort(values), weights[:-1], float(weights[-1]), float(residual))
