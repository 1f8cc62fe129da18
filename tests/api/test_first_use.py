"""What a newcomer types first."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
from gis import CRS, small_study
from plain_loop import belt
from sklearn.linear_model import RidgeClassifier
from studies import TABLE_STUDY, belt_table, write_study

import deadzone
from deadzone import InputError
from deadzone.workflows.regression.demo import write_demo

CACHE_HITS = """
import geopandas
import numpy as np
from deadzone.tasks.validation.bitsets import scramble
print(scramble(np.uint64(1)), len(scramble.stats.cache_hits), scramble.py_func.__code__.co_filename)
"""
MODELS = '[[models]]\ntype = "kriging-boost"\n'


@pytest.fixture(scope="module")
def sales():
    """Prices that jump after the training rows end."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(0, 9000, (400, 2)), columns=["x", "y"]).assign(area=random.normal(size=400))
    table["sold"] = pd.date_range("2001-01-01", periods=400).strftime("%Y-%m-%d")
    price = table["area"] + np.sin(table["x"] / 900) + (table.index >= 240) + random.normal(0, 0.1, 400)
    return table.assign(price=price, sale_id=[f"s{row}" for row in table.index])


@pytest.fixture(scope="module")
def drifting(tmp_path_factory, sales, client):
    folder = tmp_path_factory.mktemp("sales")
    sales[:380].to_csv(folder / "sales.csv", index=False)
    draft = deadzone.draft_study(folder).replace('target = ""', 'target = "price"')
    (folder / "study.toml").write_text(draft.replace("exclude = []", 'exclude = ["sale_id"]') + MODELS)
    return deadzone.run(folder / "study.toml", folder / "run", client=client, progress=False)


def test_a_drafted_study_of_dated_sales_reports_their_drift(drifting):
    test = drifting.dataset.isel(model=0, row=drifting["row_split"].values == "test")
    assert test["row"].min() == 304
    bias = float((test["truth"] - test["prediction"]).mean())
    assert any(f"too low by {bias:.3g}" in finding for finding in drifting.findings)
    assert any("intervals of 'kriging-boost' hold only" in finding for finding in drifting.findings)


def test_a_frame_is_predicted_like_its_file_and_all_rows_catch_up_with_the_drift(drifting, sales, tmp_path, client):
    new, options = sales[380:].drop(columns="price"), {"client": client, "progress": False}
    new.to_csv(tmp_path / "new.csv", index=False)
    deadzone.predict(drifting, tmp_path / "new.csv", tmp_path / "out.csv", all_rows=False, **options)
    scored, written = deadzone.predict(drifting, new, all_rows=False, **options), pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(scored["kriging-boost"], written["kriging-boost"])
    assert list(written["sale_id"]) == list(new["sale_id"]) and "training rows" in scored.notes[-1]

    model = deadzone.KrigingBoostRegressor().fit(
        sales[:380][["x", "y", "area"]], sales["price"][:380], time=sales["sold"][:380]
    )
    refitted = deadzone.predict(drifting, new, **options)["kriging-boost"].values
    np.testing.assert_allclose(refitted, model.predict(new), atol=0.05)
    assert (
        np.mean(sales["price"][380:] - refitted) < np.mean(sales["price"][380:] - scored["kriging-boost"].values) - 0.2
    )


def test_dates_and_missing_coordinates_among_the_features_are_pointed_out(tmp_path, sales):
    sales.drop(columns="sale_id").to_csv(tmp_path / "sales.csv", index=False)
    text = 'kind = "regression"\n[samples]\ntable = "sales.csv"\nx = "x"\ny = "y"\ntarget = "price"\n'
    (study := tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=r'are dates.*time = "sold"'):
        deadzone.check(study)
    study.write_text(f'{text}features = ["area"]')
    assert "'lightgbm' and 'mi-lightgbm' lack the coordinates" in " ".join(deadzone.check(study).notes)
    with pytest.raises(InputError, match="text of a study"):
        deadzone.check(text)


def test_a_labelled_table_gets_a_draft_that_checks(tmp_path):
    belt_table().to_csv(tmp_path / "belt.csv", index=False)
    (tmp_path / "study.toml").write_text(deadzone.draft_study(tmp_path / "belt.csv") + '[[models]]\ntype = "ridge"')
    assert "Features: a, b, c." in deadzone.check(tmp_path / "study.toml").notes


