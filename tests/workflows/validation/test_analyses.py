import numpy as np
import pandas as pd
import pytest
from plain_loop import Case, belt
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from studies import TABLE_STUDY, write_study

import deadzone
from deadzone import Search, evaluate
from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.learners.refit import Refit
from deadzone.tasks.validation import search, uncertainty
from deadzone.tasks.validation.bitsets import unpack
from deadzone.tasks.validation.folds import Batches, Pairs
from deadzone.tasks.validation.uncertainty import PairDesign
from deadzone.tasks.validation.zones import Sites


def design_and_outcomes(scores, labels, coords, units=None, most=10**6):
    pairs = Pairs.of(labels, most, seed=0)
    design = PairDesign(pairs, np.arange(len(labels)) if units is None else units, coords, Ruler())
    return design, np.greater(*(scores[rows] for rows in pairs.rows(0, pairs.size))) * 1.0


def test_independent_samples_have_delongs_variance():
    X, y, _ = belt(rows=400, positives=100)
    design, outcomes = design_and_outcomes(X[:, 0], y == 1, X[:, 1:])
    matrix = outcomes.reshape(100, 300)
    delong = matrix.mean(axis=1).var(ddof=1) / 100 + matrix.mean(axis=0).var(ddof=1) / 300
    assert design.spread(outcomes, 0).variance == pytest.approx(delong, rel=0.01)


def test_copies_of_a_deposit_tell_nothing_new_whether_grouped_or_near():
    X, y, _ = belt(rows=300, positives=30)
    rows, places = np.repeat(np.arange(300), np.where(y, 8, 1)), X[:, 1:] * 1e6
    design, outcomes = design_and_outcomes(X[:, 0], y == 1, places)
    once = design.spread(outcomes, 0).variance
    design, outcomes = design_and_outcomes(X[rows, 0], y[rows] == 1, places[rows], units=rows)
    assert design.spread(outcomes, 0).variance == pytest.approx(once, rel=0.03)
    design, outcomes = design_and_outcomes(X[rows, 0], y[rows] == 1, places[rows] + np.arange(len(rows))[:, None] % 8)
    assert design.spread(outcomes, 0).variance < once / 3
    assert design.spread(outcomes, 20).spatial == pytest.approx(once, rel=0.1)


def test_the_grid_of_a_large_table_gives_nearly_the_exact_covariance(monkeypatch):
    X, y, coords = belt(rows=2000, positives=400)
    case = X[:, 0] + (4 * y) * np.sin(coords[:, 0] / 5000), y == 1, coords + X[:, 1:] * 300
    design, outcomes = design_and_outcomes(*case)
    exact = design.spread(outcomes, 6000)
    monkeypatch.setattr(uncertainty, "MOST_UNITS", 10)
    assert exact.spatial > 2 * exact.independent
    assert design_and_outcomes(*case)[0].spread(outcomes, 6000).spatial == pytest.approx(exact.spatial, rel=0.1)


def test_intervals_cover_chance_on_noise_and_equal_models_are_seldom_told_apart():
    random, covered, alarms = np.random.default_rng(0), [], []
    for _ in range(150):
        X, y, coords = random.normal(size=(150, 10)), np.arange(150) < 25, random.uniform(size=(150, 2))
        result = evaluate({"a": RidgeClassifier(), "b": KNeighborsClassifier(20)}, X, y, coords, compare=True)
        covered.append((result["ci_low"] < 0.5) & (result["ci_high"] > 0.5))
        alarms.append(result["p_value"].sel(model="a", other="b") < 0.05)
    assert (np.mean(covered, axis=0) > 0.92).all() and np.mean(alarms) < 0.07


def test_an_interval_is_narrower_with_more_pairs_or_less_confidence_and_has_width_at_one():
    X, y, coords = belt(rows=600, positives=150)

    def width(X=X, **settings):
        result = evaluate(RidgeClassifier(), X, y, coords, **settings)
        assert result["ci_low"] < result["auc"] <= result["ci_high"] <= 1
        return (result["ci_high"] - result["ci_low"]).item()

    assert width(pairs=150) > 1.2 * width() > 1.5 * width(confidence=0.8)
    assert width(X + 50 * y[:, None]) > 0.005
    assert "ci_low" not in evaluate(RidgeClassifier(), X, y, coords, confidence=None)


def test_a_layers_loss_is_the_auc_without_it():
    X, y, coords = belt(rows=600, positives=150)
    frame = pd.DataFrame(X, columns=["strong", "weak", "noise"])
    result = evaluate(RidgeClassifier(), frame, y, coords, [3000], importance=True).squeeze()
    without = evaluate(RidgeClassifier(), X[:, 1:], y, coords, [3000])["auc"].item()
    assert result["layer_loss"].sel(layer="strong") == pytest.approx(result["auc"] - without)
    assert result["layer_loss_low"].sel(layer="strong") > 0 > result["layer_loss_low"].sel(layer="noise")


