"""`evaluate` as a whole against a scikit-learn refit loop, on one thread each.

    uv run python benchmarks/folds.py [--wide] [LEARNER...]

The refit loop is timed on a random sample of the same folds, and scaled to all of them.
Times are CPU seconds, after one small call that loads the compiled kernels.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import deadzone

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SLOW_PAIRS = 600
LEARNERS = {
    "ridge": (RidgeClassifier(), 50_000),
    "knn10": (KNeighborsClassifier(10), 50_000),
    "knn250": (KNeighborsClassifier(250), 50_000),
    "logistic": (LogisticRegression(class_weight="balanced"), 50_000),
    "svm": (LinearSVC(class_weight="balanced"), 50_000),
    "forest": (RandomForestClassifier(), SLOW_PAIRS),
    "extra-trees": (ExtraTreesClassifier(), SLOW_PAIRS),
    "kernel-ridge": (KernelRidge(kernel="rbf"), SLOW_PAIRS),
    "scaled-ridge": (make_pipeline(StandardScaler(), RidgeClassifier()), 10_000),
    "scaled-knn": (make_pipeline(StandardScaler(), KNeighborsClassifier(10)), 3000),
    "scaled-svm": (make_pipeline(StandardScaler(), LinearSVC(class_weight="balanced")), 10_000),
    "lightgbm": (LGBMClassifier(n_jobs=1, verbose=-1), 4),
    "xgboost": (XGBClassifier(n_jobs=1), 4),
}


def generated(rows, features, positives, seed):
    """Smooth fields with noise, skewed and stepped features among them, on 170 by 110 km."""
    random = np.random.default_rng(seed)
    coords = random.uniform(0, (170_000, 110_000), (rows, 2))
    X = np.sin(coords @ random.normal(0, 5e-5, (2, features)) + random.uniform(0, 7, features))
    X += random.normal(0, 0.6, X.shape)
    X[:, 0], X[:, 1] = np.exp(X[:, 0]), np.round(2 * X[:, 1])
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    signal = X @ random.normal(size=features) / np.sqrt(features) + random.normal(size=rows)
    return X, (signal >= np.sort(signal)[-positives]).astype(int), coords, np.arange(7) * 5000.0


def tables():
    if DATA.is_dir():
        gold = pd.read_csv(DATA / "gold" / "lapland_gold.csv")
        X = gold[[f"e{number}" for number in range(1, 8)]].to_numpy()
        yield "gold", (X, gold["gold"].to_numpy(), gold[["x", "y"]].to_numpy(float), np.arange(7) * 5000.0)
        houses = pd.read_csv(DATA / "regression" / "lucas_county.csv").sample(1000, random_state=0)
        X = houses[["yrbuilt", "TLA", "beds", "baths", "frontage", "garagesqft", "rooms", "lotsize"]].to_numpy(float)
        dear = (houses["price"] > houses["price"].quantile(0.85)).to_numpy(int)
        yield "houses", ((X - X.mean(0)) / X.std(0), dear, houses[["x", "y"]].to_numpy(), np.arange(7) * 300.0)
    yield "rare 4", generated(1100, 4, 40, seed=1)
    yield "even 10", generated(1000, 10, 500, seed=2)


def wide_tables():
    """Ten times the usual features, deposits and (twice over) samples, and one-hot geology."""
    yield "70 cols", generated(1000, 70, 27, seed=3)
    yield "270 dep", generated(2270, 7, 270, seed=4)
    X, y, coords, radii = generated(1000, 7, 27, seed=5)
    rocks = (coords[:, 0] // 21_000 * 3 + coords[:, 1] // 40_000).astype(int)
    yield "one-hot", (np.column_stack([X, np.eye(rocks.max() + 1)[rocks]]), y, coords, radii)
    X, y, coords, radii = generated(100_000, 7, 270, seed=6)
    yield "100,000", (X, y, coords, radii[[1]])


def refit_seconds(estimator, X, y, coords, radii, budget=0.7):
    """The mean time of a fold in the loop that a user would write."""
    random, folds, began = np.random.default_rng(0), 0, time.process_time()
    positives, negatives = np.flatnonzero(y == 1), np.flatnonzero(y == 0)
    while time.process_time() - began < budget:
        for radius in radii:
            i, j = positives[random.integers(len(positives))], negatives[random.integers(len(negatives))]
            train = (np.hypot(*(coords - coords[i]).T) > radius) & (np.hypot(*(coords - coords[j]).T) > radius)
            model = clone(estimator).fit(X[train], y[train])
            method = next(name for name in ("decision_function", "predict_proba", "predict") if hasattr(model, name))
            getattr(model, method)(X[[i, j]])
            folds += 1
    return (time.process_time() - began) / folds


def main(names, wide):
    print(f"{'learner':13}{'table':9}{'folds':>9}{'refit, µs':>11}{'deadzone, µs':>14}{'ratio':>10}")
    for name in names:
        estimator = LEARNERS[name][0]
        for table, (X, y, coords, radii) in wide_tables() if wide else tables():
            pairs = max(4, LEARNERS[name][1] // (30 if wide else 1))
            deadzone.evaluate(estimator, X[::7], np.arange(len(y[::7])) % 2, coords[::7], pairs=2, confidence=None)
            began = time.process_time()
            result = deadzone.evaluate(estimator, X, y, coords, radii, pairs=pairs, confidence=None)
            folds = int(result["pairs_scored"].sum())
            ours, theirs = (time.process_time() - began) / folds, refit_seconds(estimator, X, y, coords, radii)
            print(
                f"{name:13}{table:9}{folds:9,}{theirs * 1e6:11,.0f}{ours * 1e6:14,.2f}{theirs / ours:10,.1f}",
                flush=True,
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main([name for name in sys.argv[1:] if name != "--wide"] or LEARNERS, "--wide" in sys.argv)
