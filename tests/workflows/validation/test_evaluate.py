import numpy as np
import pandas as pd
import pytest
import xarray as xr
from plain_loop import Case, belt, scorer_of
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from deadzone import InputError, RunError, evaluate

GOLD_TOLERANCES = {"ridge": 1e-6, "knn10": 1e-6, "knn250": 1e-6, "logistic": 1e-4, "svm": 1e-4, "knn250_xy": 1e-3}


@pytest.mark.parametrize("name", [*GOLD_TOLERANCES, "forest"])
def test_the_papers_gold_study(name, shared):
    table = pd.read_csv(shared / "data/gold/lapland_gold.csv")
    X = table[["x_std", "y_std"]] if name == "knn250_xy" else table.filter(regex=r"^e\d")
    model = {
        "ridge": RidgeClassifier(),
        "logistic": LogisticRegression(class_weight="balanced"),
        "svm": LinearSVC(class_weight="balanced"),
        "forest": RandomForestClassifier(),
        "knn10": KNeighborsClassifier(10),
    }.get(name, KNeighborsClassifier(250))
    for scheme, rows in pd.read_csv(shared / "expected/gold_auc.csv").query("model == @name").groupby("scheme"):
        settings = {
            "scheme": scheme,
            "crs": "EPSG:3067",
            "pairs": 4000 if name == "forest" else 50_000,
            "confidence": None,
        }
        result = evaluate(model, X, table["gold"], table[["x", "y"]], rows["radius_m"], **settings)
        np.testing.assert_allclose(result["auc"][0], rows["auc"], atol=GOLD_TOLERANCES.get(name, 0.02), rtol=0)


@pytest.mark.parametrize("model", [RidgeClassifier(), GaussianNB(), LinearRegression()], ids=repr)
def test_outcomes_are_averaged_within_each_deposit(model):
    X, y, coords = belt(rows=30, positives=7)
    groups = np.arange(30)
    groups[np.flatnonzero(y)[:3]] = 99
    case = Case(X, y, coords, groups, 6000)
    outcomes = [
        (groups[i], np.subtract(*case.refit(scorer_of(model), [i, j])) > 0, case.training_rows([i, j]).sum())
        for i in np.flatnonzero(y)
        for j in np.flatnonzero(y == 0)
    ]
    outcomes = pd.DataFrame(outcomes, columns=["deposit", "won", "rows"])
    result = evaluate(model, X, y, coords, [6000], groups=groups).squeeze()
    assert result["auc"] == pytest.approx(outcomes.groupby("deposit")["won"].mean().mean())
    assert result["train_rows"] == pytest.approx(outcomes["rows"].mean())


@pytest.mark.parametrize("model", [RidgeClassifier(), KNeighborsClassifier(7), GaussianNB()], ids=repr)
@pytest.mark.parametrize("scheme", ["loo", "kfold-pooled", "kfold-averaged"])
def test_the_other_schemes(model, scheme):
    X, y, coords = belt(rows=90, positives=20)
    case = Case(X, y, coords, None, 3000)
    folds = [test for _, test in StratifiedKFold(10, shuffle=True, random_state=0).split(X, y)]
    folds = np.arange(90)[:, None] if scheme == "loo" else folds
    scores = [case.refit(scorer_of(model), tests) for tests in folds]
    if scheme == "kfold-averaged":
        expected = np.mean([roc_auc_score(y[tests], each) for tests, each in zip(folds, scores, strict=True)])
    else:
        expected = roc_auc_score(y[np.concatenate(folds)], np.concatenate(scores))
    result = evaluate(model, X, y, coords, [3000], scheme=scheme).squeeze()
    assert result["auc"] == pytest.approx(expected)
    assert result["train_rows"] == pytest.approx(np.mean([case.training_rows(tests).sum() for tests in folds]))


def test_undefined_folds_are_counted_and_explained():
    X, y, coords = belt()
    result = evaluate({"r": RidgeClassifier(), "k": KNeighborsClassifier(149)}, X, y, coords, [0, 35_000, 1e6])
    assert dict(result.sizes) == {"model": 2, "radius": 3}
    assert (result["pairs_scored"] + result["pairs_skipped"] == 15 * 135).all()
    assert 0 < result["pairs_skipped"].sel(model="r", radius=35_000) < 15 * 135
    assert result["auc"].isnull().values.tolist() == [[False, False, True], [True, True, True]]
    assert "fewer than its 149 neighbours" in result.attrs["notes"][1]


