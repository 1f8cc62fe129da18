"""What a study with few settings gets: its models and pairs, gaps, effort, baselines and camps."""

import numpy as np
import pandas as pd
import pytest
import shapely
from gis import CRS, NORTH, WEST, bands, cell_xy, centres, field, small_study, write_raster, write_shapes
from rasterio.transform import from_origin
from scipy.ndimage import generic_filter
from scipy.spatial.distance import cdist

import deadzone
from deadzone import InputError


@pytest.fixture
def run(tmp_path, client):
    return lambda study, out="run": deadzone.run(study, tmp_path / out, client=client, progress=False)


def edit(study, old, new):
    assert old in study.read_text()
    study.write_text(study.read_text().replace(old, new))


def said(results):
    return " ".join(results.findings)


def test_the_default_models_and_their_pairs(tmp_path, run):
    edit(study := small_study(tmp_path / "in", models=""), "pairs = 500", "")
    results = run(study)
    pairs = results["pairs_scored"].sel(scheme="lpo", radius=0).to_series().to_dict()
    assert pairs == {"ensemble": 3000, "logistic": 6000, "coordinates": 6000, "nearest-deposit": 6000}
    assert results.findings[0].startswith("'ensemble'")
    samples = pd.read_csv(results.path / "samples.csv").astype({"rock": "category"})
    features, cells = ["grav", "mag", "rock"], deadzone.open_stack(results.path).to_dataframe(["y", "x"])
    model = deadzone.EnsembleClassifier().fit(samples[features], samples["label"])
    np.testing.assert_allclose(results.map()["score"].values.ravel(), model.predict_proba(cells)[:, 1], atol=1e-3)


MODELS = "".join(
    f'[[models]]\ntype = "{kind}"\n' for kind in ("logistic", "knn", "weights-of-evidence", "balanced-forest")
)
BLEND = '[[models]]\nname = "own"\ntype = "ensemble"\nmembers = ["logistic", "weights-of-evidence"]\n'


@pytest.mark.parametrize("cropped", [False, True])
def test_a_survey_flown_over_the_deposits_costs_none_and_earns_nothing(tmp_path, run, client, cropped):
    study = small_study(tmp_path / "in", models=MODELS + BLEND, trust="refits = 2")
    places = cell_xy(*np.random.default_rng(0).integers(0, (80, 50), (40, 2)).T)
    pd.DataFrame(np.vstack([places, cell_xy([5, 40, 70], [80, 100, 110])]), columns=["x", "y"]).to_csv(
        tmp_path / "in/deposits.csv", index=False
    )
    whole, noise = run(study, "whole"), field((80, 120), 9, smoothness=0)
    noise[:, 50:] = np.nan
    write_raster(tmp_path / "in/noise.tif", noise[:, :50] if cropped else noise)
    results = run(study)
    assert "'noise' has no value on 58% of the ground, and at 3 of the 43 deposits" in said(results)
    assert (results["auc"] - whole["auc"]).sel(scheme="lpo").max() < 0.05
    assert all(results.map(model)["score"].notnull().all() for model in ("knn", "own"))
    assert pd.read_csv(results.path / "samples.csv")["noise"].isna().any()
    assert set(pd.read_csv(results.path / "weights.csv")["layer"]) == {"grav", "mag", "noise", "rock"}
    again = deadzone.predict(results, tmp_path / "in/*.tif", tmp_path / "own.tif", model="own", client=client)
    np.testing.assert_array_equal(bands(again.path), bands(results.path / "maps/own.tif"))
    rows = deadzone.predict(results, pd.DataFrame(cell_xy([3, 3], [3, 90]), columns=["x", "y"]), client=client)
    np.testing.assert_allclose(rows["logistic"], results.map("logistic")["score"].values[3, [3, 90]], rtol=1e-5)


def test_a_fine_survey_sets_the_area_unless_deposits_lie_beyond_it(tmp_path):
    study = small_study(tmp_path / "in")
    write_raster(tmp_path / "in/fine.tif", field((160, 100), 3), from_origin(WEST, NORTH, 50, 50))
    assert "160 x 240 cells" in deadzone.check(study).notes[0]
    pd.read_csv(tmp_path / "in/deposits.csv").query("x < @WEST + 5000").to_csv(tmp_path / "in/deposits.csv")
    assert "160 x 100 cells" in deadzone.check(study).notes[0]


