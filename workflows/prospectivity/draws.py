"""The validation repeated on other draws of the background."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import xarray as xr

from deadzone.storage.runs import RunFolder
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.study.samples import LabelledSamples
from deadzone.workflows.validation.analyses import Analyses
from deadzone.workflows.validation.auc import AucPlan, FoldModel
from deadzone.workflows.validation.auc_tables import long_table
from deadzone.workflows.validation.models import baselines, study_models
from deadzone.workflows.validation.plan import ValidationPlan


def redrawn_validation(own: ValidationPlan, samples: LabelledSamples, draw: int) -> ValidationPlan:
    """What the study would be with this background: the same radii, but one scheme and no intervals."""
    models = study_models(samples, own.study, samples.source)
    fold_models = {
        f"{name}, draw {draw}": FoldModel(models[name].candidates, models[name].encoding.matrix(samples.columns))
        if name in models
        else baselines(samples)[name]
        for name in own.auc.models
    }
    plan = replace(own.auc, models=fold_models, coords=samples.coords, schemes=[_scheme(own.auc)])
    return ValidationPlan(own.study, samples, models, Analyses(plan, None), [])


def validate_draws(
    own: ValidationPlan, figures: xr.Dataset, others: Sequence[LabelledSamples], folder: RunFolder, executor: Executor
) -> xr.Dataset:
    """`figures` are those of the study's own draw, which comes first."""
    plans = [redrawn_validation(own, samples, draw).auc for draw, samples in enumerate(others, 1)]
    plans = [replace(plan, folds_per_task=executor.folds_per_task) for plan in plans]
    executor.run([job for plan in plans for job in plan.all_jobs], "Draws")
    found = [figures.sel(scheme=[_scheme(own.auc)]), *(plan.collect(executor.journal) for plan in plans)]
    labels = {"draw": range(len(found)), "model": list(own.auc.models), "radius": list(own.auc.radii)}
    aucs, skipped = (
        xr.DataArray([each[name].values[:, 0] for each in found], labels) for name in ("auc", "pairs_skipped")
    )
    folder.write_csv("draws.csv", long_table(aucs.to_dataset(name="auc"), ["auc"]))
    return xr.Dataset({"draw_auc": aucs, "draw_pairs_skipped": skipped})


def _scheme(plan: AucPlan) -> str:
    return "lpo" if "lpo" in plan.schemes else plan.schemes[0]
