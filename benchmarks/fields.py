"""Real fields whose truth is known everywhere, and three ways to sample them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import rasterio
from inputs import DATA
from scipy.spatial import KDTree

KINDS = ("random", "clustered", "lines")
FIELDS = ("elev", "slope", "bathymetry")
ROWS, CLUSTERS, LINES = 700, 25, 7


@dataclass(frozen=True)
class Field:
    """A row for each place. The table's first two columns are x and y in metres, and its last is the target."""

    table: pd.DataFrame

    @property
    def xy(self):
        return self.table[["x", "y"]].to_numpy()

    def sample(self, kind, seed, rows=ROWS):
        random, xy = np.random.default_rng([KINDS.index(kind), seed]), self.xy
        if kind == "random":
            return self.table.iloc[random.choice(len(xy), rows, replace=False)]
        side = np.sqrt(np.prod(np.ptp(xy, axis=0)))
        if kind == "clustered":
            centres = xy[random.choice(len(xy), CLUSTERS, replace=False)]
            places = np.repeat(centres, rows // CLUSTERS, axis=0)
            places = places + random.normal(0, side / 80, places.shape)
            return self.table.iloc[np.unique(KDTree(xy).query(places)[1])]
        angle = random.uniform(0, np.pi)
        across = xy @ [np.cos(angle), np.sin(angle)]
        lines = np.quantile(across, (np.arange(LINES) + random.uniform(0.2, 0.8, LINES)) / LINES)
        nearest = np.argsort(np.abs(across[:, None] - lines).min(axis=1))[: 2 * rows]
        return self.table.iloc[random.choice(nearest, rows, replace=False)]


@cache
def field(name):
    """A band of Ecuador's terrain, with the other bands as features; or the bathymetry, evenly thinned."""
    if name == "bathymetry":
        table = pd.read_csv(DATA / "regression/baja_bathymetry.csv")
        lon, lat = table.iloc[:, 0], table.iloc[:, 1]
        places = pd.DataFrame({"x": 111_195 * (lon - 250) * np.cos(np.radians(lat)), "y": 111_195 * (lat - 25)})
        return Field(places.assign(target=table["bathymetry_m"])[~(places // 3000).duplicated()])
    with rasterio.open(DATA / "ecuador/ta.tif") as file:
        bands = dict(zip(file.descriptions, file.read(masked=True).filled(np.nan).reshape(file.count, -1), strict=True))
        x, y = file.xy(*np.indices(file.shape).reshape(2, -1))
    target = bands.pop(name)
    return Field(pd.DataFrame({"x": x, "y": y, **bands, "target": target}).dropna().astype(float))
