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
from deadzone.workflows.evidence.stack import STACK, Stack
from deadzone.workflows.evidence.transfer import NewArea
from deadzone.workflows.prospectivity.maps import Deposits, predictor_of, write_ranked_maps
from deadzone.workflows.prospectivity.sampling import all_draws
from deadzone.workflows.prospectivity.settings import MappingStudy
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
        draws = [self.samples]
        if judged and self.study.draws > 1:
            draws = all_draws(self.samples, self.study, Stack.open(self.run.path / STACK))
        trust, known = TrustPlan.of(self.study, judged, draws).adapted(area.adapt), self._carried(area.stack.grid)
        made = write_ranked_maps(
            area.run,
            area.folder,
            executor,
            area.stack,
            area.predictors,
            Deposits(known, known),
            trust,
            bare=area.is_one_map,
        )
        note = "Percentiles rank the new area's own ground; scores compare with those of the study's map."
        return replace(made, notes=[*made.notes, note])

    def remarks(self, rows: PredictedRows) -> list[str]:
        return ["Scores compare with those of the study's own map and samples. A row that lacks a feature has none."]

    def _carried(self, grid: Grid) -> np.ndarray:
        """The study's deposits in the new grid's CRS, as far as it can hold them."""
        known = np.reshape(self.run.known, (-1, 2))
        try:
            known = grid.adopt(known, crs_text(self.run.crs))
        except InputError:  # one of the two is a local grid
            return known[:0]
        return known[np.isfinite(known).all(axis=1)]
