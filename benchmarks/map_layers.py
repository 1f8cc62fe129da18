"""Every derived-layer op beside its plain script, on 1 and 10 million cells. Run as `maps.py FOLDER layers`.

Times are CPU seconds on one thread. Both sides read the vector file, and take and give rasters in memory. The
features grow with the area. The last column is the mean gap between the two answers, in standard deviations
of the layer: a script that works on burnt cells is quick but not exact.
"""

import math
import time
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import geopandas
import numpy as np
import shapely
from maps import HOME, terrain
from rasterio.features import rasterize
from rasterio.transform import from_origin
from scipy import ndimage, signal, spatial
from threadpoolctl import threadpool_limits

from deadzone.tasks.evidence.grid import Grid, crs_text
from deadzone.workflows.mapping.operation import Context
from deadzone.workflows.mapping.settings import OPERATIONS
from deadzone.workflows.mapping.windows import Recipe

CELL, RADIUS, SIZES = 50, 40, (1, 10)  # metres, cells, millions of cells
DISC = np.hypot(*np.ogrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]) <= RADIUS
SETTINGS = {
    "distance": {"path": "faults.gpkg"},
    "contact-distance": {"path": "geology.gpkg", "column": "unit"},
    "line-density": {"path": "faults.gpkg", "radius": RADIUS * CELL},
    "categories": {"path": "geology.gpkg", "column": "unit"},
    "idw": {"path": "till.gpkg", "column": "gold"},
    "median-deviation": {"layer": "a", "radius": RADIUS * CELL},
    "mean": {"layer": "a", "radius": RADIUS * CELL},
    "gradient": {"layer": "a"},
    "arithmetic": {"expression": "(a - b) / (a + b + 1)"},
    "log": {"layer": "a", "offset": 1},
    "classes": {"layer": "a"},
    "fuzzy": {"layer": "a", "function": "large", "midpoint": 0.5},
    "fuzzy-overlay": {"layers": ["a", "b"], "method": "gamma"},
}
SAMPLED_CELLS = {"idw": 200_000, "median-deviation": 2000}  # on which these slow scripts are timed


@dataclass
class Scripts:
    """What a GIS user would write. `cells` picks those that a slow script computes."""

    grid: Grid
    a: np.ndarray
    b: np.ndarray

    def burn(self, shapes, **options):
        return rasterize(shapes, self.grid.shape, transform=self.grid.transform, **options)

    def distance(self, frame):
        return ndimage.distance_transform_edt(self.burn(frame.geometry, dtype="uint8") == 0, CELL)

    def contact_distance(self, frame):
        rim = shapely.box(*frame.total_bounds).boundary
        return self.distance(frame.dissolve("unit").boundary.difference(rim))

    def line_density(self, frame):
        metres = self.burn(frame.geometry, dtype="float32")
        metres *= frame.clip(self.grid.bounds).length.sum() / metres.sum()
        return 1000 * signal.fftconvolve(metres, DISC.astype(np.float32), "same") / (np.pi * (RADIUS * CELL) ** 2)

    def categories(self, frame):
        return self.burn(zip(frame.geometry, frame["unit"], strict=True), dtype="int16")

    def idw(self, frame, cells):
        metres, rows = spatial.KDTree(frame.get_coordinates()).query(self.grid.xy(*cells), 12)
        return np.average(frame["gold"].to_numpy()[rows], axis=1, weights=metres**-2)

    def median_deviation(self, cells):
        windows = np.lib.stride_tricks.sliding_window_view(self.a, DISC.shape)
        return self.a[cells] - np.median(windows[cells[0] - RADIUS, cells[1] - RADIUS][:, DISC], axis=1)

    def mean(self):
        known = np.isfinite(self.a)
        total, count = (signal.fftconvolve(v, DISC, "same") for v in (np.nan_to_num(self.a), known.astype(np.float32)))
        return total / count

    def gradient(self):
        return np.hypot(*np.gradient(self.a, CELL))

    def arithmetic(self):
        return (self.a - self.b) / (self.a + self.b + 1)

    def log(self):
        return np.log10(self.a + 1)

    def classes(self):
        return np.digitize(self.a, np.nanquantile(self.a, np.arange(1, 10) / 10), right=True) + 1

    def fuzzy(self):
        return 1 / (1 + (self.a / 0.5) ** -5)

    def fuzzy_overlay(self):
        return (1 - (1 - self.a) * (1 - self.b)) ** 0.9 * (self.a * self.b) ** 0.1


