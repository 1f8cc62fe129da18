"""Tables whose rows lie in several UTM zones, each with its own zone's eastings."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pyproj import CRS

ZONE_DEGREES = 6
FARTHEST_ZONE = 5  # from a CRS's own; beyond that, a number is something else, such as an ore zone
EDGE_METRES = 170_000  # from the central meridian, beyond which a place lies near its zone's edge
TORN_METRES = 400_000


def own_zone(crs: CRS) -> int | None:
    """Of UTM and its national namesakes, such as MGA."""
    conversion = (crs.source_crs if crs.is_bound and crs.source_crs else crs).coordinate_operation
    if conversion is None or conversion.method_name != "Transverse Mercator":
        return None
    settings: dict[str, Any] = {parameter.code: parameter.value for parameter in conversion.params}
    meridian, scale, false_easting = (settings.get(code, 0) for code in ("8802", "8805", "8806"))
    if (scale, false_easting) != (0.9996, 500_000) or (meridian + 183) % ZONE_DEGREES:
        return None
    return int(meridian + 183) // ZONE_DEGREES


def zones_apart(zones: np.ndarray, own: int) -> np.ndarray:
    """How many zones to the east each row's lies, and 0 for a row that names none."""
    return np.nan_to_num((zones - own + 30) % 60 - 30)


def into_one_zone(xy: np.ndarray, apart: np.ndarray, crs: CRS) -> np.ndarray:
    """Zones differ only in their central meridian, so a row's longitude is its own zone's, moved along."""
    from pyproj import Transformer

    way = Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)
    lon, lat = way.transform(*xy.T)
    middle = ZONE_DEGREES * (own_zone(crs) or 0) - 183
    foreign = (apart != 0) & np.isfinite(xy).all(axis=1)
    lying_in = np.round(((lon - middle + 180) % 360 - 180) / ZONE_DEGREES)
    if (lying_in == apart)[foreign].all():  # they were converted before, and kept the column
        return xy
    moved = np.column_stack(way.transform(lon + ZONE_DEGREES * apart, lat, direction="INVERSE"))
    return np.where(foreign[:, None], moved, xy)


def seem_torn(xy: np.ndarray) -> bool:
    """Whether all points lie at the two edges of a zone, side by side, as one survey across two zones would."""
    x, y = xy[np.isfinite(xy).all(axis=1)].T
    west, east = x < 500_000 - EDGE_METRES, x > 500_000 + EDGE_METRES
    if not (west.any() and east.any() and (west | east).all()) or x[east].min() - x[west].max() < TORN_METRES:
        return False
    inside = x.min() > 150_000 and x.max() < 850_000
    return bool(inside and np.ptp(y) < TORN_METRES)
