"""What the Moran boosters and kriging boost have in common."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from deadzone import InputError, KrigingBoostRegressor, MoranLGBMRegressor, MoranXGBRegressor

MAKERS = {
    "lightgbm": partial(MoranLGBMRegressor, n_estimators=60, n_jobs=1),
    "xgboost": partial(MoranXGBRegressor, n_estimators=20, n_jobs=1),
    "kriging": KrigingBoostRegressor,
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks_pass(make):
    check_estimator(make())


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1000, 0), (1.8, 273.15)])
def test_the_targets_unit_changes_nothing_else(make, survey, factor, shift):
    X, y = survey(200)
    y = np.exp(y / 2)  # skewed, so that kriging boost takes logarithms too
    changed = make().fit(X, y * factor + shift).predict(X)
    np.testing.assert_allclose((changed - shift) / factor, make().fit(X, y).predict(X), rtol=1e-6)


def test_text_gaps_new_categories_and_column_order(make, survey):
    (X, y), (new, truth) = survey(), survey(seed=1)
    X.loc[::9, "depth"], X.loc[::11, "rock"] = np.nan, None
    model = make().fit(X, y)
    predicted = model.predict(new)
    assert model.score(new, truth) > 0.5
    assert (model.predict(new.assign(rock="shale")) - model.predict(new.assign(rock="basalt"))).mean() > 0.4
    recoded = new.astype({"rock": pd.CategoricalDtype(["shale", "marble", "granite", "basalt"])})
    np.testing.assert_array_equal(model.predict(recoded.iloc[:, ::-1]), predicted)
    np.testing.assert_array_equal(model.predict(new.assign(rock="marble")), model.predict(new.assign(rock=None)))


def test_longitudes_in_either_convention_are_one_place(make, survey):
    X, y = survey(200)
    X = X.assign(x=(244 + X["x"] / 500).round(5), y=X["y"] / 500)
    model = make(crs="EPSG:4326").fit(X, y)
    np.testing.assert_allclose(model.predict(X.assign(x=X["x"] - 360)), model.predict(X), rtol=1e-9)


def test_repeated_places_give_finite_predictions(make, survey):
    X, y = survey(300)
    X[["x", "y"]] = X[["x", "y"]].to_numpy()[np.arange(300) // 30 * 30]
    assert make().fit(X, y).score(X, y) > 0.2


def test_rows_of_little_weight_do_little_harm(make, survey):
    (X, y), (new, truth) = survey(), survey(seed=1)
    spoilt = np.arange(len(y)) % 4 == 0
    weighed = make().fit(X, y + 5 * spoilt, sample_weight=np.where(spoilt, 1e-4, 1))
    assert (
        abs(np.mean(weighed.predict(new) - truth)) < 0.3 < np.mean(make().fit(X, y + 5 * spoilt).predict(new) - truth)
    )


def test_a_constant_target_is_predicted(make, survey):
    X, _ = survey(50)
    np.testing.assert_allclose(make().fit(X, np.full(50, 4.2)).predict(X), 4.2)


def test_in_a_pipeline_and_a_grid_search(make, survey):
    X, y = survey(150)
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame[["depth", "x", "y"]].to_numpy()), make((1, 2)))
    grid = {f"{pipeline.steps[-1][0]}__n_neighbors": [4, 8]}
    assert (
        len(set(GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y).cv_results_["mean_test_score"])) == 2
    )


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"n_neighbors": 30}, {}, "only 30 samples"),
        ({"coords": ("x", "yy")}, {}, "Did you mean 'y'"),
        ({"crs": 4326}, {"x": 20.0, "y": 120.0}, "swapped"),
        ({"coords": ("lat", "lon")}, {"lat": 20.0, "lon": 10.0}, "swapped"),
        ({}, {"x": np.nan}, "coordinates of row 0"),
        ({}, {"day": pd.Timestamp("2020-01-01")}, "'day'"),
    ],
)
def test_bad_input_names_its_cause(make, survey, settings, change, message):
    X, y = survey(30)
    with pytest.raises(InputError, match=message):
        make(**settings).fit(X.assign(**change), y)


def test_a_missing_target_is_named(make, survey):
    X, y = survey(30)
    with pytest.raises(InputError, match=r"missing .* row 7"):
        make().fit(X, np.where(np.arange(30) == 7, np.nan, y))
