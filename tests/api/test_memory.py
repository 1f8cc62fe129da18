"""Studies of objects in memory, against their twins from files."""

import tomllib

import dask
import geopandas
import numpy as np
import pandas as pd
import pytest
import rioxarray
import shapely
import xarray as xr
from gis import CRS, NORTH, WEST, bands, small_study, write_shapes
from plain_loop import belt
from studies import belt_table

import deadzone

FAULTS = """
[[evidence.derived]]
name = "to_fault"
op = "distance"
path = "faults.gpkg"
"""
MODELS = '[[models]]\ntype = "ridge"\nparams = { alpha = [1, 1000] }\n[[models]]\ntype = "knn"'


@pytest.fixture(scope="module")
def twins(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("twins")
    write_shapes(folder / "faults.gpkg", [shapely.LineString([(WEST, NORTH), (WEST + 9000, NORTH - 7000)])])
    study = small_study(folder, evidence=FAULTS, models=MODELS)
    keys = tomllib.loads(study.read_text())
    opened = {
        name: rioxarray.open_rasterio(folder / f"{name}.tif", chunks=32).squeeze() for name in ("grav", "mag", "rock")
    }
    table = pd.read_csv(folder / "deposits.csv")
    points = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy(table["x"], table["y"], crs=CRS)).to_crs(4326)
    keys["evidence"]["layers"] = xr.Dataset(opened)
    keys["evidence"]["derived"][0]["path"] = geopandas.read_file(folder / "faults.gpkg")
    keys["occurrences"] = {"path": points, "background": np.int64(300)}
    runs = (
        deadzone.run(each, folder / name, client=client, progress=False)
        for each, name in [(study, "files"), (keys, "memory")]
    )
    return keys, *runs


def test_twins_give_the_same_maps_aucs_and_targets(twins):
    keys, files, memory = twins
    xr.testing.assert_equal(files["auc"], memory["auc"])
    for model in "ridge", "knn":
        xr.testing.assert_equal(files.map(model), memory.map(model))
    named_by_line = ["nearest_deposit"]
    pd.testing.assert_frame_equal(*(each.targets.drop(columns=named_by_line) for each in (files, memory)))
    assert dask.is_dask_collection(keys["evidence"]["layers"]["mag"])


def test_results_come_back_as_objects_with_their_crs(twins):
    results = deadzone.open_run(twins[1].path)
    assert repr(results) == repr(twins[1]) and results.map().rio.crs.to_epsg() == results.targets.crs.to_epsg() == 3067
    np.testing.assert_array_equal(results.map("knn").to_array(), bands(results.path / "maps/knn.tif"))
    assert results.targets.geometry.geom_equals(
        geopandas.read_file(results.path / "targets.gpkg", layer="new").geometry[0]
    ).any()
    with pytest.raises(deadzone.InputError, match="Did you mean 'ridge'"):
        results.map("rigde")


def test_a_finished_one_is_not_run_again(twins, client):
    keys, _, memory = twins
    written = (memory.path / "report.html").stat().st_mtime_ns
    deadzone.run(keys, memory, client=client)
    assert (memory.path / "report.html").stat().st_mtime_ns == written


def test_without_a_folder_each_study_gets_its_own(tmp_path, monkeypatch, client):
    monkeypatch.chdir(tmp_path)
    tables = [belt_table(), belt_table(), belt_table(positives=20)]
    studies = [
        {
            "samples": {"table": table, "x": "x", "y": "y", "label": "gold"},
            "validation": {"radii": np.zeros(1)},
            "models": [{"type": "ridge"}],
        }
        for table in tables
    ]
    first, again, other = (deadzone.run(study, client=client, progress=False) for study in studies)
    assert first.path == again.path != other.path
    scores = deadzone.predict(first, tables[0], client=client, progress=False)["ridge"]
    np.testing.assert_allclose(scores, xr.open_zarr(first.path / "results.zarr")["fitted_score"][0], atol=1e-9)


