"""Vector shapes on a grid: carried to its CRS, and cut into segments."""

import numpy as np
import shapely

from deadzone.tasks.evidence.grid import Grid, Window, as_crs, reproject, transformer
from deadzone.tasks.geodesy import EARTH_RADIUS

LONGEST_EDGE_METRES = 1000.0  # a straight edge bends in another CRS, but by centimetres over this length
TORN_METRES = 1e7  # between two vertices, where a projection cuts the globe open


def units_per_metre(crs: str) -> float:
    """Along a meridian, for a CRS in degrees."""
    parsed = as_crs(crs)
    return float(1 / parsed.axis_info[0].unit_conversion_factor / (EARTH_RADIUS if parsed.is_geographic else 1))


def repaired(shapes: np.ndarray) -> np.ndarray:
    """Polygons that cross themselves are mended, and lines of no length become points."""
    mended, broken = shapes.copy(), ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    mended[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=True)
    return mended


def on_grid(shapes: np.ndarray, crs: str, grid: Grid) -> np.ndarray:
    """Shapes in the grid's CRS. One that the CRS cannot hold, on the far side of the Earth, is None."""
    if transformer(crs, grid.crs) is not None or grid.ruler.spherical:
        shapes = shapely.segmentize(shapes, LONGEST_EDGE_METRES * units_per_metre(crs))
    xy, owners = shapely.get_coordinates(shapes, return_index=True)
    parts = shapely.get_coordinates(shapely.get_parts(shapely.get_parts(shapes)), return_index=True)[1]
    moved = reproject(xy, crs, grid.crs)
    lost = ~np.isfinite(moved).all(axis=1)
    moved[lost] = 0
    if as_crs(grid.crs).is_geographic:
        # Each part moves whole to the grid's side of the globe: torn, it would lie across the grid.
        longitudes = np.unwrap(moved[:, 0], period=360) if transformer(crs, grid.crs) else moved[:, 0]
        middles = np.bincount(parts, longitudes)[parts] / np.bincount(parts)[parts]
        moved[:, 0] -= 360 * (np.round((moved[:, 0] - longitudes) / 360) + np.round((middles - grid.centre[0]) / 360))
    elif transformer(crs, grid.crs):
        leaps = np.linalg.norm(np.diff(moved, axis=0), axis=1) > TORN_METRES * units_per_metre(grid.crs)
        lost[1:] |= leaps & (parts[1:] == parts[:-1])
    placed = shapely.set_coordinates(shapes.copy(), moved)
    placed[owners[lost]] = None
    return placed


def single_parts(shapes: np.ndarray) -> np.ndarray:
    parts = shapely.get_parts(shapely.get_parts(shapes))  # a collection may hold multi-part shapes
    return parts[~shapely.is_empty(parts)]


def polygons_of(shapes: np.ndarray) -> np.ndarray:
    parts = single_parts(shapes)
    return parts[shapely.get_dimensions(parts) == 2]


def segments(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """Every edge as two `Ruler.points`, with shape (n, 2, 2 or 3). A point is an edge of no length."""
    parts = single_parts(shapes)
    dimensions = shapely.get_dimensions(parts)
    lines = np.concatenate([parts[dimensions == 1], shapely.get_rings(parts[dimensions == 2])])
    xy, owners = shapely.get_coordinates(lines, return_index=True)
    joined = owners[1:] == owners[:-1]
    points = shapely.get_coordinates(parts[dimensions == 0])
    ends = np.concatenate([xy[:-1][joined], points]), np.concatenate([xy[1:][joined], points])
    return np.stack([grid.ruler.points(end) for end in ends], axis=1)


def crossed(line: shapely.Geometry, grid: Grid, window: Window) -> np.ndarray:
    """Whether the line touches each cell."""
    from rasterio.features import geometry_mask

    shape = [span.stop - span.start for span in window]
    return np.asarray(geometry_mask([line], shape, grid.transform_of(window), all_touched=True, invert=True))
