"""The validation repeated on other draws of the background."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.storage.exports import write_csv
from deadzone.storage.runs import RunFolder
from deadzone.workflows.executor import Executor
from deadzone.workflows.figures import CHANCE, HOLLOW, length_unit
from deadzone.workflows.mapping.settings import MappingStudy
from deadzone.workflows.report.panels import Frame, panels
from deadzone.workflows.results import Results
from deadzone.workflows.samples import LabelledSamples
from deadzone.workflows.validation.analyses import Analyses
from deadzone.workflows.validation.auc import AucPlan, Contender
from deadzone.workflows.validation.auc_tables import long_table
from deadzone.workflows.validation.curves import ValidationPlan
from deadzone.workflows.validation.models import coordinates_only, study_models

TABLE, FIGURE = "draws.csv", "draws"
OUTPUTS = TABLE, f"figures/{FIGURE}.png"
OWN: dict[str, Any] = {"color": "#0072B2", "marker": "o", "markersize": 3}
OTHER: dict[str, Any] = {"color": "0.55", "marker": "_", "linewidth": 0.6}
SKIPPED: dict[str, Any] = {"color": "0.3", "marker": "o", **HOLLOW}


def redrawn_validation(
    own: ValidationPlan, samples: LabelledSamples, draw: int, study: MappingStudy, path: Path
) -> ValidationPlan:
    """What the study would be with this background: the same radii, but one scheme and no intervals."""
    models = study_models(samples, study, path)
    contenders = {
        f"{name}, draw {draw}": Contender(models[name].candidates, models[name].encoding.matrix(samples.columns))
        if name in models
        else coordinates_only(samples)
        for name in own.auc.models
    }
    plan = replace(own.auc, models=contenders, coords=samples.coords, schemes=[_scheme(own.auc)])
    return ValidationPlan(samples, models, Analyses(plan, None), [])


def run_draws(
    folder: RunFolder, executor: Executor, own: AucPlan, first: xr.Dataset, others: Sequence[AucPlan]
) -> None:
    """`first` has the figures of the study's own draw."""
    plans = [replace(plan, folds_per_task=executor.folds_per_task) for plan in others]
    executor.run([job for plan in plans for job in plan.all_jobs], "Draws")
    found = [first.sel(scheme=[_scheme(own)]), *(plan.collect(executor.journal) for plan in plans)]
    aucs, skipped = (np.array([each[name].values[:, 0] for each in found]) for name in ("auc", "pairs_skipped"))
    labelled = _labelled(aucs, own)
    _draw(folder, labelled, skipped > 0)
    with folder.publish(TABLE) as draft:
        write_csv(long_table(labelled.to_dataset(name="auc"), ["auc"]), draft)


def draws_summary(folder: RunFolder, own: AucPlan, first: xr.Dataset) -> Results:
    aucs = _labelled(pd.read_csv(folder.path / TABLE, dtype=str)["auc"].to_numpy(float), own)
    partial = first["pairs_skipped"].sel(scheme=_scheme(own)).values > 0
    unit, metres = length_unit(aucs["radius"].values)
    table = pd.DataFrame({"model": list(own.models)})
    for at, radius in enumerate(own.radii):
        table[f"{radius / metres:.10g} {unit}"] = [
            "–" if np.isnan(draws).any() else f"{draws.min():.3f}–{draws.max():.3f}{'*' * bool(starred)}"
            for draws, starred in zip(aucs.values[:, :, at].T, partial[:, at], strict=True)
        ]
    title = f"Lowest and highest AUC of {aucs.sizes['draw']} background draws, {_scheme(own)}"
    note = "Every draw has the same deposits, so their range is no confidence interval."
    return Results({title: table}, [note], dataset=first.assign(draw_auc=aucs))


def _scheme(plan: AucPlan) -> str:
    return "lpo" if "lpo" in plan.schemes else plan.schemes[0]


def _labelled(aucs: np.ndarray, plan: AucPlan) -> xr.DataArray:
    aucs = aucs.reshape(-1, len(plan.models), len(plan.radii))
    return xr.DataArray(aucs, {"draw": range(len(aucs)), "model": list(plan.models), "radius": list(plan.radii)})


def _draw(folder: RunFolder, aucs: xr.DataArray, partial: np.ndarray) -> None:
    unit, metres = length_unit(aucs["radius"].values)
    radii = aucs["radius"].values / metres
    keys = [("The study's draw", OWN), ("Other draws", OTHER), ("Chance", CHANCE)]
    frame = Frame(f"Dead-zone radius ({unit})", "AUC", keys + [("Some pairs skipped", SKIPPED)] * bool(partial.any()))
    with panels(folder, FIGURE, aucs["model"].values.tolist(), frame) as grid:
        for at, axes in enumerate(grid):
            curves, marked = aucs.values[:, at], partial[:, at]
            axes.plot(radii, curves[1:].T, **OTHER)
            axes.plot(radii, curves[0], **OWN)
            axes.plot(np.broadcast_to(radii, curves.shape)[marked], curves[marked], **SKIPPED)
            axes.axhline(0.5, **CHANCE)
            axes.set_ylim(np.nanmin([0.5, *aucs.values.flat]) - 0.03, 1.015)
            axes.locator_params(nbins=4)
