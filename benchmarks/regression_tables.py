"""The four tables of ../shared/data/regression, as the regression benchmarks use them."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass(frozen=True)
class Table:
    name: str
    coords: tuple[str, str]
    crs: str
    target: str
    unused: tuple[str, ...] = ()
    large: bool = False

    @property
    def path(self):
        return SHARED / "data" / "regression" / f"{self.name}.csv"

    def parts(self):
        """(X, y) of the training, the validation and the test rows."""
        frame = pd.read_csv(self.path)
        X = frame.drop(columns=[self.target, "split", *self.unused])
        X = X.astype(dict.fromkeys(X.select_dtypes("str"), "category"))
        rows = [frame["split"] == part for part in ("train", "validation", "test")]
        return [(X[part], frame.loc[part, self.target].to_numpy(float)) for part in rows]

    def samples_section(self):
        features = list(self.parts()[0][0].columns)
        keys = {"table": str(self.path), "x": self.coords[0], "y": self.coords[1], "crs": self.crs}
        keys |= {"target": self.target, "features": features}
        return "[samples]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


TABLES = {
    table.name: table
    for table in [
        Table("air_temperature", ("Lon", "Lat"), "EPSG:4326", "meanT"),
        Table("election", ("x", "y"), "EPSG:4326", "gop_2016"),
        Table("lucas_county", ("x", "y"), "EPSG:2834", "log_price", ("price", "sale_date", "avalue"), large=True),
        Table("baja_bathymetry", ("longitude", "latitude"), "EPSG:4326", "bathymetry_m", large=True),
    ]
}


def rmse(predicted, truth):
    return float(np.sqrt(np.mean((predicted - truth) ** 2)))


def cpu_seconds(function, *arguments):
    """The function's result, and its CPU time."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start
