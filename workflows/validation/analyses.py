"""What is worked out beyond the curves: intervals, paired comparisons, the control and each layer's worth."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import xarray as xr

from deadzone.storage.journal import Journal
from deadzone.tasks.models.routes import is_costly
from deadzone.tasks.validation.folds import Pairs
from deadzone.tasks.validation.uncertainty import PairDesign, Scored, auc_interval
from deadzone.workflows.engine.jobs import Job
from deadzone.workflows.validation.auc import AucPlan, FoldModel

SHUFFLES = 5
QUICK_PAIRS = 1500
MOST_COSTLY_LAYERS = 15


@dataclass(frozen=True, eq=False)
class Analyses:
    """All of them rest on leave-pair-out, and are left out of a plan without it."""

    plan: AucPlan
    confidence: float | None
    compare: bool = False
    control: bool = False
    importance: bool = False
    quick_worth: bool = False  # the same at the first radius, on few pairs, for the models with which that is cheap

    @property
    def jobs(self) -> list[Job]:
        return [job for plan in (self.plan, *self._controls, self._without_layers) for job in plan.all_jobs]

    def collect(self, journal: Journal) -> xr.Dataset:
        dataset = self.plan.collect(journal)
        if self.confidence is not None:
            dataset = dataset.assign(self._intervals(journal, self.confidence))
        if self._paired and self.compare:
            dataset = dataset.assign(self._comparisons(journal)).assign_coords(other=list(self.plan.models))
        if self._controls:
            aucs = np.ma.masked_invalid([plan.collect(journal)["auc"].values[:, 0] for plan in self._controls])
            dataset["control_auc"] = ("model", "radius"), aucs.mean(axis=0).filled(np.nan)
        if self._layers:
            layers = list(dict.fromkeys(layer for _, layer in self._layers))
            dataset = dataset.assign(self._losses(journal, layers)).assign_coords(layer=layers)
        if chosen := self._chosen(journal):
            dataset["chosen"] = ("model", "radius"), np.array(chosen)
        return dataset

    @property
    def _paired(self) -> bool:
        return "lpo" in self.plan.schemes

    @cached_property
    def _design(self) -> PairDesign:
        plan = self.plan
        pairs = plan.folds["lpo"]
        assert isinstance(pairs, Pairs)
        return PairDesign(pairs, plan.deposits, plan.ruler.points(plan.coords), plan.ruler)

    def _intervals(self, journal: Journal, confidence: float) -> dict[str, tuple]:
        plan = self.plan
        limits = np.full((2, len(plan.models), len(plan.schemes), len(plan.radii)), np.nan)
        for model, name in enumerate(plan.models if self._paired else ()):
            for at in range(len(plan.radii)):
                spread = self._scored(plan, journal, name, at).spread
                limits[:, model, list(plan.schemes).index("lpo"), at] = auc_interval(spread, confidence)
        return _variables(["ci_low", "ci_high"], ("model", "scheme", "radius"), limits)

    def _scored(self, plan: AucPlan, journal: Journal, model: str, radius: int) -> Scored:
        return Scored(
            self._design, plan.outcomes(journal, model, radius), plan.radii[radius], plan.models[model].learns
        )

    def _comparisons(self, journal: Journal) -> dict[str, tuple]:
        """On the pairs that both models scored."""
        plan, names = self.plan, list(self.plan.models)
        found = np.full((4, len(names), len(names), len(plan.radii)), np.nan)
        for at in range(len(plan.radii)):
            scored = [self._scored(plan, journal, name, at) for name in names]
            for one, other in combinations(range(len(names)), 2):
                mean, low, high, p = found[:, one, other, at] = scored[one].over(scored[other], self.confidence or 0.95)
                found[:, other, one, at] = -mean, -high, -low, p
        figures = ["difference", "difference_low", "difference_high", "p_value"]
        return _variables(figures, ("model", "other", "radius"), found)

    @cached_property
    def _controls(self) -> list[AucPlan]:
        """The deposits trade places at random, and so do the negatives. The zones then take as many rows
        of each class as before, but not the neighbours. Each shuffle gets a part of the pairs."""
        if not (self.control and self._paired):
            return []
        plan = self.plan
        return [
            replace(
                plan,
                models={f"{name}, control": model for name, model in plan.models.items()},
                schemes=["lpo"],
                pairs=-(-plan.folds["lpo"].size // SHUFFLES),
                costly_pairs=plan.costly_pairs and plan.costly_pairs // SHUFFLES,
                seed=(seed := (plan.seed + shuffle) % 2**32),
                places=plan.sites.shuffled(plan.labels, plan.deposits, seed),
            )
            for shuffle in range(1, SHUFFLES + 1)
        ]

    @cached_property
    def _layers(self) -> dict[tuple[str, str], str]:
        """The name of each model without each of its layers."""
        models = [(name, model) for name, model in self.plan.models.items() if self._paired and self._has_worth(name)]
        pairs = [(name, layer) for name, model in models if len(model.layers) > 1 for layer in model.layers]
        return {(name, layer): f"{name}, without {layer}" for name, layer in pairs}

    def _has_worth(self, name: str) -> bool:
        if self.importance or not self.quick_worth:
            return self.importance
        model, route = self.plan.models[name], self.plan.jobs[name, "lpo"][0].work.route
        is_quick = route.name.startswith("fast") and len(model.candidates) == 1
        return is_quick and (not is_costly(route) or len(model.layers) <= MOST_COSTLY_LAYERS)

    @cached_property
    def _without_layers(self) -> AucPlan:
        models = {}
        for (name, layer), reduced in self._layers.items():
            model = self.plan.models[name]
            kept = np.delete(np.arange(model.X.shape[1]), model.layers[layer])
            models[reduced] = FoldModel(model.candidates, getattr(model.X, "iloc", model.X)[:, kept])
        plan = replace(self.plan, models=models, schemes=["lpo"])
        return plan if self.importance else replace(plan, radii=plan.radii[:1], thinned_to=QUICK_PAIRS)

    def _losses(self, journal: Journal, layers: list[str]) -> dict[str, tuple]:
        plan = self.plan
        found = np.full((3, len(plan.models), len(layers), len(plan.radii)), np.nan)
        for (name, layer), reduced in self._layers.items():
            for at in range(len(self._without_layers.radii)):
                whole, less = (
                    self._scored(plan, journal, name, at),
                    self._scored(self._without_layers, journal, reduced, at),
                )
                loss = whole.over(less, self.confidence or 0.95)
                found[:, list(plan.models).index(name), layers.index(layer), at] = loss[:3]
        return _variables(["layer_loss", "layer_loss_low", "layer_loss_high"], ("model", "layer", "radius"), found)

    def _chosen(self, journal: Journal) -> list[list[str]]:
        """The settings that the searches chose most often, under the first scheme."""
        plan, rows = self.plan, []
        if all(len(model.candidates) == 1 for model in plan.models.values()):
            return []
        for name, model in plan.models.items():
            jobs = plan.jobs[name, next(iter(plan.folds))]
            rows.append([job.commonest_choice(journal, list(model.candidates)) for job in jobs])
        return rows


def _variables(names: list[str], dimensions: tuple[str, ...], values: np.ndarray) -> dict[str, tuple]:
    return {name: (dimensions, each) for name, each in zip(names, values, strict=True)}
