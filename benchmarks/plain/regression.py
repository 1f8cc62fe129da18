"""Tuning with Optuna, the Moran loss in SciPy, and diagnostics with esda."""

import warnings

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from plain import in_part

REPEATS = 10


def diagnose(out, table):
    frame = pd.read_csv(table)
    return pattern(frame["value"].to_numpy(), frame[["x", "y"]].to_numpy())


def pattern(values, coords):
    """Two of the ten repeats of the permutation test."""
    from esda import Moran, Moran_Local
    from libpysal.weights import KNN

    with warnings.catch_warnings(action="ignore"):
        Moran(values, weights := KNN(coords, 10), permutations=0)
        return in_part(lambda _: Moran_Local(values, weights, keep_simulations=False, seed=0), 1, REPEATS)


def moran_objective(y, coords, n_neighbors, moran_weight):
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    n, near = len(y), KDTree(coords).query(coords, n_neighbors + 1)[1][:, 1:]
    W = csr_array((np.full(near.size, 1 / n_neighbors), near.ravel(), np.arange(n + 1) * n_neighbors))
    back, z = W.T.tocsr(), y - y.mean()
    wanted, floor, strength = (n - 1) * z * (W @ z) / (z @ z), z @ z / 2, moran_weight * y.var()

    def objective(_, predicted):
        z = predicted - predicted.mean()
        c, lag = (n - 1) / max(z @ z, floor), W @ z
        e = c * z * lag - wanted
        u = c * (e * lag + back @ (e * z)) - (2 * c * (e @ (z * lag)) / (z @ z) * z if z @ z > floor else 0)
        return predicted - y + strength * (u - u.mean()), 1 + strength * c * c * (lag**2 + back @ z**2 / n_neighbors)

    return objective


def study(out, table, trials):
    """Optuna's loop over the very `trials` that deadzone ran, and a map of errors. A lone trial gets diagnostics."""
    from lightgbm import LGBMRegressor
    from matplotlib.figure import Figure

    frame = pd.read_csv(table)
    y, split = frame.pop("value").to_numpy(), frame.pop("split")
    train, validation, test = ((split == part).to_numpy() for part in ("train", "validation", "test"))
    coords, mean = frame[["x", "y"]].to_numpy(), y[train].mean()

    def fitted(params):
        params = {"num_leaves": min(2 ** params["max_depth"], 255), "subsample_freq": 1, "verbose": -1, **params}
        if "moran_weight" in params:
            loss = params.pop("n_neighbors"), params.pop("moran_weight")
            params["objective"] = moran_objective(y[train] - mean, coords[train], *loss)
        with threadpool_limits(1, "blas"):  # whose threads would fight LightGBM's
            return LGBMRegressor(**params).fit(frame[train], y[train] - mean)

    def error(trial):
        for name in (params := trials[trial.number]):
            trial.suggest_float(name, 0, 1)
        return np.std(fitted(params).predict(frame[validation]) + mean - y[validation])

    best = 0
    if len(trials) > 1:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        (search := optuna.create_study()).optimize(error, len(trials))
        best = search.best_trial.number
    predicted = fitted(trials[best]).predict(frame) + mean
    frame.assign(predicted=predicted).to_csv(out / "predictions.csv")
    figure = Figure()
    for axes, values in zip(figure.subplots(2), (y, np.abs(predicted - y)), strict=True):
        axes.scatter(*coords[test].T, s=2, c=values[test])
    figure.savefig(out / "clusters.png", dpi=200)
    fields = [y, abs(predicted - y)] * (len(trials) == 1)
    return sum(pattern(values[rows], coords[rows]) for values in fields for rows in (validation, test))
