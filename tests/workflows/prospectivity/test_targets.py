"""Targets, their reasons, and the next season."""

import re
import shutil

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from gis import CRS, NORTH, WEST, bands, cell_xy, field, small_study, write_raster, write_shapes
from scipy.spatial.distance import pdist
from scipy.stats import percentileofscore

import deadzone
from deadzone import InputError

SHAPE = 200, 240
QUICK = {"radii": [0], "schemes": ["lpo"], "pairs": 200}


@pytest.fixture(scope="module")
def ground(tmp_path_factory):
    """Of eight layers, `e2` and `e5` place the deposits."""
    folder, layers = tmp_path_factory.mktemp("ground"), [field(SHAPE, seed, 4) for seed in range(8)]
    for number, values in enumerate(layers):
        write_raster(folder / f"e{number}.tif", values)
    chances = np.exp(1.6 * (layers[2] - layers[5]).clip(max=3).astype(float)).ravel()
    cells = np.random.default_rng(0).choice(chances.size, 90, replace=False, p=chances / chances.sum())
    places = pd.DataFrame(cell_xy(*np.divmod(cells, SHAPE[1])), columns=["x", "y"])
    places["Name"] = [f"Mine {number}" for number in range(90)]
    places[:70].to_csv(folder / "known.csv", index=False)
    write_shapes(folder / "since.gpkg", shapely.points(places[["x", "y"]][70:]), Name=places["Name"][70:].tolist())
    return folder


@pytest.fixture(scope="module")
def run(ground, client, tmp_path_factory):
    def run(occurrences=(), models=({"type": "ridge"},), **more):
        keys = {"path": ground / "known.csv", "x": "x", "y": "y", "crs": CRS, "background": 600} | dict(occurrences)
        study = {
            "evidence": {"layers": str(ground / "*.tif")},
            "occurrences": keys,
            "validation": QUICK,
            "models": models,
        }
        return deadzone.run(study | more, tmp_path_factory.mktemp("run"), client=client, progress=False)

    return run


@pytest.fixture(scope="module")
def first(run):
    return run(models=[{"type": "ensemble"}, {"type": "ridge"}])


def new(results, model="ridge"):
    return results.targets.query("status == 'new' and model == @model")


def test_two_layers_that_place_the_deposits_are_the_leading_reasons(first):
    lines = pd.read_csv(first.path / "explanations.csv")
    assert list(lines) == ["model", "id", "layer", "value", "ground_percentile", "contribution"]
    for model in "ensemble", "ridge":
        targets, own = new(first, model).set_index("id"), lines[lines["model"] == model]
        sums, mean = own.groupby("id")["contribution"].sum(), first.map(model)["score"].values.mean(dtype=float)
        np.testing.assert_allclose(sums[targets.index], targets["peak_score"] - mean, atol=1e-5)
        leading = own[own["id"].isin(targets.index[:10])].groupby("layer")["contribution"].mean().nlargest(2)
        assert set(leading.index) == {"e2", "e5"}
        assert targets["reasons"][:10].str.contains("high e2|low e5").all()
    target, stack = targets.iloc[0], deadzone.open_stack(first.path)
    line = own.set_index(["id", "layer"]).loc[target.name, "e2"]
    assert line["value"] == pytest.approx(stack["e2"].sel(x=target["peak_x"], y=target["peak_y"]).values, rel=1e-6)
    assert line["ground_percentile"] == pytest.approx(
        percentileofscore(stack["e2"].values.ravel(), line["value"]), abs=1
    )
    degrees = geopandas.GeoSeries.from_xy([target["peak_x"]], [target["peak_y"]], crs=CRS).to_crs(4326)[0]
    assert (target["lon"], target["lat"]) == pytest.approx((degrees.x, degrees.y), abs=1e-6)
    slopes = pd.read_csv(first.path / "responses.csv").query("model == 'ensemble'").groupby("layer")["effect"]
    slopes = slopes.last() - slopes.first()
    assert (slopes.idxmax(), slopes.idxmin()) == ("e2", "e5")
    worth = pd.read_csv(first.path / "importance.csv").query("model == 'ridge'").nlargest(2, "layer_loss")
    assert set(worth["layer"]) == {"e2", "e5"}


