import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import root_mean_squared_error

from deadzone import KrigingBoostRegressor
from deadzone.tasks.boosting import wide_kriging
from deadzone.tasks.boosting.calibration import Calibration, TargetScale
from deadzone.tasks.boosting.wide_kriging import FIRST_GUESS, Positions, WideKriging
from deadzone.tasks.decisions.blocks import is_clearly_smaller, rmse_interval, spatial_blocks


@pytest.mark.parametrize("features", [0, 3])
def test_wide_kriging_has_its_gradient_and_holds_out_exactly(features):
    random = np.random.default_rng(0)
    known, y = Positions(random.normal(size=(60, 2)), random.normal(size=(60, features))), random.normal(size=60)
    given = known.against(known), y, np.ones(60)
    expected = approx_fprime(FIRST_GUESS, lambda logs: wide_kriging._misfit(logs, *given)[0], 1e-6)
    np.testing.assert_allclose(wide_kriging._misfit(FIRST_GUESS, *given)[1], expected, atol=1e-3)
    model, (held_out,) = WideKriging.fit(known, y, np.ones(60), [np.arange(60) // 20])
    covariance = wide_kriging._covariance(model.logs, known.against(known))[0]
    weights = np.linalg.solve(covariance[20:, 20:] + np.exp(model.logs[0]) * np.eye(40), y[20:])
    np.testing.assert_allclose(held_out[:20], covariance[:20, 20:] @ weights, atol=1e-4)


def test_far_from_clusters_it_beats_extra_trees_and_its_intervals_hold():
    ratios, held = [], []
    for random in map(np.random.default_rng, range(4)):
        xy = np.vstack(
            [np.repeat(random.random((25, 2)), 16, axis=0) + random.normal(0, 0.01, (400, 2)), random.random((800, 2))]
        )
        waves = np.sin(xy @ random.normal(0, 8, (2, 30)) + random.uniform(0, 7, 30)).sum(axis=1) / 4
        X = np.column_stack([xy, random.normal(size=1200)])
        y = waves + np.abs(X[:, 2]) + random.normal(0, 0.1, 1200)
        model = KrigingBoostRegressor().fit(X[:400], y[:400])
        values, low, high = model.predict(X[400:], coverage=0.9)
        trees = ExtraTreesRegressor(random_state=0).fit(X[:400], y[:400]).predict(X[400:])
        ratios.append(root_mean_squared_error(y[400:], values) / root_mean_squared_error(y[400:], trees))
        held.append(np.mean((low <= y[400:]) & (y[400:] <= high)))
        assert model.feature_importances_.sum() == pytest.approx(1) and model.feature_importances_[2] > 0.1
    assert np.mean(ratios) < 1 and 0.84 < np.mean(held) < 0.97


def test_a_logarithm_comes_back_unbiased_at_every_distance():
    random = np.random.default_rng(0)
    gaps, centres = random.random(40_000), random.normal(size=40_000)
    y = np.exp(centres + random.normal(0, 0.1 + gaps))
    scale = TargetScale.of(y, None)
    values, low, high = Calibration.of(y, centres, gaps, gaps >= 0, scale).finished(centres[None], gaps, scale)
    for rows in gaps < 0.2, gaps > 0.7:
        assert values[rows].mean() == pytest.approx(y[rows].mean(), rel=0.04)
        assert np.mean(((low <= y) & (y <= high))[rows]) == pytest.approx(0.9, abs=0.025)
    assert TargetScale.of(centres, None) == TargetScale() and TargetScale.of(y, "none").log_shift is None


def test_intervals_and_verdicts_hold_their_level_on_errors_that_cluster():
    covered, alarms, found = [], [], []
    for random in map(np.random.default_rng, range(400)):
        blocks = spatial_blocks(np.repeat(random.random((40, 2)), 5, axis=0))
        one, other = (random.normal(size=(2, 40)).repeat(5, axis=1) + random.normal(size=(2, 200))) / np.sqrt(2)
        low, high = rmse_interval(one, blocks, 0.95)
        covered.append(low < 1 < high)
        alarms.append(is_clearly_smaller(one, other, blocks, 0.05) or is_clearly_smaller(other, one, blocks, 0.05))
        found.append(is_clearly_smaller(one, 1.6 * other, blocks, 0.05))
    assert np.mean(covered) > 0.91 and np.mean(alarms) < 0.08 and np.mean(found) > 0.85
