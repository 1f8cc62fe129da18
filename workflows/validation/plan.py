"""The validation of a study: from samples to auc.csv and results.zarr."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.errors import InputError
from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import RESULTS, StoredRun
from deadzone.tasks.learners.refit import Refit
from deadzone.tasks.learners.scoring import fit, score
from deadzone.tasks.models.routes import fit_all
from deadzone.tasks.validation.folds import pairs_needed
from deadzone.tasks.validation.leaks import idle_features
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.engine.jobs import Job
from deadzone.workflows.study.samples import LabelledSamples
from deadzone.workflows.study.sections import Study
from deadzone.workflows.validation.analyses import Analyses
from deadzone.workflows.validation.auc import AucPlan, FoldModel
from deadzone.workflows.validation.auc_tables import FOOTNOTE, csv_tables, has_partial_figures
from deadzone.workflows.validation.models import (
    BASELINES,
    StudyModel,
    baselines,
    check_leaks,
    check_radii,
    study_models,
    study_radii,
    tuned,
)
from deadzone.workflows.validation.outcome_store import write_outcomes

SECONDS_OF_A_TRIAL = 0.05


@dataclass(frozen=True)
class ValidationPlan:
    study: Study
    samples: LabelledSamples
    models: dict[str, StudyModel]  # the study's own, without the baselines
    analyses: Analyses
    remarks: list[str]

    @classmethod
    def of(cls, samples: LabelledSamples, study: Study, path: Path, worth_by_default: bool = False) -> ValidationPlan:
        models, settings = study_models(samples, study, path), study.validation
        remarks = check_leaks(samples, study, models) + check_radii(samples, study)
        used = dict.fromkeys(name for model in models.values() for name in model.encoding.names)
        remarks += idle_features(samples.columns[list(used)])
        for remark in remarks:
            logging.getLogger("deadzone").warning(remark)
        fold_models = {
            name: FoldModel(model.candidates, model.encoding.matrix(samples.columns), model.encoding.positions)
            for name, model in models.items()
        }
        if settings.baseline:
            if clash := models.keys() & BASELINES:
                raise InputError(f"{path}: '{min(clash)}' names a baseline. Rename the model, or set baseline = false.")
            fold_models |= baselines(samples)
        deposits = samples.labels.sum() if samples.groups is None else len(np.unique(samples.groups[samples.labels]))
        plan = AucPlan(
            fold_models,
            samples.labels,
            samples.coords,
            samples.ruler,
            samples.groups,
            study_radii(samples, study),
            list(dict.fromkeys(settings.schemes)),
            settings.pairs,
            settings.folds,
            settings.hold_out_groups,
            study.seed,
            costly_pairs=None if "pairs" in settings.model_fields_set else pairs_needed(int(deposits)),
        )
        try:
            plan.folds  # noqa: B018
        except InputError as error:
            raise InputError(f"{path}: validation: {error}") from None
        quick_worth = worth_by_default and settings.importance is None
        return cls(
            study,
            samples,
            models,
            Analyses(plan, settings.confidence, True, settings.control, bool(settings.importance), quick_worth),
            remarks,
        )

    @property
    def auc(self) -> AucPlan:
        return self.analyses.plan

    def seconds(self) -> float:
        """The time of all folds on one core, from a short trial of each model."""
        workloads: dict[str, list[Job]] = {}
        for job in self.analyses.jobs:
            workloads.setdefault(job.workload, []).append(job)
        return sum(_seconds_a_unit(jobs[len(jobs) // 2]) * sum(job.size for job in jobs) for jobs in workloads.values())

    def tuned(self, executor: Executor) -> ValidationPlan:
        return replace(self, models=tuned(self.models, self.samples, self.study, executor))

    def figures(self, executor: Executor) -> xr.Dataset:
        """Run all folds."""
        analyses = self.analyses
        if executor.folds_per_task:
            analyses = replace(analyses, plan=replace(self.auc, folds_per_task=executor.folds_per_task))
        fits = [self._fit_job(name) for name in self.auc.models]
        executor.run([*analyses.jobs, *fits], "Validation")
        dataset = analyses.collect(executor.journal)
        dataset = dataset.assign_coords(baseline=("model", ~np.isin(dataset["model"], list(self.models))))
        dataset["radius"].attrs["units"] = "m"
        scores = [np.frombuffer(next(executor.journal.blocks(job.key))[2]) for job in fits]
        return dataset.assign(fitted_score=(("model", "sample"), scores))

    def publish(self, run: StoredRun, figures: xr.Dataset, folder: RunFolder, journal: Journal) -> StoredRun:
        samples, settings, notes = self.samples, self.study.validation, self.auc.notes(figures)
        labelled = figures.assign_attrs(confidence=settings.confidence, notes=notes)
        folder.write(RESULTS, partial(write_outcomes, self.auc, samples, labelled, journal))
        for name, table in csv_tables(figures).items():
            folder.write_csv(name, table)
        for name, table in self._model_tables().items():
            folder.write_csv(name, table)
        if has_partial_figures(figures):
            notes = [*notes, FOOTNOTE]
        (x, y), groups = samples.coords.T, self.auc.deposits if samples.groups is None else samples.groups
        return replace(
            run,
            seed=self.study.seed,
            confidence=settings.confidence,
            hold_out_groups=settings.hold_out_groups,
            crs=samples.crs,
            samples=pd.DataFrame({"x": x, "y": y, "value": samples.labels, "group": groups}),
            features=samples.columns if samples.unfilled is None else samples.unfilled,
            partial=list(samples.gaps.fillers),
            complete=list(samples.gaps.complete),
            models=[model.as_stored for model in self.models.values()],
            notes=[*run.notes, *self.remarks, *notes],
        )

    def _model_tables(self) -> dict[str, pd.DataFrame]:
        """What the models have to show of their fits to all samples, by file."""
        tables: dict[str, dict[str, pd.DataFrame]] = {}
        for name, model in self.models.items():
            if model.family.table:
                (file, lines_of), features = model.family.table, self.samples.named(self.auc.models[name].X)
                tables.setdefault(file, {})[name] = lines_of(fit(model.estimator, features, self.samples.labels))
        return {file: pd.concat(own, names=["model"]).reset_index("model") for file, own in tables.items()}

    def _fit_job(self, name: str) -> Job:
        """The model fitted to all samples, scoring those same samples: the flattering figure."""
        fold_model, labels = self.auc.models[name], self.samples.labels
        estimator = self.models[name].estimator if name in self.models else fold_model.candidates[""]
        return Job(
            key=content_key("fitted", estimator, fold_model.X, labels),
            name=f"model '{name}' on all samples",
            size=1,
            work=partial(_fitted_scores, estimator, fold_model.X, labels),
        )


def _fitted_scores(estimator: Any, X: np.ndarray, labels: np.ndarray, start: int, stop: int) -> bytes:
    if len(labels) < Refit(estimator, X, labels, 0).fewest_rows:
        return np.full(len(labels), np.nan).tobytes()
    return score(fit_all(estimator, X, labels), X).tobytes()


def _seconds_a_unit(job: Job) -> float:
    try:
        job.work(0, 1)  # imports, compiling and sorting
        count, most = 1, min(job.size, max(job.grain, 16))
        while True:
            began = time.perf_counter()
            job.work(0, count)
            seconds = time.perf_counter() - began
            if seconds > SECONDS_OF_A_TRIAL or count == most:
                return seconds / count
            count = min(4 * count, most)
    except Exception as error:
        raise InputError(f"{job.name} fails: {type(error).__name__}: {error}") from error
