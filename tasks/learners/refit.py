"""The refit loop, which is the specification, and the base of the fast paths that stand in for it."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Number
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from deadzone.tasks.learners.scaling import fold_moments
from deadzone.tasks.learners.scoring import fit, score, settings_named
from deadzone.tasks.learners.simd import padded
from deadzone.tasks.validation.bitsets import fold_seed, unpack
from deadzone.tasks.validation.zones import Block

BYTES_FOR_A_BLOCK = 32 * 2**20
LARGEST_BLOCK = 2**15
Scorer = Callable[[Any], np.ndarray]


@dataclass(eq=False)
class Refit:
    """One scikit-learn fit for each training set. `y` is boolean for classes, float for regression."""

    estimator: Any
    X: Any
    y: np.ndarray
    seed: int
    _last_fit: tuple[np.ndarray, Scorer] | None = field(default=None, init=False, repr=False)

    name: ClassVar[str] = "refit"

    @property
    def grain(self) -> int:
        """How many folds are worth doing in one call."""
        return 1

    def census(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The size of each training set, and whether a model can be fitted to it."""
        labels = self.y if self.y.dtype == bool else np.zeros(len(self.y), dtype=bool)
        excluded, positives_excluded = block.count_excluded(labels)
        rows, positives = len(labels) - excluded, np.count_nonzero(labels) - positives_excluded
        defined = rows >= self.fewest_rows
        return rows, defined & (positives > 0) & (positives < rows) if self.y.dtype == bool else defined

    def margins(self, block: Block) -> np.ndarray:
        """The score of each single row; for a pair, a number with the sign of its score gap."""
        margins = np.empty(len(block))
        sharing: dict[bytes, list[int]] = {}
        for position in range(len(block)):
            sharing.setdefault(block.excluded(position).tobytes(), []).append(position)
        for positions in sharing.values():
            scorer = self.fit_without(block.excluded(positions[0]))
            first, second = block.first[positions], block.second[positions]
            scores = self._scores(scorer, first if second[0] < 0 else np.r_[first, second])
            if second[0] >= 0:
                higher, lower = scores.reshape(2, -1)
                scores = np.greater(higher, lower).astype(float) - np.less(higher, lower)
            margins[positions] = scores
        return margins

    def fit_without(self, excluded: np.ndarray) -> Scorer:
        """The last fit is kept: folds that test the same groups follow each other, and often share a training set."""
        last = self._last_fit
        if last is None or not np.array_equal(last[0], excluded):
            rows = np.flatnonzero(~unpack(excluded, len(self.y)))
            last = self._last_fit = excluded, self.train(rows, self.seed_of(excluded))
        return last[1]

    def seed_of(self, excluded: np.ndarray) -> int:
        return int(fold_seed(self.own_seed, excluded)) >> 33

    def train(self, rows: np.ndarray, random_state: int) -> Scorer:
        estimator = clone(self.reference).set_params(**dict.fromkeys(self._random_states, random_state))
        return partial(score, fit(estimator, self._rows(rows), self.y[rows]))

    @cached_property
    def reference(self) -> Any:
        """The estimator to refit."""
        return self.estimator

    @cached_property
    def fewest_rows(self) -> int:
        last = getattr(self.estimator, "steps", [("", self.estimator)])[-1][1]
        neighbours = getattr(last, "n_neighbors", None) if hasattr(last, "kneighbors") else None
        return getattr(last, "fewest_rows", None) or neighbours or 2

    @cached_property
    def own_seed(self) -> int:
        """The study's seed, mixed with the estimator's own."""
        states: list[Any] = [
            str(state.get_state()) if isinstance(state, np.random.RandomState) else state
            for state in self._random_states.values()
        ]
        return zlib.crc32(
            repr([int(state) if isinstance(state, np.integer) else state for state in states]).encode(), self.seed
        )

    @cached_property
    def _random_states(self) -> dict[str, Any]:
        return settings_named(self.reference, "random_state")

    def _rows(self, rows: np.ndarray) -> Any:
        return self.X.iloc[rows] if hasattr(self.X, "iloc") else self.X[rows]

    def _scores(self, scorer: Scorer, rows: np.ndarray) -> np.ndarray:
        features = self._rows(rows)
        scores = scorer(features)
        if np.isnan(scores).any():
            raise ValueError("the model scored a test row as NaN")
        # A matrix product can round equal rows differently, but they have to tie.
        first_like: dict[Any, int] = {}
        return scores[[first_like.setdefault(tuple(row), at) for at, row in enumerate(np.asarray(features).tolist())]]


