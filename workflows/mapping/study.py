"""A prospectivity study from GIS files: stack, samples, validation, maps and targets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.exports import write_csv
from deadzone.storage.keys import content_key
from deadzone.storage.runs import RunFolder
from deadzone.tasks.learners.catalogue import build_estimator
from deadzone.workflows.executor import Executor
from deadzone.workflows.mapping import draws
from deadzone.workflows.mapping.guesses import looks_categorical
from deadzone.workflows.mapping.maps import METHOD, map_outputs, map_request, mappable, write_ranked_maps
from deadzone.workflows.mapping.occurrences import Placed
from deadzone.workflows.mapping.record import write_record
from deadzone.workflows.mapping.sampling import all_draws, labelled, sample_notes, sample_table
from deadzone.workflows.mapping.settings import MappingStudy
from deadzone.workflows.mapping.sources import check_names
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.stacking import RESERVED, StackPlan
from deadzone.workflows.mapping.target_tables import target_summary
from deadzone.workflows.mapping.tiles import COORDINATES
from deadzone.workflows.mapping.transfer import remember_evidence
from deadzone.workflows.mapping.trust import TrustPlan, trust_notes, trust_outputs
from deadzone.workflows.predictions import Request
from deadzone.workflows.results import Results
from deadzone.workflows.study import read_settings, read_toml
from deadzone.workflows.validation.curves import ValidationPlan
from deadzone.workflows.validation.models import check_models

DEFAULT_MODELS = 4


@dataclass(frozen=True)
class MappingPlan:
    path: Path
    study: MappingStudy
    stack: StackPlan
    sites: Placed
    features: list[str]  # of a model that names none

    @property
    def inputs(self) -> Sequence[Path]:
        return [*self.stack.inputs, self.sites.path]

    @property
    def fingerprint(self) -> str:
        sites, models, table = self.sites, self.estimators, self.sites.selection.table
        rows = table.frame.index.to_numpy(), sites.selection.chosen, sites.xy, sites.names, sites.labels
        remarks = table.remarks, sites.absent, self.stack.remarks
        settings = read_toml(self.path)
        return content_key(
            METHOD, settings, models, self.stack.key, rows, remarks, sites.owners, sites.cells, sites.columns
        )

    @property
    def estimators(self) -> list[Any]:
        return [build_estimator(model.type, model.params) for model in self.study.models]

    def check(self) -> Results:
        from deadzone.workflows.mapping.checking import check_plan

        return check_plan(self)

    def sample(self, stack: Stack) -> tuple[pd.DataFrame, pd.DataFrame, ValidationPlan]:
        """The samples, what became of each occurrence, and the validation of the models on them."""
        settled = self.sites.settle(stack, self.stack.features)
        table = sample_table(self.study, self.sites, settled, stack)
        samples = labelled(table, self.features, self.study, stack, self.path)
        return table, settled.listing, ValidationPlan.of(samples, self.study, self.path)

    def doubts(self, stack: Stack) -> list[str]:
        """Remarks on the files, and on layers that are used as measurements but look like codes."""
        return self.stack.remarks + [
            f"'{raster.name}' looks like category codes, and is used as a measurement. If so, add it to `categorical`."
            for raster in self.stack.rasters
            if raster.name in self.features and raster.legend is None and stack.layers[raster.name].highest % 1 == 0
            if not raster.is_picture and looks_categorical(raster)
        ]

    def run(self, folder: RunFolder, executor: Executor) -> Results:
        stack = self.stack.build(folder, executor, maps=len(self.study.models) or DEFAULT_MODELS)
        table, listing, validation = self.sample(stack)
        with folder.publish("occurrences.csv") as draft:
            write_csv(listing, draft)
        remember_evidence(folder, self.path)
        write_record(folder, self.path, table, self.features, self.sites.known)
        notes = [*sample_notes(self.study, table, listing), "occurrences.csv says what became of each row, and why."]
        drawn = cache(partial(all_draws, validation.samples, self.study, stack))
        others = (
            []
            if folder.holds(*draws.OUTPUTS)
            else [
                draws.redrawn_validation(validation, samples, draw, self.study, self.path).auc
                for draw, samples in enumerate(drawn()[1:], 1)
            ]
        )
        results = Results(notes=self.doubts(stack) + notes) | validation.run(folder, executor)
        assert results.dataset is not None
        if others:
            draws.run_draws(folder, executor, validation.auc, results.dataset, others)
        if self.study.draws > 1:
            results |= draws.draws_summary(folder, validation.auc, results.dataset)
        mapped = mappable(validation.models, stack.names)
        results.notes += [
            f"'{name}' uses columns of the table, so it has no map." for name in validation.models if name not in mapped
        ]
        if not mapped:
            return results
        models = {name: validation.models[name] for name in mapped}
        if not folder.holds(*map_outputs(mapped), *trust_outputs(self.study, models)):
            requests = [map_request(name, validation.models[name], validation.samples) for name in mapped]
            marked = self.sites.xy if self.sites.labels is None else self.sites.xy[self.sites.labels]
            trust = TrustPlan.of(self.study, models, drawn())
            write_ranked_maps(folder, executor, stack, requests, self.sites.known, marked, trust)
        if self.study.occurrences:
            results.notes.append(
                "The background is random ground, so scores and percentiles are ranks, not probabilities."
            )
        return results | target_summary(folder, mapped, self.study.targets) | Results(notes=trust_notes(folder))


def prepare(path: Path) -> MappingPlan:
    study = read_settings(path, MappingStudy)
    check_models(study, path)
    stack = StackPlan.of(study.evidence, path)
    ready = study.ready_maps
    named = [name for model in study.models for name in model.features or ()]
    named += (study.samples and study.samples.features) or []
    for name in set(named) & set(study.evidence.exclude):
        raise InputError(f"{path}: '{name}' is a feature, and also in evidence.exclude. Take it out of one of the two.")
    if occurrences := study.occurrences:
        check_names("a model's features", named, [*stack.features, *COORDINATES], path)
        sites = Placed.of_occurrences(occurrences, stack.grid, study.evidence.default_crs)
        _check_weight(occurrences.background_weight, stack, path)
        features = [name for name in stack.features if name not in (*ready, occurrences.background_weight)]
    else:
        assert study.samples is not None
        if study.samples.label is None or study.samples.target is not None:
            raise InputError(f'{path}: [samples] needs `label`. For a `target`, set kind = "regression".')
        columns = [name for name in dict.fromkeys(named) if name not in (*stack.names, *COORDINATES)]
        for name in (name for name in columns if name.casefold() in (*RESERVED, study.samples.label.casefold())):
            raise InputError(f"{path}: '{name}' cannot be a feature. Leave it out of `features`, or rename the column.")
        sites = Placed.of_table(study.samples, columns, stack.grid, study.evidence.default_crs)
        features = [
            name for name in dict.fromkeys([*stack.features, *(study.samples.features or ())]) if name not in ready
        ]
    _refuse_circularity(stack, sites, [*features, *named], path)
    return MappingPlan(path, study, stack, sites, features)


def predict(folder: RunFolder, request: Request, executor: Executor) -> Results:
    from deadzone.workflows.mapping.prediction import predict_area

    return predict_area(folder, request, executor)


def _check_weight(name: str | None, stack: StackPlan, path: Path) -> None:
    check_names("occurrences.background_weight", filter(None, [name]), stack.names, path)
    if name and stack.recipes[name].legend is not None:
        raise InputError(
            f"{path}: background_weight '{name}' holds categories. Give each a weight with op = \"fuzzy\"."
        )


def _refuse_circularity(stack: StackPlan, sites: Placed, features: list[str], path: Path) -> None:
    """A layer made from the very deposits that are held out would tell every model where they are."""
    tainted: set[str] = set()
    for name, recipe in stack.recipes.items():
        source = stack.selections.get(name)
        same = (
            source and source.table.path.samefile(sites.path) and source.table.frame.equals(sites.selection.table.frame)
        )
        if (source and same and (source.chosen & sites.selection.chosen).any()) or tainted.intersection(recipe.inputs):
            tainted.add(name)
    for name in (name for name in features if name in tainted):
        raise InputError(
            f"{path}: layer '{name}' is made from the samples in {sites.path.name}, so it gives the held-out ones "
            "away and the AUC would mean nothing. Remove it, or list it in evidence.exclude."
        )
