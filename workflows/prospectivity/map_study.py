"""A prospectivity study from GIS files: stack, samples, validation, maps and targets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.keys import content_key
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.models.building import build_estimator
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.codes import looks_categorical
from deadzone.workflows.evidence.scoring import COORDINATES
from deadzone.workflows.evidence.sources import check_names
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.evidence.stacking import RESERVED, StackPlan
from deadzone.workflows.prospectivity.assessment import assess
from deadzone.workflows.prospectivity.checking import check_plan
from deadzone.workflows.prospectivity.draws import validate_draws
from deadzone.workflows.prospectivity.gap_findings import gap_findings
from deadzone.workflows.prospectivity.maps import METHOD, Deposits, mappable, predictor_of, write_ranked_maps
from deadzone.workflows.prospectivity.occurrences import SitesOnGrid
from deadzone.workflows.prospectivity.sampling import all_draws, labelled, sample_notes, sample_table
from deadzone.workflows.prospectivity.settings import MappingStudy
from deadzone.workflows.prospectivity.trust import TrustPlan
from deadzone.workflows.study.reading import WrittenStudy
from deadzone.workflows.study.vectors import Selection
from deadzone.workflows.summary import Summary
from deadzone.workflows.validation.models import DEFAULT_MODELS, check_models, ready_maps
from deadzone.workflows.validation.plan import ValidationPlan


@dataclass(frozen=True)
class MappingPlan:
    path: Path
    study: MappingStudy
    stack: StackPlan
    sites: SitesOnGrid
    features: list[str]  # of a model that names none
    effort: SitesOnGrid | None

    @classmethod
    def of(cls, written: WrittenStudy) -> MappingPlan:
        study = written.parse(MappingStudy)
        check_models(study, written.path)
        section = study.occurrences
        deposits = section.read(study.evidence.default_crs, [section.group]) if section else None
        stack = StackPlan.of(study.evidence, written.path, sites=deposits.places if deposits else None)
        source = section.effort if section else None
        effort = SitesOnGrid.of_source(source, stack.grid, study.evidence.default_crs) if source else None
        return cls(written.path, study, stack, *_sites(study, stack, deposits, written.path), effort)

    @property
    def inputs(self) -> Sequence[Path]:
        return [*self.stack.inputs, self.sites.path, *([self.effort.path] if self.effort else [])]

    @property
    def fingerprint(self) -> str:
        sites, models, table = self.sites, self.estimators, self.sites.selection.table
        rows = table.frame.index.to_numpy(), sites.selection.chosen, sites.xy, sites.names, sites.labels
        remarks = table.remarks, sites.absent, self.stack.remarks
        cells = sites.owners, sites.cells, self.effort and self.effort.cells
        return content_key(METHOD, models, self.stack.key, rows, remarks, cells, sites.columns)

    @property
    def estimators(self) -> list[Any]:
        return [build_estimator(model.type, model.params) for model in self.study.models]

    def check(self) -> Summary:
        return check_plan(self.study, self.stack, self.sample, self.doubts, self.features)

    def sample(self, stack: Stack) -> tuple[pd.DataFrame, pd.DataFrame, ValidationPlan]:
        """The samples, what became of each occurrence, and the validation of the models on them."""
        settled = self.sites.settle(stack, [name for name in self.stack.features if name not in stack.partial])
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

    def run(self, begun: StoredRun, folder: RunFolder, executor: Executor) -> StoredRun:
        study, sites = self.study, self.sites
        stack = self.stack.build(folder, executor, maps=len(study.models or DEFAULT_MODELS))
        table, listing, validation = self.sample(stack)
        folder.write_csv("occurrences.csv", listing)
        folder.write_csv("samples.csv", table)
        notes = [
            *self.doubts(stack),
            *sample_notes(study, table, listing),
            "occurrences.csv says what became of each row, and why.",
        ]
        run = replace(begun, layers=stack.names, known=sites.known.tolist(), listing=listing, notes=notes)

        validation, drawn = validation.tuned(executor), all_draws(validation.samples, study, stack)
        figures = validation.figures(executor)
        if study.draws > 1:
            figures = figures.merge(validate_draws(validation, figures, drawn[1:], folder, executor))
        run = validation.publish(run, figures, folder, executor.journal)
        if study.draws > 1:
            run.notes.append("Every draw has the same deposits, so their range is no confidence interval.")

        models = {name: validation.models[name] for name in mappable(validation.models, stack.names)}
        run.notes.extend(
            f"'{name}' uses columns of the table, so it has no map." for name in validation.models if name not in models
        )
        if models:
            if study.occurrences:
                run.notes.append("Against a background, scores and percentiles are ranks, not probabilities.")
            predictors = [predictor_of(name, model, validation.samples) for name, model in models.items()]
            deposits = Deposits(sites.known, sites.xy if sites.labels is None else sites.xy[sites.labels])
            run = write_ranked_maps(
                run, folder, executor, stack, predictors, deposits, TrustPlan.of(study, models, drawn)
            )
        return assess(run, folder, gap_findings(study, stack, table, listing))


def _sites(
    study: MappingStudy, stack: StackPlan, deposits: Selection | None, path: Path
) -> tuple[SitesOnGrid, list[str]]:
    """The labelled rows, and the features of a model that names none."""
    ready = ready_maps(study)
    named = [name for model in study.models for name in model.features or ()]
    named += (study.samples and study.samples.features) or []
    for name in named:
        if name in study.evidence.exclude:
            raise InputError(
                f"{path}: '{name}' is a feature, and also in evidence.exclude. Take it out of one of the two."
            )
    if deposits and (occurrences := study.occurrences):
        check_names("a model's features", named, [*stack.features, *COORDINATES], path)
        sites = SitesOnGrid.of_occurrences(occurrences, deposits, stack.grid)
        _check_weight(occurrences.background_weight, stack, path)
        features = [name for name in stack.features if name not in (*ready, occurrences.background_weight)]
    else:
        assert study.samples is not None
        if study.samples.label is None or study.samples.target is not None:
            raise InputError(f'{path}: [samples] needs `label`. For a `target`, set kind = "regression".')
        columns = [name for name in dict.fromkeys(named) if name not in (*stack.names, *COORDINATES)]
        for name in columns:
            if name.casefold() in (*RESERVED, study.samples.label.casefold()):
                raise InputError(
                    f"{path}: '{name}' cannot be a feature. Leave it out of `features`, or rename the column."
                )
        sites = SitesOnGrid.of_table(study.samples, columns, stack.grid, study.evidence.default_crs)
        features = [
            name for name in dict.fromkeys([*stack.features, *(study.samples.features or ())]) if name not in ready
        ]
    _refuse_circularity(stack, sites, [*features, *named], path)
    return sites, features


def _check_weight(name: str | None, stack: StackPlan, path: Path) -> None:
    check_names("occurrences.background_weight", filter(None, [name]), stack.names, path)
    if name and stack.recipes[name].legend is not None:
        raise InputError(
            f"{path}: background_weight '{name}' holds categories. Give each a weight with op = \"fuzzy\"."
        )


def _refuse_circularity(stack: StackPlan, sites: SitesOnGrid, features: list[str], path: Path) -> None:
    """A layer made from the very deposits that are held out would tell every model where they are."""
    tainted: set[str] = set()
    for name, recipe in stack.recipes.items():
        source = stack.selections.get(name)
        same = source and source.table.frame.equals(sites.selection.table.frame)
        if (source and same and (source.chosen & sites.selection.chosen).any()) or tainted.intersection(recipe.inputs):
            tainted.add(name)
    for name in features:
        if name in tainted:
            raise InputError(
                f"{path}: layer '{name}' is made from the samples in {sites.path.name}, so it gives the held-out ones "
                "away and the AUC would mean nothing. Remove it, or list it in evidence.exclude."
            )
