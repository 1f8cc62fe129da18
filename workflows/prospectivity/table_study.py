"""A prospectivity study of a ready table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.columns import Table
from deadzone.storage.keys import content_key
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.validation.leaks import looks_like_identifier
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.engine.progress import expected_time
from deadzone.workflows.prospectivity.assessment import assess
from deadzone.workflows.study.reading import WrittenStudy
from deadzone.workflows.study.samples import LabelledSamples, open_samples, other_columns, read_features, read_groups
from deadzone.workflows.study.sections import Samples, Study
from deadzone.workflows.summary import Summary
from deadzone.workflows.validation.models import check_models, ready_maps
from deadzone.workflows.validation.plan import ValidationPlan

SECONDS_ALONE = 6  # to start, and to write the report


@dataclass(frozen=True)
class TablePlan:
    validation: ValidationPlan
    axes: list[str]
    notes: list[str]

    @classmethod
    def of(cls, written: WrittenStudy) -> TablePlan:
        study, path = written.parse(Study), written.path
        section = study.samples
        if section is None:
            raise InputError(f"{path} names no data. Add [samples] with a table, or [evidence] and [occurrences].")
        if section.label is None or section.target is not None:
            raise InputError(
                f"{path}: [samples] needs `label`, the column of the two classes. "
                'For a `target`, set kind = "regression".'
            )
        check_models(study, path)
        table, coords, ruler = open_samples(section)
        labels = table.labels(section.label, section.positive)
        own = [name for model in study.models for name in model.features or ()]
        needs_defaults = not study.models or any(not (model.features or model.members) for model in study.models)
        features = section.features or []
        notes: list[str] = []
        if section.features is None and needs_defaults:
            features, notes = _default_features(table, section, study)
        if table.find(section.label) in map(table.find, features + own):
            raise InputError(f"{path}: the label '{section.label}' is also a feature. Leave it out of `features`.")
        columns = read_features(table, list(dict.fromkeys(features + own)), section.categorical)
        groups = read_groups(table, section.group)
        samples = LabelledSamples(
            table.path, columns, tuple(features), labels, coords, ruler, groups, section.standardize
        )
        axes = [table.find(section.x), table.find(section.y)] if section.x and section.y else ["x", "y"]
        return cls(ValidationPlan.of(samples, study, path), axes, table.remarks + notes)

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

    def check(self) -> Summary:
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
            f"{sum(job.size for job in jobs):,} folds. {expected_time(self.validation.seconds(), SECONDS_ALONE)}",
        ]
        return Summary({"Features": features}, self.notes + found)

    def run(self, begun: StoredRun, folder: RunFolder, executor: Executor) -> StoredRun:
        validation, run = self.validation.tuned(executor), replace(begun, axes=self.axes, notes=self.notes)
        return assess(validation.publish(run, validation.figures(executor), folder, executor.journal), folder)


def _default_features(table: Table, section: Samples, study: Study) -> tuple[list[str], list[str]]:
    names = other_columns(table, section, ready_maps(study))
    numbered = [name for name in names if table.is_numeric(name) and looks_like_identifier(name, table.numbers(name))]
    features = [name for name in names if name not in numbered]
    notes = [f"Features: {', '.join(features)}."]
    return features, notes + [f"'{name}' looks like an identifier, so it is not a feature." for name in numbered]
