"""How often a regression's findings are wrong, and how much its R² moves with the seed.

uv run python benchmarks/regression_findings.py noise COUNT    # a target of pure noise, and two equal models
uv run python benchmarks/regression_findings.py seeds COUNT    # default studies of 150 rows
"""

import sys
import tempfile

import numpy as np
import pandas as pd
from fields import KINDS, field

import deadzone
from deadzone.deploy.local import local_workers

FALSE_OF_NOISE = ("clearly better", "on average, across", "hold only", "cluster in space", "consistently too", "drift")
TWINS = [
    {"name": name, "type": "extra-trees", "params": {"n_estimators": 10}, "features": [name]}
    for name in ("one", "other")
]


def run(table, client, **keys):
    samples = {"table": table, "x": "x", "y": "y", "crs": "local", "target": "target"}
    with tempfile.TemporaryDirectory() as out:
        return deadzone.run({"kind": "regression", "samples": samples} | keys, out, client=client, progress=False)


def noise(count, client):
    found = []
    for seed in range(count):
        table, random = field("slope").sample(KINDS[seed % 3], seed, 200)[["x", "y"]], np.random.default_rng(seed)
        table = table.assign(**{name: random.normal(size=len(table)) for name in ("one", "other", "target")})
        said = " ".join(run(table, client, models=TWINS, seed=seed).findings)
        found.append({words: words in said for words in (*FALSE_OF_NOISE, "no model beats chance")})
    print(pd.DataFrame(found).sum().to_string(), f"\nof {count} studies")


def seeds(count, client):
    for name, kind in ("slope", "random"), ("slope", "clustered"), ("elev", "clustered"):
        table = field(name).sample(kind, 0, 150)
        scores = pd.DataFrame(
            run(table, client, seed=seed)["r2"].sel(split="test").to_series() for seed in range(count)
        )
        print(name, kind, scores.agg(["min", "max"]).round(3), sep="\n")


if __name__ == "__main__":
    with local_workers() as workers:
        {"noise": noise, "seeds": seeds}[sys.argv[1]](int(sys.argv[2]), workers.client)
