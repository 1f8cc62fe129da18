"""A finished study's evidence, made again for another area from files that are matched by name."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.atomic import move, remove, whole
from deadzone.storage.keys import content_key
from deadzone.storage.rasters.raster import Raster
from deadzone.storage.runs import MANIFEST, RunFolder, is_running, refuse_unless_new
from deadzone.tasks.evidence.extent import cell_size
from deadzone.tasks.evidence.grid import reproject
from deadzone.workflows.executor import Executor
from deadzone.workflows.mapping.inventory import take_inventory
from deadzone.workflows.mapping.operation import Operation
from deadzone.workflows.mapping.settings import Evidence, GridSettings, Mosaic, Resolution
from deadzone.workflows.mapping.sources import named_rasters
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.stacking import LAYERS, STACK, StackPlan
from deadzone.workflows.mapping.tiles import COORDINATES, Function, MapRequest
from deadzone.workflows.mapping.vector_ops import VectorOperation
from deadzone.workflows.study import read_toml

EVIDENCE = "evidence.json"


def remember_evidence(folder: RunFolder, study: Path) -> None:
    """Keep a study's [evidence] in its run folder, for `new_area`."""
    if not folder.holds(EVIDENCE):
        with folder.publish(EVIDENCE) as draft:
            draft.write_text(json.dumps(read_toml(study)["evidence"], indent=1), "utf-8")


@dataclass(frozen=True)
class NewArea:
    folder: RunFolder  # to write the maps in
    stack: Stack
    requests: list[MapRequest]
    adapt: Callable[[MapRequest], MapRequest]  # for further requests on the same layers


def is_one_map(out: Path) -> bool:
    return out.suffix.lower() in (".tif", ".tiff")


@contextmanager
def new_area(
    run: RunFolder,
    inputs: Sequence[Path],
    out: Path,
    requests: Sequence[MapRequest],
    executor: Executor,
    plan: StackPlan | None = None,
) -> Iterator[NewArea]:
    """The stack that these requests need, and the requests adapted to it.

    `out` is a folder for all outputs, or a GeoTIFF that the one map written in the block becomes.
    A run that has no stack gives its own `plan`, and gets its requests back as they are.
    """
    single = is_one_map(out)
    if single and out.exists():
        raise InputError(f"{out} exists. Move it, or give another --out.")
    if single and len(requests) > 1:
        names = ", ".join(request.name for request in requests)
        raise InputError(f"One GeoTIFF holds one model. Add --model ({names}), or give a folder as --out.")
    trained = None
    if plan is None:
        trained = Stack.open(run.path / STACK)
        plan = _plan(run, trained, {name for request in requests for name in request.columns}, inputs)
    key = content_key(run.manifest.fingerprint, plan.key, [request.name for request in requests])
    with ExitStack() as resources:
        path = out
        if single:
            path = out.with_name(
                f"{out.name}.unfinished"
            )  # what a kill leaves can be seen, and the next attempt clears it
            if (path / MANIFEST).exists() and not is_running(path):
                remove(path)
            refuse_unless_new(path, allowed=())
            resources.callback(remove, path)
        with RunFolder.claim(
            path, kind="prediction", study=run.path, inputs=plan.inputs, fingerprint=key, reusable=run.manifest.reusable
        ) as folder:
            if single:  # the store would only be thrown away
                stack = plan.compute(path / LAYERS, executor, maps=1)
            else:
                stack = plan.build(folder, executor, maps=len(requests))

            def adapt(request: MapRequest) -> MapRequest:
                return _adapted(request, trained, stack) if trained else request

            yield NewArea(folder, stack, list(map(adapt, requests)), adapt)
        if single:
            with whole(out) as draft:
                move(path / requests[0].file, draft)


