"""One figure for each model from its whole curve, and what the data allow to be said of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from deadzone.tasks.decisions.reach import Reach
from deadzone.tasks.validation.uncertainty import PairDesign, Scored, auc_interval

CHANCE = 0.5
GROUNDS = ("near", "new")
MOST_BEYOND = 0.9  # of the ground, past the last radius: any more, and a figure for new ground is a guess


@dataclass(frozen=True)
class Quote:
    """A model's AUC on one kind of ground. The verdicts allow for the number of models that were tried."""

    auc: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    beats_chance: bool = False
    behind_best: float = np.nan
    behind_best_p: float = np.nan
    worse_than_best: bool = False
    over_baseline: float = np.nan
    over_baseline_p: float = np.nan
    beats_baseline: bool = False


def usable_radii(complete: np.ndarray) -> int:
    """How many radii, from the first on, were scored in full by most of the models that scored the first."""
    lasting = np.logical_and.accumulate(complete, axis=1).sum(axis=0)
    return int(np.sum(2 * lasting > lasting[0]))


def radius_weights(reach: Reach, radii: np.ndarray, usable: int) -> np.ndarray:
    """A row for near the known deposits, and one for new ground, which is NaN without two radii that reach it."""
    weights = np.zeros((len(GROUNDS), len(radii)))
    weights[0, 0] = 1
    reached = usable > 1 and reach.beyond(radii[usable - 1]) <= MOST_BEYOND
    weights[1] = np.pad(reach.weights(radii[:usable]), (0, len(radii) - usable)) if reached else np.nan
    return weights


@dataclass(frozen=True, eq=False)
class Contest:
    design: PairDesign
    outcome: Callable[[int, int], np.ndarray]  # of each pair, for a model and a radius by position
    radii: np.ndarray
    complete: np.ndarray  # by model and radius: no pair was skipped
    baselines: np.ndarray  # by model, as is `learns`
    learns: np.ndarray
    confidence: float

    def quotes(self, weights: np.ndarray) -> tuple[list[Quote], list[Quote]]:
        """Near the known deposits, and on new ground. Skill on the second counts only after skill on the first,
        so two looks at a model give luck no more chances than one."""
        near, new = map(self._quotes, weights)
        gated = zip(near, new, strict=True)
        return near, [replace(far, beats_chance=far.beats_chance and close.beats_chance) for close, far in gated]

    def _quotes(self, weights: np.ndarray) -> list[Quote]:
        """A model that skipped pairs at a radius with any weight gets no figure."""
        used, models = np.flatnonzero(weights > 0).tolist(), range(len(self.complete))
        radius, level = float(np.sum(weights * self.radii)), 1 - self.confidence
        scored = {
            model: Scored(
                self.design,
                reduce(np.add, (weights[at] * self.outcome(model, at) for at in used)),
                radius,
                self.learns[model],
            )
            for model in models
            if len(used) and self.complete[model, used].all()
        }
        spreads = {model: each.spread for model, each in scored.items()}
        rivals = [model for model in scored if not self.baselines[model]]
        best, baseline = (
            max(among, key=lambda model: spreads[model].mean, default=None)
            for among in (rivals, [model for model in scored if self.baselines[model]])
        )
        # Any model may come out ahead by luck: Bonferroni's bound covers them all.
        tries = max(len(rivals), 1)

        def lead(model: int | None, other: int | None, tests: int) -> tuple[float, float, bool]:
            if model not in scored or other not in scored or model == other:
                return np.nan, np.nan, False
            mean, _, _, p = scored[model].over(scored[other], self.confidence)
            p = float(np.minimum(p * max(tests, 1), 1))
            return mean, p, bool(mean > 0 and p < level)

        def limits(model: int) -> tuple[float, float, bool]:
            low, high = auc_interval(spreads[model], self.confidence)
            return low, high, bool(auc_interval(spreads[model], 1 - level / tries)[0] > CHANCE)

        return [
            Quote(
                spreads[model].mean,
                *limits(model),
                *lead(best, model if model in rivals else None, len(rivals) - 1),
                *lead(model if model in rivals else None, baseline, len(rivals)),
            )
            if model in scored
            else Quote()
            for model in models
        ]
