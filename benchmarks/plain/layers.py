"""One derived layer of each kind. Those that burn lines into cells are quick, but not exact as deadzone's are."""

from pathlib import Path

import numpy as np

from plain import in_part
from plain.maps import read_layers, write_stack

CELL, RADIUS = 50, 40  # metres, cells
DISC = np.hypot(*np.ogrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]) <= RADIUS


class Scripts:
    def __init__(self, inputs, layers):
        self.inputs, self.like, self.saved = Path(inputs), layers["layer0"], 0
        self.a, self.b = (layer.to_numpy() for layer in [*layers.values(), self.like][:2])

    def read(self, name):
        import geopandas

        return geopandas.read_file(self.inputs / f"{name}.gpkg")

    def burn(self, shapes, dtype):
        from rasterio.features import rasterize

        return rasterize(shapes, self.a.shape, transform=self.like.rio.transform(), dtype=dtype)

    def distance(self, lines=None):
        from scipy.ndimage import distance_transform_edt

        lines = self.read("faults").geometry if lines is None else lines
        return distance_transform_edt(self.burn(lines, "uint8") == 0, CELL)

    def line_density(self):
        from scipy.signal import fftconvolve

        frame = self.read("faults")
        metres = self.burn(frame.geometry, "float32")
        metres *= frame.clip(self.like.rio.bounds()).length.sum() / metres.sum()
        return 1000 * fftconvolve(metres, DISC.astype(np.float32), "same") / (np.pi * (RADIUS * CELL) ** 2)

    def categories(self):
        frame = self.read("geology")
        return self.burn(zip(frame.geometry, frame["unit"], strict=True), "int16")

    def idw(self):
        from scipy.spatial import KDTree

        frame, cells = self.read("till"), np.stack(np.meshgrid(self.like.x, self.like.y), axis=-1).reshape(-1, 2)

        def interpolate(count):
            metres, rows = KDTree(frame.get_coordinates()).query(cells[:count], 12, workers=-1)
            np.average(frame["gold"].to_numpy()[rows], axis=1, weights=metres**-2)

        return self._stand_in(interpolate, 200_000)

    def median_deviation(self):
        windows = np.lib.stride_tricks.sliding_window_view(self.a, DISC.shape)  # SciPy's filter needs gigabytes
        return self._stand_in(lambda count: np.median(windows[0, :count][:, DISC], axis=1), 1000)

    def _stand_in(self, function, cells):
        self.saved = in_part(function, cells, self.a.size)
        return self.a**2

    def arithmetic(self):
        return (self.a - self.b) / (self.a + self.b + 1)


def derive(out, inputs, files, op):
    """A stack of these files and the derived layer."""
    layers = read_layers([Path(inputs) / file for file in files])
    scripts = Scripts(inputs, layers)
    layers["derived"] = scripts.like.copy(data=getattr(scripts, op.replace("-", "_"))().astype(np.float32))
    write_stack(out, layers)
    return scripts.saved
