"""Studies without a [split], whose errors speak for a map."""

import re

import esda
import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from gis import CRS, NORTH, WEST, bands, cell_xy, field, write_raster
from libpysal.weights import KNN
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import deadzone
from deadzone import InputError

SHAPE = 100, 100
SLOPE = field(SHAPE, 1, 2)
TRUTH = np.exp(0.5 * field(SHAPE, 0, 4) + 0.5 * SLOPE)
TREES = {"type": "extra-trees", "params": {"n_estimators": 20}}
SMALL = {"type": "lightgbm", "params": {"n_estimators": 30}}


@pytest.fixture(scope="module")
def samples():
    random = np.random.default_rng(0)
    cells = np.unique(np.repeat(random.integers(3, 97, (24, 2)), 12, axis=0) + random.integers(-2, 3, (288, 2)), axis=0)
    return pd.DataFrame(cell_xy(*cells.T), columns=["x", "y"]).assign(zinc=TRUTH[*cells.T], slope=SLOPE[*cells.T])


@pytest.fixture(scope="module")
def run(samples, client, tmp_path_factory):
    def run(models, table=samples, keys=(), **more):
        given = {"table": table, "x": "x", "y": "y", "crs": CRS, "target": "zinc"} | dict(keys)
        study = {"kind": "regression", "samples": given, "models": models} | more
        return deadzone.run(study, tmp_path_factory.mktemp("run"), client=client, progress=False)

    return run


@pytest.fixture(scope="module")
def mapped(run, tmp_path_factory):
    write_raster(layer := tmp_path_factory.mktemp("layers") / "slope.tif", SLOPE)
    return run([TREES, SMALL], evidence={"layers": [layer]}, tuning={"trials": 2})


def test_the_reported_error_is_the_maps_and_its_bands_hold(mapped):
    metrics = pd.read_csv(mapped.path / "metrics.csv").set_index(["model", "split"])
    for model in "extra-trees", "lightgbm":
        values, low, high = bands(mapped.path / f"maps/{model}.tif")
        own = metrics.loc[model]
        assert (
            own["rmse_low"]["test"] < root_mean_squared_error(TRUTH.ravel(), values.ravel()) < own["rmse_high"]["test"]
        )
        assert own["rmse"]["near"] < 0.85 * own["rmse"]["test"]
        assert 0.8 < np.mean((low <= TRUTH) & (high >= TRUTH)) < 0.98 and low.min() >= 0
        assert values.mean() == pytest.approx(TRUTH.mean(), rel=0.25)
    curve = pd.read_csv(mapped.path / "error_by_distance.csv").query("model == 'extra-trees'")["rmse"]
    assert len(curve) > 3 and curve.iloc[-1] > 1.5 * curve.iloc[0]
    effects = pd.read_csv(mapped.path / "responses.csv").query("model == 'lightgbm' and layer == 'slope'")["effect"]
    assert effects.iloc[-1] > 0 > effects.iloc[0]
    unlike = bands(mapped.path / "maps/applicability.tif")[1] > 0
    assert unlike.any() and np.abs(SLOPE[unlike]).mean() > 1.5
    assert 'id="map"' in (mapped.path / "report.html").read_text()


def test_each_figure_of_the_findings_is_that_of_the_tables(mapped, samples):
    rows, said = pd.read_csv(mapped.path / "predictions.csv"), " ".join(mapped.findings)
    errors = {name: root_mean_squared_error(rows["zinc"], rows[name]) for name in ("extra-trees", "lightgbm")}
    best, xy = min(errors, key=errors.get), samples[["x", "y"]].to_numpy()
    assert float(re.search(rf"'{best}' has the lowest.*?RMSE of ([\d.]+)", said)[1]) == pytest.approx(
        errors[best], 0.01
    )
    weights = KNN.from_array(xy, k=10, silence_warnings=True)
    moran = float(re.search(r"against ([\d.]+) for the target", said)[1])
    assert moran == pytest.approx(esda.Moran(samples["zinc"], weights, permutations=0).I, abs=0.015)
    gaps = np.where(rows["fold"].values[:, None] == rows["fold"].values, np.inf, cdist(xy, xy)).min(axis=1)
    number, unit = re.search(r"held-out rows lay within ([\d.]+) (k?m)", said).groups()
    assert float(number) * (1000 if unit == "km" else 1) == pytest.approx(np.median(gaps), rel=0.05)
    assert "drift" not in said and "no model beats chance" not in said


