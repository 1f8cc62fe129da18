"""NetCDF files and Zarr stores, read as the CF conventions define them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rioxarray  # noqa: F401  (adds `.rio`)
import xarray as xr
from affine import Affine
from pyproj import CRS

from deadzone.errors import InputError
from deadzone.storage.rasters.raster import Raster, Read, float_type
from deadzone.storage.rasters.store import MASK, STACK_ATTRIBUTE, legend_of

# By letter: an axis's usual names, its standard names, and its units if it is in degrees.
AXES = {
    "X": ("x|lon|long|longitude|easting|east", "projection_x_coordinate|(grid_)?longitude", "degrees?_?e(ast)?"),
    "Y": ("y|lat|latitude|northing|north", "projection_y_coordinate|(grid_)?latitude", "degrees?_?n(orth)?"),
}
METRES = {
    "m|met(er|re)s?": 1.0,
    "km|kilomet(er|re)s?": 1000.0,
    "ft|f(oo|ee)t": 0.3048,
    "us_survey_f(oo|ee)t": 1200 / 3937,
}
# What NetCDF leaves in cells that were never written, where a variable declares no code of its own.
DEFAULT_FILLS = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "f4": 9.96921e36,
    "f8": 9.969209968386869e36,
}
DATUM_ATTRIBUTES = {"crs_wkt", "spatial_ref", "semi_major_axis", "earth_radius", "horizontal_datum_name"}
MOST_BANDS = 1000
LARGEST_UNEVENNESS = 0.05  # of a cell; coordinates are often stored in single precision


def labelled_rasters(path: Path) -> list[Raster]:
    files = tuple(sorted(file for file in path.rglob("*") if file.is_file())) if path.is_dir() else (path,)
    rasters = []
    with _open(path) as dataset:
        for name, variable in dataset.data_vars.items():
            x, y = _axis(variable, "X"), _axis(variable, "Y")
            if x is None or y is None or variable.dtype.kind not in "biuf":
                continue
            if name == MASK and STACK_ATTRIBUTE in dataset.attrs:
                continue
            (crs, assumed), axes = _crs(variable, x), (str(y.dims[0]), str(x.dims[0]))
            (left, width), (top, height) = _spacing(path, x, crs), _spacing(path, y, crs)
            for label, place in _bands(path, str(name), variable, axes):
                rasters.append(
                    Raster(
                        name=label,
                        path=path,
                        files=files,
                        band=label,
                        crs=crs,
                        transform=Affine(width, 0, left, 0, height, top),
                        shape=(y.size, x.size),
                        dtype=float_type(variable.dtype),
                        opener=partial(_opened, path.resolve(), str(name), place, axes),
                        legend=legend_of(variable.attrs),
                        crs_is_assumed=assumed,
                    )
                )
    return rasters


def _open(path: Path, unpack: bool = True) -> xr.Dataset:
    options: dict[str, Any] = {"engine": "zarr", "consolidated": False} if path.is_dir() else {}
    options |= {"decode_times": False, "decode_timedelta": False, "mask_and_scale": unpack}
    return xr.open_dataset(path, decode_coords="all", cache=False, **options)


def _axis(variable: xr.DataArray, letter: str) -> xr.DataArray | None:
    for name, axis in variable.coords.items():
        said = str(name), axis.attrs.get("standard_name", ""), axis.attrs.get("units", "")
        known = any(re.fullmatch(pattern, str(text), re.I) for pattern, text in zip(AXES[letter], said, strict=True))
        if axis.ndim == 1 and (known or axis.attrs.get("axis") == letter):
            return axis
    return None


def _metres(axis: xr.DataArray) -> float | None:
    """In one of the axis's units, if it states a length."""
    units = str(axis.attrs.get("units", "")).strip()
    return next((metres for pattern, metres in METRES.items() if re.fullmatch(pattern, units, re.I)), None)


