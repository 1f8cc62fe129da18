import shutil
import signal
import subprocess
import sys
import time
import tomllib

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from gis import CRS, NORTH, WEST, bands, cell_xy, field, outputs, small_study, write_raster, write_shapes
from rasterio.transform import from_origin
from sklearn.linear_model import RidgeClassifier

import deadzone
from deadzone import InputError
from deadzone.workflows.drafting.draft import draft_study
from deadzone.workflows.prospectivity.demo import write_demo

NO_TRUST = "[trust]\napplicability_cells = 0\nspread_cells = 0\n"
QUICK = f'[validation]\nradii = [0]\npairs = 500\n{NO_TRUST}[[models]]\ntype = "ridge"\n'


@pytest.fixture
def run(tmp_path, client):
    def run(study, out="run"):
        return deadzone.run(study, tmp_path / out, client=client, progress=False)

    return run


def edit(study, old, new):
    assert old in study.read_text()
    study.write_text(study.read_text().replace(old, new))


def quickened(text, path):
    path.write_text(text.partition("[validation]")[0] + QUICK)
    return path


def test_the_map_is_scikit_learns_model_of_samples_csv(tmp_path, run):
    study = small_study(tmp_path / "in", (530, 70))
    grav = field((530, 70), 1)
    grav[:20, :20] = -9999
    write_raster(tmp_path / "in/grav.tif", grav, nodata=-9999)
    out = run(study).path
    samples, stack = pd.read_csv(out / "samples.csv"), deadzone.open_stack(out).to_dataframe(["y", "x"])
    assert list(samples) == ["x", "y", "label", "group", "grav", "mag", "rock"]

    def matrix(frame):
        numbers = (frame[["grav", "mag"]] - samples[["grav", "mag"]].mean()) / samples[["grav", "mag"]].std(ddof=0)
        return np.column_stack([numbers, *(frame["rock"] == code for code in (3, 70, 500))])

    valid = grav != -9999
    expected = RidgeClassifier().fit(matrix(samples), samples["label"]).decision_function(matrix(stack[valid.ravel()]))
    with rasterio.open(out / "maps/ridge.tif") as file:
        assert (file.descriptions, file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"]) == (("score", "percentile"), "COG")
        score, percentile = file.read(masked=True)
    np.testing.assert_array_equal(score.mask | percentile.mask, ~valid)
    np.testing.assert_allclose(score[valid], expected, atol=1e-6)
    targets = pd.read_csv(out / "targets.csv")
    assert targets["cells"].sum() <= (percentile >= 92).sum()
    assert (percentile >= 98).sum() == pytest.approx(0.02 * valid.sum(), abs=3)
    deposits = shapely.multipoints(pd.read_csv(tmp_path / "in/deposits.csv").to_numpy())
    new, known = (geopandas.read_file(out / "targets.gpkg", layer=layer) for layer in ("new", "known"))
    assert len(new) and len(known) and known.intersects(deposits).all() and not new.intersects(deposits).any()


def test_every_occurrence_is_used_or_listed_with_its_reason(tmp_path, run):
    study = small_study(
        tmp_path / "in", evidence="partial = []", occurrences='where = "kind = \'gold\'"\ngroup = "camp"'
    )
    edit(
        study, f'path = "deposits.csv"\n        x = "x"\n        y = "y"\n        crs = "{CRS}"', 'path = "sites.gpkg"'
    )
    mag = field((80, 120))
    mag[70:, :] = np.nan
    write_raster(tmp_path / "in/mag.tif", mag)
    point = lambda row, col: shapely.Point(*cell_xy(row, col)[0], 250)  # noqa: E731
    rows = [
        (point(5, 5), "used", "", 1),
        (point(5.2, 5.2), "merged", "shares cells with the deposit of feature 1", 1),
        (shapely.Point(WEST + 2000, NORTH - 2000), "used", "", 1),
        (shapely.MultiPoint(cell_xy([30, 40], [30, 40])), "used", "", 2),
        (
            shapely.box(WEST + 5000, NORTH - 7200, WEST + 5300, NORTH - 6800),
            "used",
            "6 of its 12 cells: no data in mag",
            6,
        ),
        (point(50, 90).buffer(5), "used", "", 1),
        (point(10, 100), "merged", "has the group of the deposit of feature 6", 1),
        (point(75, 5), "left out", "no data in mag", 0),
        (point(-9, 5), "left out", "outside the grid", 0),
        (None, "left out", "no location", 0),
        (point(9, 9), "left out", "does not meet the filter", 0),
    ]
    camps = [None] * 5 + ["east"] * 2 + [None] * 4
    write_shapes(tmp_path / "in/sites.gpkg", [row[0] for row in rows], kind=["gold"] * 10 + ["zinc"], camp=camps)
    out = run(study).path
    listing = pd.read_csv(out / "occurrences.csv", keep_default_na=False)
    assert list(listing[["status", "reason", "cells"]].itertuples(index=False, name=None)) == [row[1:] for row in rows]
    samples = pd.read_csv(out / "samples.csv")
    deposits = samples[samples["label"] == 1]
    assert deposits.groupby("group").size().tolist() == [1, 1, 2, 6, 2]
    assert deposits[["x", "y"]].to_numpy()[1].tolist() == cell_xy(20, 20)[0].tolist()
    assert not samples.duplicated(["x", "y"]).any() and samples.notna().all(axis=None)


def test_occurrences_in_excel_and_degrees_with_a_footprint_and_a_weighted_background(tmp_path, run):
    study = small_study(tmp_path / "in", occurrences='footprint = "150 m"\nbackground_weight = "effort"')
    write_raster(tmp_path / "in/effort.tif", np.tile(np.arange(120) >= 60, (80, 1)).astype("uint8"))
    places = geopandas.GeoSeries.from_xy(*cell_xy([10, 30, 50], [10, 30, 90]).T, crs=CRS).to_crs(4326)
    places.get_coordinates().to_excel(tmp_path / "in/deposits.xlsx", index=False)
    edit(study, "deposits.csv", "deposits.xlsx")
    edit(study, CRS, "EPSG:4326")
    samples = pd.read_csv(run(study).path / "samples.csv")
    deposits = samples[samples["label"] == 1].groupby("group")
    assert deposits.size().tolist() == [9, 9, 9]
    np.testing.assert_allclose(deposits[["x", "y"]].mean(), cell_xy([10, 30, 50], [10, 30, 90]))
    assert (samples["effort"][samples["label"] == 0] == 1).all()
    assert "Features: grav, mag, rock." in deadzone.check(study).notes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('x = "x"\n        y = "y"', 'x = "y"\ny = "x"', "swapped"),
        (f'crs = "{CRS}"', "", "states no CRS"),
        (CRS, "EPSG:4326", "is in degrees"),
        (CRS, "EPSG:32633", "no row lies on the grid"),
        ('type = "ridge"', 'type = "ridge"\nfeatures = ["magg"]', "Did you mean 'mag'"),
        (
            "[occurrences]",
            f'[[evidence.derived]]\nname="d"\nop="distance"\npath="deposits.csv"\nx="x"\ny="y"\ncrs="{CRS}"\n[occurrences]',
            "gives the held-out ones away",
        ),
    ],
)
def test_bad_occurrences_are_refused_before_any_work(tmp_path, run, old, new, message):
    edit(study := small_study(tmp_path / "in"), old, new)
    with pytest.raises(InputError, match=message):
        run(study)
    assert not (tmp_path / "run").exists()