def test_targets_keep_to_their_rules_and_their_licence(run, ground, tmp_path):
    licence = geopandas.GeoSeries([shapely.box(WEST, NORTH - 20_000, WEST + 11_000, NORTH)], crs=CRS)
    licence.to_crs(4326).to_file(tmp_path / "licence.geojson")
    rules = {"min_area": "5 ha", "max_area": "0.3 km2", "spacing": 1200, "deposit_buffer": "0.5 km"}
    results = run(targets=rules | {"within": tmp_path / "licence.geojson"})
    targets, known = new(results), pd.read_csv(ground / "known.csv")
    assert len(targets) >= 10 and pd.read_csv(results.path / "samples.csv")["label"].sum() == 70
    assert targets.within(licence[0].buffer(60)).all() and targets["area_km2"].between(0.05, 0.3).all()
    assert pdist(targets[["peak_x", "peak_y"]]).min() > 1200 and targets["strength"].is_monotonic_decreasing
    assert targets.distance(shapely.multipoints(known[["x", "y"]])).min() > 500 - 71
    gaps = np.hypot(*(known[["x", "y"]] - targets[["peak_x", "peak_y"]].values[0]).values.T)
    assert targets["nearest_deposit"].iloc[0] == known["Name"][gaps.argmin()]
    assert (targets["rank_low"] <= targets["rank_high"]).all() and targets["in_top_ten"].sum() <= 10
    assert set(geopandas.list_layers(results.path / "targets.gpkg")["name"]) >= {"licences", "layer_styles"}


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ({"within": geopandas.GeoSeries([shapely.box(20, 60, 21, 61)], crs=4326)}, "no valid ground lies within"),
        ({"within": geopandas.GeoSeries([shapely.Point(25, 67)], crs=4326)}, "holds no polygon"),
        ({"max_area": 2}, 'write "2 km2"'),
        ({"min_area": "2 km2", "max_area": "1 km²"}, "leaves no target"),
    ],
)
def test_rules_that_cannot_work_are_refused(run, targets, message):
    with pytest.raises(InputError, match=message):
        run(targets=targets)


def test_rules_that_leave_no_target_are_named(run):
    results = run(targets={"deposit_buffer": "30 km"}, subject="colony")
    assert new(results).empty and "30 km from a known colony (deposit_buffer)" in " ".join(results.findings)
    page = (results.path / "report.html").read_text().partition("<main>")[2].partition("Methods")[0]
    assert " deposits" not in page.replace("deposits.csv", "")


def test_a_bulls_eye_an_edge_and_a_gap_are_called_out(tmp_path, client):
    random, study = np.random.default_rng(0), small_study(tmp_path / "in", (120, 120))
    cells = np.indices((15, 15)).reshape(2, -1).T * 8 + 4
    gold = np.where(cells[:, 1] < 24, 100, 1) * random.uniform(1, 1.2, len(cells))
    gold[(cells == (60, 92)).all(axis=1)] = 300
    write_shapes(tmp_path / "in/till.gpkg", shapely.points(cell_xy(*cells.T)), gold=gold)
    places = cell_xy(random.integers(0, 120, 20), random.integers(0, 20, 20))
    pd.DataFrame(places, columns=["x", "y"]).to_csv(tmp_path / "in/deposits.csv", index=False)
    write_raster(tmp_path / "in/grav.tif", np.where(np.arange(120) < 60, field((120, 120), 1), np.nan))
    idw = '[[evidence.derived]]\nname = "till"\nop = "idw"\npath = "till.gpkg"\ncolumn = "gold"\n[occurrences]'
    study.write_text(study.read_text().replace("[occurrences]", idw))
    results = deadzone.run(study, tmp_path / "run", client=client, progress=False)
    targets = new(results)
    is_eye = targets["peak_x"] > WEST + 8000
    assert targets["cautions"][is_eye].tolist() == ["lies in a gap of a layer; rests on one sample"]
    assert not targets["cautions"][~is_eye].str.contains("sample|gap").any()
    at_edge = ~targets.within(shapely.box(WEST, NORTH - 12_000, WEST + 12_000, NORTH).buffer(-200))
    assert targets["cautions"].str.contains("edge").tolist() == at_edge.tolist()
    assert "on an anomaly of one sample" in " ".join(results.findings)


