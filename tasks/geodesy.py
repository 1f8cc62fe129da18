"""Distance on the ground, for coordinates in any CRS."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from deadzone.errors import InputError

if TYPE_CHECKING:
    from pyproj import CRS

EARTH_RADIUS = 6_371_008.8
LARGEST_SCALE_ERROR = 0.02
# Longitudes 245 and -115 are one place, though their sines differ in the last digit.
SPHERE_ROUNDING = 1e-6


@dataclass(frozen=True)
class Ruler:
    """How to turn coordinates into points whose straight-line distances rank as ground distances do.

    Points are planar metres, or lie on a sphere, where a chord stands for its great circle.
    Either way a KD-tree can search them.
    """

    crs: CRS | None = None
    spherical: bool = False

    @classmethod
    def at(cls, coords: ArrayLike, crs: Any = None) -> Ruler:
        """The way to measure around these (x, y) coordinates. Without a CRS they are planar."""
        xy = as_coordinates(coords)
        if crs is None:
            return cls()
        parsed = parse_crs(crs)
        if parsed.is_engineering:
            return cls(parsed)
        check_coordinates(xy, parsed)
        return cls(parsed, parsed.is_geographic or _scale_error(xy, parsed) > LARGEST_SCALE_ERROR)

    def points(self, coords: ArrayLike) -> np.ndarray:
        """An array of shape (n, 2) in a plane or (n, 3) on the sphere."""
        xy = as_coordinates(coords)
        if self.crs is None:
            return xy
        if not self.spherical:
            return xy * self.crs.axis_info[0].unit_conversion_factor
        lon, lat = np.radians(_degrees(xy, self.crs).T)
        across = np.cos(lat)
        return EARTH_RADIUS * np.column_stack([across * np.cos(lon), across * np.sin(lon), np.sin(lat)])

    def plane(self, coords: ArrayLike) -> np.ndarray:
        """Metres east and north; from the sphere, by the sinusoidal projection about the middle of the places."""
        points = self.points(coords)
        if not self.spherical:
            return points
        around = points[:, 0] + 1j * points[:, 1]
        east = np.angle(around * np.conj(around.mean())) * np.abs(around)
        return np.column_stack([east, EARTH_RADIUS * np.arctan2(points[:, 2], np.abs(around))])

    def chord(self, metres: float) -> float:
        """The straight-line distance between points that are this far apart on the ground."""
        if not self.spherical:
            return float(metres)
        half_angle = min(metres / (2 * EARTH_RADIUS), np.pi / 2)
        return float(2 * EARTH_RADIUS * np.sin(half_angle) + SPHERE_ROUNDING)

    def metres(self, chords: ArrayLike) -> np.ndarray:
        """Ground distances from straight-line distances between points."""
        lengths = np.asarray(chords, dtype=float)
        if not self.spherical:
            return lengths
        return 2 * EARTH_RADIUS * np.arcsin(np.minimum(lengths / (2 * EARTH_RADIUS), 1))

    def gaps(self, known: ArrayLike, new: ArrayLike) -> np.ndarray:
        """Metres from each of the `new` coordinates to the nearest of the `known`."""
        from scipy.spatial import KDTree

        return self.metres(KDTree(self.points(known), balanced_tree=False).query(self.points(new))[0])


def places(coords: Any, crs: Any) -> tuple[np.ndarray, Any]:
    """Coordinates and their CRS, from an array, a frame of two columns, or GeoPandas points, which bring their own."""
    if not hasattr(coords, "get_coordinates"):
        return as_coordinates(coords), crs
    if not (coords.geom_type == "Point").all():
        raise InputError("The geometry holds shapes that are not single points. Give each sample one point.")
    if crs is not None and coords.crs is not None:
        coords = coords.to_crs(parse_crs(crs))
    return as_coordinates(coords.get_coordinates()), coords.crs or crs


def as_coordinates(coords: ArrayLike) -> np.ndarray:
    """Coordinates as finite floats of shape (n, 2)."""
    try:
        xy = np.array(coords, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"Coordinates must be numbers, in two columns x and y: {error}.") from None
    if xy.ndim != 2 or xy.shape[1] != 2:
        raise InputError(f"Coordinates have shape {xy.shape}. Give one row a sample, with x and y.")
    if not np.isfinite(xy).all():
        row = np.flatnonzero(~np.isfinite(xy).all(axis=1))[0]
        raise InputError(f"The coordinates of row {row} are missing. Fill them in or drop the row.")
    return xy


def parse_crs(crs: Any) -> CRS:
    """The horizontal part of anything that pyproj takes as a CRS."""
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        parsed = CRS.from_user_input(crs).to_2d()
    except CRSError:
        raise InputError(f"'{crs}' is not a known CRS. Give a code such as \"EPSG:4326\".") from None
    if not (parsed.is_geographic or parsed.is_projected or parsed.is_engineering):
        raise InputError(f"'{crs}' is not a map CRS. Give a geographic or a projected one.")
    return parsed


def look_like_degrees(xy: np.ndarray) -> bool:
    """Whether all coordinates could be longitudes and latitudes, in either order."""
    largest = np.abs(xy).max(axis=0)
    return bool(largest.max() <= 360 and largest.min() <= 90)


def check_coordinates(xy: np.ndarray, crs: CRS) -> None:
    """Refuse coordinates that are plainly not in this CRS: another unit, or x and y swapped."""
    swapped = "x and y seem to be swapped: x is the longitude or easting, y the latitude or northing."
    if crs.is_geographic:
        if not look_like_degrees(xy):
            raise InputError(
                f"Coordinates reach {np.abs(xy).max():.10g}, but {crs.name} is in degrees. "
                "Give the projected CRS that they are in."
            )
        if np.abs(xy[:, 1]).max() > 90:
            raise InputError(f"y reaches {np.abs(xy[:, 1]).max():g}, which is no latitude. {swapped}")
    probe = _spread(xy)
    at_home = _in_area_of_use(_degrees(probe, crs), crs)
    if crs.is_projected and look_like_degrees(xy) and (not at_home or _in_area_of_use(probe, crs)):
        raise InputError(
            f'The coordinates look like degrees, but {crs.name} is projected. Give their own CRS, such as "EPSG:4326".'
        )
    if not at_home and _in_area_of_use(_degrees(probe[:, ::-1], crs), crs):
        raise InputError(f"The coordinates lie outside the area of {crs.name}. {swapped}")
    if not np.isfinite(_degrees(probe, crs)).all():
        raise InputError(f"Some coordinates are not on Earth in {crs.name}. Check them, and the CRS.")


def _spread(xy: np.ndarray) -> np.ndarray:
    """A few hundred of the coordinates, the outermost among them."""
    return np.vstack([xy[:: len(xy) // 256 + 1], xy[xy.argmin(axis=0)], xy[xy.argmax(axis=0)]])


def _degrees(xy: np.ndarray, crs: CRS) -> np.ndarray:
    from pyproj import Transformer

    geodetic = crs.geodetic_crs or crs
    if not crs.is_geographic:
        xy = np.column_stack(Transformer.from_crs(crs, geodetic, always_xy=True).transform(*xy.T))
    return xy * round(np.degrees(geodetic.axis_info[0].unit_conversion_factor), 12)


def _in_area_of_use(lonlat: np.ndarray, crs: CRS, margin: float = 10) -> bool:
    """Whether most points lie in or near the area that the CRS is made for, if it states one."""
    if crs.area_of_use is None:
        return False
    west, south, east, north = crs.area_of_use.bounds
    width = (east - west) % 360 or 360
    lon, lat = np.nan_to_num(lonlat, posinf=1e9, neginf=1e9).T
    between = (lon - west + margin) % 360 <= width + 2 * margin
    return bool(np.mean(between & (lat >= south - margin) & (lat <= north + margin)) > 0.5)


def _scale_error(xy: np.ndarray, crs: CRS) -> float:
    """How far a short step on the map is from its length on the ground, at worst."""
    probe = _spread(xy)
    sphere, step = Ruler(crs, spherical=True), 10.0
    origins = sphere.points(probe)
    metres = step * crs.axis_info[0].unit_conversion_factor
    steps = [(sphere.points(probe + offset) - origins) / metres for offset in np.eye(2) * step]
    stretches = np.linalg.svd(np.stack(steps, axis=2), compute_uv=False)
    return float(np.abs(1 / stretches - 1).max())
