"""All seven models on the four tables, over several seeds. It resumes where it stopped.

python benchmarks/regression_models.py runs/models [--workers N] [--full]
"""

import argparse
from itertools import product
from pathlib import Path

import pandas as pd
from regression_tables import TABLES

import deadzone

MODELS = ("lightgbm", "mi-lightgbm", "xgboost", "mi-xgboost", "gpr", "pe-gnn", "kriging-boost")
SEEDS = (0, 1, 2)
# Unless --full: each of the baselines' epochs on a large table holds many batches.
FEWER_EPOCHS = {"lucas_county": (30, 100), "baja_bathymetry": (10, 40)}


def study_text(table, seed, full):
    trials = 40 if full else 6 if table.large else 20
    params = {}
    if table.large and not full:
        gpr, gnn = FEWER_EPOCHS[table.name]
        params = {"gpr": f"epochs = {gpr}", "pe-gnn": f"epochs = {gnn}, moran_weight = 0.25, embedding_size = 64"}
    models = "".join(f'[[models]]\ntype = "{model}"\nparams = {{ {params.get(model, "")} }}\n' for model in MODELS)
    rest = f'transform = "none"\n[split]\ncolumn = "split"\n[tuning]\ntrials = {trials}\n'
    return f'kind = "regression"\nseed = {seed}\n{table.samples_section()}{rest}{models}'


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--full", action="store_true", help="40 trials and the paper's epochs everywhere")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    found = []
    for seed, table in product(SEEDS, TABLES.values()):
        run = options.folder / f"{table.name}-{seed}"
        run.with_suffix(".toml").write_text(study_text(table, seed, options.full))
        deadzone.run(run.with_suffix(".toml"), run, workers=options.workers)
        found.append(pd.read_csv(run / "metrics.csv").query("split == 'test'").assign(table=table.name, seed=seed))
    scores = pd.concat(found).drop(columns="split").set_index(["table", "model", "seed"])
    spread = scores.groupby(["table", "model"], sort=False).agg(["mean", "std"])
    print(spread.to_string(float_format="{:.5g}".format))
    for booster in ("lightgbm", "xgboost"):
        change = scores.xs(f"mi-{booster}", level="model") / scores.xs(booster, level="model") - 1
        print(f"\nChange from the Moran loss with {booster}, in %")
        print((100 * change[["rmse", "moran_i"]]).unstack().round(1).to_string())


if __name__ == "__main__":
    main()
