"""`stack.zarr`: finished layers under one set of coordinates, for xarray and GDAL."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine

from deadzone.errors import InputError
from deadzone.storage.exports import write_zarr
from deadzone.storage.rasters.chunks import CHUNK, CODEC, Chunks

if TYPE_CHECKING:
    import xarray as xr

MASK = "valid"
STACK_ATTRIBUTE = "deadzone_stack"
LEGEND_ATTRIBUTE = "category_names"


@dataclass(frozen=True)
class Layer:
    chunks: Chunks
    key: str
    cells: int  # that have a value
    lowest: float
    highest: float
    legend: dict[int, str] | None  # for categories; empty where the codes have no names
    inputs: tuple[str, ...]  # the layers that it is derived from
    from_data: dict[str, Any]  # settings that were taken from the data, such as class breaks


def legend_of(attributes: Mapping[Any, Any]) -> dict[int, str] | None:
    """Attributes hold JSON as text, so that a stack can be saved as NetCDF too."""
    if LEGEND_ATTRIBUTE not in attributes:
        return None
    return {int(code): name for code, name in json.loads(attributes[LEGEND_ATTRIBUTE]).items()}


def write_store(path: Path, crs: str, transform: Affine, layers: Mapping[str, Layer]) -> None:
    import rioxarray  # noqa: F401  (adds `.rio`)
    import xarray as xr
    import zarr

    height, width = layers[MASK].chunks.shape
    x = transform.c + (np.arange(width) + 0.5) * transform.a
    y = transform.f + (np.arange(height) + 0.5) * transform.e
    about = {"crs": crs, "transform": list(transform)[:6], "layers": list(layers)}
    frame = xr.Dataset(coords={"y": y, "x": x}, attrs={STACK_ATTRIBUTE: json.dumps(about)})
    write_zarr(frame.rio.write_crs(crs).rio.write_transform(transform).rio.write_coordinate_system(), path)
    group = zarr.open_group(path, mode="r+", use_consolidated=False)
    for name, layer in layers.items():
        attributes = {
            "_ARRAY_DIMENSIONS": ["y", "x"],
            "grid_mapping": "spatial_ref",
            "coordinates": "spatial_ref",
            "key": layer.key,
            "valid_cells": layer.cells,
            "actual_range": [layer.lowest, layer.highest],
            "derived_from": json.dumps(layer.inputs),
            "settled": json.dumps(layer.from_data),
        }
        if layer.legend is not None:
            attributes[LEGEND_ATTRIBUTE] = json.dumps(layer.legend, ensure_ascii=False)
        group.create_array(
            name,
            shape=(height, width),
            chunks=(CHUNK, CHUNK),
            dtype=layer.chunks.dtype,
            compressors=CODEC,
            fill_value=None if name == MASK else np.nan,
            attributes=attributes,  # type: ignore[arg-type]
        )
        layer.chunks.share_with(path / name)
    zarr.consolidate_metadata(path, zarr_format=2)
    # Zarr lists the arrays in the order that its threads finish.
    (path / ".zmetadata").write_text(json.dumps(_json(path / ".zmetadata"), sort_keys=True), "utf-8")


def read_store(path: Path) -> tuple[str, Affine, dict[str, Layer]]:
    """The CRS, the transform and the layers of a stack that `write_store` wrote."""
    try:
        about = json.loads(_json(path / ".zattrs")[STACK_ATTRIBUTE])
        layers = {name: _layer(path / name) for name in about["layers"]}
    except (OSError, KeyError, ValueError):
        raise InputError(f"{path} is not a whole deadzone stack. Build it, or run its study again.") from None
    return about["crs"], Affine(*about["transform"]), layers


def open_store(path: Path) -> xr.Dataset:
    import rioxarray  # noqa: F401  (adds `.rio`)
    import xarray as xr

    stack: xr.Dataset = xr.open_zarr(path, decode_coords="all")
    return stack


def _layer(folder: Path) -> Layer:
    array, attributes = _json(folder / ".zarray"), _json(folder / ".zattrs")
    chunks = Chunks(folder.resolve(), tuple(array["shape"]), np.dtype(array["dtype"]))
    (lowest, highest), legend = attributes["actual_range"], legend_of(attributes)
    inputs, from_data = tuple(json.loads(attributes["derived_from"])), json.loads(attributes["settled"])
    return Layer(chunks, attributes["key"], attributes["valid_cells"], lowest, highest, legend, inputs, from_data)


def _json(file: Path) -> Any:
    return json.loads(file.read_text("utf-8"))