def test_the_control_loses_rows_but_keeps_neighbours():
    random = np.random.default_rng(0)
    y, coords = np.arange(400) < 48, random.uniform(0, 100, (400, 2))
    coords[y] = np.repeat(random.uniform(0, 100, (8, 2)), 6, axis=0) + random.normal(0, 1, (48, 2))
    result = evaluate(KNeighborsClassifier(5), coords, y, coords, [0, 10], control=True).squeeze()
    assert result["control_auc"][0] == pytest.approx(result["auc"][0].item(), abs=0.01)
    assert result["control_auc"][1] > 0.9 and result["auc"][1] < 0.6


@pytest.mark.parametrize("scheme", ["lpo", "loo", "kfold-pooled", "regression"])
def test_no_search_sees_a_row_that_its_fold_may_not(scheme, monkeypatch):
    X, y, coords = belt(rows=120, positives=20)
    case, barred = Case(X, y == 1, coords, np.arange(120) // 2, 3000), []
    folds = {
        "lpo": Pairs.of(case.y, 200, 0),
        "loo": Batches.single(np.arange(120)),
        "kfold-pooled": Batches.stratified(case.y, case.groups, 10, 0),
        "regression": Batches.single(np.arange(0, 120, 3)),
    }[scheme]
    sites, target = Sites.of(coords, Ruler(), case.groups), X[:, 0] if scheme == "regression" else case.y
    chooser = search.Chooser.of([Refit(None, X, target, 0)], folds, sites, case.radius)
    inner = "inner_errors" if scheme == "regression" else "inner_wins"
    monkeypatch.setattr(search, inner, lambda routes, sites, radius: barred.append(sites.barred) or np.zeros(1))
    chooser(0, len(chooser.searches))
    for fold in range(folds.size):
        for number in chooser.searches_of(folds.block(fold, fold + 1, sites, case.radius)):
            assert unpack(barred[number], 120)[~case.training_rows(folds.tests(fold))].all()


def test_a_search_finds_the_signal_and_earns_nothing_from_noise():
    X, y, coords = belt(rows=200, positives=40)
    tuned = Search(KNeighborsClassifier(), {"n_neighbors": [1, 30, 500]})
    result = evaluate({"searched": tuned, "best": KNeighborsClassifier(30)}, X + 0.5 * y[:, None], y, coords, [2000])
    assert result["chosen"][0].item().startswith("n_neighbors = 30")
    assert result["auc"][0] == pytest.approx(result["auc"][1].item(), abs=0.02)

    grid, gains = {"n_neighbors": [1, 2, 3, 5, 8, 13, 21, 34]}, []
    for seed in range(10):
        X, y, coords = belt(rows=60, positives=15, seed=seed)
        X = np.random.default_rng(seed + 99).normal(size=X.shape)
        models = {k: KNeighborsClassifier(k) for k in grid["n_neighbors"]}
        aucs = evaluate({**models, 0: Search(KNeighborsClassifier(), grid)}, X, y, coords, confidence=None)[
            "auc"
        ].values
        gains.append((aucs[:-1].max() - aucs[:-1].mean(), aucs[-1, 0] - aucs[:-1].mean()))
    cheating, honest = np.mean(gains, axis=0)
    assert honest < cheating / 2


def test_a_study_has_a_baseline_and_the_analyses_that_it_asks_for(tmp_path, client):
    text = TABLE_STUDY.replace('schemes = ["lpo", "loo"]\nbaseline = false', "control = true\nimportance = true")
    study = write_study(tmp_path, "params = { alpha = [1, 1e4] }", text=text)
    results = deadzone.run(study, tmp_path / "run", client=client)
    table = pd.read_csv(tmp_path / "run/auc.csv").set_index(["model", "scheme", "radius_m"])
    assert table.index.droplevel(2).unique().tolist() == [
        (m, s) for m in ("ridge", "coordinates", "nearest-deposit") for s in ("lpo", "loo")
    ]
    assert table["ci_low"].notna().tolist() == [True, True, False, False] * 3
    comparisons = pd.read_csv(tmp_path / "run/comparisons.csv")
    assert comparisons["difference"][0] == pytest.approx(table["auc"].iloc[0] - table["auc"].iloc[4])
    assert pd.read_csv(tmp_path / "run/importance.csv")["layer"].unique().tolist() == ["a", "b", "c"]
    assert results.tables["Settings chosen"].iloc[0, 1].startswith("alpha = ")
    again = deadzone.run(study, tmp_path / "run", client=client)
    assert again.notes == results.notes and all(
        again.tables[title].equals(each) for title, each in results.tables.items()
    )