@pytest.mark.parametrize("names", [(-1, 1), (False, True), ("no", "yes"), ("FALSE", "TRUE"), (0.0, 1.0)])
def test_labels_may_be_spelt_in_any_usual_way(names):
    X, y, coords = belt()
    expected = evaluate(RidgeClassifier(class_weight={1: 30}), X, y, coords)
    spelt = evaluate(RidgeClassifier(class_weight={names[1]: 30}), X, np.take(names, y), coords)
    xr.testing.assert_identical(spelt, expected)


def test_a_pipeline_gets_its_data_frame():
    X, y, coords = belt()
    frame = pd.DataFrame({"rock": np.where(X[:, 0] > 0.5, "basalt", "granite"), "b": X[:, 1]})
    encoder = make_column_transformer((OneHotEncoder(), ["rock"]), remainder="passthrough")
    piped = evaluate(make_pipeline(encoder, RidgeClassifier()), frame, y, coords, pairs=40)
    plain = evaluate(RidgeClassifier(), pd.get_dummies(frame, dtype=float), y, coords, pairs=40)
    assert piped["route"].item() == "refit"
    assert piped["auc"].item() == plain["auc"].item()


@pytest.mark.parametrize("scheme", ["lpo", "loo"])
def test_a_cluster_gives_the_same_as_this_process(client, scheme):
    X, y, coords = belt()
    models = {"sgd": SGDClassifier(), "trees": ExtraTreesClassifier(10), "logistic": LogisticRegression()}
    here, there = (
        evaluate(models, X, y, coords, [0, 7000], scheme=scheme, pairs=150, client=c) for c in (None, client)
    )
    xr.testing.assert_identical(here, there)


def test_regression_error_grows_from_the_plain_loops():
    X, _, coords = belt(rows=40)
    y = X @ [1, 2, 3] + coords[:, 0] / 1e4
    case = Case(X, y, coords, None, 12_000)
    predicted = [LinearRegression().fit(X[t := case.training_rows([i])], y[t]).predict(X[[i]])[0] for i in range(40)]
    result = evaluate(LinearRegression(), X, y, coords, [12_000, 1e6])
    assert result["rmse"][0, 0] == pytest.approx(root_mean_squared_error(y, predicted))
    assert result["points_skipped"].values.tolist() == [[0, 40]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"radii": [-1]}, "negative"),
        ({"y": np.zeros(150)}, "only one class"),
        ({"y": np.arange(150) % 2 + 1}, "which is positive"),
        ({"y": np.arange(150) % 3}, "more than two"),
        ({"y": np.arange(9) % 2}, "y has 9"),
        ({"scheme": "kfold"}, "kfold-pooled"),
        ({"pairs": 0}, "pairs"),
        ({"models": RidgeClassifier(alpha=-1)}, "alpha"),
        ({"models": RidgeClassifier}, "not a scikit-learn estimator"),
    ],
)
def test_bad_arguments_are_named(change, cause):
    X, y, coords = belt()
    with pytest.raises(InputError, match=cause):
        evaluate(**{"models": RidgeClassifier(), "X": X, "y": y, "coords": coords, **change})


def test_a_model_that_raises_is_named_with_its_fold():
    X, y, coords = belt()
    X[3, 1] = np.nan
    with pytest.raises(RunError, match=r"model 'mine', lpo at radius 0, fold 0 .*NaN"):
        evaluate({"mine": RidgeClassifier()}, X, y, coords)


def test_the_cells_of_a_deposit_share_their_fits_and_keep_their_outcomes():
    fits = []

    class Counted(RidgeClassifier):
        def fit(self, X, y):
            fits.append(len(y))
            return super().fit(X, y)

    X, y, coords = belt(rows=36, positives=24)
    groups = np.where(y == 1, np.cumsum(y) % 4, 4 + np.arange(36))
    models = {"fast": RidgeClassifier(), "refitted": Counted()}
    result = evaluate(models, X, y, coords + np.arange(36)[:, None], groups=groups)
    assert len(fits) == 4 * 12
    assert (
        result.sel(model="fast", drop=True)
        .drop_vars("route", errors="ignore")
        .equals(result.sel(model="refitted", drop=True))
    )
