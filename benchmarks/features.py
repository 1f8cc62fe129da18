"""Every feature at its usual size and at ten times that. Each function takes a new folder, and yields timings."""

from functools import partial

import numpy as np
import pandas as pd
import plain.folds
import plain.layers
import plain.maps
import plain.regression
from folds import LEARNERS, seconds_a_fold
from inputs import (
    HOME,
    MIXED,
    PAPERS_CELLS,
    SKELETON,
    generated,
    write_grids,
    write_study,
    write_survey,
    write_table,
    write_vectors,
)
from scipy.special import expit
from timing import Row, as_commands, in_python

import deadzone

ONE, BOTH = ["layer0.tif"], ["layer0.tif", "layer1.tif"]
DERIVED = {
    "distance": {"path": "faults.gpkg"},
    "line-density": {"path": "faults.gpkg", "radius": 2000},
    "categories": {"path": "geology.gpkg", "column": "unit"},
    "idw": {"path": "till.gpkg", "column": "gold"},
    "median-deviation": {"layer": "layer0", "radius": 2000},
    "arithmetic": {"expression": "(layer0 - layer1) / (layer0 + layer1 + 1)"},
}
FOLDED = ("ridge", "knn", "logistic", "svm", "forest", "ensemble")
GRIDS = {"0.8M cells": PAPERS_CELLS // 10, "8M cells": PAPERS_CELLS}
TUNED = ["n_estimators", "learning_rate", "colsample_bytree", "max_depth", "subsample", "n_neighbors", "moran_weight"]
PINNED = {"n_estimators": 50, "learning_rate": 0.1, "colsample_bytree": 1.0, "max_depth": 4, "subsample": 1.0}


def _run(study, out):
    return deadzone.run(study, out, progress=False)


def _running(study):
    return lambda out: ["run", study, "--out", out]


def _tables():
    """Each with the share of a learner's usual pairs that takes about as long."""
    X, y, coords, radii = usual = generated(1000, 7, 27, seed=5)
    rocks = (coords[:, 0] // 21_000 * 3 + coords[:, 1] // 40_000).astype(int)
    yield "1,000 x 7", usual, 0.5
    yield "70 features", generated(1000, 70, 27, seed=3), 0.05
    yield "one-hot", (np.column_stack([X, np.eye(rocks.max() + 1)[rocks]]), y, coords, radii), 0.1
    yield "100,000 rows", (*generated(100_000, 7, 270, seed=6)[:3], radii[[1]]), 0.04


def folds(folder, chosen):
    """A fold's time in Python; a study's from the command line."""
    for size, table, share in _tables():
        samples = write_table(folder / "table.csv", *table[:3])
        for name in filter(chosen, FOLDED):
            model, pairs = LEARNERS[name]
            pairs, radii = max(int(share * pairs), 4), table[3].tolist()
            yield Row(f"folds: {name}", size, "Python", *seconds_a_fold(model, table, pairs))
            if name in ("ridge", "ensemble") and size == "1,000 x 7":
                pairs = 4 * pairs if pairs < 1000 else pairs  # or start-up would be all that is timed
                validation = {"radii": radii, "pairs": pairs, "schemes": ["lpo"], "baseline": False}
                study = write_study(
                    folder / "study.toml", samples=samples, validation=validation, models=[{"type": name}]
                )
                script = plain.folds.study, samples["table"], name, radii, pairs
                yield as_commands(f"folds: {name}", size, _running(study), *script)


def layers(folder, chosen):
    """`build_stack`, which only Python has."""
    for millions in 1, 10:
        inputs, size = folder / str(millions), f"{millions}M cells"
        write_vectors(inputs, write_grids(inputs, [(HOME, 50)] * 2, millions * 10**6, expit), millions)
        for op in filter(chosen, DERIVED):
            files = BOTH if "layer1" in str(DERIVED[op]) else ONE
            evidence = {"layers": files, "derived": [{"name": "derived", "op": op, **DERIVED[op]}]}
            study, script = write_study(inputs / "study.toml", evidence=evidence, **SKELETON), (inputs, files, op)
            yield in_python(f"layer: {op}", size, partial(deadzone.build_stack, study), plain.layers.derive, *script)


def stack(folder, chosen):
    """Seven GeoTIFFs, five of them to be resampled."""
    for size, cells in GRIDS.items():
        write_grids(inputs := folder / size, MIXED, cells)
        study = write_study(inputs / "study.toml", evidence={"layers": ["*.tif"]}, **SKELETON)
        yield in_python("stack", size, partial(deadzone.build_stack, study), plain.maps.stack, inputs)
        yield in_python("stack, map, targets", size, partial(_run, study), plain.maps.study, inputs)
        yield as_commands("stack, map, targets", size, _running(study), plain.maps.study, inputs)


def maps(folder, chosen):
    """`predict` to one GeoTIFF, from seven layers."""
    kinds, trained = list(filter(chosen, ["ridge", "knn", "forest", "ensemble"])), folder / "run"
    for size, cells in GRIDS.items():
        write_grids(inputs := folder / size, [(HOME, 50)] * 7, cells)
        if not trained.exists():
            settings = SKELETON | {"evidence": {"layers": ["*.tif"]}, "models": [{"type": kind} for kind in kinds]}
            _run(write_study(inputs / "study.toml", **settings), trained)
        for kind in kinds:
            files, script = sorted(inputs.glob("*.tif")), (plain.maps.predict, inputs, trained / "samples.csv", kind)

            def call(out, files=files, kind=kind):
                deadzone.predict(trained, files, out / "map.tif", model=kind, progress=False)

            def command(out, files=files, kind=kind):
                return ["predict", trained, "--on", *files, "--out", out / "map.tif", "--model", kind]

            yield in_python(f"map: {kind}", size, call, *script)
            yield as_commands(f"map: {kind}", size, command, *script)


def regression(folder, chosen):
    """Studies of 12 trials, and of one small fit that leaves little but the diagnostics."""
    models = {
        "tuning: lightgbm": {"type": "lightgbm"},
        "tuning: mi-lightgbm": {"type": "mi-lightgbm", "params": {"weighted": False, "moran_loss": "mse"}},
        "diagnostics": {"type": "lightgbm", "params": PINNED},
    }
    for rows in 3000, 30_000:
        samples, size = write_survey(folder / f"{rows}.csv", rows), f"{rows:,} rows"
        for feature in filter(chosen, models):
            settings = {
                "kind": "regression",
                "samples": samples,
                "split": {"column": "split"},
                "tuning": {"trials": 12},
            }
            study, trials = write_study(folder / "study.toml", **settings, models=[models[feature]]), [PINNED]
            if feature == "diagnostics":

                def call(out, table=samples["table"]):
                    frame = pd.read_csv(table)
                    deadzone.diagnose(frame["value"], frame[["x", "y"]])

                yield in_python(feature, size, call, plain.regression.diagnose, samples["table"])
            else:
                tried = _run(study, folder / f"{feature} {rows}").path / "trials.csv"
                trials = pd.read_csv(tried).filter(TUNED).to_dict("records")
                yield in_python(feature, size, partial(_run, study), plain.regression.study, samples["table"], trials)
            yield as_commands(feature, size, _running(study), plain.regression.study, samples["table"], trials)


FAMILIES = [folds, layers, stack, maps, regression]
