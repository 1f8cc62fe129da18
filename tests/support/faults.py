"""A study of each kind of work, and runs of them with processes killed at random."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import rasterio
from affine import Affine
from scipy.ndimage import gaussian_filter
from studies import TABLE_STUDY, belt_table, finish, start, write_study

TUNING = """
kind = "regression"
samples = { table = "belt.csv", x = "x", y = "y", crs = "EPSG:3067", target = "a", features = ["b", "c"] }
tuning.trials = 5
split.folds = 3
models = [{ type = "mi-lightgbm" }]
"""
RASTERS = """
occurrences = { path = "deposits.csv", x = "x", y = "y", crs = "EPSG:3067", background = 100 }
validation = { radii = [0], schemes = ["lpo"] }
models = [{ type = "ridge" }]
[evidence]
layers = ["magnetics.tif"]
derived = [{ name = "slope", op = "gradient", layer = "magnetics" }]
"""


def validation_study(folder):
    text = TABLE_STUDY.replace('"loo"]', '"loo"]\npairs = 1500')
    return write_study(folder, '[[models]]\ntype = "forest"\nparams = { n_estimators = 600 }\n', text=text)


def tuning_study(folder):
    return write_study(folder, table=belt_table(600), text=TUNING)


def raster_study(folder):
    study, random = write_study(folder, text=RASTERS), np.random.default_rng(0)
    field = gaussian_filter(random.normal(size=(1100, 2100)), 4).astype("float32")
    place = {"crs": "EPSG:3067", "transform": Affine(50, 0, 400_000, 0, -50, 7_500_000)}
    with rasterio.open(
        folder / "magnetics.tif", "w", height=1100, width=2100, count=1, dtype="float32", **place
    ) as file:
        file.write(field, 1)
    rows, columns = random.permutation(np.argwhere(field > 0))[:15].T
    pd.DataFrame({"x": 400_025 + 50 * columns, "y": 7_499_975 - 50 * rows}).to_csv(folder / "deposits.csv")
    return study


STUDIES = {"validation": validation_study, "tuning": tuning_study, "rasters": raster_study}


def outputs(out):
    """The bytes of every output, and of the stack."""
    names = {*json.loads((out / "deadzone.json").read_text())["outputs"], "stack.zarr"}
    files = [file for name in names for file in (out / name, *(out / name).rglob("*")) if file.is_file()]
    return {str(file.relative_to(out)): file.read_bytes() for file in files}


def differences(out, expected):
    found = outputs(out)
    return sorted(name for name in found.keys() | expected.keys() if found.get(name) != expected.get(name))


def undisturbed(study, out):
    """A clean run's outputs, and the seconds that it took."""
    began = time.monotonic()
    finish(start(study, out))
    return outputs(out), time.monotonic() - began


def disturbed(study, out, seconds, seed):
    """Kill the driver or a worker twice, at random moments within `seconds`. Gives the kills that landed."""
    random, kills = np.random.default_rng(seed), []
    process = start(study, out, "--workers", random.integers(1, 3))
    for _ in range(2):
        victim = random.choice(["driver", "everything", "worker", "worker"])
        with suppress(subprocess.TimeoutExpired):
            process.wait(random.uniform(0.1, 0.9) * seconds / (1 + len(kills)))
        if process.poll() is not None:
            break
        workers = workers_of(process)
        if victim == "worker" and workers:
            with suppress(psutil.NoSuchProcess):
                workers[random.integers(len(workers))].kill()
                kills.append("worker")
            continue
        (os.killpg if victim == "everything" else os.kill)(process.pid, signal.SIGKILL)
        process.wait()
        kills.append("driver")
        process = start(study, out, "--workers", random.integers(1, 3))
    finish(process)
    if not kills:  # it ended sooner than the clean run, which tests nothing
        shutil.rmtree(out)
        return disturbed(study, out, seconds / 2, seed)
    return kills


def workers_of(process):
    """They are forked from a child of the driver."""
    with suppress(psutil.Error):
        return [worker for child in psutil.Process(process.pid).children() for worker in child.children()]