def _spacing(path: Path, centres: xr.DataArray, crs: str | None) -> tuple[float, float]:
    """The outer edge of the first cell, and the step, in the CRS's unit or else in metres."""
    values = centres.to_numpy().astype(float)
    if (metres := _metres(centres)) and not (crs and CRS(crs).is_geographic):
        factor = metres / (CRS(crs).axis_info[0].unit_conversion_factor if crs else 1)
        values *= 1 if np.isclose(factor, 1, rtol=1e-4) else factor  # "ft" stands for either foot
    elif not metres and np.abs(values).max() <= 360 and (np.abs(np.diff(values)) > 180).sum() == 1:
        values = np.unwrap(values, period=360)  # longitudes that start again at the antimeridian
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


def _crs(variable: xr.DataArray, x: xr.DataArray) -> tuple[str | None, bool]:
    """The CRS, and whether its datum is only assumed."""
    if isinstance(stated := variable.attrs.get("_CRS"), dict) and "wkt" in stated:  # as GDAL writes Zarr
        return str(stated["wkt"]), False
    mapping = dict(variable.coords[name].attrs) if (name := variable.rio.grid_mapping) in variable.coords else {}
    has_datum = not DATUM_ATTRIBUTES.isdisjoint(mapping)
    if "grid_mapping_name" in mapping and {"crs_wkt", "spatial_ref"}.isdisjoint(mapping):
        if mapping["grid_mapping_name"] == "latitude_longitude" and not has_datum:
            return "EPSG:4326", True
        for offset in {"false_easting", "false_northing"} & mapping.keys():  # which are in the axes' unit
            mapping[offset] = mapping[offset] * (_metres(x) or 1)
        return str(CRS.from_cf(mapping).to_wkt()), not has_datum
    if variable.rio.crs:
        return str(variable.rio.crs.to_wkt(version="WKT2_2019")), False
    in_degrees = str(x.attrs.get("units")).startswith("degree") or x.attrs.get("standard_name") == "longitude"
    return ("EPSG:4326", True) if in_degrees else (None, False)


@contextmanager
def _opened(path: Path, name: str, place: dict, axes: tuple[str, str]) -> Iterator[Read]:
    with _open(path, unpack=False) as dataset:
        band = dataset[name].variable.isel(place)

        def read(rows: slice, cols: slice) -> np.ndarray:
            stored = band.isel({axes[0]: rows, axes[1]: cols}).load().transpose(*axes)
            values = xr.decode_cf(xr.Dataset({"cells": stored}), decode_times=False, decode_timedelta=False)["cells"]
            return np.where(_flagged(stored, values.to_numpy(), netcdf=path.is_file()), np.nan, values)

        yield read


def _flagged(stored: xr.Variable, unpacked: np.ndarray, netcdf: bool) -> np.ndarray:
    """The cells that CF counts as missing and xarray does not: beyond the valid range, or never written."""
    attrs, raw = stored.attrs, stored.to_numpy()
    flagged = np.zeros(raw.shape, dtype=bool)
    if netcdf and "_FillValue" not in attrs and (fill := DEFAULT_FILLS.get(raw.dtype.str[1:])) is not None:
        flagged |= raw == raw.dtype.type(fill)
    ends = np.ravel(attrs.get("valid_range", []))
    low, high = ends if len(ends) == 2 else (attrs.get("valid_min"), attrs.get("valid_max"))
    for end, beyond in (low, np.less), (high, np.greater):
        if end is None or (limit := np.asarray(end)).dtype.kind not in "iuf":
            continue
        if limit.dtype.kind == "f" and raw.dtype.kind != "f":  # a range of unpacked values, to within their step
            slack = abs(attrs.get("scale_factor", 0)) / 2
            flagged |= beyond(unpacked, limit + (slack if beyond is np.greater else -slack))
        elif str(attrs.get("_Unsigned")).lower() == "true":
            unsigned = raw.dtype.str.replace("i", "u")
            flagged |= beyond(raw.astype(unsigned), limit.astype(unsigned))
        else:
            flagged |= beyond(raw, limit.astype(raw.dtype) if raw.dtype.kind == "f" else limit)
    return flagged
