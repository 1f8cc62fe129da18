"""The validation of a study: from samples to auc.csv, results.zarr and the figures."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.errors import InputError
from deadzone.storage.exports import write_csv
from deadzone.storage.runs import RunFolder
from deadzone.workflows.executor import Executor
from deadzone.workflows.results import Results
from deadzone.workflows.samples import LabelledSamples
from deadzone.workflows.study import Study
from deadzone.workflows.validation.auc import FIGURES, AucPlan
from deadzone.workflows.validation.auc_figures import draw_curves, length_unit
from deadzone.workflows.validation.fold_jobs import FoldJob
from deadzone.workflows.validation.models import StudyModel, check_leaks, study_models
from deadzone.workflows.validation.outcome_store import write_outcomes

DEFAULT_RADII = 7
SECONDS_OF_A_TRIAL = 0.05


@dataclass(frozen=True)
class ValidationPlan:
    samples: LabelledSamples
    models: dict[str, StudyModel]
    auc: AucPlan
    remarks: list[str]

    @classmethod
    def of(cls, samples: LabelledSamples, study: Study, path: Path) -> ValidationPlan:
        models, settings = study_models(samples, study, path), study.validation
        remarks = check_leaks(samples, study, models)
        for remark in remarks:
            logging.getLogger("deadzone").warning(remark)
        auc = AucPlan(
            {name: (model.estimator, model.encoding.matrix(samples.columns)) for name, model in models.items()},
            samples.labels,
            samples.coords,
            samples.ground,
            samples.groups,
            sorted(set(settings.radii or default_radii(samples.ground.points(samples.coords)))),
            list(dict.fromkeys(settings.schemes)),
            settings.pairs,
            settings.folds,
            settings.hold_out_groups,
            study.seed,
        )
        try:
            auc.folds  # noqa: B018
        except InputError as error:
            raise InputError(f"{path}: validation.folds: {error}") from None
        return cls(samples, models, auc, remarks)

    def seconds(self) -> float:
        """The time of all folds on one core, from a short trial of each model."""
        return sum(
            _seconds_a_fold(jobs[len(jobs) // 2]) * sum(job.size for job in jobs) for jobs in self.auc.jobs.values()
        )

    def run(self, folder: RunFolder, executor: Executor) -> Results:
        plan = replace(self.auc, folds_per_task=executor.folds_per_task) if executor.folds_per_task else self.auc
        executor.run(plan.all_jobs, "Validation")
        dataset = plan.collect(executor.journal)
        dataset["radius"].attrs["units"] = "m"
        with folder.publish("auc.csv") as draft:
            write_csv(auc_table(dataset), draft)
        if not folder.holds("results.zarr"):
            with folder.publish("results.zarr") as draft:
                write_outcomes(plan, self.samples, dataset, executor.journal, draft)
        draw_curves(dataset, folder)
        return Results(summary(dataset), self.remarks + plan.notes(dataset) + _footnote(dataset), dataset=dataset)


def default_radii(points: np.ndarray) -> list[float]:
    """Round steps from 0 to about a seventh of the samples' extent."""
    rough = np.linalg.norm(np.ptp(points, axis=0)) / 7 / (DEFAULT_RADII - 1)
    if rough == 0:
        return [0.0]
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    return (steps[np.abs(np.log(steps / rough)).argmin()] * np.arange(DEFAULT_RADII)).round(9).tolist()


def auc_table(dataset: xr.Dataset) -> pd.DataFrame:
    table = dataset[FIGURES].to_dataframe(["model", "scheme", "radius"])[FIGURES].reset_index()
    radii = table["radius"]
    table["radius"] = radii.astype(int) if (radii % 1 == 0).all() and radii.max() < 2**53 else radii
    return table.rename(columns={"radius": "radius_m"}).round({"train_rows": 2})


def summary(dataset: xr.Dataset) -> dict[str, pd.DataFrame]:
    """A table for each scheme, with a row for each model and a column for each radius."""
    unit, size = length_unit(dataset["radius"].values)
    tables = {}
    for scheme in dataset["scheme"].values:
        part = dataset.sel(scheme=scheme)
        columns = {"model": part["model"].values}
        for radius, aucs, skipped in zip(
            part["radius"].values, part["auc"].values.T, part["pairs_skipped"].values.T, strict=True
        ):
            columns[f"{radius / size:.10g} {unit}"] = np.array(
                [
                    "–" if np.isnan(auc) else f"{auc:.3f}{'*' * bool(lost)}"
                    for auc, lost in zip(aucs, skipped, strict=True)
                ]
            )
        tables[f"AUC by dead-zone radius, {scheme}"] = pd.DataFrame({**columns, "route": part["route"].values})
    return tables


def _footnote(dataset: xr.Dataset) -> list[str]:
    partial = ((dataset["pairs_skipped"] > 0) & (dataset["pairs_scored"] > 0)).any()
    return ["* Some pairs were skipped. Clustered deposits go first, so do not quote these figures."] * bool(partial)


def _seconds_a_fold(job: FoldJob) -> float:
    try:
        job.work(0, 1)  # imports, compiling and sorting
        count = 1
        while True:
            began = time.perf_counter()
            job.work(0, count)
            seconds = time.perf_counter() - began
            if seconds > SECONDS_OF_A_TRIAL or count == min(job.size, max(job.grain, 16)):
                return seconds / count
            count = min(4 * count, job.size, max(job.grain, 16))
    except Exception as error:
        raise InputError(f"{job.name} fails: {type(error).__name__}: {error}") from error
