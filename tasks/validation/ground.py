"""Places spread over the ground on which predictions are wanted."""

from __future__ import annotations

from typing import Any

import numpy as np

from deadzone.errors import InputError
from deadzone.tasks.geodesy import Ruler, parse_crs, places

PLACES = 4000


def spanned_by(coords: np.ndarray, ruler: Ruler) -> np.ndarray:
    """Of the convex hull of some samples; the samples themselves if that has no area."""
    import shapely

    xy = coords.copy()
    if ruler.crs is not None and ruler.crs.is_geographic:  # the short way round the globe
        ordered = np.sort(xy[:, 0] % 360)
        west = ordered[np.diff(ordered, prepend=ordered[-1] - 360).argmax()]
        xy[:, 0] = (xy[:, 0] % 360 - west) % 360 + west
    hull = shapely.convex_hull(shapely.multipoints(xy))
    return spread_over(np.array([hull])) if hull.area > 1e-9 * hull.length**2 else coords


def spread_over(shapes: np.ndarray) -> np.ndarray:
    """Points by area of any polygons among the shapes, or else the shapes' own points."""
    import shapely

    if not len(polygons := shapes[shapely.area(shapes) > 0]):
        lines = shapely.segmentize(shapes, np.nansum(shapely.length(shapes)) / PLACES or 1)
        return np.asarray(shapely.get_coordinates(lines))
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(polygons))
    random, areas = np.random.default_rng(0), shapely.area(triangles)
    corners = shapely.get_coordinates(random.choice(triangles, PLACES, p=areas / areas.sum())).reshape(-1, 4, 2)
    return np.asarray(np.einsum("pc,pca->pa", random.dirichlet(np.ones(3), PLACES), corners[:, :3]))


def as_ground(ground: Any, crs: Any) -> np.ndarray:
    """From coordinates, or from GeoPandas points or polygons."""
    if hasattr(ground, "geometry"):
        shapes = ground.to_crs(parse_crs(crs)) if crs is not None and ground.crs is not None else ground
        ground = spread_over(shapes.geometry.to_numpy())
    if not len(xy := places(ground, crs)[0]):
        raise InputError("`ground` is empty. Give the places where predictions are wanted.")
    return xy
