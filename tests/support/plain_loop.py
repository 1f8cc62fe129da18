"""Equation 4 of the paper with scikit-learn alone, and awkward data to try it on."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone

from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.models.routes import choose_route
from deadzone.tasks.validation.folds import Batches, Pairs
from deadzone.tasks.validation.outcomes import PAIR_RECORD, ROW_RECORD, FoldScorer
from deadzone.tasks.validation.zones import Block, Sites


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    coords: np.ndarray
    groups: np.ndarray | None
    radius: float

    def training_rows(self, tests):
        train = (cdist(self.coords, self.coords[tests]) > self.radius).all(axis=1)
        return train if self.groups is None else train & ~np.isin(self.groups, self.groups[tests])

    def refit(self, scorer, tests, fewest=2):
        """The scores of the test rows, or None for an undefined fold."""
        train = self.training_rows(tests)
        if train.sum() < fewest or len(set(self.y[train])) < 2:
            return None
        return scorer(self.X[train], self.y[train].astype(int), self.X[tests])

    def ours(self, estimator, scheme, pairs=40, seed=0):
        """The route, each fold's test rows and its record."""
        folds = Pairs.of(self.y, pairs, seed) if scheme == "lpo" else Batches.single(np.arange(0, len(self.y), 6))
        route = choose_route(estimator, self.X, self.y, seed)
        scorer = FoldScorer(route, folds, Sites.of(self.coords, Ruler(), self.groups), self.radius)
        records = np.frombuffer(scorer(0, folds.size), PAIR_RECORD if scheme == "lpo" else ROW_RECORD)
        return route, [folds.tests(fold) for fold in range(folds.size)], records


def scorer_of(estimator):
    def scorer(X, y, tests):
        model = clone(estimator).fit(X, y)
        if hasattr(model, "decision_function"):
            return np.array([model.decision_function(row[None])[0] for row in tests])
        return model.predict_proba(tests)[:, 1] if hasattr(model, "predict_proba") else model.predict(tests)

    return scorer


def awkward_case(seed, scales=2.0):
    """Ties, repeated rows and places, bad scales, collinear and rare features, groups, emptying radii."""
    random = np.random.default_rng(seed)
    rows, features = random.integers(20, 140), random.integers(1, 7)
    y = np.arange(rows) < random.integers(2, rows // 2)
    X = random.normal(size=(rows, features)) + y[:, None] * random.choice([0, 1, 4])
    if random.random() < 0.4:
        X = X.round()
    if random.random() < 0.4:
        X = (X + random.choice([0, 30], features)) * 10 ** random.uniform(-scales, scales, features)
    if random.random() < 0.4:
        X = np.column_stack([X, 2 * X[:, 0], np.full(rows, 3.0), np.arange(rows) == 0])
    if random.random() < 0.4:
        X[random.integers(0, rows, rows // 3)] = X[random.integers(0, rows, rows // 3)]
    coords = random.integers(0, 12, (rows, 2)).astype(float)  # many distances equal the radius
    if random.random() < 0.3:
        coords[y] //= 3
    groups = random.integers(0, rows // 3, rows) if random.random() < 0.4 else None
    order = random.permutation(rows)
    return Case(X[order], y[order], coords[order], groups, random.choice([0, 1, 3, 5, 8]))


def belt(rows=150, positives=15, seed=0):
    """Features, labels and coordinates in metres, with a moderate signal."""
    random = np.random.default_rng(seed)
    y = (random.permutation(rows) < positives).astype(int)
    coords = random.integers(0, 50, (rows, 2)) * 1000.0 + (400_000, 7_400_000)
    return random.normal(size=(rows, 3)).round(4) + y[:, None] * [1, 0.5, 0], y, coords


def assert_same_folds(case, estimator, scorer, tolerance, fewest=2):
    """A gap that is within the reference's own error may go either way, but an exact tie may not."""
    for scheme in ("lpo", "loo"):
        route, folds, records = case.ours(estimator, scheme)
        assert route.name.startswith("fast")
        for tests, (ours, train_rows) in zip(folds, records.tolist(), strict=True):
            scores = case.refit(scorer, tests, fewest)
            assert train_rows == case.training_rows(tests).sum()
            if scores is None:
                assert ours == -1 if scheme == "lpo" else np.isnan(ours)
            elif scheme == "loo":
                assert ours == pytest.approx(scores[0], abs=tolerance, rel=tolerance)
            elif np.array_equal(*case.X[tests]) or (tolerance < 1e-11 and scores[0] == scores[1]):
                assert ours == 1
            elif abs(scores[0] - scores[1]) > tolerance * (1 + abs(scores).max()):
                assert ours == 2 * (scores[0] > scores[1])


def scores_without(model, case, held, tests, seed=0, against=None):
    """Scores of the test rows, or their leads over other rows, from the training set that lacks `held`."""
    route = choose_route(model, case.X, case.y, seed)
    assert route.name.startswith("fast")
    zones = Sites.of(case.coords, Ruler(), case.groups).zones(held, case.radius, np.array([0, len(held)]))
    zero = np.zeros(len(tests), dtype=int)
    return route.margins(Block(zones, tests, zero - 1 if against is None else against, zero, zero))