def test_codes_used_as_measurements_are_pointed_out(tmp_path):
    edit(study := small_study(tmp_path / "in"), 'categorical = ["rock"]', "")
    assert [note[:6] for note in deadzone.check(study).notes if "looks like category codes" in note] == ["'rock'"]


def test_check_sums_up_the_many_rows_of_a_regional_file(tmp_path):
    study = small_study(tmp_path / "in")
    places = pd.DataFrame(cell_xy([5, 5, 9, *range(100, 130)], 5 * np.ones(33)), columns=["x", "y"])
    places.to_csv(tmp_path / "in/deposits.csv", index=False)
    assert deadzone.check(study).tables["Rows merged or left out"].to_numpy().tolist() == [
        ["left out", "outside the grid", 30, "5, 6, 7, 8, 9 and 25 more"],
        ["merged", "shares cells with another deposit", 1, "3"],
    ]


def test_check_previews_a_large_grid_and_counts_its_deposits(tmp_path):
    fine = 'grid = { resolution = 3 }\nderived = [{ name = "smooth", op = "mean", layer = "mag", radius = 4 }]'
    notes = " ".join(deadzone.check(small_study(tmp_path / "in", evidence=fine)).notes)
    assert "2,667 x 4,000 cells of 3 m" in notes and "20 deposits in 20 cells" in notes and "2 times as wide" in notes


