"""Generated tables, grids and vector files, which no kernel was tuned to."""

import json
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import rasterio
import shapely
from rasterio.transform import from_origin
from rasterio.warp import transform_bounds

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
HOME, OTHER = "EPSG:3067", "EPSG:32634"
WEST, NORTH = 350_000, 7_600_000
# As in the paper: two layers on the 50 m grid, three coarser ones, and two in another CRS.
MIXED = [(HOME, 50), (HOME, 50), (HOME, 200), (HOME, 250), (HOME, 250), (OTHER, 60), (OTHER, 100)]
PAPERS_CELLS = 3700 * 2202
# The least that a study from rasters can do beside its maps. The plain scripts do none of it.
SKELETON = {
    "occurrences": {"path": "deposits.csv", "x": "x", "y": "y", "crs": HOME},
    "validation": {"radii": [0], "pairs": 27, "schemes": ["lpo"], "baseline": False},
    "trust": {"applicability_cells": 0, "spread_cells": 0},
    "models": [{"type": "ridge"}],
}


def write_study(path, **tables):
    path.write_text("".join(f"{key} = {_toml(value)}\n" for key, value in tables.items()))
    return path


def _toml(value):
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in value.items())} }}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value, default=str)


def generated(rows, features, positives, seed):
    """Smooth fields with noise, skewed and stepped features among them, on 170 by 110 km."""
    random = np.random.default_rng(seed)
    coords = random.uniform(0, (170_000, 110_000), (rows, 2))
    X = np.sin(coords @ random.normal(0, 5e-5, (2, features)) + random.uniform(0, 7, features))
    X += random.normal(0, 0.6, X.shape)
    X[:, 0], X[:, 1] = np.exp(X[:, 0]), np.round(2 * X[:, 1])
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    signal = X @ random.normal(size=features) / np.sqrt(features) + random.normal(size=rows)
    return X, (signal >= np.sort(signal)[-positives]).astype(int), coords, np.arange(7) * 5000.0


def write_table(path, X, y, coords):
    """Gives the [samples] of a study of it."""
    pd.DataFrame(X).add_prefix("e").assign(x=coords[:, 0], y=coords[:, 1], label=y).to_csv(path, index=False)
    return {"table": path, "x": "x", "y": "y", "label": "label", "standardize": False}


def write_survey(path, rows):
    """A measured value with a spatial trend. Gives the [samples] of a study of it."""
    X, _, coords, _ = generated(rows, 7, 1, seed=7)
    random = np.random.default_rng(7)
    value = X[:, 0] + X[:, 2] * X[:, 3] + 2 * np.sin(coords / 9000).prod(axis=1) + random.normal(0, 0.5, rows)
    split = random.choice(["train", "validation", "test"], rows, p=[0.7, 0.15, 0.15])
    table = pd.DataFrame(X).add_prefix("e").assign(x=coords[:, 0], y=coords[:, 1], value=value, split=split)
    table.to_csv(path, index=False)
    return {"table": path, "x": "x", "y": "y", "target": "value"}


def terrain(x, y, seed):
    """Waves from 60 km down to 600 m, each weaker than the last, as geophysical fields have; and noise."""
    random = np.random.default_rng(seed)
    lengths = np.geomspace(60_000, 600, 48)
    across, down = (
        np.sin(np.outer(axis, 2 * np.pi * random.normal(size=48) / lengths) + random.uniform(0, 7, 48))
        for axis in (x, y)
    )
    values = (down * (lengths / 60_000) ** 0.7) @ across.T
    return (values + np.random.default_rng([seed, int(y[0])]).normal(0, 0.01, values.shape)).astype(np.float32)


def write_grids(folder, layers, cells, transform=np.asarray):
    """`layer0.tif` and so on, with these CRSs and cell sizes, and 27 deposits. Gives their bounds."""
    folder.mkdir(parents=True)
    width, height = (50 * round(side * (cells / PAPERS_CELLS) ** 0.5) for side in (3700, 2202))
    bounds = WEST, NORTH - height, WEST + width, NORTH
    for number, (crs, cell) in enumerate(layers):
        west, south, east, north = bounds if crs == HOME else transform_bounds(HOME, crs, *bounds)
        x, y = np.arange(west, east, cell), np.arange(north, south, -cell)
        grid = len(x), len(y), 1, crs, from_origin(west, north, cell, cell), "float32", -9999
        with rasterio.open(
            folder / f"layer{number}.tif", "w", "GTiff", *grid, tiled=True, compress="deflate", zlevel=1
        ) as file:
            for top in range(0, len(y), 1024):
                rows = y[top : top + 1024]
                values = transform(terrain(x, rows, number))
                if number == 3:  # like the paper's gravity, one survey leaves a corner out
                    values[np.ix_(rows < south + height / 5, x < west + width / 5)] = -9999
                file.write(values, 1, window=((top, top + len(rows)), (0, len(x))))
    places = np.random.default_rng(0).uniform(bounds[:2], bounds[2:], (27, 2))
    pd.DataFrame(places, columns=["x", "y"]).to_csv(folder / "deposits.csv", index=False)
    return bounds


def write_vectors(folder, bounds, millions):
    """For each million cells: 250 faults, 300 polygons of 20 units with a vertex every 100 m, and 600 samples."""
    random, box, edge = np.random.default_rng(0), shapely.box(*bounds), np.reshape(bounds, (2, 1, 2))
    places = partial(random.uniform, bounds[:2], bounds[2:])
    faults = places((250 * millions, 1, 2)) + np.cumsum(random.normal(0, 300, (250 * millions, 20, 2)), axis=1)
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(places((300 * millions, 2))), extend_to=box))
    units = shapely.transform(
        shapely.segmentize(shapely.intersection(cells, box), 100),
        lambda xy: (xy + 60 * np.sin(xy[:, ::-1] / 150) * (np.abs(xy - edge).min(axis=0) / 2000).clip(max=1)).round(2),
    )
    for name, shapes, columns in (
        ("faults", shapely.linestrings(faults), {}),
        ("geology", shapely.make_valid(units, method="structure"), {"unit": random.integers(1, 21, len(units))}),
        ("till", shapely.points(places((600 * millions, 2))), {"gold": random.random(600 * millions)}),
    ):
        geopandas.GeoDataFrame(columns, geometry=shapes, crs=HOME).to_file(folder / f"{name}.gpkg")
