"""A finished regression's models, fitted again to predict."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.boosting.calibration import COVERAGE, Calibration, TargetScale
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.new_rows import PredictedRows
from deadzone.workflows.evidence.scoring import Predictor
from deadzone.workflows.evidence.transfer import NewArea
from deadzone.workflows.regression.findings import unlike_ground
from deadzone.workflows.regression.fits import FittedModel
from deadzone.workflows.regression.maps import add_applicability, write_maps
from deadzone.workflows.regression.models import ModelRecipe
from deadzone.workflows.regression.observations import Rows
from deadzone.workflows.regression.rasters import any_on_grid

FAR_ROWS_WORTH_A_NOTE = 0.1


@dataclass(frozen=True)
class FittedRegressors:
    run: StoredRun
    predictors: list[Predictor]
    trained: np.ndarray  # which samples they learn from

    @classmethod
    def of(cls, run: StoredRun, all_rows: bool) -> FittedRegressors:
        is_training = run.column("part") == "train"
        trained = is_training | (all_rows or not is_training.any())
        rows = Rows(run.features, run.column("value"), run.column("time"))[trained]
        predictors, standardize = [], (run.settings.get("samples") or {}).get("standardize", True)
        for model in run.models:
            scale = TargetScale(**model.get("scale", {"is_positive": bool(run.column("value").min() >= 0)}))
            recipe = ModelRecipe(
                model["type"], model["params"], run.axes, model["features"], run.crs, run.seed, scale, standardize
            )
            calibration = Calibration.from_dict(model["calibration"]) if "calibration" in model else None
            predictors.append(FittedModel.of(recipe, rows, calibration).predictor(model["name"]))
        return cls(run, predictors, trained)

    def map(self, area: NewArea, executor: Executor) -> StoredRun:
        made = write_maps(area.run, area.predictors, area.stack, area.folder, executor)
        if not area.is_one_map:
            made = add_applicability(made, self.run, area.adapt, area.stack, area.folder, executor)
        rows, cols = area.stack.grid.shape
        notes = [f"Mapped {rows:,} x {cols:,} cells with {', '.join(area.run.maps)}."]
        if not any_on_grid(self.run.coords[self.trained], self.run.crs, area.stack.grid):
            notes.append("No training row lies on this ground. Expect larger errors there than in metrics.csv.")
        return replace(made, notes=[*notes, *unlike_ground(made), *made.notes, self._fitted_to()])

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
            return f"The models were fitted to all {count:,} rows, so the study's own rows can no longer judge them."
        if self.trained.all():
            return f"The models were fitted to the {count:,} training rows: this run keeps no others. Run it again."
        return f"These are the models that were scored, fitted to the {count:,} training rows."
