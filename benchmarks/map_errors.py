"""Whether a regression study reports the error of its map, on fields whose truth is known everywhere.

    uv run python benchmarks/map_errors.py simulate FILE ROUNDS    # each round is three fields by three designs
    uv run python benchmarks/map_errors.py table FILE

Ordinary kriging is scikit-learn's Gaussian process on the coordinates, with a nugget and two Matérn parts.
"""

import sys
import tempfile
import warnings
from itertools import product

import numpy as np
import pandas as pd
from fields import FIELDS, KINDS, field
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from threadpoolctl import threadpool_limits

import deadzone
from deadzone.deploy.local import local_workers

MODELS = ("kriging-boost", "lightgbm", "extra-trees")
CELLS = 3000


def ordinary_kriging(samples, cells):
    known, new = ((each[["x", "y"]] - samples[["x", "y"]].mean()) / samples["x"].std() for each in (samples, cells))
    kernel, some = 0.3 * Matern(0.3, nu=0.5) + 0.5 * Matern(0.5, nu=1.5) + WhiteKernel(0.05), slice(None, None, 2)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        kernel = GaussianProcessRegressor(kernel, normalize_y=True).fit(known[some], samples["target"][some]).kernel_
        return (
            GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True)
            .fit(known, samples["target"])
            .predict(new)
        )


def trial(name, kind, seed, client):
    samples, cells = field(name).sample(kind, seed), field(name).table.sample(CELLS, random_state=seed)
    study = {
        "kind": "regression",
        "samples": {"table": samples, "x": "x", "y": "y", "crs": "local", "target": "target"},
        "split": {"ground": cells[["x", "y"]]},
        "models": [{"type": model} for model in MODELS],
    }
    with tempfile.TemporaryDirectory() as out:
        results = deadzone.run(study, out, client=client, progress=False)
        mapped = deadzone.predict(results, cells.drop(columns="target"), client=client, progress=False).dataset
    truth, about = cells["target"].to_numpy(), {"field": name, "design": kind, "seed": seed}
    yield about | {
        "model": "ordinary kriging",
        "true": np.sqrt(np.mean((ordinary_kriging(samples, cells) - truth) ** 2)),
    }
    for model in MODELS:
        values, low, high = (mapped[model + end].values for end in ("", "_low", "_high"))
        reported, near = results["rmse"].sel(model=model, split=["test", "near"]).values
        true, held = np.sqrt(np.mean((values - truth) ** 2)), np.mean((low <= truth) & (truth <= high))
        yield about | {"model": model, "true": true, "reported": reported, "near": near, "held": held}


def simulate(file, rounds):
    lines = []
    with local_workers(1) as workers:
        for seed, name, kind in product(range(int(rounds)), FIELDS, KINDS):
            lines += trial(name, kind, seed, workers.client)
            pd.DataFrame(lines).to_csv(file, index=False)


def table(file):
    lines = pd.read_csv(file)
    ours = lines.dropna().assign(
        reported=np.log(lines["reported"] / lines["true"]), near=np.log(lines["near"] / lines["true"])
    )
    means = ours.groupby(["design", "model"]).agg({"reported": "mean", "near": "mean", "held": "mean", "seed": "size"})
    print("Over the true RMSE, the share of the map within the bands, and the count of designs:")
    print(means.assign(reported=np.exp(means["reported"]), near=np.exp(means["near"])).round(3))
    for keys in ["design"], ["design", "field"]:
        true = lines.assign(true=np.log(lines["true"])).pivot_table("true", keys, "model")
        print("\nTrue RMSE over that of kriging boost:", np.exp(true.sub(true[MODELS[0]], axis=0)).round(2), sep="\n")


if __name__ == "__main__":
    {"simulate": simulate, "table": table}[sys.argv[1]](*sys.argv[2:])
