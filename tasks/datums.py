"""The way from one CRS to another, without PROJ's "ballpark" steps, which ignore a datum's shift."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

WGS84 = CRS.from_epsg(4326)
PROBES = 7  # along each side of the area where both CRSs are used


@dataclass(frozen=True)
class Way:
    steps: tuple[Transformer, ...]
    ends_in_degrees: bool = False
    untied: str | None = None  # a datum on the way whose shift nobody knows

    @classmethod
    def between(cls, source: CRS, target: CRS) -> Way:
        """PROJ's own way if it is real everywhere; or else through WGS 84, to which nearly every datum is tied."""
        direct = Transformer.from_crs(source, target, always_xy=True)
        if not (source.geodetic_crs and target.geodetic_crs) or source.datum == target.datum:
            return cls((direct,))
        if (real := _real(source, target)) and _agree(direct, real, source, target):
            return cls((direct,))
        legs = _real(source, WGS84), _real(WGS84, target)
        if not all(legs) and _axes(source) == _axes(target):  # one datum, of which a file gives only the ellipsoid
            return cls((direct,))
        steps = (
            legs[0] or Transformer.from_crs(source, WGS84, always_xy=True),
            legs[1] or Transformer.from_crs(WGS84, target, always_xy=True),
        )
        untied = [crs for crs in (source, target) if not is_tied(crs)]
        if untied and real:
            return cls((real,))
        return cls(steps, target.is_geographic, (untied[0].geodetic_crs or untied[0]).name if untied else None)

    def transform(self, x: Any, y: Any) -> tuple[Any, Any]:
        for step in self.steps:
            x, y = step.transform(x, y)
        return x, y

    def transform_bounds(self, bounds: tuple[float, ...], points: int) -> tuple[float, ...]:
        """Through degrees a box would grow, so with two steps its outline is carried instead."""
        west, south, east, north = bounds
        if len(self.steps) == 1:
            return tuple(self.steps[0].transform_bounds(west, south, east, north, densify_pts=points))
        x, y = self.transform(*np.meshgrid(np.linspace(west, east, points), np.linspace(south, north, points)))
        if self.ends_in_degrees:
            x = np.unwrap(np.unwrap(x, period=360), period=360, axis=0)
        return x.min(), y.min(), x.max(), y.max()


def is_tied(crs: CRS) -> bool:
    """Whether its place on Earth is known. An unnamed datum on a modern ellipsoid or a sphere counts as WGS 84."""
    if crs.ellipsoid is None:
        return True
    major, minor = _axes(crs)
    return (major, minor) == _axes(WGS84) or major == minor or _real(crs, WGS84) is not None


def _axes(crs: CRS) -> tuple[int, int]:
    assert crs.ellipsoid is not None
    return round(crs.ellipsoid.semi_major_metre), round(crs.ellipsoid.semi_minor_metre)


def _real(source: CRS, target: CRS) -> Transformer | None:
    try:
        return Transformer.from_crs(source, target, always_xy=True, allow_ballpark=False)
    except ProjError:
        return None


def _agree(direct: Transformer, real: Transformer, source: CRS, target: CRS) -> bool:
    """Whether the direct way never falls back on a ballpark step, in the smaller of the two CRSs' areas."""
    areas = [area for crs in (source, target) if (area := _area_of(crs))]
    if not areas:
        return False
    west, south, east, north = min(areas, key=lambda box: (box[2] - box[0]) * (box[3] - box[1]))
    lon, lat = np.meshgrid(np.linspace(west, east, PROBES + 2)[1:-1], np.linspace(south, north, PROBES + 2)[1:-1])
    places = Transformer.from_crs(source.geodetic_crs, source, always_xy=True).transform(lon, lat)
    return bool(np.array_equal(direct.transform(*places), real.transform(*places)))


def _area_of(crs: CRS) -> tuple[float, float, float, float] | None:
    if crs.area_of_use is None:
        return None
    west, south, east, north = crs.area_of_use.bounds
    return west, south, east + 360 * (east < west), north
