import shutil
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from sklearn.metrics import root_mean_squared_error

import deadzone
from deadzone import InputError
from deadzone.storage.migration import open_stored
from deadzone.workflows.regression.demo import write_demo
from deadzone.workflows.running import prepare
from deadzone.workflows.study.reading import WrittenStudy

SHARES = "split = { shares = [0.7, 0.15, 0.15] }\n"
MODELS = """
tuning = { trials = 14 }
models = [
  { type = "lightgbm", params = { num_iterations = 30 } },
  { type = "mi-lightgbm", params = { n_estimators = 30 } },
  { name = "=mi-xgb", type = "mi-xgboost", params = { n_estimators = 20, max_depth = 3, early_stopping_rounds = 3 } },
  { type = "kriging-boost" },
]
"""
CODED = 'categorical = ["unit"]'
OUTPUTS = ("metrics.csv", "predictions.csv", "trials.csv", "autocorrelation.csv", "intervals.csv")


def run(study, client):
    deadzone.run(study, study.parent / "run", client=client, progress=False)
    return study.parent / "run"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, write_study, client):
    return run(write_study(tmp_path_factory.mktemp("study"), SHARES + MODELS, CODED), client)


def test_metrics_are_those_of_the_predictions(finished, soil):
    metrics, predictions = pd.read_csv(finished / "metrics.csv"), pd.read_csv(finished / "predictions.csv")
    assert list(metrics)[:-2] == ["model", "split", "rmse", "mae", "r2", "moran_i", "moran_z", "lisa_significant"]
    assert list(predictions) == ["row", "split", "grade", "lightgbm", "mi-lightgbm", "'=mi-xgb", "kriging-boost"]
    assert predictions["split"].value_counts().to_dict() == {"train": 168, "validation": 36, "test": 36}
    np.testing.assert_allclose(predictions["grade"], soil["grade"])
    for row in metrics.itertuples():
        rows = predictions[predictions["split"] == row.split]
        assert row.rmse == pytest.approx(root_mean_squared_error(rows["grade"], rows[row.model]))
        found = deadzone.diagnose(rows["grade"], soil.loc[rows.index, ["east", "north"]], predicted=rows[row.model])
        assert (row.moran_z, row.lisa_significant) == pytest.approx(
            (found["moran_z"].item(), found["lisa_significant"].item())
        )
    assert (finished / "figures/clusters.png").stat().st_size > 10_000
    stored = xr.open_zarr(finished / "results.zarr")
    assert ((stored["cluster"] >= 0) == (stored["row_split"] != "train")).all()


def test_the_best_trial_is_the_final_model_and_pins_hold(finished):
    trials, metrics = pd.read_csv(finished / "trials.csv"), pd.read_csv(finished / "metrics.csv")
    assert trials.groupby("model").size().tolist() == [14] * 3
    lowest = trials.groupby("model")["validation_rmse"].min()
    np.testing.assert_allclose(metrics.query("split == 'validation'").set_index("model")["rmse"][lowest.index], lowest)
    assert "n_estimators" not in trials
    assert open_stored(finished).models[0]["params"]["n_estimators"] == 30
    plain, moran = (trials.query("model == @name and trial < 10") for name in ("lightgbm", "mi-lightgbm"))
    np.testing.assert_array_equal(plain["learning_rate"], moran["learning_rate"])


def test_one_worker_resuming_a_torn_journal_gives_the_same_bytes(finished, tmp_path, cli):
    copy = shutil.copytree(finished.parent, tmp_path / "copy")
    (segment,) = (copy / "run/journal").iterdir()
    segment.write_bytes(segment.read_bytes()[:4000])
    shutil.rmtree(copy / "run/results.zarr")
    done = cli("run", copy / "study.toml", "--out", copy / "run", "--workers", 1)
    assert done.returncode == 0, done.stderr
    assert "from earlier runs" in done.stderr and "rmse" in done.stdout
    for name in OUTPUTS:
        assert (copy / "run" / name).read_bytes() == (finished / name).read_bytes()


