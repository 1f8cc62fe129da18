"""How often intervals cover the truth, how wide they are, how often the paired test cries wolf, and its power.

    uv run python benchmarks/interval_coverage.py simulate FOLDER SEED ROUNDS    # any number of times, with other seeds
    uv run python benchmarks/interval_coverage.py table FOLDER

The truth is the AUC, on fresh ground, of the model fitted to all rows. Scattered samples are independent and
are scored at radius 0. Clustered deposits lie in camps, on evidence that is 70% a smooth field, and are scored
at a radius beyond that field's range. The forest and the ensemble run in every third round, on sampled pairs.

Each model meets three rivals of its own type: with other features that are as good; with one feature of seven
exchanged for one as good; and with features so much better or worse that the ideal test, which knows the true spread of
a difference, has a power of about 80%. What is left of the way to 80% is made up by shifting the differences.
"""

import json
import sys
from dataclasses import asdict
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

from deadzone import EnsembleClassifier
from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.learners.scoring import score
from deadzone.tasks.models.layer import ReadyScore
from deadzone.tasks.models.routes import choose_route
from deadzone.tasks.validation.folds import Pairs
from deadzone.tasks.validation.outcomes import PAIR_RECORD, FoldScorer, pair_outcomes
from deadzone.tasks.validation.uncertainty import PairDesign, Spread, auc_interval, difference_interval
from deadzone.tasks.validation.zones import Sites

SIZES = [(15, 300), (60, 600), (200, 1500), (15, 15), (60, 60), (200, 200)]
SIGNALS = {"none": 0.5, "weak": 0.72, "strong": 0.92}  # the best possible AUC
SIDE, RADIUS, FEATURES = 128, 12.0, 7
FRESH = 20  # samples of each class that measure the truth, for each deposit
CASES = [
    *product(SIZES, SIGNALS, ["scattered", "camps of 3"]),
    *product([(60, 600)], SIGNALS, ["camps of 10"]),
]


