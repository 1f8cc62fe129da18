"""Each layer's part in a score: Shapley values against the ground, for any function of the layers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import comb

import numpy as np

Columns = dict[str, np.ndarray]
Function = Callable[[Columns], np.ndarray]
MOST_EXHAUSTIVE = 5  # layers
ROWS_FOR_A_MEAN = 8


@dataclass(frozen=True)
class Reference:
    """A few cells that stand for the ground: their weighted mean score is the map's own."""

    columns: Columns
    weights: np.ndarray

    @classmethod
    def of(cls, ground: Columns, scores: np.ndarray, mean: float, measured: list[str], count: int) -> Reference:
        """Spread evenly over the scores' ranks. With enough cells, the `measured` layers' means are matched too."""
        count = min(count, len(scores))
        rows = np.argsort(scores, kind="stable")[((np.arange(count) + 0.5) * len(scores) / count).astype(int)]
        offsets = [scores[rows] - mean]
        if count >= ROWS_FOR_A_MEAN * len(measured):
            whole = [ground[name].astype(float) for name in measured if not np.isnan(ground[name]).any()]
            offsets += [values[rows] - values.mean() for values in whole]
        # The weights nearest to equal ones under which every offset averages 0, and the sum is 1.
        terms = np.array([np.ones(count), *(each / each.std() for each in offsets if np.ptp(each) > 0)])
        weights = np.linalg.lstsq(terms, np.eye(len(terms))[0], rcond=1e-9)[0]
        return cls({name: values[rows] for name, values in ground.items()}, weights / weights.sum())


def contributions(function: Function, cell: Columns, reference: Reference) -> np.ndarray:
    """Of one cell. They sum to its score less the reference's mean.

    Up to five layers, every subset is scored. With more, each reference cell takes on this one's values in a random
    order, and in its reverse.
    """
    layers, count = len(cell), len(reference.weights)
    if layers <= MOST_EXHAUSTIVE:
        subsets = np.arange(2**layers)[:, None] >> np.arange(layers) & 1 > 0
        worths = (
            _scores(function, cell, reference, np.broadcast_to(subsets, (count, *subsets.shape))).T @ reference.weights
        )
        shares = np.array([1 / (layers * comb(layers - 1, min(size, layers - 1))) for size in range(layers + 1)])
        sizes = subsets.sum(axis=1, keepdims=True)
        return np.asarray(worths @ np.where(subsets, shares[sizes - 1], -shares[sizes]))
    turns, found = np.random.default_rng(0).random((count, layers)).argsort(axis=1), np.zeros(layers)
    for order in turns, layers - 1 - turns:
        steps = np.diff(_scores(function, cell, reference, order[:, None] < np.arange(layers + 1)[:, None]))
        found += reference.weights @ np.take_along_axis(steps, order, axis=1) / 2
    return found


def additive_contributions(function: Function, cells: Columns, ground: Columns, mean: float) -> np.ndarray:
    """[cell, layer], for a score that is a sum over the layers. No order matters, so all the ground can serve."""
    count, found = len(next(iter(cells.values()))), []
    for name in cells:
        values = np.concatenate([cells[name], ground[name]])
        own = function({other: np.full(len(values), ground[other][0]) for other in cells} | {name: values})
        found.append(own[:count] - own[count:].mean())
    return np.asarray(np.transpose(found) + (function(ground).mean() - mean) / len(cells))


def response(function: Function, name: str, values: np.ndarray, reference: Reference) -> np.ndarray:
    """The mean score were the whole ground to have each of these values, less the mean score as it is."""
    cells = {other: np.repeat(own, len(values)) for other, own in reference.columns.items()}
    scores = function(cells | {name: np.tile(values, len(reference.weights))}).reshape(-1, len(values))
    return np.asarray(reference.weights @ (scores - function(reference.columns)[:, None]))


def _scores(function: Function, cell: Columns, reference: Reference, taken: np.ndarray) -> np.ndarray:
    """`taken` is [reference cell, step, layer]: where the explained cell's value stands in."""
    mixed = {
        name: np.where(taken[..., at], value, reference.columns[name][:, None]).ravel()
        for at, (name, value) in enumerate(cell.items())
    }
    return function(mixed).reshape(taken.shape[:2])
