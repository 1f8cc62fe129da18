"""The default model: the mean of a balanced forest's probability and a smooth model's."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_random_state

from deadzone.errors import InputError
from deadzone.tasks.learners import small_trees, smooth
from deadzone.tasks.learners.frames import Coding, FrameClassifier
from deadzone.tasks.learners.refit import FastPath, Scorer
from deadzone.tasks.learners.scoring import one_blas_thread
from deadzone.tasks.mapping.forests import EQUALITY, Trees
from deadzone.tasks.models.family import Family
from deadzone.tasks.validation.bitsets import unpack
from deadzone.tasks.validation.zones import Block

PLACES_IN_A_WEIGHTED_POOL = 2**16


@dataclass(frozen=True)
class View:
    """How the ensemble sees features: their scaling, their gaps and the landmarks. It uses no label."""

    coding: Coding
    basis: smooth.Basis

    @classmethod
    def of(cls, X: Any) -> View:
        coding = Coding.of(X, standardize=True)
        with one_blas_thread():
            return cls(coding, smooth.Basis.of(coding.filled(X), coding.is_category, seed=0))


class EnsembleClassifier(FrameClassifier):
    """A classifier for presences against a background, or for any two classes, that needs no tuning.

    It is the mean of two probabilities: that of a forest whose trees each see equally many rows of both classes, and
    that of a smooth kernel model. Text and `category` columns are categories, and may take new values later.
    Features may have gaps, and a gap is never evidence.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    random_state : int, optional
        Seeds the trees.

    Examples
    --------
    >>> import numpy as np, pandas as pd, deadzone
    >>> random = np.random.default_rng(0)
    >>> frame = pd.DataFrame({"arsenic": random.normal(size=300), "rock": random.choice(["basalt", "shale"], 300)})
    >>> model = deadzone.EnsembleClassifier().fit(frame, frame["arsenic"] > 1.3)
    >>> new = pd.DataFrame({"arsenic": [2.0, np.nan, -1.0], "rock": ["granite", "basalt", "shale"]})
    >>> model.predict_proba(new)[:, 1].argmax().item()
    0
    """

    def __init__(self, n_estimators: int = 200, random_state: Any = 0) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, view: View | None = None) -> Self:
        """Weights count within each class. Validation gives all its folds one `view`, as it standardises once."""
        _check_trees(self.n_estimators)
        frame, labels, weights = self._training_rows(X, y, sample_weight)
        self.view_ = view or View.of(frame)
        values, is_category = self.view_.coding.filled(frame), self.view_.coding.is_category
        given = self.random_state
        seed = int(given) if isinstance(given, Integral) else check_random_state(given).randint(2**31)

        positives, negatives = (_pool(np.flatnonzero(rows), weights[rows]) for rows in (labels, ~labels))
        draws = min(int(labels.sum()), small_trees.MOST_DRAWS)
        grove = small_trees.grove_of(values, is_category)
        links, thresholds, leaves, roots = small_trees.grow(
            grove, positives, negatives, draws, int(self.n_estimators), np.uint64(seed)
        )
        self.trees_ = Trees(
            links, np.where(is_category[links[:, 0]], EQUALITY, 0).astype(np.uint8), thresholds, leaves, roots
        )

        with one_blas_thread():
            design = self.view_.basis.design(values) * np.sqrt(weights / weights[labels].mean())[:, None]
            self.weights_ = smooth.solve(smooth.gram(design[labels]), smooth.gram(design[~labels]))
        return self

    def held_out_scores(self, X: Any) -> np.ndarray:
        """As a study validates it: a gap gets one random value, like those in training."""
        return self._mean_of_members(self.view_.coding.filled(X))

    def _probabilities(self, frame: pd.DataFrame) -> np.ndarray:
        return self.view_.coding.mean_score(self._mean_of_members, self.view_.coding.codes(frame))

    def _mean_of_members(self, values: np.ndarray) -> np.ndarray:
        forest = self.trees_.sums(values) / len(self.trees_.roots)
        return np.asarray((forest + self.view_.basis.probabilities(self.weights_, values)) / 2)


def _check_trees(count: Any) -> None:
    if not isinstance(count, Integral) or not 1 <= int(count) <= 100_000:
        raise InputError(f"n_estimators is {count!r}. Give a whole number from 1 to 100,000.")


def _pool(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The rows that trees draw from, each as often as it weighs."""
    if np.ptp(weights):
        marks = (np.arange(PLACES_IN_A_WEIGHTED_POOL) + 0.5) / PLACES_IN_A_WEIGHTED_POOL * weights.sum()
        rows = rows[np.searchsorted(np.cumsum(weights), marks)]
    return rows.astype(np.uint32)


class FastEnsemble(FastPath):
    """The smooth member's sums are the totals less the zones'. The trees grow only where the test rows go."""

    name = "fast ensemble"
    settings = frozenset({"n_estimators", "random_state"})
    takes_frames = True

    @classmethod
    def accepts(cls, estimator: Any, rows: int) -> bool:
        _check_trees(estimator.n_estimators)
        return super().accepts(estimator, rows)

    @classmethod
    def accepts_scaler(cls, estimator: Any) -> bool:
        return False

    @property
    def grain(self) -> int:
        return 256

    def train(self, rows: np.ndarray, random_state: int) -> Scorer:
        estimator = clone(self.estimator).set_params(random_state=random_state)
        return estimator.fit(self._rows(rows), self.y[rows], view=self._view).held_out_scores

    def shortcut(self, block: Block) -> np.ndarray:
        (values, design, totals), margins = self._prepared, np.empty(len(block))
        grove = self._grove._replace(features=self._grove.features.copy(), rows=self._grove.rows.copy())
        with one_blas_thread():
            for at, (first, second) in enumerate(zip(block.first.tolist(), block.second.tolist(), strict=True)):
                if second >= 0 and np.array_equal(values[first], values[second]):
                    margins[at] = 0
                    continue
                excluded = block.excluded(at)
                held = np.flatnonzero(unpack(excluded, len(self.y)))
                classes = zip(totals, (held[self.y[held]], held[~self.y[held]]), strict=True)
                weights = smooth.solve(*(smooth.less(total, design[rows]) for total, rows in classes))
                own, other = smooth.as_probability(design[[first, second]] @ weights)
                start, seed = own - other if second >= 0 else own, np.uint64(self.seed_of(excluded))
                margins[at] = (
                    small_trees.fold_sum(
                        grove, self.y, excluded, first, second, int(self.estimator.n_estimators), seed, start
                    )
                    / 2
                )
        return margins

    @cached_property
    def _view(self) -> View:
        return View.of(self.X)

    @cached_property
    def _grove(self) -> small_trees.Grove:
        return small_trees.grove_of(self._prepared[0], self._view.coding.is_category)

    @cached_property
    def _prepared(self) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
        values = self._view.coding.filled(self.X)
        with one_blas_thread():
            design = self._view.basis.design(values)
            return values, design, (smooth.gram(design[self.y]), smooth.gram(design[~self.y]))


FAMILIES = [
    Family(
        "ensemble",
        f"{__name__}.EnsembleClassifier",
        takes_frames=True,
        balanced=True,
        leads=True,
        fast_path=FastEnsemble,
    )
]
