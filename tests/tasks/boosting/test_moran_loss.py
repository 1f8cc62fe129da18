import numpy as np
import pytest
from scipy.spatial.distance import cdist

from deadzone.tasks.boosting.moran_loss import MoranObjective
from deadzone.tasks.boosting.neighbours import Weights, local_moran
from deadzone.tasks.geodesy import Ruler

N, K, STRENGTH = 40, 4, 0.7


def dense_weights(points, weighted):
    distances = cdist(points, points) + np.diag(np.full(N, np.inf))
    near = distances <= np.sort(distances, axis=1)[:, [K - 1]]
    weights = near / distances if weighted else near * 1.0
    return weights / weights.sum(axis=1, keepdims=True)


def local(values, W, floor=0.0):
    z = values - values.mean()
    return (N - 1) * z * (W @ z) / max(z @ z, floor)


@pytest.mark.parametrize("spread", [0.3, 1.2], ids=["under the floor", "over the floor"])
@pytest.mark.parametrize("loss", ["mse", "pseudo_huber"])
@pytest.mark.parametrize("weighted", [False, True])
def test_gradient_matches_finite_differences_and_hessian_its_formula(spread, loss, weighted):
    random = np.random.default_rng(0)
    points, y, weight = random.random((N, 2)), random.normal(3, 2, N), random.uniform(0.5, 2, N)
    predicted = 3 + spread * (y - 3 + random.normal(size=N))
    W, floor, variance = dense_weights(points, weighted), N * y.var() / 2, np.cov(y, aweights=weight, ddof=0)
    assert (N * predicted.var() < floor) == (spread < 1)

    def total(values):
        gap = local(values, W, floor) - local(y, W)
        moran = gap**2 / 2 if loss == "mse" else np.sqrt(1 + gap**2) - 1
        return weight @ ((values - y) ** 2 / 2 + STRENGTH * variance * moran)

    settings = {"n_neighbors": K, "moran_weight": STRENGTH, "weighted": weighted, "moran_loss": loss}
    gradient, hessian = MoranObjective(y, weight, points, Ruler(), **settings)(y, predicted)
    differences = [(total(predicted + step) - total(predicted - step)) / 2e-6 for step in np.eye(N) * 1e-6]
    np.testing.assert_allclose(gradient, differences, rtol=1e-4, atol=1e-4)
    z = predicted - predicted.mean()
    curvature = weight * (W @ z) ** 2 + (W * W).T @ (weight * z**2)
    expected = weight + STRENGTH * variance * ((N - 1) / max(z @ z, floor)) ** 2 * curvature
    np.testing.assert_allclose(hessian, expected, rtol=1e-4)


def test_local_moran_follows_its_definition():
    random = np.random.default_rng(1)
    points, values = random.random((N, 2)), random.normal(size=N)
    found = local_moran(values, Weights.of(points, Ruler(), K, weighted=True))
    np.testing.assert_allclose(found, local(values, dense_weights(points, True)))


@pytest.mark.parametrize("copies", [2, 9])
def test_points_at_one_place_are_neighbours_but_never_their_own(copies):
    points = np.repeat(np.random.default_rng(0).random((10, 2)), copies, axis=0)
    W = Weights.of(points, Ruler(), K, weighted=True).matrix().toarray()
    assert not W.diagonal().any()
    np.testing.assert_allclose(W.sum(axis=1), 1)
    np.testing.assert_array_equal(points[W.argmax(axis=1)], points)