def test_held_out_predictions_are_a_plain_loops_and_no_fold_reaches_its_own_tuning(run, samples):
    ridge = {"name": "ridge", "type": "sklearn.linear_model.Ridge"}
    keys, more = {"transform": "none", "standardize": False}, {"tuning": {"trials": 3}, "split": {"folds": 4}}
    first = pd.read_csv(run([ridge, SMALL], keys=keys, **more).path / "predictions.csv")
    own = first["fold"] == 1
    plain = Ridge().fit(samples[["x", "y", "slope"]][~own], samples["zinc"][~own])
    np.testing.assert_allclose(first["ridge"][own], plain.predict(samples[["x", "y", "slope"]][own]).clip(0), atol=1e-6)
    spoilt = samples.assign(zinc=samples["zinc"].mask(own, 30 - samples["slope"]))
    second = pd.read_csv(run([ridge, SMALL], spoilt, keys, **more).path / "predictions.csv")
    np.testing.assert_array_equal(first["lightgbm"][own], second["lightgbm"][own])
    assert not np.allclose(first["lightgbm"][~own], second["lightgbm"][~own])


def test_the_ground_decides_the_folds_in_any_form(run, samples, tmp_path):
    square = geopandas.GeoSeries([shapely.box(WEST, NORTH - 10_000, WEST + 10_000, NORTH)], crs=CRS).to_crs(4326)
    write_raster(tmp_path / "ground.tif", SLOPE)
    (samples[["x", "y"]] + 20).to_csv(tmp_path / "beside.csv", index=False)
    ratios = []
    for ground in square, tmp_path / "ground.tif", tmp_path / "beside.csv":
        errors = run([TREES], split={"ground": ground, "folds": 5})["rmse"][0]
        ratios.append(float(errors.sel(split="test") / errors.sel(split="near")))
    assert min(ratios[:2]) > 1.5 and ratios[2] == 1
    with pytest.raises(InputError, match="none of this ground lies anywhere near"):
        run([TREES], split={"ground": square.translate(0, -20)})


def test_a_pipeline_takes_gaps_and_categories_and_predicts_with_all_rows(run, samples, client):
    table = samples.assign(
        rock=np.where(samples["slope"] > 0, "shale", "sand"), slope=samples["slope"].mask(samples.index % 9 == 0)
    )
    steps = [
        {"type": "sklearn.preprocessing.StandardScaler"},
        {"type": "sklearn.neighbors.KNeighborsRegressor", "params": {"n_neighbors": 1}},
    ]
    models = [{"name": "nearest", "type": "sklearn.pipeline.Pipeline", "params": {"steps": steps}}]
    results = run(models, table, {"transform": "none"}, validation={"radii": [0, 1500], "points": 20})
    assert results["distance_rmse"][0, 1] > results["distance_rmse"][0, 0]
    again = deadzone.predict(results, table.drop(columns="zinc"), client=client, progress=False).dataset
    np.testing.assert_allclose(again["nearest"], table["zinc"], rtol=1e-6)
    assert (again["nearest_low"] <= again["nearest"]).all() and (again["nearest_high"] > again["nearest"]).all()


def test_noise_is_called_noise(run, samples):
    noise = samples.assign(zinc=np.random.default_rng(0).normal(size=len(samples)))
    assert "no model beats chance" in run([TREES], noise).findings[0]


def test_evaluate_searches_compares_and_weighs_regressors(samples):
    xy, y = samples[["x", "y"]][::3], np.log(samples["zinc"][::3])
    X = samples[["slope"]][::3].assign(noise=np.random.default_rng(0).normal(size=len(y)))
    models = {"ridge": Ridge(), "flat": Ridge(1e6)}
    found = deadzone.evaluate(models, X, y, xy, compare=True, importance=True).sel(radius=0)
    exact = [root_mean_squared_error(y, cross_val_predict(each, X, y, cv=LeaveOneOut())) for each in models.values()]
    np.testing.assert_allclose(found["rmse"], exact)
    gain = found.sel(model="ridge", other="flat")
    assert gain["difference_low"] < gain["difference"] == pytest.approx(exact[0] - exact[1])
    assert gain["layer_loss"].sel(layer="slope") > 0.05 > abs(gain["layer_loss"].sel(layer="noise"))
    searched = deadzone.evaluate(deadzone.Search(Ridge(), {"alpha": [1e6, 1]}), X, y, xy, points=15)
    assert searched["chosen"].item().startswith("alpha = 1 ")
    radii = deadzone.suggest_radii(X, y, xy)
    assert radii[0] == 0 and 800 < radii[-1] < 3000
