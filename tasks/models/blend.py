"""A user's own ensemble: the mean of its members' probabilities, each with the classes taken as equally common."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin

from deadzone.tasks.learners.refit import FastPath, Refit, class_weights
from deadzone.tasks.models.family import Family
from deadzone.tasks.models.layer import ReadyScore
from deadzone.tasks.validation.zones import Block

Member = tuple[Any, list[str]]  # an estimator and its features


class Blend(ClassifierMixin, BaseEstimator):
    """It takes a frame of raw features, and gives each member its own in the form that it wants."""

    def __init__(self, members: Sequence[Member], standardize: bool = True) -> None:
        self.members = members
        self.standardize = standardize

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        from deadzone.tasks.models.routes import fit_scorer

        self.classes_, self.counts_ = np.unique(y, return_counts=True)
        self.scorers_ = [(member, fit_scorer(member, encoding, X, y == 1)) for member, encoding in self.encoded(X)]
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        columns = {name: np.asarray(column) for name, column in X.items()}
        found = [even_probability(member, scorer(columns), *self.counts_) for member, scorer in self.scorers_]
        return np.column_stack([1 - np.mean(found, axis=0), np.mean(found, axis=0)])

    def encoded(self, X: pd.DataFrame) -> list[tuple[Any, Any]]:
        """Each member with its encoding. To find a layer's worth, a study leaves it out of `X`."""
        from deadzone.tasks.models.routes import encoding_for

        present = [(member, [name for name in names if name in X]) for member, names in self.members]
        return [(member, encoding_for(member, X[names], self.standardize)) for member, names in present if names]

    @property
    def fewest_rows(self) -> int:
        return max(Refit(member, None, np.empty(0), 0).fewest_rows for member, _ in self.members)


def even_probability(estimator: Any, scores: np.ndarray, negatives: Any, positives: Any) -> np.ndarray:
    """A score as the probability that it would be, had the model been trained on equally many of each class."""
    if isinstance(estimator, ReadyScore):
        return scores
    prior = _weighted_share(estimator, negatives, positives)
    has_margin, has_probability = hasattr(estimator, "decision_function"), hasattr(estimator, "predict_proba")
    if has_margin and has_probability:
        return np.asarray(expit(scores - logit(prior)))
    if has_probability:
        return np.asarray(expit(logit(scores) - logit(prior)))
    # Least squares on the labels: the logit's tangent at the prior, which needs no score between 0 and 1.
    shares = (scores + 1) / 2 if has_margin else scores
    return np.asarray(expit((shares - prior) / (prior * (1 - prior))))


def _weighted_share(estimator: Any, negatives: Any, positives: Any) -> Any:
    from deadzone.tasks.models.registry import family_of

    learner = getattr(estimator, "steps", [("", estimator)])[-1][1]
    family, settings = family_of(learner), learner.get_params(deep=False)
    weights = class_weights(settings.get("class_weight"))
    if weights is None or settings.get("is_unbalance") or (family and family.balanced):
        return 0.5
    mass = positives * weights[1] * (settings.get("scale_pos_weight") or 1)
    return mass / (mass + negatives * weights[0])


class FastBlend(FastPath):
    """Each member scores both rows of a fold by its own quickest route."""

    name = "blend of routes"
    settings = frozenset({"members", "standardize"})
    takes_frames = True
    serves_batches = True

    @property
    def grain(self) -> int:
        return min(256, *(route.grain for _, route in self._routes))

    def shortcut(self, block: Block) -> np.ndarray:
        paired, folds = block.second[0] >= 0, np.arange(len(block))
        singles = block
        if paired:
            zones, zone = block.zones[block.first_zone] | block.zones[block.second_zone], folds.repeat(2)
            singles = Block(zones, np.column_stack([block.first, block.second]).ravel(), 0 * zone - 1, zone, zone)
        held, held_positives = singles.count_excluded(self.y)
        positives = self.y.sum() - held_positives
        counts = len(self.y) - held - positives, positives
        found = [even_probability(member, route.margins(singles), *counts) for member, route in self._routes]
        mean = np.mean(found, axis=0)
        if not paired:
            return np.asarray(mean)
        return np.where(self._kinds[block.first] == self._kinds[block.second], 0, mean[::2] - mean[1::2])

    @cached_property
    def _routes(self) -> list[tuple[Any, Refit]]:
        from deadzone.tasks.models.routes import choose_route

        members = self.estimator.encoded(self.X)
        return [(member, choose_route(member, each.matrix(self.X), self.y, self.seed)) for member, each in members]

    @cached_property
    def _kinds(self) -> np.ndarray:
        """The same number for rows with equal features, which have to tie."""
        return np.asarray(pd.util.hash_pandas_object(self.X, index=False))


FAMILIES = [Family("blend", f"{__name__}.Blend", is_type=False, takes_frames=True, balanced=True, fast_path=FastBlend)]
