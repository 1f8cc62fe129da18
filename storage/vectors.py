"""Points, lines and polygons: read from GIS files or tables, and written as a GeoPackage."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from deadzone.storage.atomic import cut_short
from deadzone.storage.columns import Table
from deadzone.storage.places import coordinates

# A GeoPackage records when it was written; a fixed date keeps its bytes the same.
GEOPACKAGE_DATE = "2000-01-01T00:00:00.000Z"
GEOPACKAGE_VERSION = "1.2"  # an older QGIS warns of a later one


@dataclass(frozen=True)
class Features:
    table: Table
    shapes: np.ndarray  # flat Shapely geometries; None for a row that has none
    crs: Any  # as the file states it


def features_of(table: Table, x: str | None = None, y: str | None = None) -> Features:
    """A GIS file's shapes, or points from the columns `x` and `y` of any table."""
    if x is None and y is None and table.has_geometry:
        shapes = shapely.force_2d(np.asarray(table.frame.geometry))
        shapes[shapely.is_empty(shapes)] = None
        return Features(table, shapes, table.crs)
    xy = coordinates(table, x, y, gaps=True)
    return Features(table, np.where(np.isnan(xy).any(axis=1), np.array(None), shapely.points(xy)), None)


def write_geopackage(
    path: Path, layers: Mapping[str, pd.DataFrame], crs: str, styles: Mapping[str, str] | None = None
) -> None:
    """Each frame, with its shapes in the column `geometry`, becomes a layer. `styles` are QGIS's, by layer."""
    import geopandas
    import pyogrio

    pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": GEOPACKAGE_DATE})
    try:
        for name, frame in layers.items():
            shapes = geopandas.GeoDataFrame(frame, geometry="geometry", crs=crs)
            kind = None if len(frame) else "MultiPolygon"
            pyogrio.write_dataframe(
                shapes, path, layer=name, driver="GPKG", geometry_type=kind, VERSION=GEOPACKAGE_VERSION
            )
            if len(pyogrio.read_dataframe(path, layer=name)) != len(frame):
                raise cut_short(path)
        if styles:
            names = [name for name in layers if name in styles]
            table = pd.DataFrame(
                {"f_table_name": names, "styleName": names, "styleQML": [styles[name] for name in names]}
            )
            table = table.assign(f_table_catalog="", f_table_schema="", f_geometry_column="geom", styleSLD="")
            pyogrio.write_dataframe(
                table.assign(useAsDefault=True, description="", update_time=GEOPACKAGE_DATE),
                path,
                layer="layer_styles",
                driver="GPKG",
            )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise cut_short(path) from error
    finally:
        pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": None})
