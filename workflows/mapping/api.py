"""Building, opening and sampling a stack from Python."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dask.system import CPU_COUNT
from numpy.typing import ArrayLike
from pydantic import BaseModel

from deadzone.deploy.choice import choose_workers
from deadzone.errors import InputError
from deadzone.storage.atomic import explaining_a_full_disk
from deadzone.storage.journal import Journal
from deadzone.storage.rasters.store import open_store, read_store
from deadzone.storage.runs import RunFolder
from deadzone.tasks.evidence.grid import as_crs, crs_text
from deadzone.tasks.geodesy import as_coordinates, check_coordinates
from deadzone.workflows.executor import Executor
from deadzone.workflows.mapping.settings import Evidence
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.stacking import STACK, StackPlan
from deadzone.workflows.results import Location
from deadzone.workflows.study import read_settings

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from distributed import Client

MOST_THREADS = 8  # each holds a window and its inputs


class _AnyStudy(BaseModel):
    evidence: Evidence


def build_stack(
    layers: Location | Sequence[Location],
    out: Location,
    *,
    client: Client | None = None,
    workers: int | None = None,
    **evidence: Any,
) -> xr.Dataset:
    """Align rasters on one grid in `out/stack.zarr`, and open it. A second call builds only what changed.

    `layers` are paths or globs, with any other key of [evidence] as a keyword; or the path of a study file.
    Without `client` or `workers`, the work is done on threads of this process.

        stack = deadzone.build_stack("grids/*.tif", "runs/belt", categorical=["geology"], grid={"resolution": 100})
    """
    patterns = [str(layers)] if isinstance(layers, str | PathLike) else list(map(str, layers))
    if len(patterns) == 1 and patterns[0].endswith(".toml"):
        if evidence:
            raise InputError(f"{patterns[0]} has its own settings. Put {', '.join(evidence)} in its [evidence].")
        study = Path(patterns[0])
        settings = read_settings(study, _AnyStudy).evidence
    else:
        study = Path("build_stack")
        try:
            settings = Evidence.model_validate({"layers": patterns, **evidence})
        except ValueError as error:
            raise InputError(f"build_stack: {error}") from None
    plan = StackPlan.of(settings, study)
    connect = choose_workers(client=client, workers=workers) if client or workers is not None else None
    with (
        explaining_a_full_disk(Path(out)),
        RunFolder.claim(Path(out), kind="stack", study=Path(out), inputs=plan.inputs, fingerprint=plan.key) as folder,
        Executor(Journal(folder.journal), connect, threads=min(CPU_COUNT, MOST_THREADS)) as executor,
    ):
        plan.build(folder, executor)
    for remark in plan.remarks + folder.notes:
        logging.getLogger("deadzone").warning(remark)
    return open_stack(out)


def open_stack(path: Location) -> xr.Dataset:
    """A stack, or a run folder's stack, as a lazy dataset with its CRS: a variable a layer, and the mask `valid`."""
    read_store(store := _store(path))
    return open_store(store)


def sample_stack(stack: Location | xr.Dataset, coords: ArrayLike, crs: Any = None) -> pd.DataFrame:
    """The cell under each (x, y): a column a layer, NaN for no data, and `valid`. `crs` is by default the stack's.

    `stack` is a path, or what `build_stack` or `open_stack` gave; the values are those on disk.
    """
    source = stack if isinstance(stack, str | PathLike) else stack.encoding.get("source")
    if source is None:
        raise InputError("This dataset does not come straight from a stack on disk. Give the stack's path.")
    opened, xy = Stack.open(_store(source)), as_coordinates(coords)
    if not (parsed := as_crs(opened.grid.crs if crs is None else crs_text(crs))).is_engineering and len(xy):
        check_coordinates(xy, parsed)
    return opened.sample(xy, crs)


def _store(path: Location) -> Path:
    return Path(path) / STACK if (Path(path) / STACK).exists() else Path(path)