def test_radii_meant_as_kilometres_give_no_figure_for_new_ground(tmp_path, client):
    study = write_study(tmp_path, text=TABLE_STUDY.replace('"5 km"', "5, 10"))
    results = deadzone.run(study, tmp_path / "run", client=client, progress=False)
    assert any('write "10 km"' in note for note in results.notes)
    assert deadzone.quoted_auc(results)["auc"].isnull().values.tolist() == [[False, True]]


def test_degrees_need_a_crs_which_points_bring_along():
    X, y, coords = belt()
    points = geopandas.GeoSeries.from_xy(*coords.T, crs=3067).to_crs(4326)
    degrees = pd.DataFrame({"lon": points.x, "lat": points.y})
    with pytest.raises(InputError, match="EPSG:4326"):
        deadzone.evaluate(RidgeClassifier(), X, y, degrees, [0, 4500])
    expected = deadzone.evaluate(RidgeClassifier(), X, y, degrees, [0, 4500], crs="EPSG:4326")
    assert deadzone.evaluate(RidgeClassifier(), X, y, points, [0, "4.5 km"]).equals(expected)


@pytest.mark.parametrize(("home", "hits"), [("home", "1"), ("blocked/home", "0")])
def test_kernels_work_from_a_read_only_install_and_are_cached_at_home(tmp_path, home, hits):
    """A file in a folder's place stops even root from writing there."""
    install = shutil.copytree(Path(deadzone.__file__).parent, tmp_path / "deadzone", ignore=lambda *_: ["__pycache__"])
    for blocker in [
        tmp_path / "blocked",
        *(marker.with_name("__pycache__") for marker in install.rglob("__init__.py")),
    ]:
        blocker.touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / home))
    first, second = (
        subprocess.check_output([sys.executable, "-c", CACHE_HITS], cwd=tmp_path, env=environment, text=True).split()
        for _ in range(2)
    )
    assert first[0] == second[0] and (first[1], second[1]) == ("0", hits) and Path(second[2]).is_relative_to(install)


def test_init_asks_for_the_target_where_a_flag_stands_beside_assays(tmp_path):
    random = np.random.default_rng(0)
    soil = pd.DataFrame(random.uniform(2000, 4000, (60, 2)), columns=["x", "y"])
    soil.assign(zinc=random.lognormal(size=60), lime=random.integers(0, 2, 60)).to_csv(
        tmp_path / "flood.csv", index=False
    )
    draft = deadzone.draft_study(tmp_path / "flood.csv", tmp_path / "study.toml")
    assert "which column is to be predicted? One of zinc" in draft and "two classes of lime" in draft
    with pytest.raises(deadzone.InputError, match="Which column is to be predicted"):
        deadzone.check(tmp_path / "study.toml")


def test_init_drafts_a_regression_map_of_samples_beside_grids(tmp_path):
    write_demo(tmp_path).unlink()
    deadzone.draft_study(tmp_path, tmp_path / "study.toml")
    assert deadzone.check(tmp_path / "study.toml").tables["Target 'copper_ppm'"]["rows"].tolist() == [900]


def test_records_in_degrees_are_drafted_so_and_sites_are_scored_by_the_same_columns(tmp_path, client):
    study = small_study(tmp_path / "in")
    places = pd.read_csv(tmp_path / "in/deposits.csv")
    degrees = geopandas.GeoSeries.from_xy(places["x"], places["y"], crs=CRS).to_crs(4326).get_coordinates()
    degrees.to_csv(tmp_path / "deposits.csv", index=False)
    degrees.assign(rain=np.arange(len(degrees)) ** 1.5).to_csv(tmp_path / "climate.csv", index=False)
    assert '"local"' not in deadzone.draft_study([tmp_path / "deposits.csv", tmp_path / "climate.csv"])

    records = degrees.set_axis(["lon", "lat"], axis=1)
    keys = {
        "evidence": {"layers": str(study.parent / "*.tif")},
        "occurrences": {"path": records, "x": "lon", "y": "lat", "crs": 4326, "background": 200},
        "validation": {"radii": [0], "pairs": 100},
        "models": [{"type": "ridge"}],
    }
    results = deadzone.run(keys, tmp_path / "run", client=client, progress=False)
    scores = (deadzone.predict(results, each, client=client, progress=False)["ridge"] for each in (records, places))
    np.testing.assert_array_equal(*scores)
    assert 'alt="The map"' in results._repr_html_()
