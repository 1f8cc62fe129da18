"""Run folders of format 1, as 0.1.0 (e74d932) and 0.2.0 (de70eb5) wrote them, less their caches, figures and pages.

The archives also hold their generated inputs, and what those versions predicted and quoted.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from gis import bands

import deadzone


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), tmp_path)
    return tmp_path


def test_a_mapping_run_opens_and_gives_its_own_map_again(stored, client):
    run, layers = stored / "gold", [stored / "arsenic.tif", stored / "rock.tif"]
    for layer in layers:
        np.testing.assert_array_equal(deadzone.open_stack(run)[layer.stem], bands(layer)[0])
    np.testing.assert_allclose(
        deadzone.quoted_auc(run)["auc"].values.ravel(), pd.read_csv(stored / "quoted.csv")["auc"]
    )
    deadzone.predict(run, layers, stored / "again.tif", client=client, progress=False)
    np.testing.assert_allclose(bands(stored / "again.tif")[0], bands(run / "maps" / "ridge.tif")[0], atol=1e-6)


def test_a_regression_run_predicts_as_it_did(stored, client):
    deadzone.predict(stored / "prices", stored / "for_sale.csv", stored / "again.csv", client=client, progress=False)
    # Kriging boost has changed a little, away from the samples.
    pd.testing.assert_frame_equal(pd.read_csv(stored / "again.csv"), pd.read_csv(stored / "predicted.csv"), atol=0.03)


@pytest.mark.parametrize(("study", "figure"), [("gold", "auc"), ("prices", "rmse")])
def test_its_study_runs_into_it_again_with_the_same_results(stored, client, study, figure):
    before = xr.open_zarr(stored / study / "results.zarr")[figure].load()
    with (stored / "prices.toml").open("a") as file:  # the changelog's step
        file.write("\n[split]\nshares = [0.7, 0.15, 0.15]\n")
    again = deadzone.run(stored / f"{study}.toml", stored / study, client=client, progress=False)
    np.testing.assert_allclose(
        again[figure].sel(model=before["model"]), before, atol=5e-3 if figure == "rmse" else 1e-3
    )
    assert (stored / study / "report.html").exists()


@pytest.fixture
def later(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1-of-0.2.0.tar.xz"), tmp_path)
    return tmp_path


def test_runs_of_both_versions_open_whole(stored, later):
    for run in stored / "gold", later / "maps", later / "elsewhere":
        results, table = deadzone.open_run(run), pd.read_csv(run / "targets.csv")
        pd.testing.assert_frame_equal(results.targets[table.columns], table, check_dtype=False, atol=1e-5)
        np.testing.assert_array_equal(results.map("ridge").to_array(), bands(run / "maps/ridge.tif"))
    for run, figure in (stored / "prices", "rmse"), (later / "copper", "rmse"), (later / "table", "auc"):
        results = deadzone.open_run(run)
        assert results.findings[0] in (run / "findings.txt").read_text() and results.tables and results[figure].size


def test_runs_of_0_2_0_predict_as_they_did(later, client):
    for run, model in ("maps", "ridge"), ("maps", "knn"), ("copper", "lightgbm"):
        again = deadzone.predict(
            later / run, later / "in/*.tif", later / f"{model}.tif", model=model, all_rows=False, client=client
        )
        np.testing.assert_allclose(again.map().to_array()[0], bands(later / run / f"maps/{model}.tif")[0], atol=1e-5)
    rows = deadzone.predict(later / "copper", later / "in/soil.csv", client=client)
    np.testing.assert_allclose(rows["lightgbm"], pd.read_csv(later / "all_rows.csv")["lightgbm"], atol=1e-9)


def test_an_unfinished_run_of_0_2_0_keeps_its_folds(later, client, capsys):
    manifest = later / "table/deadzone.json"
    manifest.write_text(manifest.read_text().replace('"finished": true', '"finished": false'))
    before = pd.read_csv(later / "table/auc.csv")
    deadzone.run(later / "in/table.toml", later / "table", client=client)
    after = pd.read_csv(later / "table/auc.csv")
    intervals = ["ci_low", "ci_high"]  # narrower than in 0.2.0
    pd.testing.assert_frame_equal(
        after.head(2).drop(columns=intervals), before.head(2).drop(columns=intervals), atol=1e-9, check_like=True
    )
    assert "2,688 folds (1,792 from earlier runs), done" in capsys.readouterr().err  # all but the second baseline's
