"""A finished prospectivity study's models, fitted again to predict."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.evidence.grid import Grid, crs_text
from deadzone.tasks.geodesy import Ruler
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.new_rows import PredictedRows
from deadzone.workflows.evidence.scoring import Predictor
from deadzone.workflows.evidence.transfer import NewArea
from deadzone.workflows.prospectivity.maps import Mapmaker, predictor_of
from deadzone.workflows.prospectivity.reasons import Reasons
from deadzone.workflows.prospectivity.settings import MappingStudy
from deadzone.workflows.prospectivity.top_ground import TargetGround
from deadzone.workflows.prospectivity.trust import TrustPlan
from deadzone.workflows.study.reading import WrittenStudy
from deadzone.workflows.study.samples import LabelledSamples
from deadzone.workflows.validation.models import StudyModel, study_models, tuned


@dataclass(frozen=True)
class FittedClassifiers:
    run: StoredRun
    study: MappingStudy
    samples: LabelledSamples
    models: dict[str, StudyModel]
    predictors: list[Predictor]

    @classmethod
    def of(cls, run: StoredRun, executor: Executor) -> FittedClassifiers:
        written = WrittenStudy.stored(run)
        if run.kind == "validation":  # a table's study is mapped like one that has true absences
            written = replace(
                written, keys=written.keys | {"evidence": {}, "samples": run.settings["samples"] | {"exclude": []}}
            )
        study, ruler = written.parse(MappingStudy), Ruler.at(run.coords, None if run.crs == "local" else run.crs)
        samples = LabelledSamples(
            run.path,
            run.features,
            tuple(run.layers),
            run.column("value"),
            run.coords,
            ruler,
            run.column("group"),
            study.standardize,
        ).filled(run.partial, run.complete)
        models = tuned(study_models(samples, study, run.path), samples, study, executor)
        return cls(run, study, samples, models, [predictor_of(name, model, samples) for name, model in models.items()])

    def map(self, area: NewArea, executor: Executor) -> StoredRun:
        judged = {} if area.is_one_map else {name: self.models[name] for name in area.run.maps}
        grid, deposits = area.stack.grid, self.run.deposits
        if deposits is not None:
            deposits = deposits.assign(
                **dict(zip("xy", self._carried(deposits[["x", "y"]].to_numpy(), grid).T, strict=True))
            ).dropna()
        known = self._carried(np.reshape(self.run.known, (-1, 2)), grid)
        known = known[~np.isnan(known).any(axis=1)]
        groups = np.asarray(self.samples.groups)[self.samples.labels]
        inside = grid.holds(*grid.cells(self._carried(self.samples.coords[self.samples.labels], grid)))
        within = self.study.targets.within
        licences = within.model_copy(update={"path": area.licences}).read() if within and area.licences else None
        ground = TargetGround(area.stack, self.study.targets, licences, known, len(np.unique(groups[inside])))
        ground.check()
        trust = TrustPlan.of(self.study, judged, self.samples, self.run.pool).adapted(area.adapt)
        reasons = None if area.is_one_map else Reasons(area.stack, area.plan.interpolated)
        begun = replace(area.run, deposits=deposits, lead=self.run.lead)
        made = Mapmaker(area.predictors, ground, trust, reasons).write(begun, area.folder, executor)
        note = "Percentiles rank the new area's own ground; scores compare with those of the study's map."
        return replace(made, notes=[*made.notes, note])

    def remarks(self, rows: PredictedRows) -> list[str]:
        return ["Scores compare with those of the study's own map and samples. A row that lacks a feature has none."]

    def _carried(self, xy: np.ndarray, grid: Grid) -> np.ndarray:
        """Points of the study in the new grid's CRS; NaN where that cannot hold them."""
        try:
            moved = grid.adopt(xy, crs_text(self.run.crs))
        except InputError:  # one of the two is a local grid
            return xy * np.nan
        return np.where(np.isfinite(moved), moved, np.nan)
