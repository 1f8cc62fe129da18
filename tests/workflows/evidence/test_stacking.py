import shutil

import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
from affine import Affine
from gis import CRS, NORTH, TRANSFORM, WEST, centres, field, outputs, write_raster, write_shapes
from pyproj import Transformer
from rasterio.enums import Resampling
from rasterio.transform import from_origin
from rasterio.vrt import WarpedVRT
from scipy.ndimage import map_coordinates

import deadzone
from deadzone import InputError


@pytest.fixture
def build(tmp_path):
    return lambda *layers, **keys: deadzone.build_stack(layers, tmp_path / "out", **keys)


def plane(x, y):
    return (x - WEST) / 100 + (y - NORTH) / 37


def plane_on(transform, shape, crs=CRS):
    x, y = transform @ np.meshgrid(np.arange(shape[1]) + 0.5, np.arange(shape[0]) + 0.5)
    return plane(*Transformer.from_crs(crs, CRS, always_xy=True).transform(x, y))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint8"])
def test_a_layer_on_the_grid_is_copied_exactly_and_opens_in_gdal(tmp_path, build, dtype):
    values = np.random.default_rng(0).uniform(0, 250 if dtype == "uint8" else 2e9, (600, 530)).astype(dtype)
    stack = build(write_raster(tmp_path / "a.tif", values))
    np.testing.assert_array_equal(stack["a"], values)
    assert stack.rio.crs.to_epsg() == 3067
    with rasterio.open(f'ZARR:"{tmp_path}/out/stack.zarr":/a') as opened:
        assert (opened.crs.to_epsg(), opened.transform) == (3067, TRANSFORM)
        np.testing.assert_array_equal(opened.read(1), values)


@pytest.mark.parametrize(
    ("transform", "shape", "crs"),
    [
        (from_origin(WEST - 730, NORTH + 410, 250, 300), (220, 240), CRS),
        (Affine(200, 0, WEST - 500, 0, 200, NORTH - 61_000), (310, 290), CRS),
        (Affine.translation(WEST - 40_000, NORTH) @ Affine.rotation(30) @ Affine.scale(400, -400), (300, 300), CRS),
        (from_origin(24, 67.8, 0.01, 0.004), (220, 220), "EPSG:4326"),
    ],
    ids=["offset", "south-up", "rotated", "degrees"],
)
def test_a_plane_stays_the_same_plane_from_any_grid(tmp_path, build, transform, shape, crs):
    write_raster(tmp_path / "fine.tif", field((600, 530)))
    write_raster(tmp_path / "other.tif", plane_on(transform, shape, crs), transform, crs)
    stack = build(tmp_path / "*.tif")
    assert stack.rio.transform() == TRANSFORM
    assert stack["valid"].values.mean() > 0.9
    # Half a cell's shift would be an error of over 1.
    assert np.nanquantile(np.abs(stack["other"] - plane(*centres(stack))), 0.99) < 0.02


def test_interpolation_is_bilinear_and_categories_are_those_that_gdal_picks(tmp_path, build):
    source = from_origin(24.4, 67.7, 0.008, 0.003)
    values, codes = field((250, 220), 1, 1), np.random.default_rng(0).choice([3, 80, 9000], (250, 220)).astype("int16")
    write_raster(tmp_path / "a.tif", field((530, 540)))
    write_raster(tmp_path / "b.tif", values, source, "EPSG:4326")
    write_raster(tmp_path / "rock.tif", codes, source, "EPSG:4326")
    stack = build(tmp_path / "*.tif", categorical="rock")
    cols, rows = ~source @ Transformer.from_crs(CRS, 4326, always_xy=True).transform(*centres(stack))
    np.testing.assert_allclose(stack["b"], map_coordinates(values, [rows - 0.5, cols - 0.5], order=1), atol=3e-3)
    grid = {"crs": CRS, "transform": stack.rio.transform(), "width": stack.sizes["x"], "height": stack.sizes["y"]}
    with rasterio.open(tmp_path / "rock.tif") as file, WarpedVRT(file, tolerance=1e-9, **grid) as warped:
        assert (stack["rock"].values != warped.read(1)).sum() <= 1


def test_coarsening_averages_as_gdal_does_and_never_mixes_categories(tmp_path, build):
    values = field((300, 400), smoothness=0.5)
    values[::7, ::5] = -9999
    write_raster(tmp_path / "a.tif", values, nodata=-9999)
    write_raster(tmp_path / "rock.tif", np.where(values > 0, 10, 20).astype("uint8"))
    stack = build(tmp_path / "*.tif", categorical="rock", grid={"resolution": 250})
    grid = {"transform": stack.rio.transform(), "width": 160, "height": 120}
    with rasterio.open(tmp_path / "a.tif") as file, WarpedVRT(file, resampling=Resampling.average, **grid) as warped:
        np.testing.assert_allclose(stack["a"], warped.read(1), atol=1e-5)
    assert set(np.unique(stack["rock"])) == {10, 20}


