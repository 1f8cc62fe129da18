"""Building, opening and sampling a stack from Python."""

from __future__ import annotations

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

from deadzone.deploy.choice import choose_workers
from deadzone.errors import InputError
from deadzone.storage.atomic import explaining_a_full_disk
from deadzone.storage.journal import Journal
from deadzone.storage.memory import InMemory
from deadzone.storage.rasters.formats import read_rasters
from deadzone.storage.rasters.store import MASK, open_store, read_store
from deadzone.storage.runs import RunFolder
from deadzone.tasks.evidence.grid import as_crs, crs_text
from deadzone.tasks.geodesy import check_coordinates, places
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.settings import AnyStudy
from deadzone.workflows.evidence.stack import STACK, Stack, as_categories
from deadzone.workflows.evidence.stacking import StackPlan
from deadzone.workflows.evidence.windows import grid_of
from deadzone.workflows.study.reading import WrittenStudy
from deadzone.workflows.summary import Location

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

MOST_THREADS = 8  # each holds a window and its inputs


def build_stack(
    layers: Any,
    out: Location,
    *,
    client: Client | None = None,
    workers: int | None = None,
    **evidence: Any,
) -> xr.Dataset:
    """Put layers on one grid in `out/stack.zarr`, and open it. A second call builds only what changed.

    Parameters
    ----------
    layers : path, pattern, DataArray or Dataset, a list of these, or a dict of DataArrays by name
        Or the path of a study file, which then gives all settings.
    out : path
        A folder.
    client, workers : optional
        As for `run`. Without either, the work is done on threads of this process.
    **evidence
        Any other key of [evidence], such as `categorical`, `grid` or `derived`.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> import numpy as np, xarray as xr, deadzone
    >>> axes = {"y": 5050.0 - 100 * np.arange(50), "x": 50.0 + 100 * np.arange(60)}
    >>> height = xr.DataArray(np.arange(3000.0).reshape(50, 60), axes, ("y", "x"), "height")
    >>> deadzone.build_stack(height, "runs/stack", crs="local", grid={"resolution": 200})["height"].shape
    (25, 30)
    """
    only = layers[0] if isinstance(layers, list | tuple) and len(layers) == 1 else layers
    if isinstance(only, str | PathLike) and str(only).endswith(".toml"):
        if evidence:
            raise InputError(f"{only} has its own settings. Put {', '.join(evidence)} in its [evidence].")
        written = WrittenStudy.of(only)
    else:
        written = WrittenStudy.of({"evidence": {"layers": layers, **evidence}}, "build_stack")
    plan = StackPlan.of(written.parse(AnyStudy).evidence, written.path)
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
    """A stack, lazily and with its CRS: a variable a layer, and the mask `valid`.

    Parameters
    ----------
    path : path or Results
        A stack, or a run folder that has one.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    After `deadzone demo`:

    >>> import deadzone
    >>> deadzone.open_stack("runs/demo-prospectivity").rio.crs.to_epsg()
    3067
    """
    read_store(store := _store(path))
    return open_store(store)


def sample_stack(stack: Location | xr.Dataset | xr.DataArray, coords: Any, crs: Any = None) -> pd.DataFrame:
    """The values of the cells under some points.

    Parameters
    ----------
    stack : path, Dataset or DataArray
        A stack or run folder, or any grids in memory.
    coords : array of shape (n, 2), or GeoPandas points
        x and y of each row. Points bring their own CRS.
    crs : optional
        Of the coordinates. By default the stack's.

    Returns
    -------
    DataFrame
        A column a layer, with NaN for no data, and `valid`.

    Examples
    --------
    >>> import numpy as np, xarray as xr, deadzone
    >>> axes = {"y": 5050.0 - 100 * np.arange(50), "x": 50.0 + 100 * np.arange(60)}
    >>> height = xr.DataArray(np.arange(3000.0).reshape(50, 60), axes, ("y", "x"), "height")
    >>> deadzone.sample_stack(height, [[150, 5050]])
       height  valid
    0     1.0   True
    """
    xy, crs = places(coords, crs)
    if isinstance(stack, str | PathLike):
        opened = Stack.open(_store(stack))
        return opened.sample(_checked(xy, crs, opened.grid.crs), crs)
    if not (held := InMemory(stack, "`stack`")).is_xarray:
        raise InputError(f"`stack` is a {type(stack).__name__}. Give its path, or an xarray Dataset or DataArray.")
    columns = {}
    for raster in read_rasters(held):
        own = crs_text(raster.crs or crs or "local")
        grid = grid_of(replace(raster, crs=own))
        values = raster.at(*grid.cells(grid.adopt(_checked(xy, crs, own), crs_text(crs or own))))
        columns[raster.name] = values if raster.legend is None else as_categories(values)
    table = pd.DataFrame(columns)
    if MASK not in getattr(stack, "data_vars", ()) or MASK in table:
        return table.assign(**{MASK: table.notna().all(axis=1)})
    return table.assign(**{MASK: sample_stack(stack[MASK].rename("mask"), xy, crs)["mask"] > 0})


def _checked(xy: np.ndarray, crs: Any, own: str) -> np.ndarray:
    if not (parsed := as_crs(crs_text(crs or own))).is_engineering and len(xy):
        check_coordinates(xy, parsed)
    return xy


def _store(path: Location) -> Path:
    return Path(path) / STACK if (Path(path) / STACK).exists() else Path(path)
