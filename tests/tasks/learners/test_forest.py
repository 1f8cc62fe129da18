import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_loop import Case, awkward_case, belt, scores_without
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FORESTS = st.sampled_from([RandomForestClassifier, ExtraTreesClassifier])


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(),
        RandomForestClassifier(class_weight="balanced", max_depth=3),
        RandomForestClassifier(class_weight="balanced_subsample", min_samples_leaf=4, max_features=None),
        RandomForestClassifier(class_weight={0: 1, 1: 4}, max_samples=0.5, min_samples_split=0.1),
        RandomForestClassifier(bootstrap=False, class_weight="balanced", min_samples_leaf=0.05, max_features=1),
        ExtraTreesClassifier(),
        ExtraTreesClassifier(class_weight="balanced", min_samples_leaf=3, max_features=0.6),
        ExtraTreesClassifier(bootstrap=True, max_depth=4, max_features="log2"),
    ],
    ids=repr,
)
def test_trees_have_scikit_learns_distribution(model):
    X, y, coords = belt(rows=120, positives=25)
    X = np.column_stack([X, (X[:, 0] + X[:, 2]).round(), X[:, 1] > 1.5, np.ones(120)])
    case, tests = Case(X, y == 1, coords, None, 0), np.arange(40)
    train = case.training_rows(tests)
    theirs = clone(model).set_params(n_estimators=1200, random_state=0).fit(X[train], y[train])
    leaves = np.array([tree.predict_proba(X[tests])[:, 1] for tree in theirs.estimators_])
    ours = scores_without(clone(model).set_params(n_estimators=6000), case, tests, tests)
    errors = (ours - leaves.mean(axis=0)) / np.sqrt((leaves.var(axis=0) + 0.002) * (1 / 1200 + 1 / 6000))
    assert np.abs(errors).max() < 4.5
    assert np.sqrt(np.mean(errors**2)) < 1.5


@given(st.integers(0, 10**6), FORESTS)
def test_nothing_in_a_dead_zone_reaches_a_tree(seed, forest):
    """Were a row of the zones to reach a tree, changing it beyond recognition would change a score."""
    case = awkward_case(seed)
    tests = np.array([case.y.argmax(), case.y.argmin()])
    train = case.training_rows(tests)
    if len(set(case.y[train])) == 2:
        model = forest(n_estimators=20, class_weight="balanced")
        before = scores_without(model, case, tests, tests)
        others = ~train & ~np.isin(np.arange(len(train)), tests)
        case.X[others], case.y[~train] = case.X[tests[0]], ~case.y[~train]
        assert scores_without(model, case, tests, tests).tolist() == before.tolist()


def test_twins_of_the_test_rows_leak_until_the_zone_covers_them():
    random = np.random.default_rng(0)
    X, y, coords = random.normal(size=(200, 4)), np.arange(200) < 60, random.uniform(0, 1e6, (200, 2))
    twins = [Case(np.r_[X, X], np.r_[y, y], np.r_[coords, coords + 1], None, radius) for radius in (0, 2)]
    leaky, honest = (case.ours(RandomForestClassifier(30), "lpo", pairs=600)[2]["halves"].mean() / 2 for case in twins)
    assert leaky > 0.98
    assert abs(honest - 0.5) < 0.12


@given(st.integers(0, 10**6), FORESTS, st.sampled_from([1, 3]))
def test_a_pair_is_judged_by_one_forest(seed, forest, leaf):
    """Sharing the trunk, and stopping early, give the sign of the gap between the two rows' full scores."""
    case, model = awkward_case(seed), forest(n_estimators=15, min_samples_leaf=leaf)
    case.radius, case.groups, held = 0, None, np.array([case.y.argmin()])
    if len(set(case.y[case.training_rows(held)])) == 2:
        rows = np.arange(len(case.y))
        scores = scores_without(model, case, held, rows)
        leads = scores_without(model, case, held, rows, against=rows[::-1].copy())
        assert np.sign(leads).tolist() == np.sign((scores - scores[::-1]).round(10)).tolist()


def test_both_seeds_matter():
    X, y, coords = belt()
    case, tests = Case(X, y == 1, coords, None, 0), np.arange(20)
    runs = [
        scores_without(RandomForestClassifier(random_state=own), case, tests, tests, seed).tobytes()
        for own, seed in [(0, 0), (0, 0), (1, 0), (0, 1)]
    ]
    assert runs[0] == runs[1]
    assert len(set(runs)) == 3


def test_a_scaler_saves_the_digits_that_a_tree_would_lose():
    X, y, coords = belt()
    X = X.round(1) * 10
    model, tests = RandomForestClassifier(20), np.arange(20)
    plain = scores_without(model, Case(X, y == 1, coords, None, 0), tests, tests)
    scaled = scores_without(
        make_pipeline(StandardScaler(), model), Case(X + 2**40, y == 1, coords, None, 0), tests, tests
    )
    assert scaled.tolist() == plain.tolist()


@pytest.mark.parametrize(
    "model", [ExtraTreesClassifier(), ExtraTreesClassifier(bootstrap=True, min_samples_leaf=5)], ids=repr
)
def test_extra_trees_keep_their_distribution_where_nodes_are_repacked(model):
    X, y, coords = belt(rows=2500, positives=900)
    case, tests = Case(X, y == 1, coords + np.arange(2500)[:, None], None, 0), np.arange(40)
    theirs = clone(model).set_params(n_estimators=400, random_state=0).fit(X[40:], y[40:])
    leaves = np.array([tree.predict_proba(X[tests])[:, 1] for tree in theirs.estimators_])
    ours = scores_without(model.set_params(n_estimators=2000), case, tests, tests)
    errors = (ours - leaves.mean(axis=0)) / np.sqrt((leaves.var(axis=0) + 0.002) * (1 / 400 + 1 / 2000))
    assert np.sqrt(np.mean(errors**2)) < 1.5
    leads = scores_without(model, case, tests, tests, against=tests[::-1].copy())
    assert np.array_equal(np.sign(leads), np.sign((ours - ours[::-1]).round(9)))