def test_a_far_finer_source_is_averaged_in_parts(tmp_path, build):
    values = np.random.default_rng(0).integers(0, 200, (3000, 3000), dtype="uint8")
    stack = build(write_raster(tmp_path / "a.tif", values), grid={"resolution": "5 km"})
    np.testing.assert_allclose(stack["a"], values.reshape(60, 50, 60, 50).mean(axis=(1, 3)), rtol=1e-6)


@pytest.mark.parametrize("kind", ["-9999", "-3.4e38", "nan", "mask", "float64 code", "declared in the study"])
def test_no_data_never_leaks_into_values(tmp_path, build, kind):
    values, hole = np.full((40, 40), 5, np.float32), np.zeros((40, 40), bool)
    hole[10:20, 10:20] = True
    stored, stated = {
        "-9999": (-9999, -9999),
        "-3.4e38": (np.finfo(np.float32).min, -3.4e38),
        "nan": (np.nan, None),
        "mask": (77, None),
        "float64 code": (-9999.9, -9999.9),
        "declared in the study": (-9999, None),
    }[kind]
    values[hole] = stored
    path = write_raster(tmp_path / "a.tif", values.astype(float) if "64" in kind else values, nodata=stated)
    if kind == "mask":
        with rasterio.open(path, "r+") as file:
            file.write_mask(~hole)
    derived = [{"name": op, "op": op, "layer": "a", "radius": 300} for op in ("mean", "median-deviation")]
    stack = build(path, grid={"resolution": 50}, derived=derived, nodata={"a": -9999} if "study" in kind else {})
    fine = hole.repeat(2, 0).repeat(2, 1)
    for name, value in ("a", 5), ("mean", 5), ("median-deviation", 0):
        np.testing.assert_allclose(stack[name], np.where(fine, np.nan, value), atol=1e-6)
    np.testing.assert_array_equal(stack["valid"], ~fine)


@pytest.mark.parametrize("code", [-9999, -1e32, 32767])
def test_an_undeclared_sentinel_anywhere_is_refused_and_leaves_no_stack(tmp_path, build, code):
    values = field((700, 300))
    values[400, 150] = code
    with pytest.raises(InputError, match=r'a.tif.*nodata = \{ "a" = '):
        build(write_raster(tmp_path / "a.tif", values))
    assert not (tmp_path / "out" / "stack.zarr").exists()


def test_a_depth_of_999_metres_is_a_measurement(tmp_path, build):
    depths = np.linspace(-999, -3000, 400 * 100).round().reshape(400, 100)
    depths[:64, :64] = -999
    assert build(write_raster(tmp_path / "a.tif", depths))["valid"].values.all()


def test_longitudes_to_360_meet_those_to_180(tmp_path, build):
    longitudes = np.tile(np.arange(360) + 0.5, (180, 1))
    write_raster(tmp_path / "world.tif", longitudes, from_origin(0, 90, 1, 1), "EPSG:4326")
    write_raster(tmp_path / "baja.tif", field((50, 50)), from_origin(-115, 30, 0.1, 0.1), "EPSG:4326")
    stack = build(tmp_path / "*.tif")
    np.testing.assert_allclose(stack["world"], centres(stack)[0] + 360)


def test_bands_netcdf_and_zarr_give_named_layers(tmp_path, build):
    a, b = field((30, 40)), field((30, 40), 1)
    first = build(write_raster(tmp_path / "rad.tif", np.stack([a, b]), names=("K", "Th")))
    south_up = first[["K"]].load().drop_encoding().drop_attrs(deep=False).isel(y=slice(None, None, -1))
    south_up.transpose("x", "y").to_netcdf(tmp_path / "mag.nc")
    stack = deadzone.build_stack([tmp_path / "mag.nc", tmp_path / "out/stack.zarr"], tmp_path / "again")
    assert set(stack) == {"mag", "K", "Th", "valid"}
    for name, values in ("mag", a), ("K", a), ("Th", b):
        np.testing.assert_array_equal(stack[name], values)


def test_the_boundary_crops_the_grid_and_masks_it(tmp_path, build):
    circle = shapely.Point(WEST + 3010, NORTH - 3020).buffer(2000)
    write_shapes(tmp_path / "area.gpkg", [circle])
    stack = build(write_raster(tmp_path / "a.tif", field((90, 90))), grid={"boundary": tmp_path / "area.gpkg"})
    assert stack["a"].shape == (40, 40)
    np.testing.assert_array_equal(stack["valid"], shapely.contains_xy(circle, *centres(stack)))


def test_only_changed_or_damaged_layers_are_built_again(tmp_path, build):
    for seed, name in enumerate("ab"):
        write_raster(tmp_path / f"{name}.tif", field((600, 40), seed))
    chunk = tmp_path / "out/stack.zarr/a/1.0"
    build(tmp_path / "*.tif")
    written = chunk.stat().st_mtime_ns
    write_raster(tmp_path / "b.tif", changed := field((600, 40), 5))
    np.testing.assert_array_equal(build(tmp_path / "*.tif")["b"], changed)
    assert chunk.stat().st_mtime_ns == written
    whole = outputs(tmp_path / "out")
    for damage in (lambda file: file.write_bytes(b"torn"), lambda file: file.unlink()):
        for file in (tmp_path / "out/cache").glob("*/*/1.0"):
            damage(file)
        chunk.unlink()
        build(tmp_path / "*.tif")
        assert outputs(tmp_path / "out") == whole


