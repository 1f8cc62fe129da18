"""A finished regression's models, fitted again to predict."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.stored_run import StoredRun
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.new_rows import PredictedRows
from deadzone.workflows.evidence.scoring import Predictor, write_maps
from deadzone.workflows.evidence.transfer import NewArea
from deadzone.workflows.regression.fits import COVERAGE, FittedModel
from deadzone.workflows.regression.models import ModelRecipe
from deadzone.workflows.regression.observations import Rows
from deadzone.workflows.regression.rasters import BAND, any_on_grid

FAR_ROWS_WORTH_A_NOTE = 0.1


@dataclass(frozen=True)
class FittedRegressors:
    run: StoredRun
    predictors: list[Predictor]
    trained: np.ndarray  # which samples they learn from

    @classmethod
    def of(cls, run: StoredRun, all_rows: bool) -> FittedRegressors:
        trained = (run.column("part") == "train") | all_rows
        if all_rows and (run.column("part") == "train").all():
            raise InputError(f"{run.path} keeps only its training rows. Run its study again to keep them all.")
        rows = Rows(run.features, run.column("value"), run.column("time"))[trained]
        predictors = []
        for model in run.models:
            recipe = ModelRecipe(model["type"], model["params"], run.axes, model["features"], run.crs, run.seed)
            predictors.append(FittedModel.of(recipe, rows).predictor(model["name"]))
        return cls(run, predictors, trained)

    def map(self, area: NewArea, executor: Executor) -> StoredRun:
        write_maps(area.folder, executor, area.stack, area.predictors, BAND)
        rows, cols = area.stack.grid.shape
        notes = [f"Mapped {rows:,} x {cols:,} cells with {', '.join(area.run.maps)}."]
        if not any_on_grid(self.run.coords[self.trained], self.run.crs, area.stack.grid):
            notes.append("No training row lies on this ground. Expect larger errors there than in metrics.csv.")
        return replace(area.run, notes=[*notes, *area.run.notes, self._fitted_to()])

    def remarks(self, rows: PredictedRows) -> list[str]:
        covered, usual_gap = self.run.trust["covered"], self.run.trust["usual_gap"]
        notes = [
            f"The {COVERAGE:.0%} intervals of '{each.name}' held {covered[each.name]:.1%} of the study's test rows."
            for each in self.predictors
            if each.name in covered
        ]
        gaps = rows.ruler.gaps(self.run.coords[self.trained], rows.coords)
        if (far := np.mean(gaps > usual_gap * (1 + 1e-6))) > FAR_ROWS_WORTH_A_NOTE:
            notes.append(
                f"{far:.0%} of the rows lie over {usual_gap:,.0f} m from any training row, farther than nearly all "
                "test rows did. Expect larger errors there than in metrics.csv."
            )
        return [*notes, self._fitted_to()]

    def _fitted_to(self) -> str:
        count = self.trained.sum()
        if (self.run.column("part")[self.trained] != "train").any():
            return f"The models were refitted to all {count:,} rows, so the study's test rows can no longer judge them."
        return (
            f"These are the models that were scored, fitted to the {count:,} training rows. To learn from the "
            "validation and test rows too, add --all-rows (in Python, all_rows=True)."
        )