def world(random, deposits, negatives, layout):
    """Three sets of features, as yet without a signal."""
    labels = np.arange(deposits + negatives) < deposits
    coords, X = random.uniform(0, SIDE, (len(labels), 2)), random.normal(size=(len(labels), 3 * FEATURES))
    if layout != "scattered":
        camps = random.uniform(0, SIDE, (deposits // int(layout.split()[-1]), 2))
        coords[:deposits] = (random.choice(camps, deposits) + random.normal(0, 1.5, (deposits, 2))) % SIDE
        noise = random.standard_normal((3 * FEATURES, SIDE, SIDE), dtype=np.float32)
        fields = gaussian_filter(noise, (0, 2, 2), mode="wrap") * np.sqrt(16 * np.pi)  # a variance of 1
        X = np.sqrt(0.3) * X + np.sqrt(0.7) * fields[:, *coords.astype(int).T].T
    return np.hsplit(X, 3), labels, coords


def shift_for(auc):
    return np.sqrt(2 / FEATURES) * norm.ppf(auc)


def unequal_auc(auc, sizes, layout):
    gap = 1.1 * np.sqrt(1 / sizes[0] + 1 / sizes[1]) * {"scattered": 1, "camps of 3": 1.2, "camps of 10": 1.6}[layout]
    return max(auc - 0.75 * gap, 0.5) if auc > 0.8 else min(auc + gap * (1.1 if auc == 0.5 else 0.8), 0.99)


def trial(random, sizes, signal, layout, with_costly):
    shift, radius = shift_for(SIGNALS[signal]), RADIUS * (layout != "scattered")
    (own, equal, unequal), labels, coords = world(random, *sizes, layout)
    own, equal = own + shift * labels[:, None], equal + shift * labels[:, None]
    unequal = unequal + shift_for(unequal_auc(SIGNALS[signal], sizes, layout)) * labels[:, None]
    tables = {"own": own, "equal": equal, "similar": np.column_stack([own[:, 1:], equal[:, 0]]), "unequal": unequal}
    fresh = random.normal(size=(2, FRESH * max(sizes[0], 40), FEATURES)) + np.array([shift, 0])[:, None, None]
    models = {
        "ready map": ReadyScore(),
        "ridge": RidgeClassifier(),
        "kNN": KNeighborsClassifier(max(5, len(labels) // 10), algorithm="brute"),
    }
    costly = {"forest": RandomForestClassifier(25), "ensemble": EnsembleClassifier(40)} if with_costly else {}
    for name, model in (models | costly).items():
        seen = (lambda X: X.sum(axis=1, keepdims=True)) if name == "ready map" else np.asarray
        pairs = Pairs.of(labels, 600 if name in costly else 20_000, seed=0)
        design, sites = PairDesign(pairs, np.arange(len(labels)), coords, Ruler()), Sites.of(coords, Ruler())
        outcomes = {}
        for rival, X in tables.items():
            if rival != "similar" or name not in costly:
                records = FoldScorer(choose_route(model, seen(X), labels, 0), pairs, sites, radius)(0, pairs.size)
                outcomes[rival] = pair_outcomes(np.frombuffer(records, PAIR_RECORD))
        truth = 0.5
        if shift:
            scores = score(clone(model).fit(seen(own), labels), seen(fresh.reshape(-1, FEATURES)))
            truth = mannwhitneyu(*scores.reshape(2, -1)).statistic / fresh.shape[1] ** 2
        spreads = {rival: design.spread(each, radius) for rival, each in outcomes.items()}
        spreads |= {f"own - {rival}": design.spread(outcomes["own"] - outcomes[rival], radius) for rival in outcomes}
        about = {"model": name, "layout": layout, "signal": signal, "size": "{}:{}".format(*sizes), "truth": truth}
        yield about | {"spreads": {key: asdict(spread) for key, spread in spreads.items()}}


def simulate(folder, seed, rounds):
    random = np.random.default_rng(int(seed))
    Path(folder).mkdir(exist_ok=True)
    with Path(folder, f"{seed}.jsonl").open("w") as file:
        for turn in range(int(rounds)):
            file.writelines(json.dumps(row) + "\n" for case in CASES for row in trial(random, *case, turn % 3 == 0))
            file.flush()


def judged(row):
    """One round's interval, and each rival's difference with the margin that the test allows it."""
    spreads = {
        key: Spread(**each | {"learns": row["model"] != "ready map"}) for key, each in row.pop("spreads").items()
    }
    low, high = auc_interval(own := spreads["own"], 0.95)
    row |= {"covered": low <= row["truth"] <= high, "width": high - low, "error": own.mean - row["truth"]}
    for rival in {"equal", "similar", "unequal"} & spreads.keys():
        gaps = spreads[f"own - {rival}"]
        row[rival], row[f"{rival} margin"] = (
            gaps.mean,
            difference_interval(gaps, own, spreads[rival], 0.95)[1] - gaps.mean,
        )
    return row


def figures(rounds):
    alarms = [(rounds[rival].abs() > rounds[f"{rival} margin"]).mean() for rival in ("equal", "similar")]
    gaps = rounds["unequal"] * np.sign(rounds["unequal"].mean())
    power = (gaps - gaps.mean() + 2.8 * gaps.std() > rounds["unequal margin"]).mean()
    return pd.Series(
        {
            "coverage": 100 * rounds["covered"].mean(),
            "width": rounds["width"].mean() / (3.92 * np.sqrt(np.mean(rounds["error"] ** 2))),
            "false alarms": 100 * max(alarms),
            "power": 100 * power,
            "rounds": len(rounds),
        }
    )


def table(folder):
    lines = (line for file in sorted(Path(folder).glob("*.jsonl")) for line in file.read_text().splitlines())
    rounds = pd.DataFrame([judged(json.loads(line)) for line in lines]).dropna(subset="width")
    cases = rounds.groupby(["model", "layout", "signal", "size"], sort=False).apply(figures)
    short = pd.concat([cases["coverage"] < 93, cases["false alarms"] > 7, cases["power"] < 60], axis=1)
    print(
        cases[short.any(axis=1)].round(2).to_string(),
        f"\nOf {len(cases)} cases, these fall short:",
        short.sum(),
        sep="\n",
    )
    summary = dict.fromkeys(cases, "mean") | {"width": "median"}
    for key in "model", "layout", "signal", "size":
        print(cases.groupby(key, sort=False).agg(summary).round(2).to_string())
    print(cases.agg(summary).round(2).to_string())


if __name__ == "__main__":
    with threadpool_limits(1), sklearn.config_context(assume_finite=True):
        {"simulate": simulate, "table": table}[sys.argv[1]](*sys.argv[2:])