def test_ties_never_make_the_top_two_percent_a_third_of_the_map(tmp_path, run):
    ready = "".join(f'[[models]]\nname = "{n}"\ntype = "layer"\nfeatures = ["{n}"]\n' for n in ("thirds", "peaked"))
    study = small_study(tmp_path / "in", models=ready)
    thirds = np.repeat([1, 2, 3], 3200).reshape(80, 120).astype("uint8")
    write_raster(tmp_path / "in/thirds.tif", thirds)
    thirds[70:75, 5:15] = 4
    write_raster(tmp_path / "in/peaked.tif", thirds)
    results = run(study)
    assert pd.read_csv(results.path / "targets.csv")["model"].unique().tolist() == ["peaked"]
    assert any("'thirds' has no new target" in note for note in results.notes)
    np.testing.assert_array_equal(bands(results.path / "maps/peaked.tif")[0], thirds)


def test_predict_matches_layers_and_categories_by_name_and_keeps_class_breaks(tmp_path, run, client):
    derived = """
        exclude = ["mag"]
        derived = [
            { name = "class", op = "classes", layer = "mag" },
            { name = "unit", op = "categories", path = "geology.gpkg", column = "unit" },
        ]"""
    study = small_study(tmp_path / "in", evidence=derived)
    edges = WEST + np.array([0, 3000, 8000, 12_000])
    strips = shapely.box(edges[:-1], NORTH - 8000, edges[1:], NORTH)
    write_shapes(tmp_path / "in/geology.gpkg", strips, unit=["basalt", "slate", "tuff"])
    out = run(study).path
    (new := tmp_path / "new").mkdir()
    eastern = np.stack([bands(tmp_path / f"in/{name}.tif")[0, :, 50:] for name in ("rock", "mag", "grav")])
    write_raster(new / "all.tif", eastern, from_origin(WEST + 5000, NORTH, 100, 100), names=("rock", "MAG", "grav"))
    write_shapes(new / "geology.shp", strips[1:], unit=["slate", "tuff"])
    shutil.rmtree(tmp_path / "in")
    deadzone.predict(out, new, tmp_path / "east.tif", client=client)
    np.testing.assert_array_equal(bands(tmp_path / "east.tif")[0], bands(out / "maps/ridge.tif")[0, :, 50:])
    with pytest.raises(InputError, match="exists"):
        deadzone.predict(out, new, tmp_path / "east.tif", client=client)
    with pytest.raises(InputError, match="needs the layer 'unit'"):
        deadzone.predict(out, new / "all.tif", tmp_path / "other", client=client)
    write_shapes(new / "geology.shp", strips[1:], unit=["andesite", "tuff"])
    deadzone.predict(out, new, tmp_path / "other", client=client)
    scores = bands(tmp_path / "other/maps/ridge.tif")[0]
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(scores[:, 30:], bands(tmp_path / "east.tif")[0, :, 30:])


def test_a_killed_run_ends_with_the_same_bytes_and_a_finished_one_does_nothing(tmp_path, run, cli):
    derived = 'derived = [{ name = "anomaly", op = "median-deviation", layer = "mag", radius = "2 km" }]'
    study = small_study(tmp_path / "in", (1100, 600), evidence=derived, trust="")
    expected, out = outputs(run(study).path), tmp_path / "killed"
    for moment in ("cache/layers/*/1.0", "cache/scores/*/0.0"):
        command = [sys.executable, "-m", "deadzone", "run", study, "--out", out, "--workers", "1"]
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        while process.poll() is None and not list(out.glob(moment)):
            time.sleep(0.005)
        process.kill()
        assert process.wait() == -signal.SIGKILL
        assert not (out / "maps/ridge.tif").exists()
    run(study, "killed")
    assert outputs(out) == expected
    written = (out / "maps/ridge.tif").stat().st_mtime_ns
    shutil.rmtree(out / "cache")
    again = cli("run", study, "--out", out)
    assert again.returncode == 0 and "windows" not in again.stderr and "The best targets" in again.stdout
    assert (out / "maps/ridge.tif").stat().st_mtime_ns == written