def test_what_a_small_gap_costs_is_said(tmp_path, run):
    study, grav = small_study(tmp_path / "in"), field((80, 120), 1)
    x, y = pd.read_csv(tmp_path / "in/deposits.csv").iloc[0]
    grav[int(NORTH - y) // 100, :] = grav[:, int(x - WEST) // 100] = np.nan
    write_raster(tmp_path / "in/grav.tif", grav)
    assert "Gaps in 'grav' cost 2% of the ground and 2 occurrences." in said(run(study))


def test_the_ground_ends_where_no_survey_has_a_value(tmp_path):
    for number in range(3):
        values = field((60, 90), number)
        values[:10] = values[:, 30 * number : 30 * number + 20] = np.nan
        write_raster(tmp_path / f"{number}.tif", values)
    valid = deadzone.build_stack(tmp_path / "*.tif", tmp_path / "out")["valid"].values
    assert valid[10:].all() and not valid[:10].any()


def test_fill_and_point_density(tmp_path):
    values, other = field((40, 50)), field((40, 50), 1)
    values[10:25, 10:30] = np.nan
    points = np.random.default_rng(0).uniform((WEST, NORTH - 4000), (WEST + 5000, NORTH), (200, 2))
    ways = {"median": {}, "zero": {"value": 0}, "patched": {"using": "b"}, "near": {"radius": 150}}
    derived = [{"name": name, "op": "fill", "layer": "a", **keys} for name, keys in ways.items()]
    collars = write_shapes(tmp_path / "collars.gpkg", shapely.points(points))
    derived.append({"name": "holes", "op": "point-density", "path": collars, "radius": 600})
    layers = [write_raster(tmp_path / "a.tif", values), write_raster(tmp_path / "b.tif", other)]
    stack = deadzone.build_stack(layers, tmp_path / "out", derived=derived)
    around = generic_filter(values, lambda near: pd.Series(near).mean(), 3, mode="constant", cval=np.nan)
    for name, filler in {"median": np.nanmedian(values), "zero": 0, "patched": other, "near": around}.items():
        np.testing.assert_allclose(stack[name], np.where(np.isnan(values), filler, values), atol=5e-3)
    counts = (cdist(np.reshape(centres(stack), (2, -1)).T, points) <= 600).sum(axis=1)
    np.testing.assert_allclose(stack["holes"].values.ravel(), counts / (np.pi * 0.36), rtol=1e-6)


def test_effort_cancels_where_people_looked(tmp_path, run):
    study = small_study(tmp_path / "in")
    explored = np.random.default_rng(0).permutation(np.argwhere(field((80, 120)) > 1))[:160]
    sites = pd.DataFrame(cell_xy(*explored.T), columns=["x", "y"]).assign(commodity=["Au"] * 40 + ["Cu", "Zn"] * 60)
    sites.to_csv(tmp_path / "in/deposits.csv", index=False)
    draft = deadzone.draft_study(tmp_path / "in")
    assert "'commodity' holds Cu (60), Zn (60), Au (40)" in draft
    (tmp_path / "draft.toml").write_text(draft.replace("# where", "where").replace("# effort", "effort"))
    assert deadzone.check(tmp_path / "draft.toml").notes
    edit(study, "background = 300", "background = 300\nwhere = \"commodity = 'Au'\"")
    biased = run(study, "biased")
    edit(
        study,
        "background = 300",
        f'background = 300\neffort = {{ path = "deposits.csv", x = "x", y = "y", crs = "{CRS}" }}',
    )
    results = run(study)
    assert biased["auc"].values[0, 0, 0] > 0.85 and results["auc"].values[0, 0, 0] < 0.65
    background = pd.read_csv(results.path / "samples.csv").query("label == 0")
    assert background.merge(sites)["commodity"].value_counts().to_dict() == {"Cu": 120, "Zn": 120}
    assert (background.groupby(["x", "y"])["group"].nunique() == 1).all()
    assert "sites where people looked" in (results.path / "report.html").read_text()
    sites.head(45).to_csv(tmp_path / "in/deposits.csv", index=False)
    with pytest.raises(InputError, match="5 sites on valid ground"):
        run(study, "few")


def test_one_camp_gets_no_interval_and_radii_that_leave_it(tmp_path, run):
    edit(study := small_study(tmp_path / "in", (200, 200)), "radii = [0]", "")
    places = cell_xy(*(90 + 2 * np.indices((4, 4)).reshape(2, -1)))
    pd.DataFrame(places, columns=["x", "y"]).to_csv(tmp_path / "in/deposits.csv", index=False)
    results = run(study)
    assert results.findings[0].startswith("The 16 deposits lie in 1 camp") and results["ci_low"].isnull().all()
    assert results["radius"].max() > 2000


def test_with_true_absences_new_ground_is_far_from_any_sample(tmp_path, run):
    small_study(tmp_path / "in")
    random = np.random.default_rng(0)
    cells = random.integers(0, (80, 120), (400, 2))
    table = pd.DataFrame(cell_xy(*cells.T), columns=["x", "y"]).assign(found=np.arange(400) < 12)
    keys = {"table": table, "x": "x", "y": "y", "crs": CRS, "label": "found"}
    study = {"evidence": {"layers": str(tmp_path / "in/*.tif")}, "samples": keys, "models": [{"type": "ridge"}]}
    quoted = deadzone.quoted_auc(run(study))
    gaps = cdist(cell_xy(*np.indices((80, 120)).reshape(2, -1)), cell_xy(*cells.T)).min(axis=1)
    assert quoted.attrs["median_distance"] == pytest.approx(np.median(gaps), rel=0.05)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (BLEND, "`members` names 'logistic'"),
        (MODELS + BLEND.replace('"ensemble"', '"ridge"'), "goes with type"),
        (MODELS.replace('logistic"', 'logistic"\nparams = { C = [1, 2] }') + BLEND, "values to search"),
        ('[[models]]\ntype = "nearest-deposit"', "is a baseline"),
    ],
)
def test_bad_models_are_refused(tmp_path, models, message):
    with pytest.raises(InputError, match=message):
        deadzone.check(small_study(tmp_path / "in", models=models))