def test_bad_rasters_are_refused_before_anything_is_written(tmp_path, build):
    good = write_raster(tmp_path / "good.tif", field((300, 300)))
    (cut := tmp_path / "cut.tif").write_bytes(good.read_bytes()[:200_000])
    apart = write_raster(tmp_path / "apart.tif", field((9, 9)), from_origin(WEST, NORTH - 90_000, 100, 100))
    for layers, keys, message in [
        ([cut], {}, "cut.tif cannot be read"),
        ([good, apart], {}, "does not overlap"),
        ([write_raster(tmp_path / "bare.tif", field((9, 9)), crs=None)], {}, "bare.tif: it states no CRS"),
        ([write_raster(tmp_path / "wrong.tif", field((9, 9)), crs="EPSG:4326")], {}, "wrong.tif.*in degrees"),
        ([good], {"grid": {"resolution": 0.01}}, "TB on disk"),
        ([good], {"categorical": "god"}, "Did you mean 'good'"),
        ([good], {"categorical": "good"}, "whole numbers"),
        ([tmp_path / "*.grd"], {}, "No file matches"),
    ]:
        with pytest.raises(InputError, match=message):
            build(*layers, **keys)
        assert not (tmp_path / "out").exists()


def test_a_grid_that_the_disk_cannot_hold_is_refused(tmp_path, build):
    layers = shutil.disk_usage(tmp_path).free // (8 * 10**10) + 1
    path = write_raster(tmp_path / "a.tif", np.ones((layers, 10, 10)))
    with pytest.raises(InputError, match="GB free"):
        build(path, grid={"resolution": 0.01})


def test_layers_whose_values_never_meet_are_refused(tmp_path, build):
    left = np.where(np.arange(20) < 10, np.ones((20, 1)), np.nan)
    write_raster(tmp_path / "a.tif", left)
    write_raster(tmp_path / "b.tif", left[:, ::-1])
    with pytest.raises(InputError, match="do not overlap"):
        build(tmp_path / "*.tif")


PLAIN = "QLDWestGravity.ers QLDWestMagnetic.ers float_raster_with_nodata.tif hugo_site.asc west_bijou_gully.asc"


@pytest.mark.parametrize("name", [*PLAIN.split(), "sirsam_dem_foc2.tif", "sirsam_k_15v5.tif"])
def test_awkward_grids_keep_their_values_and_their_gaps(shared, build, name):
    path = shared / "data/awkward" / name
    with rasterio.open(path) as file:
        expected = file.read(1, masked=True).astype(float).filled(np.nan)
    np.testing.assert_array_equal(build(path, crs="local")[path.stem], expected)


@pytest.mark.parametrize("name", ["om_float.grd", "om_compress.grd", "om_expected.nc"])
def test_geosoft_grids_have_their_known_values(shared, build, name):
    expected = xr.load_dataarray(shared / "data/awkward/om_expected.nc").sortby("northing", ascending=False)
    layer = build(shared / "data/awkward" / name, crs="local")[name.partition(".")[0]]
    np.testing.assert_allclose(layer, expected, rtol=1e-6)
    np.testing.assert_array_equal(layer["x"], expected["easting"])
    np.testing.assert_array_equal(layer["y"], expected["northing"])


@pytest.mark.parametrize("name", ["rotated_geomatrix.tif", "rotated_no_crs.tif", "om_rotate.grd"])
def test_awkward_rotated_grids_are_turned_north_up(shared, build, name):
    path = shared / "data/awkward" / name
    if path.suffix == ".grd":  # turned 30 degrees clockwise about its first node, (1, -24)
        values = xr.load_dataarray(path.with_name("om_expected.nc")).values
        transform = Affine.translation(1, -24) @ Affine.rotation(-30) @ Affine.translation(-0.5, -0.5)
    else:
        with rasterio.open(path) as file:
            values, transform = file.read(1).astype(float), file.transform
    stack = build(path, crs="local")
    cols, rows = ~transform @ centres(stack)
    expected = map_coordinates(values, [rows - 0.5, cols - 0.5], order=1, cval=np.nan)
    inside = ~np.isnan(expected)
    assert inside.sum() > 100
    np.testing.assert_allclose(stack[path.stem].values[inside], expected[inside], atol=1e-3)


def test_a_shapefile_without_a_crs_needs_one(shared, build):
    sales = {"name": "price", "op": "idw", "path": shared / "data/awkward/baltim.shp", "column": "PRICE"}
    with pytest.raises(InputError, match=r"baltim\.shp: it states no CRS"):
        build(derived=[sales], grid={"resolution": 1})
    assert 3.5 <= build(derived=[sales], grid={"resolution": 1}, crs="local")["price"].min() < 15
