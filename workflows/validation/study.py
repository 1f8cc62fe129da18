"""A prospectivity study of a ready table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.columns import Table
from deadzone.storage.keys import content_key
from deadzone.storage.runs import RunFolder
from deadzone.tasks.validation.leaks import looks_like_identifier
from deadzone.workflows.executor import Executor
from deadzone.workflows.predictions import Request
from deadzone.workflows.progress import duration
from deadzone.workflows.results import Results
from deadzone.workflows.samples import LabelledSamples, open_samples, other_columns, read_features, read_groups
from deadzone.workflows.study import Samples, Study, read_settings
from deadzone.workflows.validation.curves import ValidationPlan
from deadzone.workflows.validation.models import check_models


@dataclass(frozen=True)
class TablePlan:
    validation: ValidationPlan
    notes: list[str]

    @property
    def inputs(self) -> Sequence[Path]:
        return [self.validation.samples.source]

    @property
    def fingerprint(self) -> str:
        analyses, columns = self.validation.analyses, self.validation.samples.columns
        jobs = [(job.name, job.key) for job in analyses.jobs]
        return content_key(
            jobs, analyses.plan.schemes, analyses.plan.deposits, analyses.confidence, columns, self.notes
        )

    @property
    def estimators(self) -> list[Any]:
        return [model.candidates for model in self.validation.models.values()]

    def check(self) -> Results:
        samples, jobs = self.validation.samples, self.validation.analyses.jobs
        features = pd.DataFrame(
            [
                (name, None, None, column.nunique())
                if column.dtype == "category"
                else (name, column.min(), column.max(), column.nunique())
                for name, column in samples.columns.items()
            ],
            columns=["feature", "lowest", "highest", "different values"],
        )
        found = [
            f"{len(samples.labels):,} samples, {samples.labels.sum():,} of them positive.",
            f"{sum(job.size for job in jobs):,} folds: about {duration(self.validation.seconds())} on one core.",
        ]
        return Results({"Features": features}, self.notes + found)

    def run(self, folder: RunFolder, executor: Executor) -> Results:
        return Results(notes=self.notes) | self.validation.run(folder, executor)


def prepare(path: Path) -> TablePlan:
    study = read_settings(path, Study)
    section = study.samples
    if section is None:
        raise InputError(f"{path} names no data. Add [samples] with a table, or [evidence] and [occurrences].")
    if section.label is None or section.target is not None:
        raise InputError(
            f'{path}: [samples] needs `label`, the column of the two classes. For a `target`, set kind = "regression".'
        )
    check_models(study, path)
    table, coords, ground = open_samples(section)
    labels = table.labels(section.label, section.positive)
    own = [name for model in study.models for name in model.features or ()]
    needs_defaults = not study.models or any(model.features is None for model in study.models)
    features = section.features or []
    notes: list[str] = []
    if section.features is None and needs_defaults:
        features, notes = _default_features(table, section, study)
    if table.find(section.label) in map(table.find, features + own):
        raise InputError(f"{path}: the label '{section.label}' is also a feature. Leave it out of `features`.")
    columns = read_features(table, list(dict.fromkeys(features + own)), section.categorical)
    groups = read_groups(table, section.group)
    samples = LabelledSamples(table.path, columns, tuple(features), labels, coords, ground, groups, section.standardize)
    return TablePlan(ValidationPlan.of(samples, study, path), table.remarks + notes)


def predict(folder: RunFolder, request: Request, executor: Executor) -> Results:
    raise InputError(f"{folder.path} validated a table and made no map. To predict, add [evidence] to its study.")


def _default_features(table: Table, section: Samples, study: Study) -> tuple[list[str], list[str]]:
    names = other_columns(table, section, study.ready_maps)
    numbered = [name for name in names if table.is_numeric(name) and looks_like_identifier(name, table.numbers(name))]
    features = [name for name in names if name not in numbered]
    notes = [f"Features: {', '.join(features)}."]
    return features, notes + [f"'{name}' looks like an identifier, so it is not a feature." for name in numbered]
