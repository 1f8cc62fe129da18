"""A synthetic soil survey: copper grades at sample sites, with two rasters that explain a part of them."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
from affine import Affine
from scipy.ndimage import gaussian_filter

from deadzone.storage.exports import write_csv
from deadzone.storage.rasters.cog import write_cog
from deadzone.tasks.evidence.grid import Grid, crs_text

SHAPE, CELL, SITES = (120, 160), 100.0, 900
STUDY = """\
# Copper in soil, predicted from place and from two rasters. All of it is synthetic.
kind = "regression"

[samples]
table = "soil.csv"
x = "easting"
y = "northing"
crs = "EPSG:32735"
target = "copper_ppm"

[evidence]
layers = ["magnetics.tif", "elevation.tif"]
"""


def write_demo(folder: Path) -> Path:
    """Fill a new folder, and give the study's path."""
    random = np.random.default_rng(0)

    def field(cells: float) -> np.ndarray:
        smooth = gaussian_filter(random.normal(size=SHAPE), cells)
        return (smooth - smooth.mean()) / smooth.std()

    magnetics, elevation = field(3), field(12)
    unmapped = field(6)  # what only the neighbouring samples can tell
    copper = 60 + 9 * np.maximum(magnetics, 0) - 5 * elevation + 10 * unmapped
    grid = Grid(crs_text("EPSG:32735"), Affine(CELL, 0, 500_000, 0, -CELL, 8_600_000), SHAPE)
    for name, values in {"magnetics": 31_000 + 80 * magnetics, "elevation": 1200 + 40 * elevation}.items():
        write_cog(folder / f"{name}.tif", grid.crs, grid.transform, SHAPE, [name], [(grid.full_window, [values])])
    rows, cols = np.unravel_index(random.choice(copper.size, SITES, replace=False), SHAPE)
    sites = pd.DataFrame(grid.xy(rows, cols), columns=["easting", "northing"])
    write_csv(sites.assign(copper_ppm=random.normal(copper[rows, cols], 2).round(1)), folder / "soil.csv")
    (folder / "study.toml").write_text(STUDY, "utf-8")
    return folder / "study.toml"
