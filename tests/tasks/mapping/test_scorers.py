import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from deadzone.tasks.encoding import Encoding
from deadzone.tasks.learners.scoring import fit, score
from deadzone.tasks.models.routes import AnyModel, fit_scorer


def ground(rows, seed, codes, step):
    """Values that wander as they do along a map's row, with a jump now and then."""
    random = np.random.default_rng(seed)
    walks = np.sin(np.cumsum(random.normal(0, step, (3, rows)) + (random.random((3, rows)) < 0.02), axis=1))
    return {"a": 900 + 40 * walks[0], "rock": np.take(codes, np.digitize(walks[1], [-0.5, 0, 0.5])), "b": walks[2]}


def samples(columns):
    frame = pd.DataFrame(columns).astype({"rock": "category"})
    return frame, frame["b"].to_numpy() + np.random.default_rng(0).normal(size=len(frame)) > 1


@pytest.mark.parametrize(
    "estimator",
    [
        RidgeClassifier(),
        LogisticRegression(),
        LinearSVC(random_state=0),
        KernelRidge(kernel="rbf"),
        KernelRidge(kernel="rbf", gamma=3, alpha=0.1),
        LGBMClassifier(verbose=-1),
        LGBMClassifier(min_child_samples=400, verbose=-1),
        XGBClassifier(),
        XGBClassifier(scale_pos_weight=4, max_depth=3, gamma=2),
        KNeighborsClassifier(1),
        KNeighborsClassifier(40),
        RandomForestClassifier(20, random_state=0),
        ExtraTreesClassifier(20, class_weight="balanced", max_depth=5, random_state=0),
    ],
    ids=repr,
)
def test_quick_routes_give_scikit_learns_scores_on_new_categories_too(estimator):
    frame, labels = samples(ground(500, 0, [5, 6, 70, 800], 2))
    encoding, cells = Encoding.of(frame, True), ground(3000, 1, [5, 7, 70, 9000], 0.03)
    scorer = fit_scorer(estimator, encoding, frame, labels)
    assert not isinstance(scorer, AnyModel)
    expected = score(fit(estimator, encoding.matrix(frame), labels), encoding.matrix(cells))
    rounding = 1e-6 if isinstance(estimator, XGBClassifier) else 1e-10  # it sums in single precision
    np.testing.assert_allclose(scorer(cells), expected, atol=rounding)
    assert np.array_equal(scorer({name: values[37:] for name, values in cells.items()}), scorer(cells)[37:])


@pytest.mark.parametrize("gaps_in_training", [False, True])
@pytest.mark.parametrize(
    "estimator", [LGBMClassifier(verbose=-1), XGBClassifier(), RandomForestClassifier(20, random_state=0)], ids=repr
)
def test_gaps_go_where_the_library_sends_them(estimator, gaps_in_training):
    frame, labels = samples(ground(500, 0, [5, 6, 70, 800], 2))
    if gaps_in_training:
        frame.loc[frame["b"] < -0.7, "b"] = frame.loc[::7, "a"] = np.nan
    encoding, cells = Encoding.of(frame, True), ground(3000, 1, [5, 7, 70, 9000], 0.03)
    cells["a"][::3] = cells["b"][::5] = np.nan
    expected = score(fit(estimator, encoding.matrix(frame), labels), encoding.matrix(cells))
    np.testing.assert_allclose(fit_scorer(estimator, encoding, frame, labels)(cells), expected, atol=1e-6)


def test_knn_breaks_equal_distances_by_row_order():
    def stepped(columns):
        return {name: np.round(values / (20 if name == "a" else 1)) for name, values in columns.items()}

    frame, labels = samples(stepped(ground(400, 0, [1, 2, 3, 4], 2)))
    encoding, cells = Encoding.of(frame, False), stepped(ground(500, 1, [1, 2, 3, 4], 0.3))
    squares = ((encoding.matrix(cells)[:, None] - encoding.matrix(frame)) ** 2).sum(axis=2)
    expected = labels[np.argsort(squares, axis=1, kind="stable")[:, :25]].mean(axis=1)
    np.testing.assert_array_equal(fit_scorer(KNeighborsClassifier(25), encoding, frame, labels)(cells), expected)
