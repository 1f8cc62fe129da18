"""A prospectivity study from GIS files: stack, samples, validation, maps and targets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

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
from deadzone.workflows.prospectivity.maps import METHOD, Mapmaker, mappable, predictor_of
from deadzone.workflows.prospectivity.occurrences import SitesOnGrid
from deadzone.workflows.prospectivity.reasons import Reasons
from deadzone.workflows.prospectivity.sampling import Sampling
from deadzone.workflows.prospectivity.settings import MappingStudy
from deadzone.workflows.prospectivity.top_ground import TargetGround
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
    absences: SitesOnGrid | None
    licences: Selection | None

    @classmethod
    def of(cls, written: WrittenStudy) -> MappingPlan:
        study = written.parse(MappingStudy)
        check_models(study, written.path)
        section, crs = study.occurrences, study.evidence.default_crs
        deposits = section.read(crs) if section else []
        stack = StackPlan.of(study.evidence, written.path, sites=deposits[0].places if deposits else None)
        effort, absences = (
            SitesOnGrid.of_source(source, stack.grid, crs) if source else None
            for source in ((section.effort, section.absences) if section else (None, None))
        )
        licences = study.targets.within.read(crs) if study.targets.within else None
        return cls(
            written.path, study, stack, *_sites(study, stack, deposits, written.path), effort, absences, licences
        )

    @property
    def inputs(self) -> Sequence[Path]:
        files = [each for sites in self._all_sites for each in sites.selections] + list(filter(None, [self.licences]))
        return [*self.stack.inputs, *(each.table.path for each in files)]

    @property
    def fingerprint(self) -> str:
        placed = [
            (
                sites.row_names,
                sites.xy,
                sites.names,
                sites.titles,
                sites.labels,
                sites.absent,
                sites.owners,
                sites.cells,
            )
            for sites in self._all_sites
        ]
        rows = [(each.chosen, each.table.remarks) for each in self.sites.selections]
        licences = self.licences and shapely.to_wkb(self.licences.on(self.stack.grid))
        evidence = self.stack.key, self.stack.remarks, self.sites.columns
        return content_key(METHOD, self.estimators, evidence, placed, rows, licences)

    @property
    def _all_sites(self) -> list[SitesOnGrid]:
        return list(filter(None, [self.sites, self.effort, self.absences]))

    @property
    def estimators(self) -> list[Any]:
        return [build_estimator(model.type, model.params) for model in self.study.models]

    def check(self) -> Summary:
        return check_plan(self.stack, self.sampling, self.doubts)

    def sampling(self, stack: Stack) -> tuple[Sampling, TargetGround]:
        sampling = Sampling(self.study, self.path, stack, self.features, self.sites, self.effort, self.absences)
        deposits = len(np.unique(sampling.table["group"][sampling.table["label"] == 1]))
        ground = TargetGround(stack, self.study.targets, self.licences, self.sites.known, deposits)
        if stack.grid == self.stack.grid:  # and not a coarser preview
            ground.check()
        return sampling, ground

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
        sampling, ground = self.sampling(stack)
        validation = ValidationPlan.of(sampling.samples, study, self.path, worth_by_default=True)
        folder.write_csv("occurrences.csv", sampling.listing)
        folder.write_csv("samples.csv", sampling.table)
        run = replace(begun, layers=stack.names, known=sites.known.tolist(), deposits=sites.deposits)
        run = replace(run, logarithms=self.stack.logarithms)
        run = replace(run, listing=sampling.listing, pool=sampling.pool, notes=[*self.doubts(stack), *sampling.notes])

        validation, drawn = validation.tuned(executor), [sampling.redrawn(draw) for draw in range(1, study.draws)]
        figures = validation.figures(executor)
        if drawn:
            figures = figures.merge(validate_draws(validation, figures, drawn, folder, executor))
        run = assess(validation.publish(run, figures, folder, executor.journal), folder)

        models = {name: validation.models[name] for name in mappable(validation.models, stack.names)}
        run.notes.extend(
            f"'{name}' uses columns of the table, so it has no map." for name in validation.models if name not in models
        )
        if models:
            predictors = [predictor_of(name, model, sampling.samples) for name, model in models.items()]
            trust = TrustPlan.of(study, models, sampling.samples, sampling.pool)
            run = Mapmaker(predictors, ground, trust, Reasons(stack, self.stack.interpolated)).write(
                run, folder, executor
            )
        run.findings.extend(gap_findings(study, stack, sampling.table, sampling.listing))
        return run


def _sites(
    study: MappingStudy, stack: StackPlan, deposits: list[Selection], path: Path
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
        same = [each for each in sites.selections if source and source.table.frame.equals(each.table.frame)]
        if any(source and (source.chosen & each.chosen).any() for each in same) or tainted.intersection(recipe.inputs):
            tainted.add(name)
    for name in features:
        if name in tainted:
            raise InputError(
                f"{path}: layer '{name}' is made from the samples in {sites.path.name}, so it gives the held-out ones "
                "away and the AUC would mean nothing. Remove it, or list it in evidence.exclude."
            )
