"""`evaluate` as a whole against a scikit-learn refit loop, on real tables and on one thread each.

    uv run python benchmarks/folds.py [LEARNER...]

The refit loop is timed on a random sample of the same folds, and scaled to all of them.
"""

import sys
import time

import numpy as np
import pandas as pd
from inputs import DATA
from plain.folds import estimator, refit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import deadzone

SLOW_PAIRS = 600
LEARNERS = {
    "ridge": (estimator("ridge"), 50_000),
    "knn": (estimator("knn"), 50_000),
    "logistic": (estimator("logistic"), 50_000),
    "svm": (estimator("svm"), 50_000),
    "forest": (estimator("forest"), SLOW_PAIRS),
    "ensemble": (deadzone.EnsembleClassifier(), SLOW_PAIRS),
    "extra-trees": (estimator("extra-trees"), SLOW_PAIRS),
    "kernel-ridge": (estimator("kernel-ridge"), SLOW_PAIRS),
    "scaled-ridge": (make_pipeline(StandardScaler(), estimator("ridge")), 10_000),
    "lightgbm": (estimator("lightgbm", n_jobs=1), 4),
}


def tables():
    gold = pd.read_csv(DATA / "gold" / "lapland_gold.csv")
    X = gold[[f"e{number}" for number in range(1, 8)]].to_numpy()
    yield "gold", (X, gold["gold"].to_numpy(), gold[["x", "y"]].to_numpy(float), np.arange(7) * 5000.0)
    houses = pd.read_csv(DATA / "regression" / "lucas_county.csv").sample(1000, random_state=0)
    X = houses[["yrbuilt", "TLA", "beds", "baths", "frontage", "garagesqft", "rooms", "lotsize"]].to_numpy(float)
    dear = (houses["price"] > houses["price"].quantile(0.85)).to_numpy(int)
    yield "houses", ((X - X.mean(0)) / X.std(0), dear, houses[["x", "y"]].to_numpy(), np.arange(7) * 300.0)
    soil = pd.read_csv(DATA / "gold" / "soil_permeability.csv").sample(1000, random_state=0)
    X, coords = soil.drop(columns=["x", "y", "permeability"]).iloc[:, :70].to_numpy(), soil[["x", "y"]].to_numpy(float)
    high = (soil["permeability"].rank(method="first") > 950).to_numpy(int)
    yield "soil, 70", ((X - X.mean(0)) / X.std(0).clip(1e-9), high, coords, np.arange(7) * 100.0)


def seconds_a_fold(model, table, pairs, **options):
    """Ours, after one small call that loads the compiled kernels; and the loop's."""
    X, y, coords, radii = table
    few = slice(None, None, len(y) // 140)
    deadzone.evaluate(model, X[few], np.arange(len(y[few])) % 2, coords[few], pairs=2, confidence=None)
    with threadpool_limits(1):
        began = time.perf_counter()
        result = deadzone.evaluate(model, X, y, coords, radii, pairs=pairs, confidence=None, **options)
        taken = time.perf_counter() - began
    folds = len(y) * len(radii) if options.get("scheme") == "loo" else int(result["pairs_scored"].sum())
    peer = estimator("ensemble") if isinstance(model, deadzone.EnsembleClassifier) else model
    return taken / folds, refit(peer, *table)[1]


if __name__ == "__main__":
    print(f"{'learner':13}{'table':9}{'refit, µs':>11}{'deadzone, µs':>14}{'ratio':>10}")
    for name in sys.argv[1:] or LEARNERS:
        for title, table in tables():
            ours, theirs = seconds_a_fold(LEARNERS[name][0], table, max(LEARNERS[name][1] * 7 // table[0].shape[1], 4))
            print(f"{name:13}{title:9}{theirs * 1e6:11,.0f}{ours * 1e6:14,.2f}{theirs / ours:10,.1f}", flush=True)
