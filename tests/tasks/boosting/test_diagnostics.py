import esda
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from libpysal.weights import KNN
from sklearn import metrics

from deadzone import InputError, diagnose
from deadzone.tasks.boosting.diagnostics import CLUSTERS, two_sided_p


def test_figures_match_esda_and_scikit_learn(survey):
    X, y = survey(300)
    coords, predicted = X[["x", "y"]].to_numpy(), 10 + X["depth"].to_numpy()
    found, weights, errors = diagnose(y, coords, predicted=predicted), KNN(coords, 10), np.abs(predicted - y)
    moran, local = esda.Moran(errors, weights, permutations=0), esda.Moran_Local(errors, weights, permutations=0)
    expected = {
        "moran_i": moran.I,
        "moran_z": moran.z_rand,
        "residual_moran_i": esda.Moran(predicted - y, weights, permutations=0).I,
        "rmse": metrics.root_mean_squared_error(y, predicted),
        "mae": metrics.mean_absolute_error(y, predicted),
        "r2": metrics.r2_score(y, predicted),
    }
    assert {name: float(found[name]) for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(found["lisa"], local.Is, atol=1e-12)
    # esda's own permutations take long to compile; benchmarks/regression_speed.py compares with those.
    deviation = np.abs(local.Is - local.EIc) / np.sqrt(local.VIc)
    clear = deviation > 3
    assert clear.any() and (found["cluster"].values[deviation < 1.5] == "not significant").all()
    assert list(found["cluster"].values[clear]) == [CLUSTERS[quadrant] for quadrant in local.q[clear]]


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(2, 50))
def test_the_shared_permutations_give_the_plain_loops_p_values(seed, count, levels):
    random = np.random.default_rng(seed)
    z, sums = random.integers(levels, size=12), random.integers(levels * count, size=12)
    draws = np.array([random.choice(12, count + 1, replace=False) for _ in range(99)])
    expected = []
    for point, observed in enumerate(sums):
        drawn = np.array([z[draw[draw != point][:count]].sum() for draw in draws])
        expected.append(min(2 * (min(sum(drawn >= observed), sum(drawn <= observed)) + 1) / 100, 1))
    np.testing.assert_allclose(two_sided_p(z * 1.0, sums / count, draws), expected)


def test_noise_is_flagged_at_the_stated_rate():
    random = np.random.default_rng(0)
    found = diagnose(random.exponential(size=20_000), random.random((20_000, 2)))
    assert float(found["lisa_significant"]) == pytest.approx(0.05, abs=0.008)


def test_neighbours_reach_across_the_antimeridian():
    random = np.random.default_rng(0)
    coords, values = random.uniform([178, -2], [182, 2], (100, 2)), random.normal(size=100)
    cut = coords - [360, 0] * (coords[:, :1] > 180)
    np.testing.assert_allclose(diagnose(values, cut, 4326)["lisa"], diagnose(values, coords - [90, 0], 4326)["lisa"])


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (np.ones(20), {}, "constant"),
        (np.arange(20), {"n_neighbors": 20}, "only 20 samples"),
        (np.arange(20), {"n_neighbors": 19}, "all the others"),
        (np.r_[np.arange(19), np.nan], {}, "row 19"),
        (np.arange(5), {}, "20 points"),
        (np.arange(20), {"permutations": 9}, "cannot test"),
    ],
)
def test_bad_input_names_its_cause(values, settings, message):
    with pytest.raises(InputError, match=message):
        diagnose(values, np.random.default_rng(0).random((20, 2)), **settings)