def test_the_demo_belt_shows_the_papers_leak_only_when_asked(tmp_path, run):
    study = write_demo(tmp_path / "in")
    assert outputs(tmp_path / "in") == outputs(write_demo(tmp_path / "twin").parent)
    text = (
        study.read_text()
        .partition("[validation]")[0]
        .replace("[occurrences]", "[occurrences]\nbackground = 1136\nfootprint_cells = 32")
    )
    text = text.replace("[[evidence.derived]]", "[evidence.grid]\nresolution = 100\n[[evidence.derived]]", 1)
    aucs = {}
    for held_out in ("false", "true"):
        forest = '[[models]]\ntype = "forest"\nparams = { n_estimators = 30 }\n'
        forest += '[[models]]\ntype = "layer"\nfeatures = ["expert"]'
        study.write_text(
            f"{text}[validation]\nradii = [0]\npairs = 1000\nhold_out_groups = {held_out}\n{forest}\n{NO_TRUST}"
        )
        aucs[held_out] = run(study)["auc"].sel(model="forest", scheme="lpo").item()
    assert aucs["false"] > 0.99 and aucs["true"] < 0.9
    cells = pd.read_csv(tmp_path / "run/samples.csv").query("label == 1").groupby("group")
    block = next(group for _, group in cells if len(group) == 32)
    assert block.groupby("y").size().tolist() == block.groupby("x").size().tolist() == [4, 6, 6, 6, 6, 4]


def test_init_drafts_a_study_of_the_demo_files_that_checks(tmp_path):
    write_demo(tmp_path / "in")
    write_raster(
        tmp_path / "in/odd [1].tif",
        np.where(field((250, 400)) > 2, -9999, field((250, 400))),
        from_origin(WEST, 7_540_000, 200, 200),
        None,
    )
    (study := tmp_path / "draft.toml").write_text(draft_study([tmp_path / "in"]))
    settings = tomllib.loads(study.read_text())
    assert settings["evidence"]["nodata"] == {"odd__1_": -9999}
    assert settings["occurrences"]["path"].endswith("deposits.csv")
    layers = deadzone.check(quickened(study.read_text(), study)).tables["Layers"].set_index("layer")
    assert {"gravity", "faults_distance", "geology_units", "till_au_ppb", "till_cu_ppm"} <= set(layers.index)
    assert layers.loc["resistivity", ["CRS", "cell"]].tolist() == ["EPSG:32634", "250 m"]
    assert layers.loc["odd__1_", "nodata"] == f"{np.mean(field((250, 400)) > 2):.1%}"


def test_cloncurry_has_its_known_facts(shared, tmp_path, run):
    draft = draft_study([shared / "data/cloncurry"])
    assert tomllib.loads(draft)["evidence"]["categorical"] == ["StratNo"]
    out = run(quickened(draft, tmp_path / "study.toml")).path
    deposits = pd.read_csv(out / "samples.csv").query("label == 1")
    assert len(deposits) == 252 and deposits[["Dist2Breccia", "FaultDensity", "StratNo"]].sum().tolist() == [
        1036700,
        1596,
        6373468,
    ]
    assert pd.read_csv(out / "occurrences.csv")["status"].value_counts().to_dict() == {"used": 252, "merged": 6}
    assert bands(out / "maps/ridge.tif").shape == (2, 2487, 1259)


def test_ecuador_samples_equal_the_published_table(shared, tmp_path, run):
    files = [shared / "data/ecuador" / name for name in ("ta.tif", "lsl.csv")]
    results = run(quickened(draft_study(files), tmp_path / "study.toml"))
    samples, published = pd.read_csv(results.path / "samples.csv"), pd.read_csv(files[1])
    np.testing.assert_allclose(samples[["x", "y"]], published[["x", "y"]], atol=5, rtol=0)
    columns = ["slope", "cplan", "cprof", "elev", "log10_carea"]
    np.testing.assert_allclose(samples[columns], published[columns], atol=2e-4, rtol=0)
    np.testing.assert_array_equal(samples["label"], published["lslpts"])
    np.testing.assert_allclose(
        deadzone.sample_stack(results.path, published[["x", "y"]])["slope"], published["slope"], atol=2e-4
    )


def test_gawler_runs_from_vectors_alone(shared, tmp_path, run):
    draft = draft_study([shared / "data/gawler"]).replace('"1000 m"', '"2 km"')
    results = run(quickened(draft, tmp_path / "study.toml"))
    samples = pd.read_csv(results.path / "samples.csv").sample(8, random_state=0)
    dolerite = geopandas.read_file(shared / "data/gawler/gairdner_dolerite.shp").geometry
    for sample in samples.itertuples():  # distances from the centre of this projection are true
        local = f"+proj=aeqd +lon_0={sample.x} +lat_0={sample.y} +R=6371008.8"
        expected = dolerite.to_crs(local).distance(shapely.Point(0, 0)).min()
        assert sample.gairdner_dolerite_distance == pytest.approx(expected, abs=5)
    listing = pd.read_csv(results.path / "occurrences.csv")
    assert len(listing) == len(pd.read_csv(shared / "data/gawler/deposits_Cu.csv"))
    assert {"outside the grid", "outside the boundary"} <= set(listing["reason"])