def test_the_next_season(first, run, ground, tmp_path):
    known = pd.read_csv(ground / "known.csv")
    holes = shapely.points([*cell_xy([5, 50, 150], [5, 50, 150]), known[["x", "y"]].iloc[3]])
    more = {
        "path": [ground / "known.csv", ground / "since.gpkg"],
        "absences": write_shapes(tmp_path / "holes.gpkg", holes),
    }
    second = run(more)
    samples = pd.read_csv(second.path / "samples.csv")
    assert samples["label"].value_counts().tolist() == [603, 90] and "the deposit kept: feature 4" in repr(second)
    assert pd.read_csv(second.path / "occurrences.csv")["file"].value_counts().tolist() == [70, 20]

    compared = deadzone.compare(first, second, tmp_path / "change")
    since = geopandas.read_file(ground / "since.gpkg").set_index("Name")
    tested = pd.read_csv(compared.path / "new_deposits.csv").set_index("name")
    old, now = (bands(each.path / "maps/ridge.tif") for each in (first, second))
    shapes = since.geometry[tested.index]
    expected = old[1, ((NORTH - shapes.y) // 100).astype(int), ((shapes.x - WEST) // 100).astype(int)]
    assert len(tested) >= 18 and tested["old_percentile"].tolist() == pytest.approx(expected)
    assert f"above {expected.mean():.0f}% of the ground" in compared.findings[1]
    np.testing.assert_allclose(bands(compared.path / "maps/change_ridge.tif")[:2], now - old, atol=1e-5)
    targets = pd.read_csv(compared.path / "targets.csv")
    assert set(targets.query("status != 'new'")["id"]) == set(new(first)["id"]) and targets["id"].is_unique
    assert set(targets["new_id"].dropna()) == set(new(second)["id"]) and "kept" in set(targets["status"])
    changes = pd.read_csv(compared.path / "changes.csv")
    assert {"occurrences.absences", "occurrences.path", tested.index[0]} <= set(changes["name"])
    assert deadzone.open_run(compared).findings == compared.findings


def test_a_projection_shows_the_loss_that_its_own_ranks_hide(first, ground, tmp_path, client):
    shutil.copytree(ground, tmp_path / "warm", ignore=shutil.ignore_patterns("known*", "since*"))
    write_raster(tmp_path / "warm/e2.tif", field(SHAPE, 2, 4) - 1)
    write_raster(tmp_path / "warm/e5_2070.tif", field(SHAPE, 5, 4))
    projected = deadzone.predict(first, tmp_path / "warm", tmp_path / "later", model="ridge", client=client)
    assert any(note.startswith("Not used: e5_2070.tif") for note in projected.notes)
    compared = deadzone.compare(first, projected, tmp_path / "change")
    before, after = (bands(each.path / "maps/ridge.tif")[0] for each in (first, projected))
    top = float(re.search(r"old top (\d+)%", said := " ".join(compared.findings))[1]) / 100
    left = np.mean(after >= np.quantile(before, 1 - top))
    assert f"went from {top:.1%} to {left:.1%} of the area" in said and left < top / 2
    assert pd.read_csv(compared.path / "changes.csv")["name"].tolist() == ["e2"]


def test_runs_of_other_areas_or_grids_are_refused(first, run, ground, tmp_path, client):
    coarse = run(evidence={"layers": str(ground / "*.tif"), "grid": {"resolution": 200}})
    with pytest.raises(InputError, match="100 m and 200 m, do not coincide"):
        deadzone.compare(first, coarse, tmp_path / "out")
    small = deadzone.run(small_study(tmp_path / "in"), tmp_path / "small", client=client, progress=False)
    with pytest.raises(InputError, match="map different areas"):
        deadzone.compare(first, small, tmp_path / "out")
    assert not (tmp_path / "out").exists()
