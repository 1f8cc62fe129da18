import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from deadzone.tasks.decisions.rates import are_missed, crossing, fitted_outcomes, found_within, search_shares


def test_the_rate_curve_of_fixed_scores_is_their_roc_curve():
    random = np.random.default_rng(0)
    labels = np.arange(230) < 30
    scores = random.normal(size=230) + labels
    shares = search_shares(fitted_outcomes(scores, labels), np.arange(30), 30)
    ruler, found, _ = roc_curve(labels, scores, drop_intermediate=False)
    tops = np.unique(ruler)
    assert found_within(shares, tops) == pytest.approx([found[ruler == top].max() for top in tops])


def test_ties_count_half():
    labels, scores = np.arange(100) < 20, np.random.default_rng(1).integers(0, 4, 100).astype(float)
    assert fitted_outcomes(scores, labels).mean() == pytest.approx(roc_auc_score(labels, scores))


def test_a_deposit_with_no_scored_pair_is_neither_found_nor_missed():
    shares = search_shares(np.array([1, 0.5, np.nan, np.nan, 0]), np.array([0, 0, 0, 1, 2]), 3)
    np.testing.assert_array_equal(shares, [0.25, np.nan, 1])
    assert found_within(shares, np.array([0.2, 0.25, 1])).tolist() == [0, 0.5, 1]
    assert are_missed(shares, 0.25).tolist() == [False, False, True]


@given(st.lists(st.integers(0, 100), min_size=1, max_size=30))
def test_the_crossing_is_the_least_ground_that_holds_its_complement(hundredths):
    shares = np.array(hundredths) / 100
    least = next(top for top in np.arange(2001) / 2000 if np.mean(shares <= top) >= 1 - top - 1e-12)
    assert crossing(shares) == pytest.approx(least, abs=6e-4)
