"""Small studies on disk, and runs of them in other processes."""

import atexit
import os
import subprocess
import sys
import time

import pandas as pd
from plain_loop import belt

TABLE_STUDY = """
[samples]
table = "belt.csv"
x = "x"
y = "y"
crs = "EPSG:3067"
label = "gold"
features = ["a", "b", "c"]

[validation]
radii = [0, "5 km"]
schemes = ["lpo", "loo"]
baseline = false

[[models]]
name = "ridge"
type = "ridge"
"""

# Estimators that a study can name by their import path.
OWN_MODELS = """
import os
import time

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class Centroid(ClassifierMixin, BaseEstimator):
    def __init__(self, pause=0.0, fails_on=None, how="raise", random_state=None):
        self.pause, self.fails_on, self.how, self.random_state = pause, fails_on, how, random_state

    def fit(self, X, y):
        time.sleep(self.pause)
        noise = np.random.default_rng(self.random_state).normal(size=X.shape[1])
        self.direction_ = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0) + noise
        return self

    def decision_function(self, X):
        if self.fails_on is not None and np.allclose(X[:, 0], self.fails_on):
            if self.how == "raise":
                raise ArithmeticError("the rocks are too odd")
            os._exit(1)
        return X @ self.direction_
"""


def belt_table(rows=150, positives=15):
    X, y, coords = belt(rows, positives)
    return pd.DataFrame(
        {"x": coords[:, 0], "y": coords[:, 1], "gold": y, **dict(zip("abc", X.T.round(4), strict=True))}
    )


def own_model(params):
    return f'[[models]]\nname = "own"\ntype = "own_models.Centroid"\nparams = {{ {params} }}\n'


def write_study(folder, extra="", table=None, text=TABLE_STUDY):
    folder.mkdir(exist_ok=True)
    (belt_table() if table is None else table).to_csv(folder / "belt.csv", index=False)
    (folder / "own_models.py").write_text(OWN_MODELS)
    (folder / "study.toml").write_text(text + extra)
    return folder / "study.toml"


def start(study, out, *options, **environment):
    """`deadzone run` in a process group of its own, with what it prints in `.log`."""
    log = out.with_name(f"{out.name}.log")
    with log.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, "-m", "deadzone", "run", study, "--out", out, *map(str, options)],
            stdout=file,
            stderr=file,
            env={**os.environ, "PYTHONPATH": str(study.parent), **environment},
            start_new_session=True,
        )
    process.log = log
    atexit.register(process.terminate)  # after a failed test
    return process


def finish(process, status=0):
    """What a run printed, once it has ended with this status."""
    try:
        ended = process.wait(timeout=150)
    finally:
        process.kill()
    printed = process.log.read_text()
    assert ended == status, (ended, printed)
    assert "Traceback" not in printed or "Its log" in printed, printed
    return printed


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


def journalled(out):
    return sum(segment.stat().st_size for segment in out.glob("journal/*.log"))
