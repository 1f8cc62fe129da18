import numpy as np
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.features import rasterize

from deadzone.tasks.evidence.areas import Areas
from deadzone.tasks.evidence.grid import Grid, crs_text

GRID = Grid(crs_text("local"), Affine(2, 0, 100, 0, -3, 500), (70, 90))


@given(st.integers(0, 10**6))
def test_any_window_is_filled_as_gdal_fills_the_whole(seed):
    """Holes, parts, overlaps, polygons off the grid, and lines and points among them."""
    random = np.random.default_rng(seed)
    rings = random.uniform((50, 250), (330, 550), (6, 1, 2)) + random.normal(0, 40, (6, 12, 2))
    polygons = shapely.make_valid(shapely.polygons(rings), method="structure")
    polygons = shapely.difference(polygons, shapely.buffer(shapely.centroid(polygons), 9))
    shapes = np.array([shapely.GeometryCollection([polygons[0], shapely.Point(150, 400)]), None, *polygons[1:]])
    areas = Areas.of(np.append(shapes, shapely.linestrings(rings[0])), GRID, np.array([1, 9, 2, 3, 4, 5, 6, 9]))
    expected = rasterize(zip(polygons, range(1, 7), strict=True), GRID.shape, transform=GRID.transform)
    for window in GRID.windows(32, 41):
        np.testing.assert_array_equal(areas.fill(window, 0), expected[window])


def test_polygons_that_meet_on_the_centres_leave_no_gap_and_no_overlap():
    corners = GRID.xy(*np.mgrid[0:70:10, 0:90:10].reshape(2, -1))
    triangles = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(corners)))
    counts = sum(Areas.of(triangles[[at]], GRID).cover(GRID.full_window) for at in range(len(triangles)))
    assert counts.max() == 1 and counts[:60, 1:81].all()
