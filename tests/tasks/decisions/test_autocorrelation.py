import numpy as np
import pytest
from pyproj import Geod
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from deadzone.errors import InputError
from deadzone.tasks.geodesy import EARTH_RADIUS
from deadzone.workflows.prospectivity.api import suggest_radii, variograms


def smooth_field(random, coords, sigma):
    field = gaussian_filter(random.normal(size=(400, 400)), sigma, mode="wrap")
    return field[tuple(coords.astype(int).T)]


@pytest.mark.parametrize("crs", [None, "EPSG:4326"])
def test_lags_match_plain_loops_and_esda(crs):
    from esda import Moran
    from libpysal.weights import full2W

    random = np.random.default_rng(0)
    coords = random.uniform(0, 40, (150, 2)) + np.array([160, 20])  # across the antimeridian
    X = np.column_stack([np.sin(coords[:, 0] / 5) + 0.3 * random.normal(size=150), 1e6 + random.normal(size=150)])
    distances = cdist(coords, coords)
    if crs:
        ends = (np.repeat(coords, 150, axis=0), np.tile(coords, (150, 1)))
        distances = Geod(a=EARTH_RADIUS, f=0).inv(*ends[0].T, *ends[1].T)[2].reshape(150, 150)
    found = variograms(X, coords, crs)
    assert found.sizes["distance"] > 10
    for at in range(0, found.sizes["distance"], 4):
        lag = found.isel(distance=at)
        near = (distances > lag["over"].item()) & (distances <= lag["up_to"].item())
        assert lag["pairs"] == near.sum() / 2
        assert lag["distance"].item() == pytest.approx(distances[near].mean())
        weights = full2W(near * 1.0, silence_warnings=True)
        for feature, values in enumerate(X.T):
            halves = [(values[i] - values[j]) ** 2 / 2 for i, j in np.argwhere(near)]
            assert lag["semivariance"].values[feature] == pytest.approx(np.mean(halves) / values.var())
            assert lag["moran_i"].values[feature] == pytest.approx(Moran(values, weights, "B", permutations=0).I)


def test_the_range_is_that_of_the_field():
    random = np.random.default_rng(1)
    coords = random.uniform(0, 400, (5000, 2))
    X = np.column_stack([smooth_field(random, coords, 8), random.normal(size=5000), np.full(5000, 0.1)])
    smooth, noise, constant = variograms(X, coords)["range"].values
    # Smoothing by σ gives the correlation exp(−d² / 4σ²), which is 0.05 at this distance.
    assert smooth == pytest.approx(2 * 8 * np.sqrt(np.log(20)), rel=0.35)
    assert noise < 10
    assert np.isnan(constant)


def test_radii_are_round_and_reach_the_ground_or_the_range():
    random = np.random.default_rng(2)
    cells = random.uniform(0, 400, (2000, 2))
    coords, y = 250 * cells, np.arange(2000) < 200
    farthest = np.quantile(cdist(coords[~y], coords[y]).min(axis=1), 0.9)
    for_noise = suggest_radii(random.normal(size=(2000, 1)), y, coords)
    assert for_noise[0] == 0 and for_noise == sorted(set(for_noise)) and len(for_noise) >= 5
    assert all(len(f"{radius:.0f}".rstrip("0")) <= 2 for radius in for_noise)
    assert for_noise[-1] == pytest.approx(farthest, rel=0.25)
    assert suggest_radii(smooth_field(random, cells, 20)[:, None], y, coords)[-1] >= 2 * for_noise[-1]


def test_radii_leave_the_camp():
    random = np.random.default_rng(3)
    coords = np.vstack([random.uniform(0, 5000, (20, 2)), random.uniform(0, 100_000, (500, 2))])
    assert suggest_radii(random.normal(size=(520, 2)), np.arange(520) < 20, coords)[-1] > 10_000


def test_samples_at_one_place_have_one_radius_and_no_variogram():
    X, coords = np.arange(80.0).reshape(40, 2), np.ones((40, 2))
    assert suggest_radii(X, np.arange(40) < 5, coords) == [0]
    assert variograms(X, coords)["range"].isnull().all()


def test_missing_values_are_refused():
    with pytest.raises(InputError, match="no missing values"):
        variograms([[1.0], [np.nan]], [[0, 0], [1, 1]])
