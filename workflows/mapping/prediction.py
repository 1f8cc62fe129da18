"""A finished study applied to another area, whose layers are matched by name."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from deadzone.errors import InputError, suggestion
from deadzone.storage.keys import content_key
from deadzone.storage.rasters.raster import Raster
from deadzone.storage.runs import RunFolder
from deadzone.tasks.evidence.extent import cell_size
from deadzone.tasks.evidence.grid import Grid
from deadzone.workflows.executor import Executor
from deadzone.workflows.mapping.inventory import take_inventory
from deadzone.workflows.mapping.maps import map_request, target_summary, write_ranked_maps
from deadzone.workflows.mapping.operation import Operation
from deadzone.workflows.mapping.record import RECORD, Record, read_record
from deadzone.workflows.mapping.sampling import labelled
from deadzone.workflows.mapping.settings import Evidence, GridSettings, Resolution
from deadzone.workflows.mapping.sources import named_rasters
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.stacking import StackPlan
from deadzone.workflows.mapping.tiles import COORDINATES, Function, MapRequest, map_file
from deadzone.workflows.mapping.vector_ops import VectorOperation
from deadzone.workflows.results import Results
from deadzone.workflows.validation.models import study_models


def predict_area(folder: RunFolder, inputs: list[Path], out: Path, model: str | None, executor: Executor) -> Results:
    record = read_record(folder)
    samples = labelled(record.table, record.features, record.study, record.stack, folder.path)
    everywhere = {*record.stack.names, *COORDINATES}
    models = study_models(samples, record.study, folder.path / RECORD)
    models = {name: found for name, found in models.items() if everywhere >= set(found.encoding.names)}
    if not models or (model is not None and model not in models):
        raise InputError(f"{folder.path} has no map of a model '{model}'. {suggestion(str(model), models)}")
    models = models if model is None else {model: models[model]}
    single = out.suffix.lower() in (".tif", ".tiff")
    if single and out.exists():
        raise InputError(f"{out} exists. Move it, or give another --out.")
    if single and len(models) > 1:
        raise InputError(f"One GeoTIFF holds one model. Add --model ({', '.join(models)}), or give a folder as --out.")
    needed = [name for name in record.stack.names if any(name in found.encoding.names for found in models.values())]
    plan = evidence_for(record.study.evidence, record.stack, needed, inputs, folder.path)
    known = _carried(record, plan.grid)

    def write(path: Path) -> Results:
        key = content_key(folder.manifest.fingerprint, plan.key, list(models))
        with RunFolder.claim(path, kind="prediction", study=folder.path, inputs=plan.inputs, fingerprint=key) as target:
            stack = plan.build(target, executor, maps=len(models))
            requests = [translated(map_request(name, models[name], samples), record.stack, stack) for name in models]
            write_ranked_maps(target, executor, stack, requests, known, known, record.study.targets)
            return target_summary(target, list(models), record.study.targets)

    notes = ["Percentiles rank the new area's own ground; scores compare with the study's map."]
    if not single:
        return write(out) | Results(notes=notes, path=out)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as scratch:
        results = write(Path(scratch))
        (Path(scratch) / map_file(next(iter(models)))).rename(out)
    return results | Results(notes=notes, path=out)


def evidence_for(
    evidence: Evidence, trained: Stack, needed: Sequence[str], inputs: Sequence[Path], run: Path
) -> StackPlan:
    """The plan of a stack with the `needed` layers: given ready, or derived from `inputs` as the study did it."""
    files = take_inventory(inputs)
    given = {raster.name.casefold(): raster for raster in named_rasters(files.rasters)}
    vectors = {path.stem.casefold(): path for path in files.others}
    operations = {operation.name: operation for operation in evidence.derived}
    rasters: dict[str, Raster] = {}
    derived: dict[str, Operation] = {}

    def provide(name: str) -> None:
        operation = operations.get(name)
        if name.casefold() in given:
            rasters[name] = _like_trained(replace(given[name.casefold()], name=name), trained)
        elif isinstance(operation, VectorOperation) and operation.path.stem.casefold() in vectors:
            legend = trained.layers[name].legend
            codes = {"codes": {label: code for code, label in legend.items()}} if legend else {}
            derived[name] = operation.model_copy(update={"path": vectors[operation.path.stem.casefold()], **codes})
        elif operation and not isinstance(operation, VectorOperation):
            for source in trained.layers[name].inputs:
                provide(source)
            derived[name] = operation.model_copy(update=trained.layers[name].settled)
        else:
            alternative = (
                f", or a file named like {operation.path.name}" if isinstance(operation, VectorOperation) else ""
            )
            raise InputError(
                f"The study needs the layer '{name}'. Give a grid or band of that name{alternative}. "
                f"Found: {', '.join([*(raster.name for raster in given.values()), *vectors]) or 'nothing'}."
            )

    for name in needed:
        provide(name)
    boundary = evidence.grid.boundary
    if boundary and (path := vectors.get(boundary.path.stem.casefold())):
        boundary = boundary.model_copy(update={"path": path})
    else:
        boundary = None
    grid = GridSettings().model_copy(update={"resolution": evidence.grid.resolution, "boundary": boundary})
    if not rasters or (grid.resolution and grid.resolution.in_degrees):
        resolution = grid.resolution or Resolution(min(cell_size(trained.grid)), in_degrees=False)
        grid = grid.model_copy(update={"crs": trained.grid.crs, "resolution": resolution})
    changes = {
        "grid": grid,
        "derived": [derived[name] for name in operations if name in derived],
        "exclude": [name for name in (*rasters, *derived) if name not in needed],
    }
    return StackPlan.of(evidence.model_copy(update=changes), run, list(rasters.values()))


def translated(request: MapRequest, trained: Stack, stack: Stack) -> MapRequest:
    """The same function for a stack that numbers its named categories otherwise, or has another CRS."""
    codes = {}
    for name in set(request.columns) - set(COORDINATES):
        if (old := trained.layers[name].legend) is not None and (new := stack.layers[name].legend):
            by_name = {label: code for code, label in old.items()}
            by_name = by_name or {label: int(label) for label in new.values() if label.isdecimal()}
            codes[name] = np.array([sorted(new), [by_name.get(new[code], -1) for code in sorted(new)]])
    if set(request.columns) & set(COORDINATES) and stack.grid.crs != trained.grid.crs:
        raise InputError(
            f"Model '{request.name}' uses x and y, and the new area has another CRS. Choose another --model."
        )
    return replace(request, function=_Recoded(request.function, codes))


@dataclass(frozen=True)
class _Recoded:
    function: Function
    codes: Mapping[str, np.ndarray]  # the new codes, rising, above the study's

    def __call__(self, columns: dict[str, np.ndarray]) -> np.ndarray:
        recoded = {name: old[np.searchsorted(new, columns[name])] for name, (new, old) in self.codes.items()}
        return self.function(columns | recoded)


def _like_trained(raster: Raster, trained: Stack) -> Raster:
    """A grid of bare codes is taken to use the study's."""
    legend = trained.layers[raster.name].legend
    return raster if legend is None or raster.legend else replace(raster, legend={})


def _carried(record: Record, grid: Grid) -> np.ndarray:
    """The study's deposits in the new grid's CRS, as far as it can hold them."""
    try:
        known = grid.adopt(record.known, record.stack.grid.crs)
    except InputError:  # one of the two is a local grid
        return record.known[:0]
    return known[np.isfinite(known).all(axis=1)]
