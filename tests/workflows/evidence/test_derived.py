"""Every grid here spans several chunks, and is compared whole, so a seam would show."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
from gis import CRS, NORTH, WEST, centres, field, write_raster, write_shapes
from pyproj import Geod, Transformer
from rasterio.transform import from_origin
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsRegressor

import deadzone
from deadzone import InputError

SHAPE = (530, 540)
SPHERE = Geod(a=6_371_008.8, f=0)


@pytest.fixture
def derive(tmp_path):
    def derive(*operations, values=None, **raster):
        path = write_raster(tmp_path / "a.tif", field(SHAPE) if values is None else values, **raster)
        derived = [{"name": "d", **operation} for operation in operations]
        return deadzone.build_stack(path, tmp_path / "out", derived=derived).load()

    return derive


def lines(count, seed=0):
    random = np.random.default_rng(seed)
    starts = random.uniform((WEST - 9000, NORTH - 62_000), (WEST + 62_000, NORTH + 9000), (count, 1, 2))
    return shapely.linestrings(starts + np.cumsum(random.normal(0, 1500, (count, 4, 2)), axis=1))


def test_distance_is_shapelys_with_a_filter_and_features_outside(tmp_path, derive):
    shapes = [
        *lines(12),
        shapely.Point(WEST - 500, NORTH + 80),
        shapely.Point(WEST + 51_200, NORTH - 9000).buffer(3000, 2),
    ]
    path = write_shapes(tmp_path / "v.gpkg", shapes, age=[1, 2] * 6 + [2, 2])
    stack = derive(
        {"op": "distance", "path": path, "where": "age > 1"},
        {"name": "e", "op": "distance", "path": path, "edges": True},
    )
    points = shapely.points(*centres(stack))
    np.testing.assert_allclose(
        stack["d"], shapely.distance(points, shapely.GeometryCollection(shapes[1:12:2] + shapes[12:])), atol=0.01
    )
    outlines = shapely.GeometryCollection([*shapes[:-1], shapes[-1].boundary])
    np.testing.assert_allclose(stack["e"][::3], shapely.distance(points[::3], outlines), atol=0.01)


@pytest.mark.parametrize(
    ("crs", "transform"),
    [("EPSG:4326", from_origin(179, 70, 0.01, 0.004)), ("EPSG:3857", from_origin(19_900_000, 11e6, 900, 900))],
)
def test_lengths_are_ground_metres_in_degrees_and_in_web_mercator(tmp_path, derive, crs, transform):
    place = (-179.5, 69) if crs == "EPSG:4326" else (179.5, 69)
    path = write_shapes(tmp_path / "v.gpkg", [shapely.Point(place)], "EPSG:4326")
    stack = derive(
        {"op": "distance", "path": path},
        {"name": "slope", "op": "gradient", "layer": "d"},
        {"name": "mean", "op": "mean", "layer": "a", "radius": "3 km"},
        values=field((530, 200), smoothness=1),
        crs=crs,
        transform=transform,
    )
    lon, lat = Transformer.from_crs(crs, 4326, always_xy=True).transform(*centres(stack))

    def metres_from(x, y):
        return SPHERE.inv(lon, lat, np.full(lon.shape, x), np.full(lon.shape, y))[2]

    np.testing.assert_allclose(stack["d"], metres_from(*place), atol=0.05)
    assert np.abs(stack["slope"].values[stack["d"].values > 20_000] - 1).max() < 0.01
    for cell in (3, 100), (511, 50), (512, 199):
        assert stack["mean"][cell] == pytest.approx(
            stack["a"].values[metres_from(lon[cell], lat[cell]) <= 3000].mean(), abs=1e-6
        )


def test_line_density_is_the_length_in_a_circle(tmp_path, derive):
    faults = lines(150)
    stack = derive({"op": "line-density", "path": write_shapes(tmp_path / "v.shp", faults), "radius": "3 km"})
    x, y = (axis[::16, 1::17] for axis in centres(stack))
    circles = shapely.buffer(shapely.points(x, y), 3000, quad_segs=128)
    lengths = shapely.length(shapely.intersection(circles, shapely.multilinestrings(faults)))
    assert lengths.max() > 10_000
    np.testing.assert_allclose(stack["d"][::16, 1::17], lengths / 1000 / (np.pi * 9), atol=1e-3)


def test_polygons_become_categories_and_their_contacts_distances(tmp_path, derive):
    edges = WEST + np.array([-5000, 10_020, 30_020, 51_220, 70_000])
    strips = shapely.box(edges[:-1], NORTH - 90_000, edges[1:], NORTH + 9000)
    source = {
        "path": write_shapes(tmp_path / "v.gpkg", strips, unit=["slate", "tuff", "granite", "slate"]),
        "column": "unit",
    }
    stack = derive(
        {"op": "categories", **source},
        {"name": "all", "op": "contact-distance", **source},
        {"name": "chosen", "op": "contact-distance", "between": [["slate"], ["granite"]], **source},
        {"name": "around", "op": "contact-distance", "between": [["tuff"]], **source},
        {"name": "tuff", "op": "arithmetic", "expression": "d == 'tuff'"},
        {"name": "liking", "op": "fuzzy", "layer": "d", "function": "categories", "memberships": {"tuff": 0.75}},
    )
    x = centres(stack)[0]
    assert json.loads(stack["d"].attrs["category_names"]) == {"1": "granite", "2": "slate", "3": "tuff"}
    np.testing.assert_array_equal(stack["d"], np.take([2, 3, 1, 2], np.digitize(x, edges[1:-1])))
    for name, contacts in ("all", [1, 2, 3]), ("chosen", [3]), ("around", [1, 2]):
        np.testing.assert_allclose(stack[name], np.abs(x[..., None] - edges[contacts]).min(axis=-1), atol=0.01)
    np.testing.assert_array_equal(stack["tuff"], stack["d"] == 3)
    np.testing.assert_array_equal(stack["liking"], 0.75 * (stack["d"] == 3))


def test_contacts_of_tidy_and_of_sloppy_polygons_with_holes_are_shapelys(tmp_path, derive):
    random, box = np.random.default_rng(0), shapely.box(WEST + 300, NORTH - 7700, WEST + 7700, NORTH - 300)
    seeds = shapely.multipoints(random.uniform(box.bounds[:2], box.bounds[2:], (25, 2)))
    plug = shapely.Point(WEST + 4000, NORTH - 4000).buffer(150)
    cells = shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=box))
    tidy = np.append(shapely.difference(shapely.intersection(cells, box), plug), plug)
    units = np.append(random.integers(1, 4, 25), 4)
    rims = [shapely.union_all(tidy[units == unit]).boundary for unit in range(1, 5)]
    expected = shapely.union_all(rims).difference(box.boundary.buffer(0.01))
    shapes = np.where(units == 2, shapely.segmentize(shapely.buffer(tidy, -0.4), 7), tidy)
    source = {"path": write_shapes(tmp_path / "v.gpkg", shapes, unit=units), "column": "unit"}
    layers = {"op": "contact-distance", **source}, {"name": "units", "op": "categories", **source}
    stack = derive(*layers, values=field((80, 80)))
    points = shapely.points(*centres(stack))
    np.testing.assert_allclose(stack["d"], shapely.distance(points, expected), atol=2)
    inside = shapely.contains(shapes, points[..., None])
    np.testing.assert_array_equal(stack["units"], np.where(inside.any(axis=-1), units[inside.argmax(axis=-1)], np.nan))


def test_idw_weighs_the_nearest_samples_and_halves_detection_limits(tmp_path, derive):
    random = np.random.default_rng(0)
    xy, gold = (
        random.uniform((WEST, NORTH - 53_000), (WEST + 54_000, NORTH), (30, 2)),
        random.uniform(1, 9, 30).round(1),
    )
    xy[0] = WEST + 50, NORTH - 50
    written = [*gold[:-3], "<0.5", "> 10", ""]
    pd.DataFrame({"e": xy[:, 0], "n": xy[:, 1], "au": written}).to_csv(tmp_path / "till.csv", index=False)
    till = {"op": "idw", "path": tmp_path / "till.csv", "x": "e", "y": "n", "crs": CRS, "column": "au", "neighbours": 5}
    stack = derive(till, {**till, "name": "near", "radius": 4000})
    metres = np.maximum(cdist(np.stack(centres(stack), axis=-1).reshape(-1, 2), xy[:-1]), 1e-9)
    weights = np.where(metres <= np.sort(metres, axis=1)[:, [4]], metres**-2, 0)
    expected = weights @ np.array([*gold[:-3], 0.25, 10]) / weights.sum(axis=1)
    np.testing.assert_allclose(stack["d"].values.ravel(), expected, rtol=1e-6)
    np.testing.assert_array_equal(stack["near"].isnull().values.ravel(), metres.min(axis=1) > 4000)


def test_idw_of_dense_samples_in_degrees_is_scikit_learns(tmp_path, derive):
    random = np.random.default_rng(0)
    places = np.vstack([random.uniform((20, 40), (50, 60), (50, 2)), random.normal((30, 50), 1, (2000, 2))])
    path = write_shapes(tmp_path / "v.gpkg", shapely.points(places), "EPSG:4326", cu=(copper := random.random(2050)))
    grid = {"values": field((101, 150)), "crs": "EPSG:4326", "transform": from_origin(20, 60, 0.2, 0.2)}
    stack = derive({"op": "idw", "path": path, "column": "cu", "power": 3}, **grid)
    peer = KNeighborsRegressor(12, weights=lambda arcs: arcs**-3, metric="haversine").fit(
        np.radians(places[:, ::-1]), copper
    )
    expected = peer.predict(np.radians(np.stack(centres(stack)[::-1], axis=-1).reshape(-1, 2)))
    np.testing.assert_allclose(stack["d"].values.ravel(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("crs", "transform"),
    [("EPSG:4326", from_origin(135, -20, 0.01, 0.01)), ("EPSG:32753", from_origin(5e5, 78e5, 1e3, 1e3))],
)
def test_a_polygon_on_the_far_side_of_the_globe_never_covers_the_grid(tmp_path, derive, crs, transform):
    path = write_shapes(
        tmp_path / "v.gpkg", [shapely.box(-55, -30, -35, 10), shapely.box(137, -21, 138, -19)], "EPSG:4326"
    )
    stack = derive({"op": "distance", "path": path}, values=field((50, 50)), crs=crs, transform=transform)
    assert 150_000 < stack["d"].min() < stack["d"].max() < 210_000


def test_a_cut_shapefile_is_refused(tmp_path, derive):
    path = write_shapes(tmp_path / "v.shp", lines(50))
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="cut short"):
        derive({"op": "distance", "path": path})


def test_neighbourhood_statistics_are_scipys(derive):
    values = field(SHAPE, smoothness=2).round(1)  # with ties
    around = {"layer": "a", "radius": 500}
    stack = derive(
        {"op": "median-deviation", **around},
        {"name": "mean", "op": "mean", **around},
        {"name": "square", "op": "mean", "shape": "square", **around},
        {"name": "slope", "op": "gradient", "layer": "a"},
        values=values,
    )
    disc, inner = np.hypot(*np.ogrid[-5:6, -5:6]) <= 5, np.s_[5:-5, 5:-5]
    np.testing.assert_array_equal(stack["d"][inner], (values - ndimage.median_filter(values, footprint=disc))[inner])
    for name, shape in ("mean", disc), ("square", np.ones((11, 11))):
        total, count = (
            ndimage.convolve(part, 1.0 * shape, mode="constant") for part in (values.astype(float), np.ones(SHAPE))
        )
        np.testing.assert_allclose(stack[name], total / count, atol=1e-6)
    np.testing.assert_allclose(stack["slope"], np.hypot(*np.gradient(values.astype(float), 100)), atol=1e-8)


def test_a_wide_median_skips_gaps_and_edges_exactly(derive):
    values = field(SHAPE, smoothness=1)
    values[field(SHAPE, 1, 20) > 0.8] = np.nan
    stack = derive({"op": "median-deviation", "layer": "a", "radius": "8 km"}, values=values)
    rows, cols = np.ogrid[: SHAPE[0], : SHAPE[1]]
    for row, col in [(0, 0), (511, 512), (512, 511), (529, 539), *np.random.default_rng(0).integers(0, 530, (40, 2))]:
        median = np.nanmedian(values[np.hypot(rows - row, cols - col) <= 80].astype(float))
        np.testing.assert_array_equal(stack["d"][row, col], np.float32(values[row, col] - median))


def test_cellwise_operations_chain(derive):
    a = np.exp(field(SHAPE).astype(float))
    a[5, 5] = np.nan
    operations = {
        "log": {"op": "log", "layer": "a", "offset": 1},
        "sum": {"op": "arithmetic", "expression": "where(a > 1 and not log > 0.5, -a ** 2 / 3, max(a, `log`, 0.7))"},
        "tenths": {"op": "classes", "layer": "a"},
        "cut": {"op": "classes", "layer": "a", "breaks": [0.5, 2]},
        "big": {"op": "fuzzy", "layer": "a", "function": "large", "midpoint": 2},
        "low": {"op": "fuzzy", "layer": "a", "zero": 3, "one": 1},
        **{
            how: {"op": "fuzzy-overlay", "layers": ["big", "low"], "method": how}
            for how in ("and", "or", "product", "gamma")
        },
    }
    stack = derive(*({"name": name, **operation} for name, operation in operations.items()), values=a)
    log, big, low = np.log10(a + 1), 1 / (1 + (a / 2) ** -5), np.clip((3 - a) / 2, 0, 1)
    expected = {
        "log": log,
        "sum": np.where((a > 1) & (log <= 0.5), -(a**2) / 3, np.maximum(np.maximum(a, log), 0.7)),
        "cut": 1 + (a > 0.5) + (a > 2) + 0 * a,
        "and": np.minimum(big, low),
        "or": np.maximum(big, low),
        "product": big * low,
        "gamma": (big + low - big * low) ** 0.9 * (big * low) ** 0.1,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(stack[name], values, atol=1e-9, err_msg=name)
    np.testing.assert_allclose(
        pd.Series(stack["tenths"].values.ravel()).value_counts(normalize=True), [0.1] * 10, atol=2e-4
    )


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ({"op": "arithmetic", "expression": "__import__('os').getcwd()"}, "is not allowed"),
        ({"op": "arithmetic", "expression": "a.real"}, "is not allowed"),
        ({"op": "arithmetic", "expression": "-" * 500 + "a"}, "operations in a row"),
        ({"op": "arithmetic", "expression": "aa + 1"}, "Did you mean 'a'"),
        ({"op": "log", "layer": "a"}, "Give an offset"),
        ({"op": "mean", "layer": "a", "radius": 4}, "less than one cell"),
        ({"op": "mean", "layer": "a", "radius": "400 km"}, "the limit is 1,000"),
        ({"op": "mean", "layer": "a", "raduis": 400}, "Did you mean 'radius'"),
        ({"op": "gradeint", "layer": "a"}, "Did you mean 'gradient'"),
        ({"op": "fuzzy-overlay", "layers": ["a", "a"], "method": "or"}, "between 0 and 1"),
    ],
)
def test_bad_operations_name_their_cause(derive, operation, message):
    with pytest.raises(InputError, match=message):
        derive(operation, values=field((20, 20)))
