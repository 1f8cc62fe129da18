"""Geosoft grids, through Harmonica, which reads each one whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from affine import Affine

from deadzone.storage.rasters.raster import Raster, Read


def geosoft_rasters(path: Path) -> list[Raster]:
    values, transform = _load(path.resolve(), path.stat().st_mtime_ns)
    notes = path.with_name(f"{path.name}.xml")
    projection = ElementTree.parse(notes).find(".//{*}georeference/{*}projection") if notes.exists() else None
    code = None if projection is None else projection.get("wellknown_epsg")
    return [
        Raster(
            name=path.stem,
            path=path,
            files=(path,),
            band="1",
            crs=f"EPSG:{code}" if code else None,
            transform=transform,
            shape=values.shape,
            dtype=values.dtype,
            opener=partial(_opened, path.resolve()),
        )
    ]


@lru_cache(maxsize=1)
def _load(path: Path, modified: int) -> tuple[np.ndarray, Affine]:
    import harmonica
    import xarray as xr

    grid = harmonica.load_oasis_montaj_grid(path)
    # A rotated grid has two-dimensional coordinates; three nodes place either kind.
    x, y = (axis.transpose(*grid.dims).to_numpy() for axis in xr.broadcast(grid.easting, grid.northing))
    (across_x, down_x), (across_y, down_y) = ((z[0, 1] - z[0, 0], z[1, 0] - z[0, 0]) for z in (x, y))
    nodes = Affine(across_x, down_x, x[0, 0], across_y, down_y, y[0, 0])
    return grid.to_numpy().astype(float), nodes @ Affine.translation(-0.5, -0.5)


@contextmanager
def _opened(path: Path) -> Iterator[Read]:
    values, _ = _load(path, path.stat().st_mtime_ns)
    yield lambda rows, cols: values[rows, cols].copy()