def test_predicting_on_a_dataset_and_at_points(twins, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys, _, memory = twins
    east, faults = keys["evidence"]["layers"].isel(x=slice(60, None)), keys["evidence"]["derived"][0]["path"]
    mapped = deadzone.predict(memory, {**east.data_vars, "to_fault": faults}, client=client, progress=False)
    np.testing.assert_allclose(mapped.map("ridge")["score"], memory.map("ridge")["score"][:, 60:], atol=1e-6)
    assert mapped.targets.crs.to_epsg() == 3067 and deadzone.open_run(mapped).targets.equals(mapped.targets)

    points = geopandas.GeoSeries.from_xy([WEST + 150, WEST + 7050, WEST - 500], [NORTH - 50] * 3, crs=CRS).to_crs(4326)
    at = deadzone.predict(memory, points, client=client, progress=False)
    for model in "ridge", "knn":
        expected = deadzone.sample_stack(memory.map(model), points)["score"]
        np.testing.assert_allclose(at[model], expected, atol=1e-6)
    assert np.isnan(at["ridge"][2]) and "1 rows (2;" in at.notes[1]


def test_a_stack_from_arrays_however_they_were_opened(twins, tmp_path):
    values = np.arange(200, dtype="int16").reshape(10, 20)
    axes = {
        "lat": ("lat", -np.arange(10.0), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(20.0), {"units": "degrees_east"}),
    }
    packing = {"scale_factor": 0.1, "valid_range": np.int16([0, 100]), "_FillValue": np.int16(7)}
    xr.Dataset({"v": (("lat", "lon"), values, packing)}, axes).to_netcdf(tmp_path / "v.nc")
    expected = np.where((values > 100) | (values == 7), np.nan, values / 10)
    for at, unpack in enumerate([True, False]):
        layers = xr.open_dataset(tmp_path / "v.nc", mask_and_scale=unpack).transpose()
        np.testing.assert_allclose(deadzone.build_stack(layers, tmp_path / f"{at}")["v"], expected, rtol=1e-6)
    stack = deadzone.open_stack(twins[1])
    assert deadzone.sample_stack(stack * 2, [[WEST + 50, NORTH - 50]])["mag"][0] == 2 * stack["mag"][0, 0]


def test_splitters_and_regressors_take_points():
    X, y, coords = belt()
    points = geopandas.GeoSeries.from_xy(*coords.T, crs=CRS)
    splits = (deadzone.LeavePairOut(places, 5000, pairs=20).split(X, y) for places in (coords, points))
    assert all(np.array_equal(one[0], other[0]) for one, other in zip(*splits, strict=True))
    frame = geopandas.GeoDataFrame({"a": X[:, 0]}, geometry=points)
    for model in deadzone.KrigingBoostRegressor, deadzone.MoranLGBMRegressor:
        plain = frame[["a"]].join(points.get_coordinates())
        expected = model(crs=CRS, random_state=0).fit(plain, X[:, 1]).predict(plain + 0.26)
        moved = frame.assign(a=frame["a"] + 0.26, geometry=points.translate(0.26, 0.26)).to_crs(4326)
        # The trip through degrees rounds, which can break a tie between two neighbours.
        assert np.isclose(model(random_state=0).fit(frame, X[:, 1]).predict(moved), expected, atol=1e-5).mean() > 0.95


GRID = xr.DataArray(np.ones((3, 3)), {"y": [3.0, 2, 1], "x": [1.0, 2, 3]}, ("y", "x"), "a")
SITES = {"path": geopandas.GeoDataFrame(geometry=geopandas.points_from_xy([1, 2], [1, 2], crs=CRS))}


@pytest.mark.parametrize(
    ("study", "accepted"),
    [
        ([1], "a dict of its keys"),
        ({"samples": {"table": np.ones((3, 3))}}, "samples.table is a ndarray.*DataFrame or GeoDataFrame"),
        ({"samples": {"table": 5}}, "samples.table: got int.*DataFrame"),
        ({"samples": {"table": GRID, "label": "a"}}, "is a grid. Give a DataFrame"),
        ({"evidence": {"layers": belt_table()}, "occurrences": SITES}, "is a table. Give.*DataArray"),
        ({"evidence": {"layers": GRID.drop_vars("x")}, "occurrences": SITES}, "no grid with x and y"),
        (
            {"evidence": {"layers": GRID}, "occurrences": SITES},
            "DataArray in evidence.layers: it states no CRS",
        ),
    ],
)
def test_a_wrong_type_is_told_what_is_accepted(study, accepted):
    with pytest.raises(deadzone.InputError, match=accepted):
        deadzone.check(study)