def test_a_finished_study_does_nothing(finished):
    before = {file: file.stat().st_mtime_ns for file in [*finished.glob("*.csv"), *finished.glob("journal/*")]}
    results = deadzone.run(finished.parent / "study.toml", finished, progress=False)
    assert before == {file: file.stat().st_mtime_ns for file in [*finished.glob("*.csv"), *finished.glob("journal/*")]}
    assert float(results["rmse"].sel(model="kriging-boost", split="test")) < 1


def test_no_validation_or_test_target_reaches_a_fit(tmp_path, write_study, soil, client):
    table = soil.assign(part=np.resize(["train", "train", "Validation", "test"], len(soil)))
    pins = "n_estimators = 20, learning_rate = 0.2, colsample_bytree = 1, max_depth = 3, subsample = 1, n_neighbors = 5"
    rest = f"""split = {{ column = "part" }}\ntuning = {{ trials = 3 }}\nmodels = [{{ type = "kriging-boost" }},
      {{ type = "mi-xgboost", params = {{ {pins}, moran_weight = 1, weighted = true, moran_loss = "mse" }} }},
      {{ type = "mi-lightgbm" }}]"""
    found = {}
    for part in ("none", "test", "Validation"):
        spoilt = table.assign(grade=table["grade"].mask(table["part"] == part, -table["grade"]))
        folder = run(write_study(tmp_path / part, rest, table=spoilt), client)
        found[part] = pd.read_csv(folder / "predictions.csv").drop(columns="grade")
    pd.testing.assert_frame_equal(found["none"], found["test"])
    pd.testing.assert_frame_equal(*(found[part].drop(columns="mi-lightgbm") for part in ("none", "Validation")))


def test_predict_gives_the_studys_own_predictions_and_names_what_is_new(finished, soil, tmp_path, client):
    new = pd.concat([soil, soil.head(1).assign(rock="marble")]).drop(columns="grade").iloc[:, ::-1]
    new.astype({"unit": float}).to_csv(tmp_path / "new.csv", index=False)
    results = deadzone.predict(finished, tmp_path / "new.csv", tmp_path / "out.csv", all_rows=False, client=client)
    written, own = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(finished / "predictions.csv").iloc[:, 3:]
    pd.testing.assert_frame_equal(written[own.columns].head(len(soil)), own)
    assert (written["kriging-boost_low"] < written["kriging-boost_high"]).all()
    assert [note for note in results.notes if "No training row" in note] == [
        "No training row has 'marble' in 'rock', so such cells count as missing."
    ]
    with pytest.raises(InputError, match="already exists"):
        deadzone.predict(finished, tmp_path / "new.csv", tmp_path / "new.csv", client=client)


def test_failed_trials_are_recorded_and_all_failing_says_why(tmp_path, write_study, client):
    # LightGBM's random forest refuses to run with every column and every row, as the first trial asks.
    rest = SHARES + 'tuning = { trials = 6 }\nmodels = [{ type = "lightgbm", params = { n_estimators = 5, PARAMS } }]'
    folder = run(write_study(tmp_path / "some", rest.replace("PARAMS", 'boosting = "rf", subsample = 1')), client)
    trials = pd.read_csv(folder / "trials.csv")
    assert trials["state"][0] == "failed" and "bagging" in trials["error"][0]
    assert trials.query("best")["state"].tolist() == ["complete"]
    with pytest.raises(InputError, match=r"All 6 trials of model 'lightgbm' failed: .*learning_rate"):
        run(write_study(tmp_path / "all", rest.replace("PARAMS", "learning_rate = -1")), client)