def _plan(run: RunFolder, trained: Stack, columns: Collection[str], inputs: Sequence[Path]) -> StackPlan:
    """Each layer is given ready, or else derived as in the study, with its class breaks, ranges and codes."""
    try:
        evidence = Evidence.model_validate_json((run.path / EVIDENCE).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{run.path / EVIDENCE} is missing or damaged. Run the study again to restore it.") from None
    files = take_inventory(inputs)
    given = {raster.name.casefold(): raster for raster in named_rasters(files.rasters)}
    vectors = {path.stem.casefold(): path for path in files.others}
    operations = {operation.name: operation for operation in evidence.derived}
    rasters: dict[str, Raster] = {}
    derived: dict[str, Operation] = {}

    def provide(name: str) -> None:
        operation, layer = operations.get(name), trained.layers[name]
        if raster := given.get(name.casefold()):
            # A grid of bare codes is taken to use the study's.
            rasters[name] = replace(raster, name=name, legend=None if layer.legend is None else raster.legend or {})
        elif isinstance(operation, Mosaic):
            tiles = [path for path in files.rasters if any(path.match(Path(each).name) for each in operation.path)]
            if not tiles:
                pattern = Path(operation.path[0]).name
                raise InputError(f"The study needs the layer '{name}'. Give a grid of that name, or tiles {pattern}.")
            derived[name] = operation.model_copy(update={"path": [str(path.resolve()) for path in tiles]})
        elif operation and not isinstance(operation, VectorOperation):
            derived[name] = operation.model_copy(update=layer.settled)
            for source in layer.inputs:
                if source not in derived:
                    provide(source)
        elif isinstance(operation, VectorOperation) and (path := vectors.get(operation.path.stem.casefold())):
            codes = {"codes": {label: code for code, label in layer.legend.items()}} if layer.legend else {}
            derived[name] = operation.model_copy(update={"path": path, **codes})
        else:
            alternative = (
                f", or a file named like {operation.path.name}" if isinstance(operation, VectorOperation) else ""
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
            {path.stem.casefold(): path for path in files.rasters} | vectors,
            has_rasters=bool(rasters) or any(isinstance(each, Mosaic) for each in derived.values()),
        ),
        "derived": [derived[name] for name in operations if name in derived],
        "exclude": [name for name in (*rasters, *derived) if name not in needed],
    }
    return StackPlan.of(evidence.model_copy(update=changes), run.path, list(rasters.values()))


def _grid_settings(study: GridSettings, trained: Stack, vectors: Mapping[str, Path], has_rasters: bool) -> GridSettings:
    """The study's resolution where it chose one, and its boundary only if a new one is given."""
    path = study.boundary and vectors.get(study.boundary.path.stem.casefold())
    boundary = study.boundary.model_copy(update={"path": path}) if study.boundary and path else None
    resolution, crs = study.resolution, None
    if not has_rasters or (resolution and resolution.in_degrees):
        resolution, crs = resolution or Resolution(min(cell_size(trained.grid)), in_degrees=False), trained.grid.crs
    return GridSettings().model_copy(update={"resolution": resolution, "boundary": boundary, "crs": crs})


def _adapted(request: MapRequest, trained: Stack, stack: Stack) -> MapRequest:
    codes = {}
    for name in (name for name in request.columns if name not in COORDINATES):
        if (old := trained.layers[name].legend) is not None and (new := stack.layers[name].legend):
            by_name = {label: code for code, label in old.items()}
            by_name = by_name or {label: int(label) for label in new.values() if label.isdecimal()}
            codes[name] = np.array([sorted(new), [by_name.get(new[code], -(2**31)) for code in sorted(new)]])
    located = bool(set(request.columns) & set(COORDINATES))
    function = _AsTrained(request.function, codes, (stack.grid.crs, trained.grid.crs) if located else None)
    return replace(request, columns=tuple(dict.fromkeys(request.columns + COORDINATES * located)), function=function)


@dataclass(frozen=True)
class _AsTrained:
    """A function of the study's category codes and coordinates, for a stack that has its own."""

    function: Function
    codes: Mapping[str, np.ndarray]  # the new codes, rising, above the study's
    crss: tuple[str, str] | None

    def __call__(self, columns: dict[str, np.ndarray]) -> np.ndarray:
        changed = {name: old[np.searchsorted(new, columns[name])] for name, (new, old) in self.codes.items()}
        if self.crss:
            changed["x"], changed["y"] = reproject(np.column_stack([columns["x"], columns["y"]]), *self.crss).T
        return self.function(columns | changed)
