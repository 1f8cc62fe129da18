import geopandas
import numpy as np
import pytest
import shapely
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score

from deadzone import BlockKFold, DeadZoneKFold, InputError, MatchedKFold

random = np.random.default_rng(0)
GROUND = random.uniform(0, 50_000, (2000, 2))
EVEN = random.uniform(0, 50_000, (500, 2))
CLUSTERED = np.repeat(random.uniform(0, 50_000, (25, 2)), 20, axis=0) + random.normal(0, 400, (500, 2))


def gaps(splitter, coords):
    return np.concatenate([cdist(coords[test], coords[train]).min(axis=1) for train, test in splitter.split(coords)])


@pytest.mark.parametrize("splitter", [MatchedKFold(CLUSTERED, GROUND), BlockKFold(CLUSTERED, "5 km")])
def test_every_row_is_tested_once_and_groups_stay_whole(splitter):
    groups = np.random.default_rng(1).integers(0, 5, 500) + np.arange(500) // 20 * 5
    splits = list(splitter.split(CLUSTERED, groups=groups))
    assert len(splits) == splitter.get_n_splits() == 10
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(500))
    assert all(len(train) + len(test) == 500 and not set(groups[train]) & set(groups[test]) for train, test in splits)


def test_matched_gaps_are_the_grounds_and_even_samples_get_random_folds():
    wanted = cdist(GROUND, CLUSTERED).min(axis=1)
    matched, plain = (gaps(each, CLUSTERED) for each in (MatchedKFold(CLUSTERED, GROUND), KFold(10, shuffle=True)))
    assert wasserstein_distance(matched, wanted) < wasserstein_distance(plain, wanted) / 4
    assert gaps(MatchedKFold(EVEN, GROUND), EVEN).mean() == pytest.approx(cdist(GROUND, EVEN).min(axis=1).mean(), 0.15)


def test_ground_may_be_a_polygon_in_another_crs():
    points = geopandas.GeoSeries.from_xy(*(CLUSTERED + np.array([400_000, 7_000_000])).T, crs=3067)
    square = geopandas.GeoSeries([shapely.box(400_000, 7_000_000, 450_000, 7_050_000)], crs=3067).to_crs(4326)
    expected = gaps(MatchedKFold(CLUSTERED, GROUND), CLUSTERED).mean()
    assert gaps(MatchedKFold(points, square), CLUSTERED).mean() == pytest.approx(expected, rel=0.2)


def test_blocks_are_whole_squares_on_the_ground_and_serve_any_classes():
    squares = (EVEN - EVEN.min(axis=0)) // 10_000 @ [1, 100]
    assert all(not set(squares[train]) & set(squares[test]) for train, test in BlockKFold(EVEN, 10_000).split(EVEN))
    across = np.column_stack([(179.8 + EVEN[:, 0] / 111_195 + 180) % 360 - 180, EVEN[:, 1] / 111_195])
    for (_, planar), (_, spherical) in zip(
        BlockKFold(EVEN, 10_000).split(EVEN), BlockKFold(across, "10 km", 4326).split(EVEN), strict=True
    ):
        np.testing.assert_array_equal(planar, spherical)
    rocks = np.array(["a", "b", "c"])[np.digitize(EVEN[:, 0], [15_000, 35_000])]
    for splitter in BlockKFold(EVEN, 10_000), MatchedKFold(EVEN), DeadZoneKFold(EVEN, 500):
        assert cross_val_score(LogisticRegression(), EVEN / 5000, rocks, cv=splitter).mean() > 0.8


@pytest.mark.parametrize(
    ("splitter", "message"),
    [
        (DeadZoneKFold(EVEN, 6000), r"leaves \d\d of 500 rows.*MatchedKFold or BlockKFold"),
        (DeadZoneKFold(EVEN, 60_000), "10 folds too few to fit"),
        (BlockKFold(EVEN, 30_000), "make 4, too few"),
        (MatchedKFold(EVEN, GROUND, folds=1), "2 or more"),
        (MatchedKFold(EVEN[:5], GROUND), "numbers of rows differ"),
    ],
)
def test_folds_that_cannot_work_are_refused(splitter, message):
    with pytest.raises(InputError, match=message):
        list(splitter.split(EVEN))
