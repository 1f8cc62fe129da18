from itertools import product

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.base import clone

from deadzone import InputError, MoranLGBMRegressor, MoranXGBRegressor
from deadzone.tasks.boosting.neighbours import Weights, local_moran
from deadzone.tasks.geodesy import Ruler

LIBRARY = {
    MoranLGBMRegressor: lambda **settings: lightgbm.LGBMRegressor(verbose=-1, **settings),
    MoranXGBRegressor: lambda **settings: xgboost.XGBRegressor(enable_categorical=True, **settings),
}
SETTINGS = {
    "n_estimators": 30,
    "max_depth": 4,
    "reg_alpha": 2.0,
    "random_state": 3,
    "n_jobs": 1,
}
pytestmark = pytest.mark.parametrize("Booster", LIBRARY)


def test_without_the_moran_term_it_is_the_librarys_model(Booster, survey):
    X, y = survey()
    weight, coded = np.random.default_rng(0).uniform(0.5, 2, len(y)), X.astype({"rock": "category"})
    theirs = LIBRARY[Booster](**SETTINGS).fit(coded, y, sample_weight=weight).predict(coded)
    np.testing.assert_array_equal(Booster(moran_weight=0, **SETTINGS).fit(X, y, weight).predict(X), theirs)
    # The custom objective has to find the mean, the weights and the penalty's unit by itself.
    np.testing.assert_allclose(Booster(moran_weight=1e-9, **SETTINGS).fit(X, y, weight).predict(X), theirs, atol=1e-3)


def test_the_moran_term_brings_local_moran_nearer_to_the_targets(Booster, survey):
    X, y = survey()
    weights = Weights.of(X[["x", "y"]].to_numpy(), Ruler(), 10)
    fits = [Booster(moran_weight=strength, max_depth=3, learning_rate=0.1, n_jobs=1).fit(X, y) for strength in (0, 2)]
    plain, moran = (np.mean((local_moran(fit.predict(X), weights) - local_moran(y, weights)) ** 2) for fit in fits)
    assert moran < 0.8 * plain


def test_no_corner_of_the_search_range_diverges(Booster, survey):
    X, y = survey(300)
    for target, count, weighted, loss in product([y, np.exp(y)], [3, 20], [False, True], ["mse", "pseudo_huber"]):
        boldest = {"learning_rate": 0.3, "max_depth": 12, "subsample": 0.5, "n_estimators": 150, "n_jobs": 1}
        model = Booster(n_neighbors=count, moran_weight=2, weighted=weighted, moran_loss=loss, **boldest)
        assert model.fit(X, target).score(X, target) > 0.5


def test_early_stopping_watches_rows_without_learning_from_them(Booster, survey):
    (X, y), watched = survey(), survey(seed=1)
    model = Booster(n_estimators=2000, learning_rate=0.3, early_stopping_rounds=5, n_jobs=1)
    stopped = model.fit(X, y, eval_set=[watched])
    assert 3 < stopped.best_iteration_ < 1000
    assert clone(model).fit(X, y, eval_X=watched[0], eval_y=watched[1]).best_iteration_ == stopped.best_iteration_
    alone = clone(model).set_params(n_estimators=stopped.best_iteration_, early_stopping_rounds=None).fit(X, y)
    np.testing.assert_array_equal(stopped.predict(X), alone.predict(X))


def test_a_tiny_unit_does_not_flatten_the_plain_model(Booster, survey):
    X, y = survey()
    assert Booster(moran_weight=0, n_jobs=1).fit(X, y * 1e-14).score(X, y * 1e-14) > 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rte": 0.1}, "Did you mean 'learning_rate'"),
        ({"moran_weight": -1}, "0 or more"),
        ({"moran_loss": "huber"}, "pseudo_huber"),
        ({"early_stopping_rounds": 3}, "eval_set"),
    ],
)
def test_bad_settings_are_named(Booster, survey, settings, message):
    with pytest.raises(InputError, match=message):
        Booster(**settings).fit(*survey(30))
