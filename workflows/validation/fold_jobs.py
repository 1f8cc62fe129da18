"""Folds as jobs of the executor."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deadzone.errors import first_few
from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.tasks.learners.refit import Refit
from deadzone.tasks.validation.folds import Folds, Pairs
from deadzone.tasks.validation.outcomes import FoldScorer, skipped_records
from deadzone.tasks.validation.search import Chooser, ChosenScorer
from deadzone.tasks.validation.zones import Sites
from deadzone.workflows.engine.jobs import Job

# Raise this with any change to what a fold computes, so that journals of the old method are not reused.
METHOD = 1
Summarise = Callable[[Folds, np.ndarray], dict[str, Any]]


@dataclass(kw_only=True, eq=False)
class FoldJob(Job):
    work: FoldScorer
    search: Job | None = None  # which has to finish first
    summarise: Summarise | None = None

    def released(self, journal: Journal) -> int:
        return 0 if self.search and journal.missing(self.search.key, self.search.size) else self.size

    def arguments(self, start: int, journal: Journal) -> tuple[Any, ...]:
        return (self.choices(journal),) if self.search else ()

    def choices(self, journal: Journal) -> bytes:
        return b"".join(payload for _, _, payload in journal.blocks(self.search.key)) if self.search else b""

    def commonest_choice(self, journal: Journal, candidates: Sequence[str]) -> str:
        """With the share of the searches that made it; nothing without a search."""
        if not (choices := self.choices(journal)):
            return ""
        choice, count = Counter(choices).most_common(1)[0]
        return f"{candidates[choice]} ({count / len(choices):.0%})"

    def describe(self, unit: int) -> str:
        rows = self.work.folds.tests(unit).tolist()
        return (
            f"{super().describe(unit)} (testing sample{'s' if len(rows) > 1 else ''} {first_few(rows)}, counted from 0)"
        )

    def records(self, journal: Journal) -> np.ndarray:
        """Folds that are not done yet appear as skipped."""
        folds = self.work.folds
        records = skipped_records(folds)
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


@dataclass(frozen=True)
class FoldSeries:
    """One model under one scheme: a job for each radius. Keys leave out its name, so renaming costs nothing."""

    model: str
    scheme: str
    routes: Sequence[Refit]  # several, to search among
    sites: Sites
    folds_per_task: int | None = None
    summarise: Summarise | None = None

    def arranged(self, folds: Folds) -> Folds:
        """In the order that needs the fewest fits."""
        groups = self.sites.groups
        if isinstance(folds, Pairs) and self.routes[0].grain == 1 and len(np.unique(groups)) < len(groups):
            return folds.by_group(groups)
        return folds

    def job(self, folds: Folds, radius: float, inner_routes: Sequence[Refit] = ()) -> FoldJob:
        key = content_key(self._key, _identity(folds), radius)
        name = f"model '{self.model}', {self.scheme} at radius {radius:,.10g}"
        workload, search = f"{self.model} {self.scheme}", None
        work = FoldScorer(self.routes[0], folds, self.sites, radius)
        if len(self.routes) > 1:
            chooser = Chooser.of(inner_routes, folds, self.sites, radius)
            work = ChosenScorer(self.routes[0], folds, self.sites, radius, chooser, self.routes)
            search = Job(
                key=content_key(key, "search"),
                name=f"the search for {name}",
                size=len(chooser.searches),
                work=chooser,
                workload=f"{workload} search",
            )
        one_by_one = isinstance(folds, Pairs) or folds.size == len(folds.order)
        return FoldJob(
            key=key,
            name=name,
            size=folds.size,
            work=work,
            search=search,
            summarise=self.summarise,
            grain=min(route.grain for route in self.routes) if one_by_one else 1,
            block=self.folds_per_task,
            workload=workload,
        )

    @cached_property
    def _key(self) -> str:
        route, sites = self.routes[0], self.sites
        models = [(each.name, each.reference) for each in self.routes]
        places = sites.axes, sites.groups, sites.barred, sites.ruler.spherical
        return content_key(METHOD, models, route.X, route.y, route.seed, *places)


def _identity(folds: Folds) -> dict[str, Any]:
    return {name: value.size if isinstance(value, Pairs) else value for name, value in vars(folds).items()}
