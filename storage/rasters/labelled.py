"""NetCDF files, Zarr stores and xarray objects, read as the CF conventions define them."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rioxarray  # noqa: F401  (adds `.rio`)
import xarray as xr
from affine import Affine
from pyproj import CRS

from deadzone.errors import InputError
from deadzone.storage.exports import file_stem
from deadzone.storage.memory import InMemory, shown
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
PACKING = {"_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"}
MOST_BANDS = 1000
LARGEST_UNEVENNESS = 0.05  # of a cell; coordinates are often stored in single precision


def labelled_rasters(path: Path) -> list[Raster]:
    files = tuple(sorted(file for file in path.rglob("*") if file.is_file())) if path.is_dir() else (path,)
    with _open(path) as dataset:
        return [replace(raster, files=files) for raster in _rasters(dataset, path, path.resolve())]


def held_rasters(source: InMemory) -> list[Raster]:
    """They are read by windows, so a lazy array stays lazy."""
    if not source.is_xarray:
        raise InputError(f"{source} is a table. Give a raster's path, or an xarray DataArray or Dataset, there.")
    dataset = source.value
    if isinstance(dataset, xr.DataArray):
        dataset = dataset.to_dataset(name=source.name or dataset.name or _usual_name(dataset))
    rasters = list(_rasters(dataset, shown(source), None))
    if not rasters:
        raise InputError(f"{source} has no grid with x and y (or lon and lat) coordinates. Give it those.")
    if source.name and len(rasters) == 1:
        return [replace(rasters[0], name=source.name)]
    return [replace(raster, name=file_stem(raster.name)) for raster in rasters]


def _usual_name(array: xr.DataArray) -> str:
    """That of the file which it was opened from."""
    return Path(array.encoding.get("source") or "layer").stem


def _rasters(dataset: xr.Dataset, path: Path, file: Path | None) -> Iterator[Raster]:
    for name, variable in dataset.data_vars.items():
        x, y = _axis(variable, "X"), _axis(variable, "Y")
        if x is None or y is None or x.dims == y.dims or variable.dtype.kind not in "biuf":
            continue
        if name == MASK and STACK_ATTRIBUTE in dataset.attrs:
            continue
        if (mapping := variable.attrs.get("grid_mapping")) in dataset.data_vars:
            variable = variable.assign_coords({mapping: dataset[mapping]})
        (crs, assumed), axes = _crs(variable, x), (str(y.dims[0]), str(x.dims[0]))
        (left, width), (top, height) = _spacing(path, x, crs), _spacing(path, y, crs)
        for label, place in _bands(path, str(name), variable, axes):
            yield Raster(
                name=label,
                path=path,
                files=(),
                band=label,
                crs=crs,
                transform=_exact(Affine(width, 0, left, 0, height, top), variable),
                shape=(y.size, x.size),
                dtype=float_type(variable.dtype),
                opener=partial(_opened, file, str(name), place, axes)
                if file
                else partial(_held, variable.variable.isel(place), axes),
                legend=legend_of(variable.attrs),
                crs_is_assumed=assumed,
            )


def _exact(found: Affine, variable: xr.DataArray) -> Affine:
    """The transform that rioxarray noted, if it still holds: one from the coordinates differs in its last digits."""
    mapping = variable.coords.get(variable.rio.grid_mapping)
    noted = [] if mapping is None else str(mapping.attrs.get("GeoTransform", "")).split()
    exact = Affine.from_gdal(*map(float, noted)) if len(noted) == 6 else found
    return exact if np.allclose(exact[:6], found[:6], rtol=1e-12, atol=1e-9 * abs(found.a)) else found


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
    described = variable.attrs.get("long_name")  # rioxarray gives a file's band names so
    names = described if isinstance(described, tuple | list) and len(described) == count else [None] * count
    for number, (own, place) in enumerate(zip(names, np.ndindex(*others.values()), strict=True), 1):
        yield name if count == 1 else own or f"{name}_{number}", dict(zip(others, place, strict=True))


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
        yield partial(_read, dataset[name].variable.isel(place), axes, path.is_file())


def _held(band: xr.Variable, axes: tuple[str, str]) -> AbstractContextManager[Read]:
    return nullcontext(
        partial(_read, band, axes, "scale_factor" in band.encoding and "rasterio_dtype" not in band.encoding)
    )


def _read(band: xr.Variable, axes: tuple[str, str], netcdf: bool, rows: slice, cols: slice) -> np.ndarray:
    # A window of a Dask array is computed here: this may be a task of the same cluster.
    stored = band.isel({axes[0]: rows, axes[1]: cols}).compute(scheduler="synchronous").transpose(*axes)
    plain = xr.Dataset(
        {"cells": (axes, stored.to_numpy(), {key: stored.attrs[key] for key in PACKING & stored.attrs.keys()})}
    )
    values = xr.decode_cf(plain)["cells"].to_numpy()
    return np.where(_flagged(_as_stored(stored), values, netcdf), np.nan, values)


def _as_stored(cells: xr.Variable) -> xr.Variable:
    """xarray unpacks a file's values, but leaves its valid range in the packed unit."""
    packing = cells.encoding
    if not {"scale_factor", "add_offset"} & packing.keys() or np.dtype(packing.get("dtype", float)).kind == "f":
        return cells
    packed = (cells.to_numpy() - packing.get("add_offset", 0)) / packing.get("scale_factor", 1)
    declared = {"_FillValue": packing["_FillValue"]} if "_FillValue" in packing else {}
    return xr.Variable(cells.dims, np.rint(np.nan_to_num(packed)).astype(packing["dtype"]), cells.attrs | declared)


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
