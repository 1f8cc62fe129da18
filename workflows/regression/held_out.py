"""Each model's predictions for rows that it did not see, and what they teach about its errors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from deadzone.tasks.boosting.calibration import Calibration, TargetScale
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.engine.jobs import Job
from deadzone.workflows.evidence.scoring import values_of
from deadzone.workflows.regression.fits import FittedModel
from deadzone.workflows.regression.holdouts import Design
from deadzone.workflows.regression.models import ModelRecipe
from deadzone.workflows.regression.observations import Observations

VALUES = ["value", "low", "high"]
LEAST_HELD = 0.8  # of the rows of matched folds, or a model's own intervals give way to bands from its errors


@dataclass(frozen=True)
class HeldOut:
    """A line for each prediction: its `kind`, `row`, `gap` to a training row, `train_rows`, truth `y`, and `VALUES`.

    The last are on the model's own scale.
    """

    lines: pd.DataFrame
    scale: TargetScale
    has_folds: bool

    def calibration(self, among: np.ndarray | None = None) -> Calibration:
        """From the predictions for these rows, by default all."""
        lines = self.lines[self.lines["kind"] != "train"]
        lines = lines if among is None else lines[among[lines["row"]]]
        typical = lines["kind"].isin(["test", "validation"]).to_numpy()
        y, values, gaps = lines[["y", "value", "gap"]].to_numpy().T
        held = np.mean(((lines["low"] <= y) & (y <= lines["high"]))[typical])
        found = Calibration.of(y, values, gaps, typical, self.scale)
        return replace(found, keeps_own_ends=not self.has_folds or bool(held >= LEAST_HELD))

    def finished(self, found: Observations, design: Design) -> pd.DataFrame:
        """In the target's unit and with bands. No row's own error has a part in that, nor any of its fold."""
        lines, values = self.lines, np.empty((len(self.lines), 3))
        if design.fold is None:
            turns = [(np.ones(len(lines), dtype=bool), found.parts != "test")]
        else:
            turns = [(design.fold[lines["row"]] == each, design.fold != each) for each in np.unique(design.fold)]
        for own, teachers in turns:
            given, gaps = lines.loc[own, VALUES].to_numpy().T, lines.loc[own, "gap"].to_numpy()
            values[own] = self.calibration(teachers).finished(given, gaps, self.scale).T
        return lines.assign(**dict(zip(VALUES, values.T, strict=True)))


def hold_out(
    found: Observations, design: Design, recipes: Mapping[str, Mapping[int, ModelRecipe]], executor: Executor
) -> dict[str, HeldOut]:
    """`recipes` has each model as each search left it. Equal fits are made once."""
    jobs: dict[str, Job] = {}
    asked = []
    for holdout in design.holdouts:
        train, rows = found.rows[holdout.train], np.flatnonzero(holdout.test)
        kind = found.parts[rows] if holdout.kind == "split" else holdout.kind
        gaps = found.ruler.gaps(found.coords[holdout.train], found.coords[rows])
        lines = pd.DataFrame(
            {"kind": kind, "row": rows, "gap": gaps, "train_rows": len(train.y), "y": found.rows.y[rows]}
        )
        for name, by_search in recipes.items():
            for search in np.unique(design.search_of_row[rows]):
                job = FittedModel.of(by_search[search], train).predictor(name).job(found.rows.columns.iloc[rows])
                asked.append((name, jobs.setdefault(job.key, job), lines, design.search_of_row[rows] == search))
    executor.run(list(jobs.values()), "Fitting")
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in recipes}
    for name, job, lines, own in asked:
        values = pd.DataFrame(dict(zip(VALUES, values_of(job, executor.journal, len(lines)), strict=False)))
        parts[name].append(lines.join(values.reindex(columns=VALUES))[own])
    return {
        name: HeldOut(
            pd.concat(parts[name], ignore_index=True), next(iter(by_search.values())).scale, design.fold is not None
        )
        for name, by_search in recipes.items()
    }
