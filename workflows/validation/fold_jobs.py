"""Folds as jobs of the executor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.tasks.learners.refit import Refit
from deadzone.tasks.validation.folds import Folds, Pairs
from deadzone.tasks.validation.outcomes import PAIR_RECORD, ROW_RECORD, FoldScorer
from deadzone.tasks.validation.zones import Sites
from deadzone.workflows.jobs import Job

# Raise this with any change to what a fold computes, so that journals of the old method are not reused.
METHOD = 1


@dataclass(kw_only=True, eq=False)
class FoldJob(Job):
    work: FoldScorer

    def describe(self, unit: int) -> str:
        rows = self.work.folds.tests(unit)
        tested = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
        return f"{super().describe(unit)} (testing sample{'s' * (len(rows) > 1)} {tested}, counted from 0)"

    def records(self, journal: Journal) -> np.ndarray:
        return np.frombuffer(journal.read(self.key), PAIR_RECORD if isinstance(self.work.folds, Pairs) else ROW_RECORD)


def fold_jobs(
    model: str,
    scheme: str,
    route: Refit,
    folds: Sequence[Folds],
    sites: Sites,
    radii: Sequence[float],
    folds_per_task: int | None,
) -> list[FoldJob]:
    """A job for each radius and its folds. Keys leave out the model's name, so renaming it costs nothing."""
    places = sites.axes, sites.groups, sites.barred, sites.ground.spherical
    common = content_key(METHOD, route.name, route.estimator, route.X, route.y, route.seed, *places)
    fold_keys: dict[Any, str] = {each: content_key(vars(each)) for each in set(folds)}
    return [
        FoldJob(
            key=content_key(common, fold_keys[each], radius),
            name=f"model '{model}', {scheme} at radius {radius:,.10g}",
            size=each.size,
            work=FoldScorer(route, each, sites, radius),
            grain=route.grain if isinstance(each, Pairs) or each.size == len(each.order) else 1,
            block=folds_per_task,
            family=f"{model} {scheme}",
        )
        for each, radius in zip(folds, radii, strict=True)
    ]
