"""A synthetic gold belt as the files that a geologist would have, and a study of it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from deadzone.storage.exports import write_csv
from deadzone.storage.rasters.cog import write_cog
from deadzone.storage.vectors import write_geopackage
from deadzone.tasks.evidence.extent import grid_over, shared_bounds
from deadzone.tasks.evidence.grid import crs_text, reproject
from deadzone.tasks.mapping.belt import Belt, generate_belt

SEED = 3
DETECTION_LIMIT = 0.5
STUDY = """\
# A synthetic gold belt: three grids in three CRSs, faults, a geology map, till samples and 30 deposits.
kind = "prospectivity"
seed = 0

[evidence]
layers = ["magnetics.tif", "resistivity.tif", "gravity.tif"]
exclude = ["magnetics", "resistivity", "gravity", "till_au", "near_shear", "gold_in_till"]  # steps, not features

[[evidence.derived]]
name = "magnetic_anomaly"
op = "median-deviation"
layer = "magnetics"
radius = "4 km"

[[evidence.derived]]
name = "log_resistivity"
op = "log"
layer = "resistivity"

[[evidence.derived]]
name = "gravity_gradient"
op = "gradient"
layer = "gravity"

[[evidence.derived]]
name = "shear_distance"
op = "distance"
path = "faults.gpkg"
where = "kind = 'shear zone'"

[[evidence.derived]]
name = "contact_distance"
op = "contact-distance"
path = "geology.gpkg"
column = "unit"
between = [["basalt", "komatiite"], ["sediment"]]

[[evidence.derived]]
name = "geology"
op = "categories"
path = "geology.gpkg"
column = "unit"

[[evidence.derived]]
name = "till_au"
op = "idw"
path = "till.csv"
x = "easting"
y = "northing"
crs = "EPSG:3067"
column = "au_ppb"  # "<0.5" counts as 0.25

[[evidence.derived]]
name = "log_till_au"
op = "log"
layer = "till_au"

# A map from knowledge alone, scored beside the fitted models.
[[evidence.derived]]
name = "near_shear"
op = "fuzzy"
layer = "shear_distance"
function = "small"
midpoint = 3000
spread = 2

[[evidence.derived]]
name = "gold_in_till"
op = "fuzzy"
layer = "till_au"
function = "large"
midpoint = 1.5
spread = 2

[[evidence.derived]]
name = "expert"
op = "fuzzy-overlay"
layers = ["near_shear", "gold_in_till"]
method = "gamma"

[occurrences]
path = "deposits.csv"
x = "lon"
y = "lat"
crs = "EPSG:4326"

[validation]
radii = [0, "2 km", "5 km", "10 km", "15 km"]

[[models]]
type = "ensemble"

[[models]]
type = "logistic"

[[models]]
name = "expert"
type = "layer"
features = ["expert"]
"""


def write_demo(folder: Path) -> Path:
    """Fill a new folder, and give the study's path."""
    belt = generate_belt(SEED)
    lon, lat = reproject(belt.deposits, belt.grid.crs, "EPSG:4326").round(6).T
    deposits = pd.DataFrame({"name": [f"Deposit {number + 1}" for number in range(len(lon))], "lon": lon, "lat": lat})
    faults = pd.DataFrame({"kind": np.where(belt.major, "shear zone", "fault"), "geometry": belt.faults})
    geology = pd.DataFrame({"unit": belt.units, "geometry": belt.polygons})
    writers: dict[str, Callable[[Path], object]] = {
        "magnetics.tif": partial(_write_grid, belt, "EPSG:3067", (200, 200)),
        "resistivity.tif": partial(_write_grid, belt, "EPSG:32634", (250, 250)),
        "gravity.tif": partial(_write_grid, belt, "EPSG:4326", (0.0125, 0.005)),
        "faults.gpkg": lambda path: write_geopackage(path, {"faults": faults}, belt.grid.crs),
        "geology.gpkg": lambda path: write_geopackage(path, {"geology": geology}, belt.grid.crs),
        "till.csv": partial(write_csv, _till(belt)),
        "deposits.csv": partial(write_csv, deposits),
        "study.toml": lambda path: path.write_text(STUDY, "utf-8"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, write in writers.items():
        write(folder / name)
    return folder / "study.toml"


def _write_grid(belt: Belt, crs: str, steps: tuple[float, float], path: Path) -> None:
    grid = grid_over(shared_bounds({"belt": belt.grid}, crs_text(crs)), crs_text(crs), steps)
    xy = belt.grid.adopt(grid.centres(grid.full_window), grid.crs)
    values = belt.at(path.stem, xy)
    if path.stem == "gravity":  # as in Lapland, this survey leaves a corner out
        values[np.linalg.norm(xy - belt.grid.bounds[2:], axis=-1) < 9000] = np.nan
    write_cog(path, grid.crs, grid.transform, grid.shape, [path.stem], [(grid.full_window, [values])])


def _till(belt: Belt) -> pd.DataFrame:
    generator = np.random.default_rng(SEED)
    west, south, east, north = belt.grid.bounds
    xy = generator.uniform((west, south), (east, north), (1000, 2)).round().astype(int)
    gold, copper = (belt.at(field, xy) * generator.lognormal(0, 0.3, len(xy)) for field in ("gold", "copper"))
    assays = np.where(gold < DETECTION_LIMIT, f"<{DETECTION_LIMIT}", gold.round(1).astype(str))
    return pd.DataFrame({"easting": xy[:, 0], "northing": xy[:, 1], "au_ppb": assays, "cu_ppm": copper.round(1)})
