import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_loop import Case, belt
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

import deadzone
from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.validation.folds import Batches, Pairs
from deadzone.tasks.validation.zones import Sites


@given(st.integers(1, 40), st.integers(1, 60), st.integers(1, 3000))
def test_pairs_never_repeat_and_use_rows_evenly(positives, negatives, most):
    labels = np.arange(positives + negatives) < positives
    pairs = Pairs.of(labels, most, seed=1)
    first, second = pairs.rows(0, pairs.size)
    assert len(set(zip(first, second, strict=True))) == pairs.size == min(most, positives * negatives)
    assert labels[first].all() and not labels[second].any()
    uses = np.bincount(np.r_[first, second], minlength=len(labels))
    assert np.ptp(uses[labels]) <= 1 and np.ptp(uses[~labels]) <= 1


def test_too_many_pairs_are_refused():
    with pytest.raises(deadzone.InputError, match="at most 5,000,000"):
        Pairs.of(np.arange(10_000) < 5000, 10**9, seed=0)


@pytest.mark.parametrize("splitter", [deadzone.LeavePairOut, deadzone.LeaveOneOut, deadzone.DeadZoneKFold])
def test_splitters_keep_exactly_the_rows_beyond_the_zones_and_groups(splitter):
    X, y, coords = belt(rows=80, positives=12)
    case = Case(X, y, coords, np.arange(80) // 2, 5000)
    splits = list(splitter(coords, 5000, crs="EPSG:3067").split(X, y, case.groups))
    assert len(splits) == splitter(coords, 5000).get_n_splits(X, y, case.groups) >= 10
    for train, test in splits:
        assert train.tolist() == np.flatnonzero(case.training_rows(test)).tolist()


def test_the_pair_splitter_gives_evaluates_auc_in_scikit_learn():
    X, y, coords = belt(rows=40, positives=4)
    splitter = deadzone.LeavePairOut(coords, 8000)
    theirs = cross_val_score(RidgeClassifier(), X, y, cv=splitter, scoring="roc_auc").mean()
    assert deadzone.evaluate(RidgeClassifier(), X, y, coords, [8000])["auc"].item() == pytest.approx(theirs)
    splitter = deadzone.LeavePairOut(coords, 8000, pairs=8)
    assert GridSearchCV(RidgeClassifier(), {"alpha": [1, 9]}, cv=splitter, scoring="roc_auc").fit(X, y).n_splits_ == 8


def test_k_folds_without_groups_are_scikit_learns():
    X, y, _ = belt()
    ours, theirs = Batches.stratified(y == 1, None, 10, 3), StratifiedKFold(10, shuffle=True, random_state=3)
    assert [ours.tests(fold).tolist() for fold in range(10)] == [test.tolist() for _, test in theirs.split(X, y)]


def test_one_place_under_two_longitudes_leaves_together():
    coords = np.array([(245.00891, 27.5), (-114.99109, 27.5), (245.0090, 27.5), (10, 10)])
    train, _ = next(deadzone.LeaveOneOut(coords, 0, crs="EPSG:4326").split(coords))
    assert train.tolist() == [2, 3]


@pytest.mark.parametrize("radius", [0, 2000, 9000])
def test_a_shared_fit_costs_each_point_little(radius):
    X, y, coords = belt(rows=1500)
    case, rows = Case(X, y, coords, None, radius), np.arange(200)
    batches = Batches.sharing_fits(rows, Sites.of(coords, Ruler()), radius)
    assert (batches.size < 150) == (radius < 9000)
    for fold in range(batches.size):
        alone = max(case.training_rows([row]).sum() for row in batches.tests(fold))
        assert case.training_rows(batches.tests(fold)).sum() >= 0.98 * alone


@pytest.mark.parametrize(("positives", "negatives", "size"), [(30, 2000, 3000), (27, 973, 3000), (1000, 2000, 10_000)])
def test_a_part_of_the_pairs_is_balanced_too(positives, negatives, size):
    sample = Pairs.of(np.arange(positives + negatives) < positives, 50_000, 0)
    part = sample.part(size)
    first, second = part.rows(0, part.size)
    assert len(set(zip(first, second, strict=True))) == size
    assert np.ptp(np.bincount(first)) <= 2 and np.ptp(np.bincount(second)[positives:]) <= 2
    placed = part.by_group(np.arange(positives + negatives) // 3)
    asked = placed.in_place(placed.rows(0, size)[1], -1)
    assert (asked >= 0).sum() == size and (asked == sample.rows(0, sample.size)[1])[asked >= 0].all()
