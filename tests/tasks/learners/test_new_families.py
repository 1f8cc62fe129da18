"""The ensemble, weights of evidence, the balanced forest, blends and the nearest deposit, against plain code."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_loop import Case, assert_same_folds, awkward_case, belt, scorer_of, scores_without
from scipy.spatial.distance import cdist
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import deadzone
from deadzone import EnsembleClassifier
from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.learners.refit import Refit
from deadzone.tasks.models.balanced_forest import BalancedForest
from deadzone.tasks.models.blend import Blend
from deadzone.tasks.models.nearest_deposit import NearestDeposit
from deadzone.tasks.models.routes import choose_route
from deadzone.tasks.models.weights_of_evidence import WeightsOfEvidence
from deadzone.tasks.validation.folds import Batches, Pairs
from deadzone.tasks.validation.zones import Sites

SEEDS = st.integers(0, 10**6)
# Trees draw by weight, which is not the same as repeating rows.
BY_DESIGN = {"check_sample_weight_equivalence_on_dense_data": "random trees"}


@parametrize_with_checks([EnsembleClassifier(20)], expected_failed_checks=lambda estimator: BY_DESIGN)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def with_units(case, seed):
    units = np.random.default_rng(seed).choice(list("abcdefg"), len(case.y))
    return (
        pd.DataFrame(case.X)
        .add_prefix("e")
        .assign(rock=np.where(case.y & (np.arange(len(units)) % 2 == 0), "a", units))
    )


@given(SEEDS)
def test_the_fast_ensemble_is_its_refit_loop(seed):
    case = awkward_case(seed)
    frame = with_units(case, seed)
    frame.iloc[::5, 0] = np.nan
    route, sites = choose_route(EnsembleClassifier(15), frame, case.y, 0), Sites.of(case.coords, Ruler(), case.groups)
    for folds in Pairs.of(case.y, 12, 0), Batches.single(np.arange(0, len(case.y), 12)):
        block = folds.block(0, folds.size, sites, case.radius)
        if len(block := block[route.census(block)[1]]):
            fast, plain = route.shortcut(block), Refit.margins(route, block)
            np.testing.assert_allclose(np.sign(fast) if isinstance(folds, Pairs) else fast, plain, atol=1e-8)


def test_its_members_are_scikit_learns():
    X, y, _ = belt(rows=400, positives=40)
    model = EnsembleClassifier(3000).fit(X[100:], y[100:])
    values, basis = model.view_.coding.codes(X), model.view_.basis
    kernel = Matern(1.5 * np.sqrt(3), nu=1.5)
    strengths, axes = np.linalg.eigh(kernel(basis.landmarks))
    features = kernel(values.clip(-4, 4), basis.landmarks) @ (axes / np.sqrt(strengths))
    weights = np.where(y[100:] == 1, 1, y[100:].sum() / (y[100:] == 0).sum())
    smooth = expit(2 * Ridge(0.5).fit(features[100:], 2 * y[100:] - 1, weights).predict(features[:100]))
    np.testing.assert_allclose(basis.probabilities(model.weights_, values[:100]), smooth, atol=1e-4)
    forest = RandomForestClassifier(600, class_weight="balanced", max_samples=2 * y[100:].sum(), random_state=0)
    theirs, ours = (
        forest.fit(X[100:], y[100:]).predict_proba(X[:100])[:, 1],
        2 * model.predict_proba(X[:100])[:, 1] - smooth,
    )
    assert np.abs(ours - theirs).mean() < 0.03


@given(SEEDS, st.sampled_from([EnsembleClassifier(15), WeightsOfEvidence(), BalancedForest(15), NearestDeposit()]))
def test_no_label_in_a_dead_zone_reaches_a_model(seed, model):
    case = awkward_case(seed)
    tests = np.array([case.y.argmax(), case.y.argmin()])
    train = case.training_rows(tests)
    if len(set(case.y[train])) == 2:
        before = scores_without(model, case, tests, tests)
        case.y[~train] = ~case.y[~train]
        if not isinstance(model, EnsembleClassifier):  # whose scaling and landmarks are the study's
            case.X[~train & ~np.isin(np.arange(len(train)), tests)] = case.X[tests[0]]
        np.testing.assert_allclose(scores_without(model, case, tests, tests), before, atol=1e-9)


def test_a_gap_is_no_evidence_and_weights_count():
    random, aucs = np.random.default_rng(0), []
    y = np.arange(1200) % 8 == 0
    flown = pd.DataFrame({"noise": np.where(y | (random.random(1200) < 0.3), random.normal(size=1200), np.nan)})
    flown["other"] = random.normal(size=1200)
    aucs = deadzone.evaluate(EnsembleClassifier(50), flown, y, random.uniform(0, 1e5, (1200, 2)), pairs=1500)
    assert abs(aucs["auc"].item() - 0.5) < 0.08 and roc_auc_score(y, flown["noise"].notna()) > 0.8
    X = np.where(y, np.where(np.arange(1200) < 600, 2, -2), 0)[:, None] + random.normal(0, 1, (1200, 1))
    model = EnsembleClassifier().fit(X, y, sample_weight=np.where(y & (X[:, 0] < 0), 0.02, 1))
    high, low = model.predict_proba([[2], [-2]])[:, 1]
    assert high > 0.6 and low < 0.4


def plain_weights(X, y, tests):
    """Of measurements."""

    def weight(inside):
        found, expected = (inside & y).sum(), y.sum() * (inside & ~y).sum() / (~y).sum()
        return np.log(found / expected if found and expected else (found + 0.5) / (expected + 0.5))

    def strength(inside):
        counts = np.array([(side & label).sum() for side in (inside, ~inside) for label in (y, ~y)])
        return abs(weight(inside) - weight(~inside)) / np.sqrt((1 / np.maximum(counts, 0.5)).sum())

    y, sums = y == 1, np.zeros(len(tests))
    for column, tested in zip(X.T, tests.T, strict=True):
        cuts = np.unique(np.sort(column)[-(-np.arange(1, 20) * len(y) // 20) - 1])
        strengths = {cut: round(strength(column <= cut), 12) for cut in cuts[cuts < column.max()]}
        if any(strengths.values()):
            cut = max(strengths, key=strengths.get)
            sums += np.where(tested <= cut, weight(column <= cut), weight(column > cut))
    return sums


@given(SEEDS)
def test_weights_of_evidence_are_learnt_in_each_fold(seed):
    case = awkward_case(seed)
    assert_same_folds(case, WeightsOfEvidence(), scorer_of(WeightsOfEvidence()), 1e-9)
    frame = with_units(case, seed)
    fitted = WeightsOfEvidence().fit(frame[5:], case.y[5:]) if len(set(case.y[5:])) == 2 else None
    if fitted:
        units = Case(frame, case.y, np.column_stack([np.arange(len(frame))] * 2) * 1.0, None, 0)
        ours = scores_without(WeightsOfEvidence(), units, np.arange(5), np.arange(5))
        np.testing.assert_allclose(ours, fitted.decision_function(frame[:5]), atol=1e-9)


def test_weights_are_the_textbooks():
    X, y, _ = belt(rows=600, positives=60)
    np.testing.assert_allclose(WeightsOfEvidence().fit(X, y).decision_function(X), plain_weights(X, y, X), atol=1e-12)
    rock = pd.DataFrame({"rock": np.repeat(["skarn", "shale", "skarn", "shale"], [12, 8, 100, 900])})
    table = WeightsOfEvidence().fit(rock, np.arange(1020) < 20).table().set_index("class")
    plus, minus, deviation = np.log(0.6 / 0.1), np.log(0.4 / 0.9), np.sqrt(1 / 12 + 1 / 8 + 1 / 100 + 1 / 900)
    assert table.loc["skarn"].tolist()[1:] == pytest.approx(
        [12, 100, plus, minus, plus - minus, (plus - minus) / deviation]
    )


def test_the_balanced_forest_has_scikit_learns_distribution():
    X, y, coords = belt(rows=200, positives=25)
    case, tests = Case(X, y == 1, coords, None, 0), np.arange(40)
    train = case.training_rows(tests)
    theirs = RandomForestClassifier(1000, class_weight="balanced", max_samples=2 * y[train].sum(), random_state=0)
    gaps = (
        scores_without(BalancedForest(5000), case, tests, tests)
        - theirs.fit(X[train], y[train]).predict_proba(X[tests])[:, 1]
    )
    assert np.abs(gaps).max() < 0.06 and abs(gaps.mean()) < 0.015


@given(SEEDS)
def test_the_nearest_deposit(seed):
    case = awkward_case(seed)
    case.X = case.coords
    assert_same_folds(case, NearestDeposit(), lambda X, y, tests: -cdist(tests, X[y == 1]).min(axis=1), 1e-12)


def test_a_blend_is_the_mean_of_even_probabilities_in_every_fold():
    X, y, coords = belt()
    logistic, knn = LogisticRegression(tol=1e-12), KNeighborsClassifier(30)
    blend = Blend([(logistic, ["a", "b"]), (knn, ["b", "c"])], standardize=False)

    def plain(X, y, tests):
        margins = scorer_of(logistic)(X[:, :2], y, tests[:, :2]), logit(scorer_of(knn)(X[:, 1:], y, tests[:, 1:]))
        return expit(np.array(margins) - logit(y.mean())).mean(axis=0)

    frame, case = pd.DataFrame(X, columns=list("abc")), Case(X, y == 1, coords, None, 4000)
    np.testing.assert_allclose(blend.fit(frame, y).predict_proba(frame)[:, 1], plain(X, y, X), atol=1e-6)
    _, folds, records = Case(frame, y == 1, coords, None, 4000).ours(blend, "lpo", pairs=60)
    assert records["halves"].tolist() == [1 + np.sign(np.subtract(*case.refit(plain, tests))) for tests in folds]
