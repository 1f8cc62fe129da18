"""A table's coordinates in one CRS, whatever zone each of its rows is in."""

from __future__ import annotations

from typing import Any

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.columns import Table
from deadzone.storage.places import EPSG, zone_column, zone_numbers
from deadzone.tasks import utm
from deadzone.tasks.evidence.grid import as_crs, crs_text, reproject
from deadzone.tasks.geodesy import look_like_degrees


def in_one_crs(table: Table, xy: np.ndarray, crs: Any) -> np.ndarray:
    """`xy` are columns of the table, with NaN for no place. A column of zones or EPSG codes says how to read them."""
    name, placed = zone_column(table), np.isfinite(xy).all(axis=1)
    parsed = as_crs(crs_text(crs or "local"))
    if name and EPSG.fullmatch(name) and not parsed.is_engineering:
        codes, moved = zone_numbers(table, name), xy.copy()
        for code in np.unique(codes[placed & ~np.isnan(codes)]):
            moved[codes == code] = reproject(xy[codes == code], crs_text(int(code)), crs_text(crs))
        return moved
    if not placed.any() or look_like_degrees(xy[placed]):
        return xy
    own, zones = utm.own_zone(parsed), zone_numbers(table, name) if name else np.full(len(xy), np.nan)
    if name and own and np.abs(apart := utm.zones_apart(zones, own)).max() <= utm.FARTHEST_ZONE:
        if np.isnan(zones[placed]).any() and apart.any():
            raise table.error(name, placed & np.isnan(zones), "no zone, in a table of several. Fill it in.")
        return utm.into_one_zone(xy, apart, parsed)
    torn, found = utm.seem_torn(xy), np.unique(zones[placed & ~np.isnan(zones)])
    if name and (torn or (name.casefold() != "zone" and (own or (len(found) > 1 and parsed.is_engineering)))):
        raise InputError(
            f"{table.path}: column '{name}' puts its rows in the zones {', '.join(f'{zone:g}' for zone in found)}. "
            'Give the CRS of one of these, such as crs = "EPSG:32735" for UTM 35 south, and the others follow.'
        )
    if torn and own:
        raise InputError(
            f"{table.path}: its rows lie at both edges of {parsed.name} and nowhere between, as they would if they "
            "were in two UTM zones. Add a column utm_zone with each row's zone, also if it is the same for all."
        )
    return xy
