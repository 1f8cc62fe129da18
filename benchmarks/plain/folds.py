"""Leave-pair-out by refitting."""

import time
from importlib import import_module

import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

BALANCED = {"class_weight": "balanced"}
TYPES = {
    "ridge": ("sklearn.linear_model", "RidgeClassifier", {}),
    "knn": ("sklearn.neighbors", "KNeighborsClassifier", {"n_neighbors": 10}),
    "logistic": ("sklearn.linear_model", "LogisticRegression", BALANCED),
    "svm": ("sklearn.svm", "LinearSVC", BALANCED),
    "forest": ("sklearn.ensemble", "RandomForestClassifier", {}),
    "extra-trees": ("sklearn.ensemble", "ExtraTreesClassifier", {}),
    "kernel-ridge": ("sklearn.kernel_ridge", "KernelRidge", {"kernel": "rbf"}),
    "ensemble": ("plain.members", "Members", {}),
    "lightgbm": ("lightgbm", "LGBMClassifier", {"verbose": -1}),
    "xgboost": ("xgboost", "XGBClassifier", {}),
}


def estimator(kind, **settings):
    module, name, usual = TYPES[kind]
    return getattr(import_module(module), name)(**usual | settings)


def scores(model, X):
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)


def refit(model, X, y, coords, radii, budget=0.5):
    """Random folds for about `budget` seconds, on one thread: their outcomes by radius, and the seconds of one."""
    random, outcomes, began = np.random.default_rng(0), [], time.perf_counter()
    positives, negatives = np.flatnonzero(y == 1), np.flatnonzero(y == 0)
    with threadpool_limits(1):
        while time.perf_counter() - began < budget:
            for radius in radii:
                i, j = positives[random.integers(len(positives))], negatives[random.integers(len(negatives))]
                train = (np.hypot(*(coords - coords[i]).T) > radius) & (np.hypot(*(coords - coords[j]).T) > radius)
                higher, lower = scores(clone(model).fit(X[train], y[train]), X[[i, j]])
                outcomes.append((np.sign(higher - lower) + 1) / 2)
    return np.reshape(outcomes, (-1, len(radii))), (time.perf_counter() - began) / len(outcomes)


def study(out, table, kind, radii, pairs):
    """From a CSV file to a table and a figure of AUC by radius."""
    from matplotlib.figure import Figure

    X = pd.read_csv(table)
    y, coords = X.pop("label").to_numpy(), np.column_stack([X.pop("x"), X.pop("y")])
    outcomes, seconds = refit(estimator(kind), X.to_numpy(), y, coords, radii)
    aucs = pd.Series(outcomes.mean(axis=0), radii)
    aucs.to_csv(out / "auc.csv")
    figure = Figure()
    figure.add_subplot().plot(aucs)
    figure.savefig(out / "auc.png", dpi=200)
    return seconds * (pairs * len(radii) - outcomes.size)
