"""A grid of cells on the ground, and coordinates carried between CRSs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from affine import Affine
from pyproj import CRS
from pyproj.exceptions import ProjError

from deadzone.errors import InputError
from deadzone.tasks.datums import Way
from deadzone.tasks.geodesy import Ruler, parse_crs

LOCAL_CRS = 'LOCAL_CS["local metres",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
LARGEST_SHIFT = 500.0  # metres, between a classical datum and WGS 84
EDGE_ROUNDING = 1e-7  # of a cell: a point on an edge goes to the same side whatever its last digit
Window = tuple[slice, slice]
Read = Callable[[slice, slice], np.ndarray]  # the values of a window
Bounds = tuple[float, float, float, float]


@dataclass(frozen=True)
class Grid:
    """The grid of a stack is north-up. That of a user's file may be flipped or rotated."""

    crs: str
    transform: Affine
    shape: tuple[int, int]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def identity(self) -> tuple[Any, ...]:
        return self.crs, tuple(map(float, self.transform)), self.shape

    @property
    def full_window(self) -> Window:
        return slice(0, self.shape[0]), slice(0, self.shape[1])

    @property
    def bounds(self) -> Bounds:
        return self.bounds_of(self.full_window)

    @property
    def centre(self) -> np.ndarray:
        return self.xy((self.shape[0] - 1) / 2, (self.shape[1] - 1) / 2)

    @cached_property
    def ruler(self) -> Ruler:
        rows, cols = (np.linspace(0.05, 0.95, 5) * (length - 1) for length in self.shape)
        return Ruler.at(self.xy(rows[:, None], cols).reshape(-1, 2), self.crs)

    @cached_property
    def row_metres(self) -> tuple[np.ndarray, np.ndarray]:
        """The width and the height of each row's cells on the ground, at the middle column."""
        return self.cell_metres(np.arange(self.shape[0]), (self.shape[1] - 1) / 2)

    def cell_metres(self, rows: Any, cols: Any) -> tuple[np.ndarray, np.ndarray]:
        def across(down: float, right: float) -> np.ndarray:
            ends = (self.xy(rows + side * down, cols + side * right).reshape(-1, 2) for side in (-0.5, 0.5))
            first, second = map(self.ruler.points, ends)
            return self.ruler.metres(np.linalg.norm(first - second, axis=1))

        return across(0, 1), across(1, 0)

    def row_areas(self, rows: Any) -> np.ndarray:
        """The area of a cell in each of these rows, in square metres."""
        widths, heights = self.row_metres
        return widths[rows] * heights[rows]

    def windows(self, height: int, width: int) -> list[Window]:
        rows, cols = self.shape
        return [
            (slice(top, min(top + height, rows)), slice(left, min(left + width, cols)))
            for top in range(0, rows, height)
            for left in range(0, cols, width)
        ]

    def bounds_of(self, window: Window) -> Bounds:
        rows, cols = (np.array([span.start, span.stop]) - 0.5 for span in window)
        corners = self.xy(rows[:, None], cols).reshape(-1, 2)
        (west, south), (east, north) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return west, south, east, north

    def transform_of(self, window: Window) -> Affine:
        return self.transform @ Affine.translation(window[1].start, window[0].start)

    def xy(self, rows: Any, cols: Any) -> np.ndarray:
        """The centres of cells, with x and y along the last axis."""
        return np.stack(self.transform @ (np.add(cols, 0.5), np.add(rows, 0.5)), axis=-1)

    def centres(self, window: Window) -> np.ndarray:
        return self.xy(*np.ogrid[window])

    def points(self, window: Window) -> np.ndarray:
        """A window's centres as `Ruler.points`, with shape (rows, columns, 2 or 3)."""
        centres = self.centres(window)
        return self.ruler.points(centres.reshape(-1, 2)).reshape(*centres.shape[:2], -1)

    def positions(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns with fractions, from the grid's outer corner."""
        a, b, left, d, e, top = tuple(self.transform)[:6]
        cols, rows = ~Affine(a, b, 0, d, e, 0) @ (xy[..., 0] - left, xy[..., 1] - top)
        return rows, cols

    def cells(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and column under each point. An edge belongs to the cell east or south of it."""
        with np.errstate(invalid="ignore"):
            positions = np.nan_to_num(self.positions(xy), nan=-(2.0**40)).clip(-(2.0**40), 2.0**40)
        rows, cols = np.floor(positions + EDGE_ROUNDING).astype(np.int64)
        return rows, cols

    def holds(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return (rows >= 0) & (rows < self.shape[0]) & (cols >= 0) & (cols < self.shape[1])

    def adopt(self, xy: np.ndarray, crs: str) -> np.ndarray:
        """Coordinates in this grid's CRS; longitudes within half a turn of its centre."""
        moved = reproject(xy, crs, self.crs)
        if as_crs(self.crs).is_geographic:
            with np.errstate(invalid="ignore"):
                moved[..., 0] -= 360 * np.round((moved[..., 0] - self.centre[0]) / 360)
        return moved


def crs_text(crs: Any) -> str:
    """One spelling, WKT, of anything that names a CRS. "local" is metres on a grid of the user's own."""
    local = isinstance(crs, str) and crs == "local"  # a CRS object would search its whole register for the name
    return str(parse_crs(LOCAL_CRS if local else crs).to_wkt())


@lru_cache(maxsize=64)
def as_crs(text: str) -> CRS:
    return parse_crs(text)


@lru_cache(maxsize=64)
def crs_label(text: str) -> str:
    authority = _stated_code(as_crs(text)) or as_crs(text).to_authority(min_confidence=70)
    return ":".join(authority) if authority else as_crs(text).name


@lru_cache(maxsize=64)
def transformer(source: str, target: str) -> Way | None:
    """None where the coordinates stay as they are."""
    first, second = as_crs(source), as_crs(target)
    code = _stated_code(first)
    if (code and code == _stated_code(second)) or first.equals(second, ignore_axis_order=True):
        return None
    try:
        found = Way.between(first, second)
    except ProjError:
        raise InputError(
            f"There is no way from the CRS '{first.name}' to '{second.name}'. Give every file its real CRS."
        ) from None
    return None if all(step.name == "noop" for step in found.steps) else found


def check_datum(crs: str, grid: Grid) -> None:
    """Refuse a CRS whose shift to the grid's is not known, where that shift could be half a cell."""
    if (
        (way := transformer(crs, grid.crs))
        and way.untied
        and (cell := min(map(np.min, grid.row_metres))) < 2 * LARGEST_SHIFT
    ):
        raise InputError(
            f"the datum of '{way.untied}' has no known shift to any other, so places could be up to "
            f"{LARGEST_SHIFT:g} m off, on cells of {cell:.3g} m. Give the full CRS of the files that are on it, such "
            'as crs = "EPSG:20255" or a PROJ string with +towgs84; or reproject them in a GIS.'
        )


def crs_code(text: str) -> str:
    """The code that a CRS states, which every library knows by its own spelling; or else the CRS itself."""
    code = _stated_code(as_crs(text))
    return ":".join(code) if code and code[0] == "EPSG" else text


def _stated_code(crs: CRS) -> tuple[str, str] | None:
    """GDAL and pyproj each bring an edition of the EPSG register, and these spell some CRSs differently."""
    stated = crs.to_json_dict().get("id")
    return (stated["authority"], str(stated["code"])) if stated else None


def reproject(xy: np.ndarray, source: str, target: str) -> np.ndarray:
    if (way := transformer(source, target)) is None:
        return np.array(xy, dtype=float)
    return np.stack(way.transform(xy[..., 0], xy[..., 1]), axis=-1)
