"""The Moran boosters beside the plain ones, and the memory of a large study.

OMP_NUM_THREADS=1 python benchmarks/regression_speed.py [boosters] [memory]
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from regression_tables import TABLES, cpu_seconds

import deadzone

LARGE_STUDY = """\
kind = "regression"
samples = { table = "large.csv", x = "x", y = "y", crs = "local", target = "height" }
tuning = { trials = 1 }
models = [{ type = "mi-lightgbm" }, { type = "mi-xgboost" }, { type = "kriging-boost" }]
"""


def boosters():
    from lightgbm import LGBMRegressor
    from xgboost import XGBRegressor

    settings = {"n_estimators": 300, "n_jobs": 1}
    pairs = [
        (deadzone.MoranLGBMRegressor, LGBMRegressor(verbose=-1, **settings)),
        (deadzone.MoranXGBRegressor, XGBRegressor(enable_categorical=True, **settings)),
    ]
    for table in TABLES.values():
        train = table.parts()[0]
        for Moran, plain in pairs:
            models = Moran(table.coords, table.crs, **settings), plain
            ours, theirs = np.min([[cpu_seconds(model.fit, *train)[1] for model in models] for _ in range(4)], axis=0)
            print(f"{table.name}, {Moran.__name__}: {ours:.3f} s against {theirs:.3f} s, {ours / theirs:.2f} times")


def memory():
    """400,000 training rows, and 170,000 more with diagnostics."""
    random = np.random.default_rng(0)
    x, y = random.uniform(0, 1e5, (2, 571_430))
    height = 50 * np.sin(x / 3000) * np.cos(y / 2000) + random.normal(size=len(x))
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame({"x": x, "y": y, "height": height}).to_csv(Path(folder) / "large.csv", index=False)
        (Path(folder) / "large.toml").write_text(LARGE_STUDY)
        subprocess.run(
            [sys.executable, "-m", "deadzone", "run", "large.toml", "--workers", "1"], cwd=folder, check=True
        )
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"Largest process {used.ru_maxrss / 2**20:.2f} GiB; CPU {used.ru_utime + used.ru_stime:.0f} s")
    seconds = cpu_seconds(deadzone.diagnose, height[:400_000], np.column_stack([x, y])[:400_000])[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"diagnose on 400,000 rows: {seconds:.1f} s, {peak / 2**20:.2f} GiB")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["boosters", "memory"]:
        {"boosters": boosters, "memory": memory}[name]()
