"""The ensemble beside other models and the baselines on four real studies, at radius 0 and at a long one.

    uv run python benchmarks/default_model.py

Cloncurry, Gawler (copper) and Ecuador are as `deadzone init` drafts them.
"""

import tempfile
import tomllib

import pandas as pd
from inputs import DATA

import deadzone

LONG_RADII = {"gold": 15_000, "cloncurry": 10_000, "gawler": 30_000, "ecuador": 200}
ROWS = {"gold": 1000, "cloncurry": 2250, "gawler": 2150, "ecuador": 350}
TYPES = ["ensemble", "ridge", "logistic", "forest", "balanced-forest", "weights-of-evidence"]


def study(name):
    if name == "gold":
        keys = tomllib.loads((DATA.parent / "studies/gold.toml").read_text())
        keys["samples"]["table"] = DATA / "gold/lapland_gold.csv"
    else:
        keys = tomllib.loads(deadzone.draft_study(DATA / name))
        keys["trust"] = {"applicability_cells": 0, "spread_cells": 0}
    models = [*({"type": kind} for kind in TYPES), {"type": "knn", "params": {"n_neighbors": ROWS[name] // 10}}]
    return keys | {
        "models": models,
        "validation": {"radii": [0, LONG_RADII[name]], "schemes": ["lpo"], "pairs": 10_000},
    }


if __name__ == "__main__":
    found = {}
    for name in LONG_RADII:
        with tempfile.TemporaryDirectory() as out:
            found[name] = deadzone.run(study(name), out, progress=False)["auc"].squeeze("scheme").to_pandas()
    table = pd.concat(found, axis=1)
    table["mean", ""] = table.mean(axis=1)
    print(table.round(3).to_string())
