"""NetCDF files and Zarr stores, whose axes are labelled with coordinates."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rioxarray  # noqa: F401  (adds `.rio`)
import xarray as xr
from affine import Affine

from deadzone.errors import InputError
from deadzone.storage.rasters.raster import Raster, Read, float_type
from deadzone.storage.rasters.store import MASK, STACK_ATTRIBUTE, legend_of

X_NAMES = ("x", "lon", "long", "longitude", "easting", "east")
Y_NAMES = ("y", "lat", "latitude", "northing", "north")
MOST_BANDS = 1000
LARGEST_UNEVENNESS = 0.05  # of a cell; coordinates are often stored in single precision


def labelled_rasters(path: Path) -> list[Raster]:
    files = tuple(sorted(file for file in path.rglob("*") if file.is_file())) if path.is_dir() else (path,)
    rasters = []
    with _open(path) as dataset:
        for name, variable in dataset.data_vars.items():
            x, y = _axis(variable, X_NAMES, "X"), _axis(variable, Y_NAMES, "Y")
            if x is None or y is None or variable.dtype.kind not in "biuf":
                continue
            if name == MASK and STACK_ATTRIBUTE in dataset.attrs:
                continue
            (left, width), (top, height) = _spacing(path, variable[x]), _spacing(path, variable[y])
            for label, place in _bands(path, str(name), variable, (y, x)):
                rasters.append(
                    Raster(
                        name=label,
                        path=path,
                        files=files,
                        band=label,
                        crs=_crs(variable, x),
                        transform=Affine(width, 0, left, 0, height, top),
                        shape=(variable.sizes[y], variable.sizes[x]),
                        dtype=float_type(variable.dtype),
                        opener=partial(_opened, path.resolve(), str(name), place, (y, x)),
                        legend=legend_of(variable.attrs),
                    )
                )
    return rasters


def _open(path: Path) -> xr.Dataset:
    options: dict[str, Any] = {"engine": "zarr", "consolidated": False} if path.is_dir() else {}
    return xr.open_dataset(path, decode_coords="all", decode_times=False, cache=False, **options)


def _axis(variable: xr.DataArray, names: tuple[str, ...], letter: str) -> str | None:
    for dimension in map(str, variable.dims):
        if dimension in variable.coords and (
            dimension.lower() in names or variable[dimension].attrs.get("axis") == letter
        ):
            return dimension
    return None


def _spacing(path: Path, centres: xr.DataArray) -> tuple[float, float]:
    """The outer edge of the first cell, and the step."""
    values = centres.to_numpy().astype(float)
    even, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    if not np.abs(values - even).max() < LARGEST_UNEVENNESS * abs(step):
        raise InputError(f"{path}: its '{centres.name}' coordinates are not evenly spaced. Export a regular grid.")
    return float(values[0] - step / 2), float(step)


def _bands(path: Path, name: str, variable: xr.DataArray, axes: tuple[str, str]) -> Iterator[tuple[str, dict]]:
    others = {dimension: size for dimension, size in variable.sizes.items() if dimension not in axes}
    count = int(np.prod(list(others.values())))
    if count > MOST_BANDS:
        raise InputError(
            f"{path}: '{name}' has {count:,} slices, and the limit is {MOST_BANDS:,}. Export those needed."
        )
    for number, place in enumerate(np.ndindex(*others.values()), 1):
        yield name if count == 1 else f"{name}_{number}", dict(zip(others, place, strict=True))


def _crs(variable: xr.DataArray, x: str) -> str | None:
    if isinstance(stated := variable.attrs.get("_CRS"), dict) and "wkt" in stated:  # as GDAL writes Zarr
        return str(stated["wkt"])
    if variable.rio.crs:
        return str(variable.rio.crs.to_wkt(version="WKT2_2019"))
    return "EPSG:4326" if str(variable[x].attrs.get("units")).startswith("degree") else None


@contextmanager
def _opened(path: Path, name: str, place: dict, axes: tuple[str, str]) -> Iterator[Read]:
    with _open(path) as dataset:
        band = dataset[name].isel(place)
        yield lambda rows, cols: band.isel({axes[0]: rows, axes[1]: cols}).load().transpose(*axes).to_numpy()
