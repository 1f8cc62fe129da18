"""What a user with no settings waits for: `deadzone run` on 250,000 cells, beside what `deadzone check` foretold.

uv run python benchmarks/default_study.py [FOLDER]
"""

import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from inputs import HOME, NORTH, WEST, terrain, write_study
from rasterio.transform import from_origin
from scipy.spatial import KDTree
from timing import launch

SIDE, CELL = 500, 200
STUDIES = [
    (30, 10, 0),
    (30, 10, 200),
    (30, 10, 900),
    (1000, 40, 0),
    (30, 10, 0, 1581),
]  # deposits, layers, rock units, cells across


def write_inputs(folder, deposits, layers, units, side=SIDE):
    """The first three layers place the deposits."""
    folder.mkdir(parents=True, exist_ok=True)
    random, steps = np.random.default_rng(deposits + units), CELL * (np.arange(side) + 0.5)
    x, y = WEST + steps, NORTH - steps
    grids = {f"layer{number}": terrain(x, y, number) for number in range(layers)}
    favour = np.exp(sum(grid / grid.std() for grid in list(grids.values())[:3])).ravel().astype(float)
    if units:
        cells = np.indices((side, side)).reshape(2, -1).T
        grids["geology"] = KDTree(random.uniform(0, side, (units, 2))).query(cells)[1].reshape(side, side) + 1
    for name, values in grids.items():
        profile = side, side, 1, HOME, from_origin(WEST, NORTH, CELL, CELL), "float32"
        with rasterio.open(folder / f"{name}.tif", "w", "GTiff", *profile) as file:
            file.write(values, 1)
    rows, cols = np.divmod(random.choice(side**2, deposits, replace=False, p=favour / favour.sum()), side)
    pd.DataFrame({"x": x[cols], "y": y[rows]}).to_csv(folder / "deposits.csv", index=False)
    return write_study(
        folder / "study.toml",
        evidence={"layers": ["*.tif"], "categorical": ["geology"] if units else []},
        occurrences={"path": "deposits.csv", "x": "x", "y": "y", "crs": HOME},
    )


def main(folder):
    for sizes in STUDIES:
        study = write_inputs(Path(folder, "-".join(map(str, sizes))), *sizes)
        foretold = re.search("Expected time.*", launch("deadzone", "check", study))[0]
        with tempfile.TemporaryDirectory() as out:
            began = time.perf_counter()
            launch("deadzone", "run", study, "--out", out)
            print(sizes, f"{time.perf_counter() - began:.1f} s.", foretold)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else scratch)
