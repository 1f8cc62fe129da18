"""Plan the folds of some classifiers, and collect their outcomes as AUC by model, scheme and radius."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from deadzone.storage.journal import Journal
from deadzone.tasks.geodesy import Ruler, look_like_degrees
from deadzone.tasks.models.registry import family_of
from deadzone.tasks.models.routes import choose_route, is_costly
from deadzone.tasks.validation.folds import Batches, Folds, Pairs
from deadzone.tasks.validation.outcomes import Auc, averaged_auc, pair_auc, pair_outcomes, pooled_auc
from deadzone.tasks.validation.zones import Sites
from deadzone.workflows.engine.jobs import Job
from deadzone.workflows.validation.fold_jobs import FoldJob, FoldSeries

# The two k-fold schemes reduce the same fits.
FOLDS_OF_SCHEME = {"lpo": "lpo", "loo": "loo", "kfold-pooled": "kfold", "kfold-averaged": "kfold"}
FIGURES = [field.name for field in fields(Auc)]


@dataclass(frozen=True)
class FoldModel:
    """A model as the folds see it."""

    candidates: Mapping[str, Any]  # its estimator; or several by their description, of which each fold chooses
    X: Any
    layers: Mapping[str, Sequence[int]] = field(default_factory=dict)  # the columns of each

    @property
    def learns(self) -> bool:
        family = family_of(next(iter(self.candidates.values())))
        return family is None or family.learns


@dataclass(frozen=True, eq=False)
class AucPlan:
    models: Mapping[str, FoldModel]
    labels: np.ndarray
    coords: np.ndarray
    ruler: Ruler
    groups: np.ndarray | None
    radii: Sequence[float]
    schemes: Sequence[str]
    pairs: int
    k: int  # of k-fold
    hold_out_groups: bool
    seed: int
    folds_per_task: int | None = None
    places: Sites | None = None  # to take dead zones from, in place of the samples' own
    costly_pairs: int | None = None  # how many of the pairs a costly model gets; by default all
    thinned_to: int | None = None  # how many of those every model gets

    @cached_property
    def deposits(self) -> np.ndarray:
        return np.arange(len(self.labels)) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]

    @cached_property
    def sites(self) -> Sites:
        held_together = self.deposits if self.hold_out_groups and self.groups is not None else None
        return self.places or Sites.of(self.coords, self.ruler, held_together)

    @cached_property
    def folds(self) -> dict[str, Folds]:
        held_together = self.groups if self.hold_out_groups else None
        makers: dict[str, Callable[[], Folds]] = {
            "lpo": lambda: Pairs.of(self.labels, self.pairs, self.seed),
            "loo": lambda: Batches.single(np.arange(len(self.labels))),
            "kfold": lambda: Batches.stratified(self.labels, held_together, self.k, self.seed),
        }
        return {kind: makers[kind]() for kind in dict.fromkeys(FOLDS_OF_SCHEME[scheme] for scheme in self.schemes)}

    @cached_property
    def jobs(self) -> dict[tuple[str, str], list[FoldJob]]:
        """By model and kind of fold, a job for each radius."""
        jobs = {}
        for name, model in self.models.items():
            route = partial(choose_route, X=model.X, y=self.labels, seed=self.seed)
            routes = [route(estimator) for estimator in model.candidates.values()]
            for kind, folds in self.folds.items():
                outer = [route(each, batches=True) for each in model.candidates.values()] if kind == "kfold" else routes
                summarise = partial(self._interim, name, kind)
                series = FoldSeries(name, kind, outer, self.sites, self.folds_per_task, summarise)
                fewer = isinstance(folds, Pairs) and (self.thinned_to or any(map(is_costly, routes)))
                arranged = series.arranged(self._fewer_pairs if fewer else folds)
                jobs[name, kind] = [series.job(arranged, radius, routes) for radius in self.radii]
        return jobs

    @cached_property
    def _fewer_pairs(self) -> Pairs:
        pairs = self.folds["lpo"]
        assert isinstance(pairs, Pairs)
        return pairs.part(self.costly_pairs or pairs.size).part(self.thinned_to or pairs.size)

    @property
    def all_jobs(self) -> list[Job]:
        return [each for jobs in self.jobs.values() for job in jobs for each in (job.search, job) if each]

    def outcomes(self, journal: Journal, model: str, radius: int) -> np.ndarray:
        """Of each pair, at the radius in this position; NaN where the model has none."""
        job = self.jobs[model, "lpo"][radius]
        assert isinstance(job.work.folds, Pairs)
        return job.work.folds.in_place(pair_outcomes(job.records(journal)), np.nan)

    def collect(self, journal: Journal) -> xr.Dataset:
        """One job's records are in memory at a time."""
        jobs = [[self.jobs[name, FOLDS_OF_SCHEME[scheme]] for scheme in self.schemes] for name in self.models]
        found = [
            self.reduce(scheme, job.work.folds, job.records(journal))
            for of_model in jobs
            for scheme, of_scheme in zip(self.schemes, of_model, strict=True)
            for job in of_scheme
        ]
        shape = len(self.models), len(self.schemes), len(self.radii)
        return xr.Dataset(
            {
                figure: (("model", "scheme", "radius"), np.reshape([getattr(auc, figure) for auc in found], shape))
                for figure in FIGURES
            },
            {
                "model": list(self.models),
                "scheme": list(self.schemes),
                "radius": list(self.radii),
                "route": (("model", "scheme"), [[each[0].work.route.name for each in of_model] for of_model in jobs]),
            },
        )

    def reduce(self, scheme: str, folds: Folds, records: np.ndarray) -> Auc:
        if isinstance(folds, Pairs):
            return pair_auc(folds, records, self.deposits)
        return (averaged_auc if scheme == "kfold-averaged" else pooled_auc)(folds, records, self.labels, self.deposits)

    def _interim(self, model: str, kind: str, folds: Folds, records: np.ndarray) -> dict[str, Any]:
        scheme = next(scheme for scheme in self.schemes if FOLDS_OF_SCHEME[scheme] == kind)
        return {"model": model, "scheme": scheme, "auc so far": self.reduce(scheme, folds, records).auc}

    def notes(self, dataset: xr.Dataset) -> list[str]:
        """Why figures are missing, or rest on a part of the pairs."""
        notes = []
        for (name, kind), jobs in self.jobs.items():
            fewest = jobs[0].work.route.fewest_rows
            cause = "leave only one class" + (f", or fewer than its {fewest} neighbours," if fewest > 2 else "")
            for scheme in (scheme for scheme in self.schemes if FOLDS_OF_SCHEME[scheme] == kind):
                at = list(self.models).index(name), list(self.schemes).index(scheme)
                scored, skipped = dataset["pairs_scored"].values[at], dataset["pairs_skipped"].values[at]
                lost = [
                    f"{f'{bad:,} of {bad + good:,}' if good else 'all'} pairs at radius {radius:,.10g}"
                    + ("" if good else " (no AUC)")
                    for radius, good, bad in zip(self.radii, scored, skipped, strict=True)
                    if bad or not good
                ]
                if lost:
                    notes.append(f"{name}, {scheme}: skipped {'; '.join(lost)}. The dead zones {cause} to train on.")
        if notes and self.ruler.crs is None and look_like_degrees(self.coords):
            notes.insert(
                0, 'The coordinates look like degrees, and so the radii are degrees. For metres, add crs="EPSG:4326".'
            )
        return notes
