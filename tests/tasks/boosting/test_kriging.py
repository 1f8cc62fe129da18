import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

from deadzone import InputError, KrigingBoostRegressor, MoranLGBMRegressor
from deadzone.tasks.boosting.kriging import LEAST_NUGGET, Covariance, Patch

SILLS, RATES = np.array([0.1, 0.6, 0.9]), np.array([[2.0, 0.3], [4.0, 0.8]])


@pytest.fixture
def lesson():
    """70 sites, each with 6 of 30 known points: two axes of place and one of a feature."""
    random = np.random.default_rng(0)
    known, new, noise = random.random((3, 30)), random.random((3, 70)), random.random(30) / 10
    neighbours = np.array([random.choice(30, 6, replace=False) for _ in range(70)])
    return known, noise, neighbours, new, random.normal(size=(6, 70))


def test_estimates_and_variances_match_a_dense_solve(lesson):
    known, noise, neighbours, new, around = lesson
    estimate, variance = Covariance(SILLS, RATES).krige(Patch.of(known, noise, neighbours, new, 2), around)
    for site, rows in enumerate(neighbours):
        points = np.column_stack([known[:, rows], new[:, site]])
        squares = (points[:, :, None] - points[:, None]) ** 2
        rough, smooth = np.sqrt(np.tensordot(RATES[:, [0, 0, 1]], squares, 1))
        K = SILLS[1] * np.exp(-rough) + SILLS[2] * (1 + smooth) * np.exp(-smooth)
        K += np.diag(SILLS[0] + LEAST_NUGGET * SILLS[1:].sum() + np.append(noise[rows], 0))
        weights = np.linalg.solve(K[:-1, :-1], K[-1, :-1])
        assert estimate[site] == pytest.approx(weights @ around[:, site], abs=1e-5)
        assert variance[site] == pytest.approx(1 - weights @ K[-1, :-1] / K[-1, -1], abs=1e-5)


def test_the_covariances_gradient_matches_finite_differences(lesson):
    *positions, around = lesson
    taught = Patch.of(*positions, 2), around, np.linspace(-1, 1, 70), np.linspace(1, 2, 70)

    def error(logs):
        return Covariance(np.exp(logs[:3]), np.exp(logs[3:]).reshape(2, 2)).squared_error(*taught)

    logs = np.log(np.append(SILLS, RATES))
    differences = [(error(logs + step)[0] - error(logs - step)[0]) / 0.02 for step in np.eye(7) / 100]
    np.testing.assert_allclose(error(logs)[1], differences, rtol=0.01, atol=0.01)


def test_it_beats_trees_and_its_intervals_hold_their_share(survey):
    (X, y), (new, truth) = survey(1500), survey(3000, seed=1)
    model, trees = KrigingBoostRegressor().fit(X, y), MoranLGBMRegressor(moran_weight=0, n_estimators=500, n_jobs=1)
    error = root_mean_squared_error(truth, model.predict(new))
    assert error < min(0.45, 0.75 * root_mean_squared_error(truth, trees.fit(X, y).predict(new)))
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(new, coverage)
        assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(coverage, abs=0.05)
    assert np.mean(high - low) < 4 * error


def test_intervals_widen_on_unsampled_ground(survey):
    X, y = survey(1500)
    unsampled = X["x"].between(400, 800)
    low, high = KrigingBoostRegressor().fit(X[~unsampled], y[~unsampled]).predict_interval(X)
    assert np.mean((high - low)[unsampled]) > 2.5 * np.mean((high - low)[~unsampled])
    assert np.mean(((low <= y) & (y <= high))[unsampled]) > 0.8  # short of 0.9: this field turns round in the gap


def test_noise_is_not_learnt(survey):
    """A feature that had seen its own row's target would show as skill out of fold, and as narrow intervals."""
    (X, _), (new, _), random = survey(1000), survey(2000, seed=1), np.random.default_rng(0)
    model, truth = KrigingBoostRegressor().fit(X, random.normal(size=1000)), random.normal(size=2000)
    low, high = model.predict_interval(new)
    assert model.score(new, truth) > -0.04
    assert np.mean((low <= truth) & (truth <= high)) > 0.86


@pytest.mark.parametrize(("count", "copies", "jitter"), [(8, 100, 0), (32, 25, 0.5)])
def test_rows_at_one_place_do_not_betray_each_others_targets(count, copies, jitter):
    random = np.random.default_rng(0)
    places = np.repeat(random.uniform(0, 1000, (count, 2)), copies, axis=0) + random.normal(0, jitter, (800, 2))
    model, truth = KrigingBoostRegressor().fit(places, random.normal(size=800)), random.normal(size=800)
    assert model.score(places, truth) > -0.1


def test_with_times_intervals_allow_for_drift_between_visits():
    random = np.random.default_rng(0)
    visit, station = np.divmod(np.arange(6 * 300), 300)
    station //= 4  # four samples a visit, which agree with each other far better than with other visits
    X = pd.DataFrame(random.uniform(0, 1000, (75, 2))[station] + 30 * visit[:, None], columns=["x", "y"])
    y = random.normal(size=(6, 75))[visit, station] + random.normal(0, 0.05, len(visit))
    past = visit < 5
    low, high = KrigingBoostRegressor().fit(X[past], y[past], time=visit[past]).predict_interval(X[past].head(300))
    blind = KrigingBoostRegressor().fit(X[past], y[past]).predict_interval(X[past].head(300))
    assert np.mean(high - low) > 2 * np.mean(blind[1] - blind[0])


def test_too_few_rows_for_an_interval_is_said(survey):
    X, y = survey(12)
    with pytest.raises(InputError, match="less coverage"):
        KrigingBoostRegressor().fit(X, y).predict_interval(X, 0.95)


def test_it_beats_the_reference_on_air_temperature(shared):
    table = pd.read_csv(shared / "data/regression/air_temperature.csv")
    train, test = (table[table["split"] == part] for part in ("train", "test"))
    model = KrigingBoostRegressor().fit(train[["Lat", "Lon", "meanP"]], train["meanT"])
    best = pd.read_csv(shared / "expected/regression_rmse.csv").query("table == 'air_temperature'")["test_rmse"].min()
    assert root_mean_squared_error(test["meanT"], model.predict(test)) < 1.02 * best
