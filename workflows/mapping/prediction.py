"""A finished prospectivity study applied to another area."""

from __future__ import annotations

import numpy as np

from deadzone.errors import InputError, suggestion
from deadzone.storage.runs import RunFolder
from deadzone.tasks.evidence.grid import Grid
from deadzone.workflows.executor import Executor
from deadzone.workflows.mapping.maps import map_request, mappable, write_ranked_maps
from deadzone.workflows.mapping.record import RECORD, Record, read_record
from deadzone.workflows.mapping.sampling import all_draws, labelled
from deadzone.workflows.mapping.target_tables import target_summary
from deadzone.workflows.mapping.transfer import is_one_map, new_area
from deadzone.workflows.mapping.trust import TrustPlan, trust_notes
from deadzone.workflows.predictions import Request
from deadzone.workflows.results import Results
from deadzone.workflows.validation.models import study_models


def predict_area(folder: RunFolder, request: Request, executor: Executor) -> Results:
    record, inputs, out, model = read_record(folder), request.files, request.map_path, request.model
    samples = labelled(record.table, record.features, record.study, record.stack, folder.path)
    models = study_models(samples, record.study, folder.path / RECORD)
    if not (names := mappable(models, record.stack.names)):
        raise InputError(f"Every model in {folder.path} uses columns of a table. Add one that uses layers alone.")
    if model is not None and model not in names:
        raise InputError(f"{folder.path} has no map of a model '{model}'. {suggestion(model, names)}")
    names = names if model is None else [model]
    judged = {} if is_one_map(out) else {name: models[name] for name in names}
    trust = TrustPlan.of(record.study, judged, all_draws(samples, record.study, record.stack) if judged else [samples])
    with new_area(folder, inputs, out, [map_request(name, models[name], samples) for name in names], executor) as area:
        known, adapted = _carried(record, area.stack.grid), trust.adapted(area.adapt)
        write_ranked_maps(area.folder, executor, area.stack, area.requests, known, known, adapted, bare=is_one_map(out))
        summary = target_summary(area.folder, names, record.study.targets) | Results(notes=trust_notes(area.folder))
    note = "Percentiles rank the new area's own ground; scores compare with those of the study's map."
    return summary | Results(notes=[note], path=out)


def _carried(record: Record, grid: Grid) -> np.ndarray:
    """The study's deposits in the new grid's CRS, as far as it can hold them."""
    try:
        known = grid.adopt(record.known, record.stack.grid.crs)
    except InputError:  # one of the two is a local grid
        return record.known[:0]
    return known[np.isfinite(known).all(axis=1)]
