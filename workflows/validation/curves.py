"""The validation of a study: from samples to auc.csv, results.zarr and the figures."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.exports import read_zarr, write_csv
from deadzone.storage.keys import content_key
from deadzone.storage.runs import RunFolder
from deadzone.tasks.learners.refit import Refit
from deadzone.tasks.learners.scoring import fit, score
from deadzone.tasks.validation.leaks import idle_features
from deadzone.workflows.executor import Executor
from deadzone.workflows.jobs import Job
from deadzone.workflows.results import Results
from deadzone.workflows.samples import LabelledSamples
from deadzone.workflows.study import Study
from deadzone.workflows.validation.analyses import Analyses
from deadzone.workflows.validation.auc import AucPlan, Contender
from deadzone.workflows.validation.auc_tables import csv_tables, summary
from deadzone.workflows.validation.models import (
    StudyModel,
    check_leaks,
    check_radii,
    coordinates_only,
    study_models,
    study_radii,
)
from deadzone.workflows.validation.outcome_store import DETAIL, write_outcomes

BASELINE = "coordinates"
SECONDS_OF_A_TRIAL = 0.05


@dataclass(frozen=True)
class ValidationPlan:
    samples: LabelledSamples
    models: dict[str, StudyModel]  # the study's own, without the baseline
    analyses: Analyses
    remarks: list[str]

    @classmethod
    def of(cls, samples: LabelledSamples, study: Study, path: Path) -> ValidationPlan:
        models, settings = study_models(samples, study, path), study.validation
        remarks = check_leaks(samples, study, models) + check_radii(samples, study)
        used = dict.fromkeys(name for model in models.values() for name in model.encoding.names)
        remarks += idle_features(samples.columns[list(used)])
        for remark in remarks:
            logging.getLogger("deadzone").warning(remark)
        contenders = {
            name: Contender(model.candidates, model.encoding.matrix(samples.columns), model.encoding.positions)
            for name, model in models.items()
        }
        if settings.baseline:
            if BASELINE in models:
                raise InputError(f"{path}: '{BASELINE}' names the baseline. Rename the model, or set baseline = false.")
            contenders[BASELINE] = coordinates_only(samples)
        plan = AucPlan(
            contenders,
            samples.labels,
            samples.coords,
            samples.ground,
            samples.groups,
            study_radii(samples, study),
            list(dict.fromkeys(settings.schemes)),
            settings.pairs,
            settings.folds,
            settings.hold_out_groups,
            study.seed,
        )
        try:
            plan.folds  # noqa: B018
        except InputError as error:
            raise InputError(f"{path}: validation: {error}") from None
        return cls(
            samples, models, Analyses(plan, settings.confidence, True, settings.control, settings.importance), remarks
        )

    @property
    def auc(self) -> AucPlan:
        return self.analyses.plan

    def seconds(self) -> float:
        """The time of all folds on one core, from a short trial of each model."""
        families: dict[str, list[Job]] = {}
        for job in self.analyses.jobs:
            families.setdefault(job.family, []).append(job)
        return sum(_seconds_a_unit(jobs[len(jobs) // 2]) * sum(job.size for job in jobs) for jobs in families.values())

    def run(self, folder: RunFolder, executor: Executor) -> Results:
        if folder.holds("results.zarr"):
            dataset = read_zarr(folder.path / "results.zarr", without=DETAIL)
        else:
            analyses = self.analyses
            if executor.folds_per_task:
                analyses = replace(analyses, plan=replace(self.auc, folds_per_task=executor.folds_per_task))
            fits = [self._fit_job(name) for name in self.auc.models]
            executor.run([*analyses.jobs, *fits], "Validation")
            dataset = analyses.collect(executor.journal)
            dataset = dataset.assign_coords(baseline=("model", ~np.isin(dataset["model"], list(self.models))))
            dataset["radius"].attrs["units"] = "m"
            dataset.attrs.update(confidence=analyses.confidence, notes=self.auc.notes(dataset))
            with folder.publish("results.zarr") as draft:
                scores = [np.frombuffer(next(executor.journal.blocks(job.key))[2]) for job in fits]
                detailed = dataset.assign(fitted_score=(("model", "sample"), scores))
                write_outcomes(analyses.plan, self.samples, detailed, executor.journal, draft)
        for name, table in csv_tables(dataset).items():
            with folder.publish(name) as draft:
                write_csv(table, draft)
        return Results(notes=self.remarks + dataset.attrs["notes"]) | summary(dataset, dataset.attrs["confidence"])

    def _fit_job(self, name: str) -> Job:
        """The model fitted to all samples, scoring those same samples: the flattering figure."""
        contender, labels = self.auc.models[name], self.samples.labels
        estimator = self.models[name].estimator if name in self.models else contender.candidates[""]
        return Job(
            key=content_key("fitted", estimator, contender.X, labels),
            name=f"model '{name}' on all samples",
            size=1,
            work=partial(_fitted_scores, estimator, contender.X, labels),
        )


def _fitted_scores(estimator: Any, X: np.ndarray, labels: np.ndarray, start: int, stop: int) -> bytes:
    if len(labels) < Refit(estimator, X, labels, 0).fewest_rows:
        return np.full(len(labels), np.nan).tobytes()
    return score(fit(estimator, X, labels), X).tobytes()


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
