"""A finished study's evidence, made again for another area from files that are matched by name."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from deadzone.errors import InputError, first_few
from deadzone.storage.atomic import atomic_write, move, remove
from deadzone.storage.keys import content_key, file_key
from deadzone.storage.memory import Data, shown
from deadzone.storage.rasters.cog import map_file
from deadzone.storage.rasters.raster import Raster
from deadzone.storage.runs import MANIFEST, RunFolder, is_running, refuse_unless_new
from deadzone.storage.stored_run import StoredRun
from deadzone.storage.tables import read_table
from deadzone.tasks.encoding import category_names
from deadzone.tasks.evidence.extent import cell_size
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.inventory import Inventory
from deadzone.workflows.evidence.operation import Operation
from deadzone.workflows.evidence.scoring import COORDINATES, Function, Predictor, mappable
from deadzone.workflows.evidence.settings import AnyStudy, Evidence, GridSettings, Mosaic, Resolution
from deadzone.workflows.evidence.sources import named_rasters
from deadzone.workflows.evidence.stack import STACK, Stack
from deadzone.workflows.evidence.stacking import LAYERS, StackPlan
from deadzone.workflows.evidence.vector_ops import VectorOperation
from deadzone.workflows.study.reading import WrittenStudy


@dataclass(frozen=True)
class NewArea:
    run: StoredRun  # of the prediction, to fill in
    folder: RunFolder  # to write the maps in
    plan: StackPlan
    stack: Stack
    licences: Data | None  # a file that is named like the study's
    predictors: list[Predictor]
    adapt: Callable[[Predictor], Predictor]  # for further predictors on the same layers
    is_one_map: bool


def is_one_map(out: Path) -> bool:
    return out.suffix.lower() in (".tif", ".tiff")


@contextmanager
def new_area(
    run: StoredRun, given: Inventory, out: Path | None, predictors: Sequence[Predictor], executor: Executor
) -> Iterator[NewArea]:
    """The stack that these predictors need, and those of them that it can serve, adapted to it.

    `out` is a folder for all outputs, or a GeoTIFF that the one map written in the block becomes.
    """
    trained = Stack.open(run.path / STACK) if run.layers else None
    notes: list[str] = []
    if trained:
        predictors, notes = mappable(run, predictors)
    if not predictors:
        raise InputError(f"{notes[0]} Predict on a table, choose another --model, or add the layer to the study.")
    columns = list(dict.fromkeys(name for each in predictors for name in each.columns if name not in run.axes))
    plan = _as_in_study(run, trained, columns, given) if trained else _as_columns(run, columns, given)
    held, names = RunFolder.read(run.path).manifest, [predictor.name for predictor in predictors]
    licences = _licences(run, given)
    notes += _unused(plan, given, licences)
    key = content_key(
        held.fingerprint, plan.key, licences and _shapes_key(licences), [(each.name, each.key) for each in predictors]
    )
    out = out or Path("runs") / f"prediction-{key[:8]}"

    def adapt(predictor: Predictor) -> Predictor:
        crs = trained.grid.crs if trained and run.crs == "local" else run.crs
        return _with_study_codes(predictor.located(run.axes, crs, stack.grid), trained, stack)

    with (
        _workshop(out, names) as path,
        RunFolder.claim(
            path, kind="prediction", study=run.path, inputs=plan.inputs, fingerprint=key, reusable=held.reusable
        ) as folder,
    ):
        if is_one_map(out):  # the store would only be thrown away
            stack = plan.compute(path / LAYERS, executor, maps=1)
        else:
            stack = plan.build(folder, executor, maps=len(names))
        made = StoredRun(
            path, "prediction", run.name, run.text, run.settings, folder.manifest.inputs, crs=stack.grid.crs
        )
        made = replace(made, maps=names, logarithms=plan.logarithms, notes=notes + plan.remarks)
        yield NewArea(made, folder, plan, stack, licences, list(map(adapt, predictors)), adapt, is_one_map(out))


@contextmanager
def _workshop(out: Path, models: Sequence[str]) -> Iterator[Path]:
    """Where to work. For one map it is a folder in plain sight, which the next attempt clears after a kill."""
    if not is_one_map(out):
        yield out
        return
    if out.exists():
        raise InputError(f"{out} exists. Move it, or give another --out.")
    if len(models) > 1:
        raise InputError(f"One GeoTIFF holds one model. Add --model ({', '.join(models)}), or give a folder as --out.")
    path = out.with_name(f"{out.name}.unfinished")
    if (path / MANIFEST).exists() and not is_running(path):
        remove(path)
    refuse_unless_new(path, allowed=())
    try:
        yield path
        with atomic_write(out) as draft:
            move(path / map_file(models[0]), draft)
    finally:
        remove(path)


def _licences(run: StoredRun, given: Inventory) -> Data | None:
    if (within := (run.settings.get("targets") or {}).get("within")) is None:
        return None
    stem = Path(within["path"] if isinstance(within, dict) else within).stem.casefold()
    return next((source for source in given.others if _stem(source) in (stem, "within")), None)


def _shapes_key(source: Data) -> Any:
    return file_key(source) if isinstance(source, Path) else read_table(source).frame.to_wkb()


def _unused(plan: StackPlan, given: Inventory, licences: Data | None) -> list[str]:
    """A file that stands in for no layer would otherwise leave the user sure that it had changed the map."""
    used = {*map(str, plan.inputs), str(licences)}
    if not (
        idle := [shown(source).name for source in [*given.rasters, *given.others] if str(shown(source)) not in used]
    ):
        return []
    return [f"Not used: {first_few(idle)}. Files are matched by name to these layers: {', '.join(plan.names)}."]


def _as_columns(run: StoredRun, columns: Sequence[str], files: Inventory) -> StackPlan:
    """For a study of a plain table: a raster for each feature, found by its name."""
    assert run.features is not None
    given = {raster.name.casefold(): raster for raster in named_rasters(files.rasters)}
    if not given:
        raise InputError("--on names several tables and no raster. Give one table, or rasters.")
    rasters = []
    for name in columns:
        if (raster := given.get(name.casefold())) is None:
            found = ", ".join(raster.name for raster in given.values())
            raise InputError(f"The study needs the feature '{name}'. Give a grid or band of that name. Found: {found}.")
        coded = (column := run.features[name]).dtype == "category"
        if coded and not all(re.fullmatch(r"-?\d+", each) for each in category_names(column.cat.categories)):
            raise InputError(
                f"The feature '{name}' was text in the study's table, and {raster.path} holds numbers. Put the "
                "raster's codes in the table and list the column in `categorical`, or predict on a table."
            )
        rasters.append(replace(raster, name=name, legend={} if coded else None))
    # A model of the coordinates alone still needs ground to map.
    return StackPlan.of(Evidence(crs=run.crs, partial=[]), run.path, rasters or list(given.values())[:1])


def _as_in_study(run: StoredRun, trained: Stack, columns: Collection[str], files: Inventory) -> StackPlan:
    """Each layer is given ready, or else derived as in the study, with its class breaks, ranges and codes."""
    evidence = WrittenStudy.stored(run).parse(AnyStudy).evidence
    given = {raster.name.casefold(): raster for raster in named_rasters(files.rasters)}
    vectors = {_stem(source): source for source in files.others}
    operations = {operation.name: operation for operation in evidence.derived}
    rasters: dict[str, Raster] = {}
    derived: dict[str, Operation] = {}

    def provide(name: str) -> None:
        operation, layer = operations.get(name), trained.layers[name]
        if raster := given.get(name.casefold()):
            # A grid of bare codes is taken to use the study's.
            rasters[name] = replace(raster, name=name, legend=None if layer.legend is None else raster.legend or {})
        elif isinstance(operation, Mosaic):
            patterns = [Path(str(each)).name for each in operation.path]
            tiles = [path for path in files.rasters if isinstance(path, Path) and any(map(path.match, patterns))]
            if not tiles:
                raise InputError(
                    f"The study needs the layer '{name}'. Give a grid of that name, or tiles {patterns[0]}."
                )
            derived[name] = operation.model_copy(update={"path": [str(path.resolve()) for path in tiles]})
        elif operation and not isinstance(operation, VectorOperation):
            derived[name] = operation.model_copy(update=layer.from_data)
            for source in layer.inputs:
                if source not in derived:
                    provide(source)
        elif isinstance(operation, VectorOperation) and (
            path := vectors.get(name.casefold()) or vectors.get(_stem(operation.path))
        ):
            codes = {"codes": {label: code for code, label in layer.legend.items()}} if layer.legend else {}
            derived[name] = operation.model_copy(update={"path": path, **codes})
        else:
            alternative = (
                f", or a file named like {shown(operation.path).name}" if isinstance(operation, VectorOperation) else ""
            )
            raise InputError(
                f"The study needs the layer '{name}'. Give a grid or band of that name{alternative}. "
                f"Found: {', '.join([*(raster.name for raster in given.values()), *vectors]) or 'nothing'}."
            )

    # A model of coordinates alone still needs ground to map.
    needed = [name for name in trained.names if name in columns] or trained.names[:1]
    for name in needed:
        provide(name)
    changes = {
        "grid": _grid_settings(
            evidence.grid,
            trained,
            {_stem(source): source for source in files.rasters} | vectors,
            has_rasters=bool(rasters) or any(isinstance(each, Mosaic) for each in derived.values()),
        ),
        "partial": [name for name in trained.partial if name in needed],
        "derived": [derived[name] for name in operations if name in derived],
        "exclude": [name for name in (*rasters, *derived) if name not in needed],
    }
    return StackPlan.of(evidence.model_copy(update=changes), run.path, list(rasters.values()))


def _grid_settings(study: GridSettings, trained: Stack, vectors: Mapping[str, Data], has_rasters: bool) -> GridSettings:
    """The study's resolution where it chose one, and its boundary only if a new one is given."""
    path = study.boundary and (vectors.get("boundary") or vectors.get(_stem(study.boundary.path)))
    boundary = study.boundary.model_copy(update={"path": path}) if study.boundary and path else None
    resolution, crs = study.resolution, None
    if not has_rasters or (resolution and resolution.in_degrees):
        resolution, crs = resolution or Resolution(min(cell_size(trained.grid)), in_degrees=False), trained.grid.crs
    return GridSettings().model_copy(update={"resolution": resolution, "boundary": boundary, "crs": crs})


def _stem(source: Data) -> str:
    return (source.stem if isinstance(source, Path) else source.name or str(source)).casefold()


def _with_study_codes(predictor: Predictor, trained: Stack | None, stack: Stack) -> Predictor:
    """The new stack numbers its named categories for itself."""
    codes = {}
    for name in predictor.columns:
        if (
            trained
            and name not in COORDINATES
            and (old := trained.layers[name].legend) is not None
            and (new := stack.layers[name].legend)
        ):
            by_name = {label: code for code, label in old.items()}
            by_name = by_name or {label: int(label) for label in new.values() if label.isdecimal()}
            codes[name] = np.array([sorted(new), [by_name.get(new[code], -(2**31)) for code in sorted(new)]])
    return predictor.through(_recoded, codes)


def _recoded(function: Function, codes: Mapping[str, np.ndarray], columns: dict[str, np.ndarray]) -> np.ndarray:
    """`codes` has the new codes, rising, above the study's."""
    recoded = {name: np.append(old, np.nan)[np.searchsorted(new, columns[name])] for name, (new, old) in codes.items()}
    return function(columns | recoded)
