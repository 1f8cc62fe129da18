"""How often intervals cover the truth, how wide they are, and how often the paired test cries wolf.

    uv run python benchmarks/interval_coverage.py simulate FOLDER SEED ROUNDS    # any number of times, with other seeds
    uv run python benchmarks/interval_coverage.py table FOLDER

The truth is the AUC, on fresh ground, of the model fitted to all rows. Scattered samples are independent and
are scored at radius 0. Clustered deposits lie in camps, on evidence that is 70% a smooth field, and are scored
at a radius beyond that field's range. The forest, the dearest, runs in every fourth round on sampled pairs.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from scipy.ndimage import gaussian_filter
from scipy.stats import mannwhitneyu, norm
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.learners.scoring import score
from deadzone.tasks.models.routes import choose_route
from deadzone.tasks.validation.folds import Pairs
from deadzone.tasks.validation.outcomes import PAIR_RECORD, FoldScorer, pair_outcomes
from deadzone.tasks.validation.uncertainty import PairDesign, auc_interval, difference_interval
from deadzone.tasks.validation.zones import Sites

SIZES = [(15, 300), (60, 600), (200, 1500), (15, 15), (60, 60), (200, 200)]
SIGNALS = {"none": 0.5, "weak": 0.72, "strong": 0.92}  # the best possible AUC
SIDE, RADIUS, FEATURES, FRESH = 128, 12.0, 7, 800
CASES = [
    *product(SIZES, SIGNALS, ["scattered", "camps of 3"]),
    *product([(60, 600)], SIGNALS, ["camps of 10"]),
]


def world(random, deposits, negatives, shift, layout):
    """Two sets of features that are equally informative."""
    labels = np.arange(deposits + negatives) < deposits
    coords, X = random.uniform(0, SIDE, (len(labels), 2)), random.normal(size=(len(labels), 2 * FEATURES))
    if layout != "scattered":
        camps = random.uniform(0, SIDE, (deposits // int(layout.split()[-1]), 2))
        coords[:deposits] = (random.choice(camps, deposits) + random.normal(0, 1.5, (deposits, 2))) % SIDE
        noise = random.standard_normal((2 * FEATURES, SIDE, SIDE), dtype=np.float32)
        fields = gaussian_filter(noise, (0, 2, 2), mode="wrap") * np.sqrt(16 * np.pi)  # a variance of 1
        X = np.sqrt(0.3) * X + np.sqrt(0.7) * fields[:, *coords.astype(int).T].T
    return X + shift * labels[:, None], labels, coords


def trial(random, sizes, signal, layout, with_forest):
    shift, radius = np.sqrt(2 / FEATURES) * norm.ppf(SIGNALS[signal]), RADIUS * (layout != "scattered")
    X, labels, coords = world(random, *sizes, shift, layout)
    fresh = random.normal(size=(2, FRESH, FEATURES)) + np.array([shift, 0])[:, None, None]
    learners = {"ridge": RidgeClassifier(), "knn": KNeighborsClassifier(max(5, len(labels) // 10), algorithm="brute")}
    for name, model in (learners | {"forest": RandomForestClassifier(25)} if with_forest else learners).items():
        pairs = Pairs.of(labels, 600 if name == "forest" else 20_000, seed=0)
        design, sites = PairDesign(pairs, np.arange(len(labels)), coords, Ruler()), Sites.of(coords, Ruler())
        one, other = (
            pair_outcomes(np.frombuffer(FoldScorer(route, pairs, sites, radius)(0, pairs.size), PAIR_RECORD))
            for route in (choose_route(model, half, labels, 0) for half in np.hsplit(X, 2))
        )
        truth = 0.5
        if shift:
            scores = score(clone(model).fit(X[:, :FEATURES], labels), fresh.reshape(-1, FEATURES))
            truth = mannwhitneyu(*scores.reshape(2, -1)).statistic / FRESH**2
        spread = design.spread(one, radius)
        p = difference_interval(design.spread(one - other, radius), 0.95)[2]
        yield name, layout, signal, "{}:{}".format(*sizes), spread.mean, truth, *auc_interval(spread, 0.95), p


def simulate(folder, seed, rounds):
    random = np.random.default_rng(int(seed))
    rows = [row for turn in range(int(rounds)) for case in CASES for row in trial(random, *case, turn % 4 == 0)]
    Path(folder).mkdir(exist_ok=True)
    columns = ["model", "layout", "signal", "size", "auc", "truth", "low", "high", "p"]
    pd.DataFrame(rows, columns=columns).to_csv(Path(folder, f"{seed}.csv"), index=False)


def table(folder):
    rows = pd.concat(map(pd.read_csv, sorted(Path(folder).glob("*.csv")))).dropna(subset="low")
    rows = rows.eval("covered = low <= truth <= high\nwidth = high - low\nerror = (auc - truth) ** 2")
    rows["alarm"] = (rows["p"] < 0.05).where(rows["p"].notna()).astype(float)
    for keys in ["model", "layout", "signal", "size"], ["model", "layout"]:
        cells = rows.groupby(keys, sort=False)[["covered", "width", "error", "alarm"]].mean()
        text = cells.apply(
            lambda c: f"{100 * c.covered:.0f} / {c.width / (3.92 * c.error**0.5):.2f} / {100 * c.alarm:.0f}", axis=1
        )
        print(
            (
                text.unstack("size", sort=False).sort_index(level=[0, 1], sort_remaining=False)
                if "size" in keys
                else text
            ).to_string()
        )
    print("Coverage in % / width over the ideal / false alarms in %. Rounds of each case:")
    print(rows.groupby(["model", "layout", "signal", "size"]).size().groupby("model").max().to_string())


if __name__ == "__main__":
    with threadpool_limits(1), sklearn.config_context(assume_finite=True):
        {"simulate": simulate, "table": table}[sys.argv[1]](*sys.argv[2:])
