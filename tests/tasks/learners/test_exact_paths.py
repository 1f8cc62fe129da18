"""Each deterministic fast path gives the refit loop's answer, fold by fold."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from plain_loop import Case, assert_same_folds, awkward_case, belt, scorer_of
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils import compute_sample_weight
from xgboost import XGBClassifier

from deadzone.tasks.models import knn, ridge
from deadzone.tasks.models.routes import choose_route

pytestmark = pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning", "ignore:.*(onverge|ine search)")
SEEDS = st.integers(0, 10**6)
WEIGHTS = st.sampled_from([None, "balanced", {0: 0.5, 1: 7}])
STRENGTHS = st.sampled_from([0.01, 1.0, 30.0])


@given(SEEDS, STRENGTHS, WEIGHTS, st.booleans())
def test_ridge(seed, alpha, weights, intercept):
    model = RidgeClassifier(alpha=alpha, class_weight=weights, fit_intercept=intercept)
    assert_same_folds(awkward_case(seed, scales=4), model, scorer_of(model), 1e-6)


@given(SEEDS, STRENGTHS, WEIGHTS, st.booleans(), st.sampled_from(["lbfgs", "lbfgs", "liblinear"]))
def test_logistic(seed, C, weights, intercept, solver):
    settings = {"C": C, "class_weight": weights, "fit_intercept": intercept}
    exact = "newton-cholesky" if solver == "lbfgs" else solver
    converged = scorer_of(LogisticRegression(**settings, solver=exact, tol=1e-12, max_iter=1000))
    scales, tolerance = (2, 1e-5) if solver == "lbfgs" else (0, 1e-2)  # liblinear stalls short of the optimum
    assert_same_folds(awkward_case(seed, scales), LogisticRegression(**settings, solver=solver), converged, tolerance)


def exact_svm(model):
    """The dual of the squared hinge is non-negative least squares, which SciPy solves exactly."""

    def scorer(X, y, tests):
        X, tests = (
            np.column_stack([A, np.full(len(A), model.intercept_scaling * model.fit_intercept)]) for A in (X, tests)
        )
        signed, root = X * (2 * y - 1)[:, None], np.sqrt(2 * model.C * compute_sample_weight(model.class_weight, y))
        dual = nnls(np.vstack([signed.T, np.diag(1 / root)]), np.r_[np.zeros(X.shape[1]), root], maxiter=10**5)[0]
        return tests @ (signed.T @ dual)

    return scorer


def test_the_exact_svm_is_scikit_learns():
    X, y, _ = belt()
    model = LinearSVC(class_weight="balanced", C=3, intercept_scaling=2, tol=1e-12)
    np.testing.assert_allclose(exact_svm(model)(X, y, X[:9]), scorer_of(model)(X, y, X[:9]), atol=1e-6)


@given(SEEDS, STRENGTHS, WEIGHTS, st.booleans(), st.sampled_from([1, 5.0]))
def test_svm(seed, C, weights, intercept, scaling):
    model = LinearSVC(C=C, class_weight=weights, fit_intercept=intercept, intercept_scaling=scaling)
    assert_same_folds(awkward_case(seed, scales=1), model, exact_svm(model), 1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_wide_tables(seed):
    case, svm = awkward_case(seed, scales=0), LinearSVC(class_weight="balanced")
    case.X = np.column_stack([case.X, np.random.default_rng(seed).normal(size=(len(case.y), 20))])
    logistic = LogisticRegression(C=10, solver="newton-cholesky", tol=1e-12)
    assert_same_folds(case, svm, exact_svm(svm), 1e-6)
    assert_same_folds(case, logistic, scorer_of(logistic), 1e-6)


@given(SEEDS, STRENGTHS, WEIGHTS, st.booleans())
def test_wide_ridge(seed, alpha, weights, intercept):
    case, random = awkward_case(seed), np.random.default_rng(seed)
    case.X = np.column_stack(
        [case.X, np.sin(case.X @ random.normal(size=(case.X.shape[1], 20))), case.X[:, :1].round() == range(-4, 5)]
    )
    model = RidgeClassifier(alpha=alpha, class_weight=weights, fit_intercept=intercept)
    assert_same_folds(case, model, scorer_of(model), 1e-6)


@pytest.mark.parametrize("model", [RidgeClassifier(), LogisticRegression(tol=1e-10), LinearSVC()], ids=repr)
def test_many_pairs_of_each_positive_on_a_wide_table(model, monkeypatch):
    X, y, coords = belt(rows=120, positives=4)
    case = Case(np.column_stack([X, np.random.default_rng(0).normal(size=(120, 30))]), y == 1, coords, None, 9000)
    monkeypatch.setattr(ridge.Ridge, "_from_sums", None)  # so each fold of ridge is proved by its change of low rank
    scorer, (_, folds, records) = (
        exact_svm(model) if hasattr(model, "loss") else scorer_of(model),
        case.ours(model, "lpo", 130),
    )
    assert records["halves"].tolist() == [2 * np.greater(*case.refit(scorer, tests)) for tests in folds]


@given(SEEDS, STRENGTHS, WEIGHTS, st.booleans(), st.booleans())
def test_tables_with_maps_of_many_units(seed, C, weights, intercept, hinge):
    case, random = awkward_case(seed, scales=1), np.random.default_rng(seed)
    maps = [random.integers(-1, units, len(case.y))[:, None] == np.arange(units) for units in (30, 8)]
    case.X = np.column_stack([maps[0], case.X, maps[1]])
    settings = {"C": C, "class_weight": weights, "fit_intercept": intercept}
    if hinge:
        model = LinearSVC(**settings, intercept_scaling=3.0)
        assert_same_folds(case, model, exact_svm(model), 1e-5)
    else:
        model = LogisticRegression(**settings, solver="newton-cholesky", tol=1e-12)
        assert_same_folds(case, model, scorer_of(model), 1e-5)


def knn_by_row_order(k, weights, p):
    def scorer(X, y, tests):
        scores = []
        for distances in cdist(tests, X, "sqeuclidean" if p == 2 else "cityblock"):
            nearest = np.argsort(distances, kind="stable")[:k]
            model = KNeighborsClassifier(k, weights=weights, p=p, algorithm="kd_tree").fit(X[nearest], y[nearest])
            scores.append(model.predict_proba(tests[[len(scores)]])[0] @ model.classes_)
        return np.array(scores)

    return scorer


@given(SEEDS, st.sampled_from([1, 4, 25]), st.sampled_from(["uniform", "distance"]), st.sampled_from([1, 2]))
def test_knn(seed, k, weights, p):
    model = KNeighborsClassifier(k, weights=weights, p=p)
    assert_same_folds(awkward_case(seed), model, knn_by_row_order(k, weights, p), 1e-12, fewest=k)


@given(SEEDS, STRENGTHS, st.sampled_from([None, 0.05]))
def test_kernel_ridge(seed, alpha, gamma):
    model = KernelRidge(alpha=alpha, kernel="rbf", gamma=gamma)
    assert_same_folds(awkward_case(seed, scales=0), model, scorer_of(model), 1e-7)


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(n_estimators=9, n_jobs=1, verbose=-1, subsample=0.7, subsample_freq=1, scale_pos_weight=3),
        XGBClassifier(n_estimators=9, n_jobs=1, subsample=0.7, colsample_bytree=0.7, max_depth=3),
    ],
    ids=["lightgbm", "xgboost"],
)
def test_bare_boosters_give_their_wrappers_digits(model):
    X, y, coords = belt()
    case = Case(X, y == 1, coords, None, 5000)
    (bare, _, ours), (wrapped, _, theirs) = (case.ours(each, "loo") for each in (model, make_pipeline(model)))
    assert (bare.name, wrapped.name) == ("bare refit", "refit")
    assert ours.tolist() == theirs.tolist() and len(set(ours["score"])) > 9


def after_scaler(scorer):
    def scaled(X, y, tests):
        scaler = StandardScaler().fit(X)
        return scorer(scaler.transform(X), y, scaler.transform(tests))

    return scaled


@given(SEEDS, STRENGTHS, WEIGHTS, st.sampled_from(["ridge", "logistic", "svm"]))
def test_a_linear_model_after_a_scaler(seed, strength, weights, kind):
    ridge, svm = RidgeClassifier(alpha=strength, class_weight=weights), LinearSVC(C=strength, class_weight=weights)
    logistic = LogisticRegression(C=strength, class_weight=weights, solver="newton-cholesky", tol=1e-12)
    model = {"ridge": ridge, "logistic": logistic, "svm": svm}[kind]
    scorer = after_scaler(exact_svm(model) if kind == "svm" else scorer_of(model))
    assert_same_folds(awkward_case(seed, scales=4), make_pipeline(StandardScaler(), model), scorer, 1e-5)


@given(SEEDS, st.sampled_from([1, 4, 25]), st.sampled_from(["uniform", "distance"]), st.sampled_from([1, 2]))
def test_knn_after_a_scaler(seed, k, weights, p):
    """Rows repeat, but no other distances are equal: the scaler's rounding would decide between those."""
    case = awkward_case(seed)
    kinds = np.unique(case.X, axis=0, return_inverse=True)[1]
    case.X = np.random.default_rng(seed).normal(size=(len(kinds), 3))[kinds] * [1, 1e4, 1e-3]
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(k, weights=weights, p=p))
    assert_same_folds(case, model, after_scaler(knn_by_row_order(k, weights, p)), 1e-9, fewest=k)


