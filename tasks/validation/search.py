"""Choosing settings inside the folds, by leave-pair-out or leave-one-out with the same dead zones.

A search for every pair would cost hundreds of fits a fold. So test rows are binned into cells, and the folds
of one pair of cells share a search that sees nothing of the dead zone of any row in those cells. It has a
little less data than the fold, and never a row that the fold may not see.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deadzone.errors import InputError
from deadzone.tasks.learners.refit import Refit
from deadzone.tasks.validation.bitsets import unpack
from deadzone.tasks.validation.folds import Batches, Folds, Pairs
from deadzone.tasks.validation.outcomes import PAIR_RECORD, ROW_RECORD, FoldScorer, record_type, score_block
from deadzone.tasks.validation.zones import Block, Sites

CELLS_ALONG_THE_DIAGONAL = 10
INNER_PAIRS = 300
INNER_POINTS, INNER_LOSS = 100, 0.2  # of a regression: rows held out, and the share of the others that a fit may lose
MOST_CANDIDATES = 200


@dataclass(frozen=True)
class Search:
    """A model whose settings each fold chooses for itself, so that tuning does not flatter its AUC or its error.

    Parameters
    ----------
    estimator
        Any of scikit-learn's kind.
    grid : dict of lists
        The values to try for some of its parameters.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> y = X.sum(axis=1) + random.normal(0, 0.5, 200) > 1
    >>> from sklearn.linear_model import RidgeClassifier
    >>> search = deadzone.Search(RidgeClassifier(), {"alpha": [1, 1000]})
    >>> "chosen" in deadzone.evaluate(search, X, y, coords, pairs=100)
    True
    """

    estimator: Any
    grid: Mapping[str, Sequence[Any]]

    def candidates(self) -> dict[str, Any]:
        """An estimator for each combination, by its description."""
        from sklearn.base import clone

        try:
            return {describe(each): clone(self.estimator).set_params(**each) for each in combinations(self.grid)}
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from None


def combinations(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    from sklearn.model_selection import ParameterGrid

    if any(len(values) == 0 for values in grid.values()):
        raise InputError("a list of values to search is empty. Give at least one value.")
    if len(every := ParameterGrid(dict(grid))) > MOST_CANDIDATES:
        raise InputError(f"the lists make {len(every):,} combinations. Search at most {MOST_CANDIDATES}.")
    return list(every)


def describe(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in settings.items())


def inner_wins(routes: Sequence[Refit], sites: Sites, radius: float) -> np.ndarray:
    """How many inner pairs each route wins, among the rows that are not barred."""
    labels = routes[0].y
    pairs = Pairs.of(labels, INNER_PAIRS, routes[0].seed, ~unpack(sites.barred, len(labels)))
    if not pairs.size:
        return np.zeros(len(routes))
    block = pairs.block(0, pairs.size, sites, radius)
    weights = 1 / np.bincount(sites.groups)[sites.groups[block.first]] if len(sites.groups) else 1.0
    # A fold that a candidate cannot be fitted to is lost.
    return np.array([(score_block(route, block, PAIR_RECORD)["halves"].clip(0) * weights).sum() for route in routes])


def inner_errors(routes: Sequence[Refit], sites: Sites, radius: float) -> np.ndarray:
    """Each regressor's squared error at inner points, among the rows that are not barred."""
    y, free = routes[0].y, np.flatnonzero(~unpack(sites.barred, len(sites)))
    if not len(rows := np.random.default_rng(routes[0].seed).permutation(free)[:INNER_POINTS]):
        return np.zeros(len(routes))
    folds = Batches.sharing_fits(rows, sites, radius, INNER_LOSS)
    block = folds.block(0, folds.size, sites, radius)
    squares = np.array([score_block(route, block, ROW_RECORD)["score"] - y[rows] for route in routes]) ** 2
    return np.asarray(np.nan_to_num(squares[:, ~np.isnan(squares).all(axis=0)], nan=np.inf, posinf=np.inf).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Chooser:
    """The searches of one model at one radius. Each gives a byte: the position of the best route."""

    routes: Sequence[Refit]
    sites: Sites
    radius: float
    cells: np.ndarray  # of each row
    searches: np.ndarray  # the two cells that each search may not see, as one number, in order

    @classmethod
    def of(cls, routes: Sequence[Refit], folds: Folds, sites: Sites, radius: float) -> Chooser:
        if routes[0].y.dtype == bool and isinstance(folds, Batches) and folds.size < len(folds.order):
            cells = np.repeat(np.arange(folds.size), np.diff(folds.offsets))[folds.order.argsort()]
        else:
            side = np.linalg.norm(np.ptp(sites.axes, axis=1)) / CELLS_ALONG_THE_DIAGONAL or 1.0
            corners = (sites.axes.T - sites.axes.min(axis=1)) // side
            cells = np.unique(corners, axis=0, return_inverse=True)[1]
        tests = folds.rows(0, folds.size) if isinstance(folds, Pairs) else (folds.order, folds.order)
        return cls(routes, sites, radius, cells, np.unique(_cell_pairs(cells, *tests)))

    def __call__(self, start: int, stop: int) -> bytes:
        choices = []
        for search in self.searches[start:stop]:
            rows = np.flatnonzero(np.isin(self.cells, divmod(search, len(self.cells))))
            unseen = self.sites.zones(rows, self.radius, np.array([0, len(rows)]))[0]
            inner = self.routes, replace(self.sites, barred=unseen), self.radius
            merits = inner_wins(*inner) if self.routes[0].y.dtype == bool else -inner_errors(*inner)
            choices.append(int(merits.argmax()))
        return bytes(choices)

    def searches_of(self, block: Block) -> np.ndarray:
        second = np.where(block.second < 0, block.first, block.second)
        return self.searches.searchsorted(_cell_pairs(self.cells, block.first, second))


@dataclass(frozen=True, eq=False)
class ChosenScorer(FoldScorer):
    """Scores each fold with the route that its search chose."""

    chooser: Chooser
    routes: Sequence[Refit]

    def __call__(self, start: int, stop: int, choices: bytes = b"") -> bytes:
        block = self.folds.block(start, stop, self.sites, self.radius)
        chosen = np.frombuffer(choices.ljust(len(self.chooser.searches), b"\0"), np.uint8)[
            self.chooser.searches_of(block)
        ]
        records = np.empty(len(block), record_type(self.folds))
        for choice in np.unique(chosen):
            records[chosen == choice] = score_block(self.routes[choice], block[chosen == choice], records.dtype)
        return records.tobytes()


def _cell_pairs(cells: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.minimum(cells[first], cells[second]) * len(cells) + np.maximum(cells[first], cells[second])