def test_splits_keep_times_in_order_and_groups_whole(tmp_path, write_study, soil):
    dates = pd.Series(pd.date_range("2001-01-01", periods=80, freq="5D")).repeat(3).sample(frac=1, random_state=0)
    spelt = np.where(np.arange(240) % 2, dates.dt.strftime("%d/%m/%Y"), dates.dt.strftime("%b %d, %Y"))
    parts = prepare(
        WrittenStudy.of(write_study(tmp_path, 'split = { time = "day" }', table=soil.assign(day=spelt)))
    ).found.parts
    assert pd.Series(parts).value_counts().to_dict() == {"train": 144, "validation": 48, "test": 48}
    assert dates[parts == "train"].max() < dates[parts == "validation"].min()
    assert dates[parts == "validation"].max() < dates[parts == "test"].min()
    holes = np.arange(240) // 6
    parts = prepare(
        WrittenStudy.of(write_study(tmp_path, SHARES, samples='group = "hole"', table=soil.assign(hole=holes)))
    ).found.parts
    assert (pd.Series(parts).groupby(holes).nunique() == 1).all()


@pytest.mark.parametrize(
    ("rest", "samples", "change", "message"),
    [
        ("", "", {"grade": 1.0}, "'grade' is constant"),
        ("", "", {"grade": lambda table: table["grade"].mask(table.index == 3)}, "line 5: no value"),
        ("", "", {"ppb": lambda table: np.exp(table["grade"])}, "'ppb' ranks the rows as the target"),
        ("", 'features = ["depth", "grade"]', {}, "is the target"),
        ("", "", {"east": lambda table: table["north"], "north": lambda table: table["east"]}, "swapped"),
        ('split = { column = "rock" }', "", {}, "is not train, validation or test"),
        ("split = { shares = [0.8, 0.1, 0.3] }", "", {}, "add up to 1.2"),
        ("split = { shares = [0.8, 0, 0.2] }", "", {}, "tuned on validation rows"),
        (SHARES + "diagnostics = { n_neighbors = 50 }", "", {}, "only 36 samples"),
        (SHARES + 'models = [{ type = "mi-lightgbm", params = { n_neighbors = 170 } }]', "", {}, "only 168 samples"),
        ("split = { folds = 5, shares = [0.8, 0.1, 0.1] }", "", {}, "are for matched folds"),
        ("split = { folds = 5 }", 'group = "rock"', {}, "too few for the folds"),
        ("", 'transform = "log"', {}, "has no logarithm"),
        ('models = [{ type = "sklearn.svm.SVC" }]', "", {}, "is a classifier"),
        ('models = [{ type = "mi-lightgmb" }]', "", {}, "Did you mean 'mi-lightgbm'"),
        ('models = [{ type = "xgboost", params = { moran_weight = 1 } }]', "", {}, "mi-xgboost"),
        ('models = [{ type = "xgboost", name = "grade" }]', "", {}, "Give the model another"),
    ],
)
def test_bad_studies_are_refused_before_any_work(tmp_path, write_study, soil, rest, samples, change, message):
    table = soil.assign(**{name: value(soil) if callable(value) else value for name, value in change.items()})
    with pytest.raises(InputError, match=message):
        deadzone.check(write_study(tmp_path, rest, samples, table))


def test_without_the_extra_a_baseline_says_how_to_install_it(tmp_path, write_study, monkeypatch):
    monkeypatch.setitem(sys.modules, "gpytorch", None)  # as if it were not installed
    with pytest.raises(InputError, match=r"pip install 'deadzone\[baselines\]'"):
        deadzone.check(write_study(tmp_path, 'models = [{ type = "gpr" }]'))


@pytest.mark.skipif(not find_spec("gpytorch"), reason="needs the extra `baselines`")
def test_the_baselines_are_tuned_on_a_grid_and_by_epoch(tmp_path, write_study, client):
    rest = 'models = [{ type = "gpr", params = { epochs = 8 } }, { type = "pe-gnn", params = { epochs = 8 } }]'
    folder = run(write_study(tmp_path, SHARES + rest), client)
    trials, metrics = pd.read_csv(folder / "trials.csv"), pd.read_csv(folder / "metrics.csv")
    assert trials.groupby("model").size().to_dict() == {"gpr": 1, "pe-gnn": 6}
    np.testing.assert_allclose(trials.query("best")["validation_rmse"], metrics.query("split == 'validation'")["rmse"])


