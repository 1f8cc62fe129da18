import numpy as np
import pytest
from sklearn.base import clone

pytest.importorskip("torch")
pytest.importorskip("gpytorch")

from deadzone.tasks.boosting.gaussian_process import GPRegressor
from deadzone.tasks.boosting.pe_gnn import PEGNNRegressor


@pytest.mark.parametrize(
    "model", [GPRegressor(epochs=40, learning_rate=0.1, n_inducing=40), PEGNNRegressor(epochs=150, learning_rate=0.01)]
)
def test_it_learns_and_ends_at_its_best_epoch(model, survey):
    (X, y), (new, truth) = survey(300), survey(200, seed=1)
    X.loc[::20, "depth"] = np.nan
    watched = clone(model).fit(X, y, eval_set=[(new, truth)])
    assert watched.score(new, truth) > max(0.15, clone(model).fit(X, y).score(new, truth) - 1e-9)
    alone = clone(model).set_params(epochs=watched.best_iteration_).fit(X, y)
    np.testing.assert_array_equal(alone.predict(new), watched.predict(new))
    np.testing.assert_allclose(watched.predict(new[:7]), watched.predict(new)[:7], atol=1e-4)


def test_the_graph_network_heeds_its_moran_head(survey):
    X, y = survey(100)
    without, heeding = (PEGNNRegressor(epochs=20, moran_weight=weight).fit(X, y).predict(X) for weight in (0, 0.75))
    assert np.abs(without - heeding).max() > 1e-3