@dataclass(eq=False)
class FastPath(Refit):
    """Gives the refit loop's margins without refitting. A fold that it cannot vouch for is refitted."""

    scaled: bool = False  # whether the estimator is the last step of a Pipeline, after a StandardScaler

    # Settings that it honours or that change nothing; and those of which it knows only some values. It declines any
    # other, even at its default, so a library's next release can make it slow but not wrong.
    settings: ClassVar[frozenset[str]]
    assumed: ClassVar[Mapping[str, tuple[Any, ...]]] = {}
    # Whether it beats one fit when many rows share a training set, as in k-fold.
    serves_batches: ClassVar[bool] = False
    takes_frames: ClassVar[bool] = False  # with categories and gaps, and so `X` as it is given

    @classmethod
    def accepts(cls, estimator: Any, rows: int) -> bool:
        return knows_settings(estimator, cls.settings, cls.assumed)

    @property
    def grain(self) -> int:
        return self.folds_within_budget(0)

    def folds_within_budget(self, bytes_a_zone: int) -> int:
        """The block size whose zones, with this much kept beside each, fit in memory."""
        zones = BYTES_FOR_A_BLOCK // (len(self.y) // 8 + 8 + bytes_a_zone)
        return LARGEST_BLOCK if zones >= len(self.y) else max(1, min(zones // 2, LARGEST_BLOCK))

    @classmethod
    def accepts_scaler(cls, estimator: Any) -> bool:
        return bool(getattr(estimator, "fit_intercept", True))

    @cached_property
    def reference(self) -> Any:
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        return make_pipeline(StandardScaler(), self.converged()) if self.scaled else self.converged()

    def converged(self) -> Any:
        """The estimator, with a solver that reaches the optimum."""
        return self.estimator

    def moments(self, block: Block) -> np.ndarray:
        """[fold, mean | variance, feature] for the scaler; without one, of no folds."""
        if not self.scaled:
            return np.empty((0, 2, self.X.shape[1]))
        return fold_moments(block.zones, block.first_zone, block.second_zone, self.columns, len(self.y))

    @cached_property
    def centre(self) -> np.ndarray:
        """A point among the rows that no outlier moves."""
        return np.median(self.X[:: len(self.X) // 100 + 1], axis=0)

    @cached_property
    def columns(self) -> np.ndarray:
        return padded(self.X.T)

    def shortcut(self, block: Block) -> np.ndarray:
        """As `margins`, with NaN for a fold that has to be refitted."""
        raise NotImplementedError

    def margins(self, block: Block) -> np.ndarray:
        margins = self.shortcut(block)
        if (declined := np.isnan(margins)).any():
            margins[declined] = super().margins(block[declined])
        return margins


def knows_settings(estimator: Any, free: Collection[str], assumed: Mapping[str, tuple[Any, ...]]) -> bool:
    return all(
        name in free or any(_same(value, known) for known in assumed.get(name, ()))
        for name, value in estimator.get_params(deep=False).items()
    )


def _same(value: Any, known: Any) -> bool:
    if not isinstance(value, str | Number | np.generic | None):
        return False
    return bool(value == known or (value != value and known != known))  # NaN is a setting too


def class_weights(setting: Any) -> tuple[float, float] | None:
    """The fixed weights of negatives and positives, or None when each fold balances its own."""
    if isinstance(setting, str):
        return None
    return float((setting or {}).get(0, 1)), float((setting or {}).get(1, 1))


def has_plain_class_weights(estimator: Any) -> bool:
    setting = estimator.class_weight
    if not isinstance(setting, dict):
        return True
    return set(setting) <= {0, 1} and all(0 < weight < np.inf for weight in setting.values())
