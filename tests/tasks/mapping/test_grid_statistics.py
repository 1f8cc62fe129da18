import numpy as np
import pytest
import shapely
from gis import CRS, TRANSFORM, field
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import from_origin
from scipy import ndimage
from scipy.stats import rankdata

from deadzone.tasks.evidence.distribution import Distribution
from deadzone.tasks.evidence.grid import Grid
from deadzone.tasks.mapping.background import draw_background
from deadzone.tasks.mapping.target_rules import Rules
from deadzone.tasks.mapping.targets import Candidates
from deadzone.tasks.mapping.top_cells import TopCells

HEMISPHERE = Grid("EPSG:4326", from_origin(0, 80, 0.1, 0.1), (800, 600))


@given(st.integers(0, 1000), st.floats(0.05, 0.5), st.integers(1, 30))
def test_targets_are_connected_pieces_of_the_top_that_keep_to_the_rules(seed, share, width):
    grid, scores = Grid(CRS, TRANSFORM, (14, width)), np.random.default_rng(seed).random((14, width))
    top = scores >= np.quantile(scores, 1 - share)
    deposit = grid.xy(*np.argwhere(top)[:1].T)
    percentiles = 100 * rankdata(scores).reshape(scores.shape) / scores.size
    cells, rules = TopCells(np.flatnonzero(top), scores[top], percentiles[top]), Rules(2e4, 2e5, 500, 300)
    candidates = Candidates(cells, np.ones(len(cells), bool), percentiles[top].min() - 0.01, grid, deposit, rules)
    targets = candidates.targets(np.empty((0, len(candidates.probes))), 1000)
    members = np.concatenate(targets["members"].tolist())
    assert len(set(members)) == len(members) and (targets["status"] == "known").sum() == 1
    for target in targets.query("status == 'new'").itertuples():
        area = np.isin(np.arange(scores.size), target.members).reshape(scores.shape)
        xy = grid.xy(*np.nonzero(area))
        assert ndimage.label(area, np.ones((3, 3)))[1] == 1 and top[area].all() and 2 <= area.sum() <= 20
        assert (target.peak_score, target.cells) == (scores[area].max(), area.sum()) and target.deposit_distance_m > 300
        assert target.geometry.is_valid and shapely.contains_xy(target.geometry, *xy.T).all()
        assert target.geometry.area / 1e6 == pytest.approx(target.area_km2) == area.sum() / 100
        assert (target.x, target.y) == pytest.approx(xy.mean(axis=0), abs=1e-6)
        assert target.deposit_distance_m == pytest.approx(np.linalg.norm(xy - deposit, axis=1).min())


@pytest.mark.parametrize("ties", [False, True])
def test_percentiles_are_mid_ranks(ties):
    values = 1000 + field((1100, 1000), smoothness=3)
    values = np.maximum(values, 1000.3) if ties else values
    values[:200, :300] = np.nan
    grid, known = Grid(CRS, TRANSFORM, values.shape), ~np.isnan(values)
    spread = Distribution.of(grid, grid.windows(512, 512), lambda *window: values[window], known.sum())
    percentiles = spread.percentiles(values)
    assert np.abs(percentiles[known] - 100 * (rankdata(values[known]) - 0.5) / known.sum()).max() < 0.02
    assert np.isnan(percentiles[~known]).all()


def test_percentiles_in_degrees_are_shares_of_the_ground():
    latitudes = HEMISPHERE.centres(HEMISPHERE.full_window)[..., 1].astype(np.float32)
    spread = Distribution.of(
        HEMISPHERE, HEMISPHERE.windows(512, 512), lambda *window: latitudes[window], latitudes.size
    )
    expected = 100 * np.sin(np.radians(latitudes)) / np.sin(np.radians(80))
    np.testing.assert_allclose(spread.percentiles(latitudes), expected, atol=0.001)


def test_background_is_uniform_by_area_times_weight_and_avoids_deposits():
    weights = np.where(np.arange(600) < 200, np.nan, np.where(np.arange(600) < 400, 1, 3)) * np.ones((800, 1))
    taken = np.arange(0, weights.size, 2)

    def draw(seed):
        return draw_background(HEMISPHERE, HEMISPHERE.windows(512, 512), weights.__getitem__, taken, 6000, seed)

    rows, cols = np.divmod(cells := draw(0), 600)
    assert len(set(cells)) == 6000 and (cells % 2 == 1).all() and cols.min() >= 200
    assert np.mean(cols >= 400) == pytest.approx(0.75, abs=0.025)
    assert np.mean(rows >= 500) == pytest.approx(0.5 / np.sin(np.radians(80)), abs=0.025)  # south of 30 degrees
    assert np.array_equal(cells, draw(0)) and not np.array_equal(cells, draw(1))