@pytest.mark.parametrize("seed", range(4))
def test_tables_too_large_to_cache_give_the_same(seed, monkeypatch):
    for module in ridge, knn:
        monkeypatch.setattr(module, "BYTES_FOR_A_BLOCK", 0)
    monkeypatch.setattr(knn, "BYTES_SORTED_AT_ONCE", 3000)
    case, model = awkward_case(seed), RidgeClassifier(class_weight="balanced")
    case.radius = seed % 2
    assert_same_folds(case, model, scorer_of(model), 1e-6)
    assert_same_folds(case, KNeighborsClassifier(3), knn_by_row_order(3, "uniform", 2), 1e-12, fewest=3)


def test_an_outlier_in_the_dead_zone_costs_no_digits():
    X, y, coords = belt()
    X[y.argmax(), 0] = 1e12
    assert_same_folds(Case(X, y == 1, coords, None, 9000), RidgeClassifier(), scorer_of(RidgeClassifier()), 1e-6)


@pytest.mark.parametrize("model", [RidgeClassifier(), LogisticRegression(), LinearSVC()], ids=repr)
def test_a_category_that_only_the_test_row_has_gives_a_tie(model):
    y = np.arange(30) < 6
    X = np.column_stack([np.arange(30) == 0, np.full(30, 0.5)]) * 1.0
    _, folds, records = Case(X, y, np.column_stack([np.arange(30.0)] * 2), None, 0).ours(model, "lpo", pairs=1000)
    assert {halves for tests, halves in zip(folds, records["halves"], strict=True) if tests[0] == 0} == {1}


