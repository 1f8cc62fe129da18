"""A synthetic greenstone belt, whose gold follows known rules and some that no layer shows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from scipy.ndimage import gaussian_filter, map_coordinates

from deadzone.tasks.evidence.grid import Grid, crs_text

UNITS = ("sediment", "basalt", "komatiite", "granite")
FERTILITY = (0.0, 1.5, 1.2, -1.5)


@dataclass(frozen=True)
class Belt:
    grid: Grid
    fields: dict[str, np.ndarray]  # magnetics, resistivity and gravity, and the gold and copper in till
    faults: np.ndarray
    major: np.ndarray  # which faults are shear zones
    polygons: np.ndarray
    units: np.ndarray
    deposits: np.ndarray

    def at(self, field: str, xy: np.ndarray) -> np.ndarray:
        positions = np.array(self.grid.positions(xy)) - 0.5
        return np.asarray(map_coordinates(self.fields[field], positions, order=1, mode="nearest"))


def generate_belt(seed: int = 0, deposits: int = 30) -> Belt:
    """80 x 50 km in Lapland, on cells of 200 m."""
    generator = np.random.default_rng(seed)
    grid = Grid(crs_text("EPSG:3067"), Affine(200, 0, 400_000, 0, -200, 7_540_000), (250, 400))
    west, south, east, north = grid.bounds

    def field(kilometres: float) -> np.ndarray:
        smooth = gaussian_filter(
            generator.standard_normal(grid.shape), 5 * kilometres * np.array([0.7, 1.4]), mode="wrap"
        )
        return (smooth - smooth.mean()) / smooth.std()

    rocks = np.digitize(field(4) + 0.15 * field(1), [-0.6, 0.35, 0.9])
    polygons, units = _outlines(rocks, grid)
    major = np.arange(45) < 6
    starts = generator.uniform((west - 5000, south), (east - 10_000, north), (len(major), 2))
    bearings = np.where(major, generator.normal(0.15, 0.2, len(major)), generator.uniform(-1.4, 1.4, len(major)))
    bends = bearings[:, None] + np.cumsum(generator.normal(0, 0.09, (len(major), 16)), axis=1)
    steps = np.where(major, 3000, 700)[:, None, None] * np.stack([np.cos(bends), np.sin(bends)], axis=-1)
    faults = shapely.linestrings((starts[:, None] + np.cumsum(steps, axis=1)).round())
    centres = grid.centres(grid.full_window)
    from_shears = shapely.distance(shapely.points(centres), shapely.multilinestrings(faults[major]))
    fluids, camps = field(1.5), field(4)
    favour = 3.5 * np.exp(-from_shears / 2500) + np.take(FERTILITY, rocks) + 1.2 * fluids + 1.3 * camps
    chances = np.exp(favour[10:-10, 10:-10]).ravel()
    chosen = generator.choice(len(chances), deposits, replace=False, p=chances / chances.sum())
    places = centres[10:-10, 10:-10].reshape(-1, 2)[chosen] + generator.uniform(-90, 90, (deposits, 2))
    fields = {
        "magnetics": gaussian_filter(np.take([0.0, 180, 420, 60], rocks), 1.5)
        - 50 * fluids
        + 90 * field(0.4)
        + 150 * field(9),
        "resistivity": 10 ** (3.3 - 0.18 * fluids - 0.3 * np.exp(-from_shears / 800) + 0.3 * field(0.6)),
        "gravity": gaussian_filter(np.take([-4.0, 9, 14, -12], rocks), 9) + 2 * field(3),
        "gold": np.exp(0.5 * fluids + 0.5 * field(1)),
        "copper": 35 * np.exp(0.3 * fluids + 0.4 * field(2)),
    }
    return Belt(grid, fields, faults, major, polygons, units, places)


def _outlines(rocks: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    from rasterio.features import shapes

    polygons, codes = zip(*shapes(rocks.astype(np.uint8), transform=grid.transform), strict=True)
    return np.array([shapely.geometry.shape(polygon) for polygon in polygons]), np.take(UNITS, np.array(codes, int))
