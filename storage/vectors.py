"""Points, lines and polygons: read from GIS files or tables, and written as a GeoPackage."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from deadzone.errors import InputError
from deadzone.storage.columns import Table
from deadzone.storage.tables import read_table

# A GeoPackage records when it was written; a fixed date keeps its bytes the same.
GEOPACKAGE_DATE = "2000-01-01T00:00:00.000Z"


@dataclass(frozen=True)
class Features:
    table: Table
    shapes: np.ndarray  # flat Shapely geometries; None for a row that has none
    crs: Any  # as the file states it


def read_features(
    path: Path, x: str | None = None, y: str | None = None, layer: str | None = None, wanted: Iterable[str | None] = ()
) -> Features:
    """A GIS file's shapes, or points from the columns `x` and `y` of any table."""
    _refuse_cut_shapefile(path)
    table = read_table(path, [name for name in (x, y, *wanted) if name], _chosen_layer(path, layer))
    if x is None and y is None and table.has_geometry:
        shapes = shapely.force_2d(np.asarray(table.frame.geometry))
        shapes[shapely.is_empty(shapes)] = None
        return Features(table, shapes, table.crs)
    placed = np.ones(len(table.frame), dtype=bool)
    if x is not None and y is not None:
        placed = ~np.isnan(table.numbers(x, gaps=True) + table.numbers(y, gaps=True))
    shapes = np.full(len(placed), None, dtype=object)
    shapes[placed] = shapely.points(replace(table, frame=table.frame[placed]).coordinates(x, y))
    return Features(table, shapes, None)


def layer_names(path: Path) -> list[str]:
    """The layers with shapes in a file that can hold several."""
    import pyogrio

    if path.suffix.lower() not in (".gpkg", ".gdb", ".sqlite", ".kml", ".gml", ".zip") or not path.exists():
        return []
    try:
        return [name for name, shape in pyogrio.list_layers(path) if shape is not None]
    except pyogrio.errors.DataSourceError:  # the table reader says what is wrong with it
        return []


def _refuse_cut_shapefile(path: Path) -> None:
    """GDAL would read the lost shapes as empty ones."""
    if path.suffix.lower() == ".shp" and path.is_file():
        with path.open("rb") as file:
            words = int.from_bytes(file.read(28)[24:], "big")
        if path.stat().st_size < 2 * words:
            raise InputError(f"{path} is cut short. Copy or export it again.")


def _chosen_layer(path: Path, layer: str | None) -> str | None:
    names = layer_names(path)
    if layer is None and len(names) < 2 and path.suffix.lower() != ".sqlite":
        return None
    if layer is None and len(names) == 1:
        layer = names[0]
    if layer not in names:
        raise InputError(f'{path} holds the layers {names}. Name one of them, with layer = "...".')
    return layer


def write_geopackage(path: Path, layers: Mapping[str, pd.DataFrame], crs: str, geometry_type: str) -> None:
    """Each frame, with its shapes in the column `geometry`, becomes a layer."""
    import geopandas
    import pyogrio

    pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": GEOPACKAGE_DATE})
    try:
        for name, frame in layers.items():
            shapes = geopandas.GeoDataFrame(frame, geometry="geometry", crs=crs)
            pyogrio.write_dataframe(shapes, path, layer=name, driver="GPKG", geometry_type=geometry_type)
    finally:
        pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": None})
