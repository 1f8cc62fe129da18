"""What another release of a library may change. CI runs this folder on the newest and on the oldest."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from plain_loop import belt
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import deadzone
from deadzone.tasks import private_names
from deadzone.tasks.encoding import Encoding
from deadzone.tasks.learners.frames import FrameClassifier
from deadzone.tasks.models.building import build_estimator
from deadzone.tasks.models.registry import types
from deadzone.tasks.models.routes import AnyModel, choose_route, encoding_for, fit_scorer

X, Y, COORDS = belt()
FRAME = pd.DataFrame(X, columns=list("abc"))
TYPES = [name for name in types(regression=False) if name != "layer"]


def routes(estimator):
    """Whether it has its fast path, and its quick map."""
    scorer = fit_scorer(estimator, encoding_for(estimator, FRAME, True), FRAME, Y == 1)
    is_own = isinstance(estimator, FrameClassifier)  # whose `predict_proba` is the quick route
    return choose_route(estimator, X, Y == 1, 0).name != "refit", is_own or not isinstance(scorer, AnyModel)


@pytest.mark.filterwarnings("error::FutureWarning", "error::DeprecationWarning:sklearn", "error::UserWarning")
@pytest.mark.parametrize("kind", TYPES)
def test_every_type_keeps_its_routes_and_warns_of_nothing(kind):
    estimator = build_estimator(kind, {})
    assert routes(estimator) == routes(pickle.loads(pickle.dumps(estimator))) == (True, True)
    assert deadzone.evaluate(estimator, X, Y, COORDS, pairs=5)["pairs_scored"] == 5


@pytest.mark.parametrize("kind", TYPES)
def test_a_setting_that_a_later_release_adds_is_declined(kind, monkeypatch):
    estimator = build_estimator(kind, {})
    before = type(estimator).get_params
    monkeypatch.setattr(type(estimator), "get_params", lambda self, deep=True: before(self, deep) | {"novel": "auto"})
    assert choose_route(estimator, X, Y == 1, 0).name == "refit"


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_logistic_settings_that_are_on_their_way_out():
    assert routes(LogisticRegression(dual=False, C=0.1, intercept_scaling=1)) == (True, True)


@pytest.mark.skipif("categorical_features" not in RandomForestClassifier().get_params(), reason="from 1.10 on")
def test_a_forest_with_categories_of_its_own_is_scored_by_its_library():
    frame = FRAME.assign(a=np.arange(len(X)) % 5)
    forest = RandomForestClassifier(5, categorical_features=[0])
    assert isinstance(fit_scorer(forest, Encoding.of(frame, False), frame, Y == 1), AnyModel)
    assert choose_route(forest, frame, Y == 1, 0).name == "refit"


@pytest.mark.parametrize("settings", [{"max_samples": 0.5}, {"oob_score": True}])
def test_settings_that_scikit_learn_refuses_together_are_refused(settings):
    with pytest.raises(deadzone.InputError, match="bootstrap"):
        deadzone.evaluate(RandomForestClassifier(bootstrap=False, **settings), X, Y, COORDS)


def test_the_private_names_that_we_use():
    assert any({"num_leaves", "max_leaves"} <= set(names) for names in private_names.lightgbm_aliases())
    with pytest.raises(ValueError, match="alpha"):
        private_names.check_sklearn_settings(RidgeClassifier(alpha=-1))
    regressor = LGBMRegressor(objective=lambda y, guess: (guess - y, np.ones(len(y))), verbose=-1).fit(X, X[:, 0])
    private_names.forget_lightgbm_objective(regressor)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(regressor)).predict(X), regressor.predict(X))
