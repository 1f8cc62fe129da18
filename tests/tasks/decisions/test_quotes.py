import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from deadzone.tasks.decisions.quotes import Contest, usable_radii
from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.validation.folds import Pairs
from deadzone.tasks.validation.uncertainty import PairDesign

LABELS = np.arange(230) < 30
WEIGHTS = np.array([[1, 0], [0.25, 0.75]])
NOISE = np.random.default_rng(0).normal(size=(40, 230))


def quotes(scores, complete=None, baseline=()):
    """Of fixed scores, by model, radius and sample."""
    scores, pairs = np.array(scores), Pairs.of(LABELS, 10**6, 0)
    first, second = pairs.rows(0, pairs.size)
    outcomes = (scores[..., first] > scores[..., second]) * 1.0
    design = PairDesign(pairs, np.arange(230), np.random.default_rng(1).uniform(0, 1e5, (230, 2)), Ruler())
    complete = np.ones(scores.shape[:2], dtype=bool) if complete is None else np.array(complete)
    baselines, learns = np.isin(np.arange(len(scores)), baseline), np.ones(len(scores), dtype=bool)
    return Contest(design, lambda *at: outcomes[at], np.array([0, 1.0]), complete, baselines, learns, 0.95).quotes(
        WEIGHTS
    )


def test_a_lead_that_counts_for_one_model_does_not_for_the_best_of_many():
    rivals = [[noise, noise] for noise in NOISE[1:]]
    for signal in np.arange(0, 2, 0.05):
        model = [NOISE[0] + signal * LABELS] * 2
        if (alone := quotes([model])[0][0]).beats_chance:
            break
    among = quotes([model, *rivals])[0]
    assert alone.beats_chance and among[0].ci_low == alone.ci_low > 0.5
    assert not any(each.beats_chance for each in among)
    assert quotes([[NOISE[0] + 2 * LABELS] * 2, *rivals])[0][0].beats_chance


def test_the_blend_is_the_weighted_auc_and_the_baseline_is_no_contender():
    good, fading = NOISE[0] + 3 * LABELS, NOISE[1] + 1.5 * LABELS
    perfect = 1.0 * LABELS
    _, (first, second, baseline) = quotes([[good, fading], [NOISE[2]] * 2, [perfect] * 2], baseline=2)
    assert first.auc == pytest.approx(0.25 * roc_auc_score(LABELS, good) + 0.75 * roc_auc_score(LABELS, fading))
    assert second.worse_than_best and second.behind_best == pytest.approx(first.auc - second.auc)
    assert not first.worse_than_best and not baseline.worse_than_best
    assert second.over_baseline_p < 0.001 and not second.beats_baseline  # it is clearly worse


def test_a_model_is_judged_against_the_stronger_baseline():
    model, weak, strong = ([noise + signal * LABELS] * 2 for noise, signal in zip(NOISE, [2, 0, 2.5], strict=False))
    assert quotes([model, weak], baseline=1)[0][0].beats_baseline
    own, _, stronger = quotes([model, weak, strong], baseline=[1, 2])[0]
    assert not own.beats_baseline and own.over_baseline == pytest.approx(own.auc - stronger.auc)


def test_a_model_that_skipped_pairs_is_not_quoted_on_new_ground():
    good = [NOISE[0] + 3 * LABELS] * 2
    near, new = quotes([good, good], complete=[[True, True], [True, False]])
    assert near[1].beats_chance and new[0].beats_chance
    assert np.isnan(new[1].auc) and not new[1].beats_chance


@pytest.mark.parametrize(
    ("rows", "usable"), [("111 110 100", 2), ("111 100", 1), ("111 000 000", 3), ("101", 1), ("011", 0)]
)
def test_usable_radii_are_those_that_most_models_complete(rows, usable):
    assert usable_radii(np.array([[digit == "1" for digit in row] for row in rows.split()])) == usable
