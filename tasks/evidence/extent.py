"""Choosing the grid: its cells, and the area that all layers share."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from affine import Affine

from deadzone.errors import InputError
from deadzone.tasks.evidence.grid import Bounds, Grid, as_crs, crs_label, transformer

OUTLINE_POINTS = 64


def footprint(crs: str, bounds: Bounds) -> Grid:
    """A box as a coarse grid, so that it can be measured and carried like one."""
    west, south, east, north = bounds
    width, height = (max(length, 1e-6) / OUTLINE_POINTS for length in (east - west, north - south))
    return Grid(crs, Affine(width, 0, west, 0, -height, north), (OUTLINE_POINTS, OUTLINE_POINTS))


def cell_size(grid: Grid) -> tuple[float, float]:
    """The width and height on the ground of the middle cell."""
    widths, heights = grid.cell_metres((grid.shape[0] - 1) / 2, (grid.shape[1] - 1) / 2)
    return float(widths[0]), float(heights[0])


def area_of(grid: Grid) -> float:
    return grid.size * math.prod(cell_size(grid))


def shared_bounds(areas: Mapping[str, Grid], crs: str) -> Bounds:
    """The box in `crs` that these named areas share."""
    # From the smallest up: a world map has no outline in a local projection.
    names = sorted(areas, key=lambda name: area_of(areas[name]))
    bounds = _outline(areas[names[0]], crs)
    for position, name in enumerate(names[1:], 1):
        so_far, area = footprint(crs, bounds), areas[name]
        rim = np.linspace(-0.5 + 1e-6, OUTLINE_POINTS - 0.5 - 1e-6, 9)
        if area.holds(*area.cells(area.adopt(so_far.xy(rim[:, None], rim), crs))).all():
            continue
        west, south, east, north = outline_near(area, so_far)
        shared = max(west, bounds[0]), max(south, bounds[1]), min(east, bounds[2]), min(north, bounds[3])
        if not (shared[0] < shared[2] and shared[1] < shared[3]):
            raise InputError(
                f"{name} does not overlap {' and '.join(names[:position][:3])}: in {crs_label(crs)} it covers "
                f"{describe_bounds((west, south, east, north))}, against {describe_bounds(bounds)}. "
                "Check each file's CRS, or leave the layer out."
            )
        bounds = shared
    return bounds


def outline_near(area: Grid, other: Grid) -> Bounds:
    """The box around an area in the other's CRS, on the other's side of the globe."""
    west, south, east, north = _outline(area, other.crs)
    if as_crs(other.crs).is_geographic:
        middle = float(other.centre[0])
        turn = (
            (west + east) / 2 - middle if east - west > 360 - 1e-6 else 360 * round(((west + east) / 2 - middle) / 360)
        )
        west, east = west - turn, east - turn
    return west, south, east, north


def narrowest_box(boxes: np.ndarray, crs: str) -> Bounds:
    """The box around these (west, south, east, north), which may reach east past the antimeridian."""
    west, south, east, north = np.array(boxes).T
    if as_crs(crs).is_geographic:
        turns = 360 * (east <= 0)
        if (east + turns).max() - (west + turns).min() < min(east.max() - west.min(), 360) - 1:
            west, east = west + turns, east + turns
    return float(west.min()), float(south.min()), float(east.max()), float(north.max())


def describe_bounds(bounds: Bounds) -> str:
    return "x {0:.8g} to {2:.8g}, y {1:.8g} to {3:.8g}".format(*bounds)


def steps_for(metres: tuple[float, float], crs: str, bounds: Bounds) -> tuple[float, float]:
    """A cell's width and height in the CRS's units, for this size on the ground in the middle of the box."""
    box = footprint(crs, bounds)
    if not box.ruler.spherical:
        unit = as_crs(crs).axis_info[0].unit_conversion_factor
        return metres[0] / unit, metres[1] / unit
    width, height = cell_size(box)
    return metres[0] * box.transform.a / width, -metres[1] * box.transform.e / height


def grid_over(bounds: Bounds, crs: str, steps: tuple[float, float], corner: tuple[float, float] = (0, 0)) -> Grid:
    """The north-up cells, of a lattice through `corner`, whose centres lie in the box."""
    west, south, east, north = bounds
    left, right = (math.floor((x - corner[0]) / steps[0] + 0.5) for x in (west, east))
    top, bottom = (math.floor((corner[1] - y) / steps[1] + 0.5) for y in (north, south))
    if left == right or top == bottom:
        raise InputError(
            f"The area that the layers share ({describe_bounds(bounds)}) is less than one cell across. "
            "Check each file's CRS, or give a finer resolution in [evidence.grid]."
        )
    transform = Affine(steps[0], 0, corner[0] + left * steps[0], 0, -steps[1], corner[1] - top * steps[1])
    return Grid(crs, transform, (bottom - top, right - left))


def _outline(area: Grid, crs: str) -> Bounds:
    if (way := transformer(area.crs, crs)) is None:
        return area.bounds
    west, south, east, north = way.transform_bounds(area.bounds, OUTLINE_POINTS)
    if not np.isfinite([west, south, east, north]).all():
        raise InputError(f"The layers lie beyond the reach of {crs_label(crs)}. Give another crs in [evidence.grid].")
    return west, south, east + 360 * (east < west), north
