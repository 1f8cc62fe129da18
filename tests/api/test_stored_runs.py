"""Run folders of format 1, as version 0.1.0 (commit e74d932) wrote them, less their caches, figures and pages.

The archive also holds their generated inputs, and that version's `predicted.csv` and `quoted.csv`.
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
    pd.testing.assert_frame_equal(pd.read_csv(stored / "again.csv"), pd.read_csv(stored / "predicted.csv"), atol=1e-3)


@pytest.mark.parametrize(("study", "figure"), [("gold", "auc"), ("prices", "rmse")])
def test_its_study_runs_into_it_again_with_the_same_results(stored, client, study, figure):
    before = xr.open_zarr(stored / study / "results.zarr")[figure].load()
    again = deadzone.run(stored / f"{study}.toml", stored / study, client=client, progress=False)
    np.testing.assert_allclose(again[figure], before, atol=1e-3)
    assert (stored / study / "report.html").exists()