def generate(folder, millions):
    """For each million cells: 250 faults, 300 polygons of 20 units with a vertex every 100 m, and 600 samples."""
    side, random = math.isqrt(millions * 10**6), np.random.default_rng(0)
    grid = Grid(crs_text(HOME), from_origin(350_000, 7_600_000, CELL, CELL), (side, side))
    places = partial(random.uniform, grid.bounds[:2], grid.bounds[2:])
    faults = places((250 * millions, 1, 2)) + np.cumsum(random.normal(0, 300, (250 * millions, 20, 2)), axis=1)
    box = shapely.box(*grid.bounds)
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(places((300 * millions, 2))), extend_to=box))
    units = shapely.segmentize(shapely.intersection(cells, box), 100)
    edge = np.reshape(grid.bounds, (2, 1, 2))
    units = shapely.transform(
        units,
        lambda xy: (xy + 60 * np.sin(xy[:, ::-1] / 150) * (np.abs(xy - edge).min(axis=0) / 2000).clip(max=1)).round(2),
    )
    for name, shapes, columns in (
        ("faults", shapely.linestrings(faults), {}),
        ("geology", shapely.make_valid(units, method="structure"), {"unit": random.integers(1, 21, len(units))}),
        ("till", shapely.points(places((600 * millions, 2))), {"gold": random.random(600 * millions)}),
    ):
        geopandas.GeoDataFrame(columns, geometry=shapes, crs=HOME).to_file(folder / f"{name}.gpkg")
    fields = (terrain(*[np.arange(1, side + 1) * CELL] * 2, seed) for seed in (0, 1))
    return Scripts(grid, *(0.01 + 0.98 * (field - field.min()) / np.ptp(field) for field in fields))


def ours(op, settings, scripts, padded):
    """As a run does it: the op's recipe, tile by tile. Gives the tiles by their windows."""
    grid, operation = scripts.grid, OPERATIONS[op].model_validate({"name": "out", "op": op, **settings})
    selections = {"out": operation.select(None)} if "path" in settings else {}
    recipe = operation.recipe(Context(grid, {name: Recipe(name, name, None) for name in padded}, selections, False))

    def read(name, rows, cols, halo=(0, 0)):
        spans = zip((rows, cols), halo, strict=True)
        return padded[name][tuple(slice(span.start + RADIUS - rim, span.stop + RADIUS + rim) for span, rim in spans)]

    tally = {"cells": grid.size, "lowest": 0.01, "highest": 0.99}
    layers = [SimpleNamespace(chunks=SimpleNamespace(read=partial(read, name)), **tally) for name in recipe.inputs]
    settled = recipe.settle(*layers) if recipe.settle else {}
    out = np.empty(grid.shape, np.float32)
    for window in grid.windows(*recipe.window):
        inputs = (read(name, *window, recipe.halo) for name in recipe.inputs)
        out[window] = recipe.compute(grid, window, *inputs, **settled)
    return out


def plain(op, settings, scripts, *cells):
    frames = [geopandas.read_file(settings["path"])] if "path" in settings else []
    return getattr(scripts, op.replace("-", "_"))(*frames, *cells)


def timed(function, repeats):
    """The least of some repeats, the first of which may compile."""
    least = math.inf
    for _ in range(repeats):
        began = time.process_time()
        result = function()
        least = min(least, time.process_time() - began)
    return least, result


def compare(op, folder, scripts, padded, repeats):
    settings = {key: str(folder / value) if key == "path" else value for key, value in SETTINGS[op].items()}
    seconds, values = timed(partial(ours, op, settings, scripts, padded), repeats)
    count, side = SAMPLED_CELLS.get(op), scripts.grid.shape[0]
    cells = [tuple(line + RADIUS for line in np.divmod(np.arange(count), side - 2 * RADIUS))] if count else []
    peer, expected = timed(partial(plain, op, settings, scripts, *cells), repeats)
    gap = np.abs(values[cells[0] if count else ...] - expected).mean() / values.std()
    return seconds, peer * (side**2 / count if count else 1), gap


def main(folder, chosen=()):
    assert SETTINGS.keys() == OPERATIONS.keys()
    found = {op: [] for op in chosen or SETTINGS}
    folder.mkdir(parents=True, exist_ok=True)
    for millions in SIZES:
        scripts = generate(folder, millions)
        padded = {name: np.pad(getattr(scripts, name), RADIUS, constant_values=np.nan) for name in "ab"}
        with threadpool_limits(1):
            for op, rows in found.items():
                rows.append(compare(op, folder, scripts, padded, 2 if millions == SIZES[0] else 1))
    print(f"{'':17}" + "".join(f"{f'{size} M: ours':>12}  script   ratio" for size in SIZES) + "  growth     gap")
    for op, rows in sorted(found.items(), key=lambda item: min(peer / own for own, peer, _ in item[1])):
        cells = "".join(f"{own:12.3f}{peer:8.3f}{peer / own:8.2f}" for own, peer, _ in rows)
        print(f"{op:17}{cells}{rows[-1][0] / rows[0][0]:8.1f}{rows[0][2]:8.0e}")
