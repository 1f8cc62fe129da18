"""Rasters mean what GDAL and CF say, wherever on Earth they lie."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import shapely
import xarray as xr
from gis import CRS, NORTH, TRANSFORM, WEST, field, write_raster, write_shapes
from pyproj import Geod, Transformer
from rasterio.enums import ColorInterp
from rasterio.transform import from_origin

import deadzone
from deadzone.storage.memory import InMemory
from deadzone.storage.rasters.formats import read_rasters
from deadzone.storage.tables import read_table
from deadzone.tasks.evidence.grid import crs_text, reproject
from deadzone.workflows.study.locating import in_one_crs

VALUES = (np.arange(12 * 16).reshape(12, 16) % 120).astype(np.int16)


def ours(path):
    raster = read_rasters(path)[0]
    with raster.opened() as read:
        return read(slice(0, raster.shape[0]), slice(0, raster.shape[1]))


def gdals(path):
    with rasterio.open(path) as file:
        return file.read(1, masked=True).astype(float).filled(np.nan) * file.scales[0] + file.offsets[0]


def netcdf(path, values=VALUES, x=None, y=None, names=("lon", "lat"), extra=None, **attrs):
    x = x or (27 + 0.1 * np.arange(16), {"units": "degrees_east"})
    y = y or (-24 - 0.1 * np.arange(12), {"units": "degrees_north"})
    coords = {name: (name, *axis) for name, axis in zip(names, (x, y), strict=True)}
    dataset = xr.Dataset({"v": (names[::-1], values, attrs), **(extra or {})}, coords)
    dataset.to_netcdf(path, engine="scipy", encoding={} if "_FillValue" in attrs else {"v": {"_FillValue": None}})
    return path


@pytest.mark.parametrize(
    ("driver", "suffix"),
    [
        ("GTiff", "tif"),
        ("HFA", "img"),
        ("ENVI", "bil"),
        ("ERS", "ers"),
        ("AAIGrid", "asc"),
        ("SAGA", "sdat"),
        ("GS7BG", "grd"),
        ("EHdr", "flt"),
    ],
)
def test_each_gdal_format_has_gdals_valid_cells_and_values(tmp_path, driver, suffix):
    values = np.resize(VALUES, (14, 14)) if driver == "GS7BG" else VALUES  # the newest GDAL fails to write an oblong
    plain = write_raster(tmp_path / "plain.tif", values.astype(np.float32), nodata=7)
    rasterio.shutil.copy(plain, path := tmp_path / f"v.{suffix}", driver=driver)
    assert np.isnan(gdals(path)).sum() == 2
    np.testing.assert_array_equal(ours(path), gdals(path))


@pytest.mark.parametrize(
    ("values", "attrs"),
    [
        (VALUES, {"valid_range": np.int16([5, 100]), "scale_factor": 0.1, "_FillValue": np.int16(7)}),
        (VALUES, {"valid_min": np.int16(5), "valid_max": np.int16(100), "add_offset": 3.0, "_FillValue": np.int16(-1)}),
        (np.where(VALUES == 7, -32767, VALUES).astype(np.int16), {"scale_factor": 0.5}),
        (np.where(VALUES == 7, 9.96921e36, VALUES).astype(np.float32), {}),
        (VALUES.astype(np.float32), {"missing_value": np.float32(7), "valid_range": np.float32([0, 99.5])}),
        (
            (2 * VALUES).astype(np.int8),
            {"_Unsigned": "true", "valid_range": np.int8([0, -56]), "_FillValue": np.int8(-1)},
        ),
    ],
)
def test_netcdf_flags_are_no_data_as_in_gdal(tmp_path, values, attrs):
    path = netcdf(tmp_path / "v.nc", values, **attrs)
    expected = np.where(VALUES > 100, np.nan, 2 * VALUES) if "_Unsigned" in attrs else gdals(path)
    assert np.isnan(expected).any()
    np.testing.assert_allclose(ours(path), expected, rtol=1e-6)


def test_zarr_and_masks_as_in_gdal(tmp_path):
    path = write_raster(tmp_path / "masked.tif", VALUES)
    with rasterio.open(path, "r+") as file:
        file.write_mask(VALUES > 20)
    np.testing.assert_array_equal(ours(path), gdals(path))
    rasterio.shutil.copy(write_raster(tmp_path / "p.tif", VALUES, nodata=7), tmp_path / "v.zarr", driver="Zarr")
    np.testing.assert_array_equal(ours(tmp_path / "v.zarr"), gdals(tmp_path / "v.zarr"))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_transparent_cells_are_no_data(tmp_path, dtype):
    path = write_raster(tmp_path / "v.tif", np.array([VALUES * (VALUES > 20), 100 * (VALUES > 20)], dtype), alpha="yes")
    with rasterio.open(path, "r+") as file:
        file.colorinterp = ColorInterp.gray, ColorInterp.alpha
    np.testing.assert_array_equal(ours(path), np.where(VALUES > 20, VALUES, np.nan))


def test_axes_in_kilometres_known_by_their_standard_names(tmp_path):
    mapping = {
        "grid_mapping_name": "transverse_mercator",
        "longitude_of_central_meridian": 27.0,
        "false_easting": 500.0,
    }
    mapping |= {"latitude_of_projection_origin": 0.0, "scale_factor_at_central_meridian": 0.9996, "false_northing": 0.0}
    x = 400.05 + 0.1 * np.arange(16), {"standard_name": "projection_x_coordinate", "units": "km"}
    y = 7499.95 - 0.1 * np.arange(12), {"standard_name": "projection_y_coordinate", "units": "km"}
    path = netcdf(tmp_path / "v.nc", VALUES, x, y, ("i", "j"), {"tm": ((), 0, mapping)}, grid_mapping="tm")
    stack = deadzone.build_stack([write_raster(tmp_path / "same.tif", VALUES), path], tmp_path / "out")
    np.testing.assert_allclose(stack["v"], VALUES, atol=0.05)


def test_degrees_without_a_datum_take_the_users(tmp_path):
    path = netcdf(tmp_path / "v.nc")
    for at, (crs, code) in enumerate([(None, 4326), ("EPSG:4222", 4222), ({"v": 4222}, 4222), ("EPSG:32735", 4326)]):
        assert deadzone.build_stack(path, tmp_path / f"{at}", crs=crs).rio.crs.to_epsg() == code


@pytest.mark.parametrize("zone", [53, 55])
def test_a_datum_is_shifted_without_its_grid(zone):
    xy, old, new = np.array([[500_000.0, 6_600_000]]), f"EPSG:202{zone}", f"EPSG:78{zone}"
    expected = Transformer.from_crs(old, f"EPSG:283{zone}").transform(*xy[0])  # GDA94 lies under 2 m from GDA2020
    assert np.linalg.norm(xy - expected) > 190
    assert np.linalg.norm(reproject(xy, crs_text(old), crs_text(new)) - expected) < 10


def test_an_unknown_datum_is_refused_where_its_shift_matters(tmp_path):
    loose = "+proj=utm +zone=35 +ellps=intl"
    layers = [
        write_raster(tmp_path / "a.tif", field((40, 40))),
        write_raster(tmp_path / "b.tif", field((40, 40)), crs=loose),
    ]
    with pytest.raises(deadzone.InputError, match=r"b\.tif.*datum.*\+towgs84"):
        deadzone.build_stack(layers, tmp_path / "out")
    assert deadzone.build_stack(layers, tmp_path / "coarse", grid={"resolution": 1000})["valid"].any()
    assert deadzone.build_stack(layers, tmp_path / "named", crs={"b": "EPSG:23035"})["valid"].any()


def test_the_antimeridian(tmp_path):
    local = write_raster(tmp_path / "depth.tif", field((40, 40)), from_origin(178, -15, 0.1, 0.1), "EPSG:4326")
    lon = np.arange(-179.5, 180)
    world = write_raster(tmp_path / "lon.tif", np.tile(lon % 360, (10, 1)), from_origin(-180, -8, 1, 1), "EPSG:4326")
    halves = shapely.MultiPolygon([shapely.box(178, -19, 180, -15), shapely.box(-180, -19, -178, -15)])
    area = write_shapes(tmp_path / "area.geojson", [halves], "EPSG:4326")
    stack = deadzone.build_stack([local, world], tmp_path / "out", grid={"boundary": area}, partial=[])
    assert stack["valid"].shape == (30, 40) and stack["valid"].all()
    np.testing.assert_allclose(stack["lon"], np.tile(stack["x"], (30, 1)), atol=0.5)


def tiles(folder, overlap, name="dem", seed=0):
    whole = field((40, 60), seed)
    write_raster(folder / f"{name}_west.tif", whole[:, : 30 + overlap])
    write_raster(folder / f"{name}_5131.tif", whole[:, 30:], from_origin(WEST + 3000, NORTH, 100, 100))
    return whole


@pytest.mark.parametrize("overlap", [0, 2, 20])
def test_tiles_are_refused_as_layers_and_drafted_as_mosaics(tmp_path, overlap):
    wholes = {"dem": tiles(tmp_path, overlap), "mag": tiles(tmp_path, overlap, "mag", 1)}
    with pytest.raises(deadzone.InputError, match=r"tiles of one layer.*mosaic"):
        deadzone.build_stack(tmp_path / "*.tif", tmp_path / "out")
    write_shapes(tmp_path / "mines.gpkg", shapely.points([[WEST + 50, NORTH - 50], [WEST + 5050, NORTH - 50]]))
    deadzone.draft_study(tmp_path, tmp_path / "study.toml")
    stack = deadzone.build_stack(tmp_path / "study.toml", tmp_path / "out")
    for name, whole in wholes.items():
        np.testing.assert_array_equal(stack[name], whole)


def test_two_surveys_that_overlap_are_no_tiles(tmp_path):
    write_raster(tmp_path / "mag.tif", field((40, 60)))
    write_raster(tmp_path / "grav.tif", field((40, 60), 1), from_origin(WEST + 4000, NORTH, 100, 100))
    assert deadzone.build_stack(tmp_path / "*.tif", tmp_path / "out")["valid"].shape == (40, 20)


def test_a_mosaic_is_resampled_without_a_seam(tmp_path):
    write_raster(tmp_path / "whole.tif", tiles(tmp_path, 0))
    joined = {"name": "dem", "op": "mosaic", "path": str(tmp_path / "dem_*.tif")}
    stack = deadzone.build_stack(tmp_path / "whole.tif", tmp_path / "out", derived=[joined], grid={"resolution": 70})
    np.testing.assert_array_equal(stack["dem"], stack["whole"])


def test_a_raster_mask_is_a_boundary(tmp_path):
    inside = field((20, 30), 3) > 0
    mask = write_raster(tmp_path / "mask.tif", inside.astype(np.uint8), from_origin(WEST, NORTH, 200, 200))
    stack = deadzone.build_stack(
        write_raster(tmp_path / "a.tif", field((50, 70))), tmp_path / "out", grid={"boundary": mask}
    )
    np.testing.assert_array_equal(stack["valid"], np.kron(inside, np.ones((2, 2))))


def vrt(path, source):
    path.write_text(
        f'<VRTDataset rasterXSize="16" rasterYSize="12"><SRS>{CRS}</SRS>'
        f"<GeoTransform>{', '.join(map(str, TRANSFORM.to_gdal()))}</GeoTransform>"
        f'<VRTRasterBand dataType="Int16" band="1"><SimpleSource><SourceFilename>{source}</SourceFilename>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    return path


@pytest.mark.parametrize("behind", ["vrt", "ers", "zip", "no vrt"])
def test_new_data_behind_a_file_are_seen(tmp_path, behind):
    for values in VALUES, VALUES[::-1].copy():
        source = write_raster(tmp_path / "data.tif", values)
        if behind == "vrt":
            source = vrt(tmp_path / "inner.vrt", source)
        elif behind == "ers":
            source = write_raster(tmp_path / "grid.ers", values, driver="ERS")
        else:
            with zipfile.ZipFile(tmp_path / "data.zip", "w") as zipped:
                zipped.write(source, "grids/v.tif")
            source = f"/vsizip/{tmp_path}/data.zip/grids/v.tif"
        layer = tmp_path / "data.zip" if behind == "no vrt" else vrt(tmp_path / "v.vrt", source)
        np.testing.assert_array_equal(deadzone.build_stack(layer, tmp_path / "out")["v"], values)


def frame_table(frame):
    return read_table(InMemory(frame, "the test"))


def test_each_row_is_read_in_its_own_zone():
    lon, lat, zones = np.array([29.8, 29.9, 30.1, 30.2]), np.full(4, -24.5), np.array([35, 35, 36, 36])
    own = np.array(
        [
            Transformer.from_crs(4326, 32700 + z, always_xy=True).transform(x, y)
            for x, y, z in zip(lon, lat, zones.tolist(), strict=True)
        ]
    )
    true = Geod(ellps="WGS84").inv(lon[1], lat[1], lon[2], lat[2])[2]
    for column in {"UTM zone": ["35J", "35J", "36J", "36J"]}, {"epsg": 32700 + zones}:
        joined = in_one_crs(frame_table(pd.DataFrame(column)), own, "EPSG:32735")
        assert np.linalg.norm(joined[1] - joined[2]) == pytest.approx(true, rel=2e-3)
    with_zones = frame_table(pd.DataFrame({"zone": zones}))
    np.testing.assert_array_equal(in_one_crs(with_zones, joined, "EPSG:32735"), joined)
    with pytest.raises(deadzone.InputError, match="two UTM zones"):
        in_one_crs(frame_table(pd.DataFrame({"Cu": zones})), own, "EPSG:32735")
    with pytest.raises(deadzone.InputError, match="zones 35, 36"):
        in_one_crs(with_zones, own, "local")
