"""Folds as jobs of the executor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.tasks.learners.refit import Refit
from deadzone.tasks.validation.folds import Folds, Pairs
from deadzone.tasks.validation.outcomes import PAIR_RECORD, ROW_RECORD, SKIPPED, FoldScorer
from deadzone.tasks.validation.zones import Sites
from deadzone.workflows.jobs import Job

# Raise this with any change to what a fold computes, so that journals of the old method are not reused.
METHOD = 1


@dataclass(kw_only=True, eq=False)
class FoldJob(Job):
    work: FoldScorer
    summarise: Callable[[Folds, np.ndarray], dict[str, Any]] | None = None

    def describe(self, unit: int) -> str:
        rows = self.work.folds.tests(unit)
        tested = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
        return f"{super().describe(unit)} (testing sample{'s' * (len(rows) > 1)} {tested}, counted from 0)"

    def records(self, journal: Journal) -> np.ndarray:
        """Folds that are not done yet appear as skipped."""
        folds = self.work.folds
        if isinstance(folds, Pairs):
            records = np.full(folds.size, np.array((SKIPPED, 0), PAIR_RECORD))
        else:
            records = np.full(len(folds.order), np.array((np.nan, 0), ROW_RECORD))
        for start, _, payload in journal.blocks(self.key):
            offset = records.itemsize * (start if isinstance(folds, Pairs) else folds.offsets[start])
            records.view(np.uint8)[offset : offset + len(payload)] = np.frombuffer(payload, np.uint8)
        return records

    def interim(self, journal: Journal) -> dict[str, Any] | None:
        done = self.size - sum(stop - start for start, stop in journal.missing(self.key, self.size))
        if not done or self.summarise is None:
            return None
        figures = self.summarise(self.work.folds, self.records(journal))
        return {**figures, "radius_m": self.work.radius, "folds done": f"{done:,} of {self.size:,}"}


def fold_jobs(
    model: str,
    scheme: str,
    route: Refit,
    folds: Sequence[Folds],
    sites: Sites,
    radii: Sequence[float],
    folds_per_task: int | None,
    summarise: Callable[[Folds, np.ndarray], dict[str, Any]] | None = None,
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
            summarise=summarise,
            block=folds_per_task,
            family=f"{model} {scheme}",
        )
        for each, radius in zip(folds, radii, strict=True)
    ]