@pytest.fixture(scope="module")
def demo(tmp_path_factory, client):
    study = write_demo(tmp_path_factory.mktemp("demo"))
    assert write_demo(study.parent) == study  # the same bytes, or it would refuse
    dead_zones = '[split]\nshares = [0.7, 0.15, 0.15]\n[validation]\nradii = [0, "2 km"]\npoints = 6\n'
    study.write_text(study.read_text() + dead_zones + '[[models]]\ntype = "kriging-boost"\n')
    return run(study, client)


def test_error_grows_with_distance(demo):
    near, far = pd.read_csv(demo / "error_by_distance.csv").itertuples()
    assert (near.radius_m, far.radius_m, far.points_scored) == (0, 2000, 6)
    assert far.rmse > 2 * near.rmse
    assert far.train_rows < near.train_rows <= 630


def test_maps_hold_the_predictions_of_the_points_in_their_cells(demo, client, tmp_path):
    layers, sites = sorted(demo.parent.glob("*.tif")), pd.read_csv(demo.parent / "soil.csv")
    deadzone.predict(demo, layers, tmp_path / "map.tif", client=client, progress=False)
    deadzone.predict(demo, demo.parent / "soil.csv", tmp_path / "sites.csv", client=client, progress=False)
    expected = pd.read_csv(tmp_path / "sites.csv").filter(like="kriging-boost")
    for path in (tmp_path / "map.tif", demo / "maps/kriging-boost.tif"):
        with rasterio.open(path) as raster:
            cells = list(raster.sample(sites[["easting", "northing"]].to_numpy()))
            assert raster.descriptions == ("prediction", "low", "high")
        np.testing.assert_allclose(cells, expected, rtol=1e-6)


def test_a_study_of_a_plain_table_maps_from_rasters_named_like_its_columns(tmp_path, write_study, soil, client):
    rest = SHARES + 'tuning = { trials = 1 }\nmodels = [{ type = "lightgbm", features = ["north", "depth", "unit"] }]'
    folder = run(write_study(tmp_path, rest, CODED), client)
    cells = soil.head(12).assign(east=500_250 + 500 * np.arange(12), north=8_602_750)
    grid = {
        "width": 12,
        "height": 1,
        "crs": "EPSG:32735",
        "transform": rasterio.Affine(500, 0, 5e5, 0, -500, 8_603_000),
    }
    for name in ("depth", "unit"):
        with rasterio.open(tmp_path / f"{name}.tif", "w", count=1, dtype="float32", **grid) as raster:
            raster.write(cells[name].to_numpy("float32")[None], 1)
    cells.to_csv(tmp_path / "cells.csv", index=False)
    deadzone.predict(folder, tmp_path / "cells.csv", tmp_path / "out.csv", client=client, progress=False)
    deadzone.predict(folder, [tmp_path / "unit.tif", tmp_path / "depth.tif"], tmp_path / "map.tif", client=client)
    with rasterio.open(tmp_path / "map.tif") as raster:
        np.testing.assert_allclose(raster.read(1)[0], pd.read_csv(tmp_path / "out.csv")["lightgbm"], rtol=1e-6)
    with pytest.raises(InputError, match="needs the feature 'unit'"):
        deadzone.predict(folder, tmp_path / "depth.tif", tmp_path / "other.tif", client=client)


def test_a_layer_interpolated_from_the_target_is_refused(demo):
    layer = 'name = "near"\nop = "idw"\npath = "soil.csv"\nx = "easting"\ny = "northing"\ncrs = 32735\n'
    study = demo.parent / "leaky.toml"
    study.write_text(f'{(demo.parent / "study.toml").read_text()}[[evidence.derived]]\n{layer}column = "copper_ppm"')
    with pytest.raises(InputError, match="gives the test rows away"):
        deadzone.check(study)