class OwnRidge(RidgeClassifier):
    pass


@pytest.mark.parametrize(
    "model",
    [
        OwnRidge(),
        LGBMClassifier(class_weight="balanced"),
        LGBMClassifier(extra_trees=True),
        make_pipeline(StandardScaler(with_std=False), RidgeClassifier()),
        make_pipeline(StandardScaler(), RidgeClassifier(fit_intercept=False)),
        make_pipeline(StandardScaler(), KernelRidge(kernel="rbf")),
        RidgeClassifier(positive=True),
        RidgeClassifier(solver="sag"),
        LogisticRegression(l1_ratio=1, solver="liblinear"),
        LogisticRegression(C=np.inf),
        LogisticRegression(max_iter=2),
        LinearSVC(loss="hinge"),
        LinearSVC(penalty="l1"),
        KNeighborsClassifier(metric="cosine"),
        KNeighborsClassifier(p=3),
        KNeighborsClassifier(weights=np.exp),
        RandomForestClassifier(criterion="entropy"),
        RandomForestClassifier(ccp_alpha=0.01),
        RandomForestClassifier(monotonic_cst=[1, 0, 0]),
        ExtraTreesClassifier(max_leaf_nodes=5),
        KernelRidge(kernel="poly"),
    ],
    ids=repr,
)
def test_other_settings_are_refitted(model):
    X, y, _ = belt()
    assert choose_route(model, X, y == 1, 0).name == "refit"


def test_fresh_and_cached_kernels_give_the_same_digits(tmp_path):
    script = """if True:
        from plain_loop import assert_same_folds, Case, belt
        from sklearn.linear_model import LogisticRegression, RidgeClassifier
        X, y, coords = belt()
        for model in RidgeClassifier(), LogisticRegression():
            print(Case(X, y == 1, coords, None, 5000).ours(model, "loo")[2].tobytes().hex())
    """
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    fresh, cached = (subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2))
    assert list(tmp_path.rglob("*.nbc")) and fresh == cached
