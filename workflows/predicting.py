"""A finished study of either kind, applied to new rows or to new ground."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deadzone.deploy.choice import choose_workers
from deadzone.errors import InputError, suggestion
from deadzone.storage.atomic import atomic_write, explaining_a_full_disk
from deadzone.storage.exports import write_csv
from deadzone.storage.memory import ACCEPTED, Data, InMemory, is_data
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.engine.progress import screen_reporters
from deadzone.workflows.results import Results, in_its_own_words, results_of
from deadzone.workflows.study.sections import as_path
from deadzone.workflows.summary import Location

if TYPE_CHECKING:
    from distributed import Client


def predict(
    run_folder: Location,
    on: Any,
    out: Location | None = None,
    *,
    model: str | None = None,
    all_rows: bool = True,
    client: Client | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Results:
    """Apply a finished study's models to new ground or to new rows.

    Parameters
    ----------
    run_folder : path or Results
        The study's run.
    on : path, DataFrame, GeoDataFrame, DataArray, Dataset, or a list or dict of these
        Grids and vectors named like the study's layers, which give maps; or one table of points.
    out : path, optional
        For maps a new folder, by default in `runs/`, or a .tif for one model. For a table a .csv, or none.
    model : str, optional
        Only this one.
    all_rows : bool
        Whether regression models learn from all rows, or only from the training rows of the study's `[split]`.
    client : dask.distributed.Client, optional
        A cluster that is already running.
    workers : int, optional
        Or else, how many local processes to start. By default one a core.
    progress : bool
        Whether to show it.

    Returns
    -------
    Results
        With `map` and `targets` for grids. For a table, its `dataset` has a variable for each model.

    Examples
    --------
    After `deadzone demo`:

    >>> import deadzone
    >>> sites = deadzone.open_run("runs/demo-prospectivity").targets.head(3).representative_point()
    >>> deadzone.predict("runs/demo-prospectivity", sites, workers=1, progress=False).dataset.sizes["row"]
    3
    """
    connect = choose_workers(client=client, workers=workers)
    # The workers' own imports run meanwhile.
    from deadzone.storage.migration import open_stored
    from deadzone.workflows.evidence.inventory import take_inventory
    from deadzone.workflows.evidence.new_rows import predict_rows
    from deadzone.workflows.evidence.transfer import is_one_map, new_area
    from deadzone.workflows.prospectivity.prediction import FittedClassifiers
    from deadzone.workflows.regression.prediction import FittedRegressors
    from deadzone.workflows.report.page import write_report

    run, target = open_stored(as_path(run_folder, "run_folder")), None if out is None else as_path(out, "out")
    if run.samples is None:
        raise InputError(f"{run.path} keeps no samples to fit its models to. Give a study's run, or run it again.")
    if model is not None and model not in (names := [each["name"] for each in run.models]):
        raise InputError(f"The study has no model '{model}'. {suggestion(model, names)}")
    members = [name for each in run.models if each["name"] == model for name in each.get("members") or ()]
    run = replace(run, models=[each for each in run.models if model is None or each["name"] in (model, *members)])
    given = take_inventory(_sources(on))
    wants_maps = run.layers and target and (is_one_map(target) or not target.suffix)

    with explaining_a_full_disk(target), Executor(None, connect, screen_reporters(progress)) as executor:
        fitted = FittedRegressors.of(run, all_rows) if run.kind == "regression" else FittedClassifiers.of(run, executor)
        predictors = [each for each in fitted.predictors if each.name not in members]
        if given.rasters or len(given.others) > 1 or wants_maps or isinstance(on, dict):
            with new_area(run, given, target, predictors, executor) as area:
                made = in_its_own_words(fitted.map(area, executor))
                made.write(area.folder)
                if made.explanations is not None:
                    write_report(area.folder, made)
            return replace(results_of(made), path=target or made.path)

        if target and target.suffix.lower() != ".csv":
            raise InputError(
                f"Predictions for a table are a CSV file, and --out is {target}. Give a name that ends in .csv."
            )
        if target and target.exists():
            raise InputError(f"{target} already exists. Remove it, or give another name.")
        rows = predict_rows(run, (given.others or _sources(on))[0], predictors, executor)
        if target:
            with atomic_write(target) as draft:
                write_csv(rows.table, draft)
    dataset = rows.table.loc[:, ~rows.table.columns.duplicated()].set_index("row").to_xarray()
    return Results(notes=rows.notes + fitted.remarks(rows), path=target, dataset=dataset.assign_attrs(crs=run.crs))


def _sources(on: Any) -> list[Data]:
    if isinstance(on, dict):
        named = list(on.items())
    else:
        named = [(None, each) for each in (on if isinstance(on, list | tuple) else [on])]
    if not named:
        raise InputError(f"`on` is empty. Give {ACCEPTED}.")
    for name, each in named:
        if not (is_data(each) or (name is None and isinstance(each, str | PathLike))):
            raise InputError(
                f"`on` holds a {type(each).__name__}. Give {ACCEPTED}; a list of these; or a dict by layer."
            )
    return [InMemory(each, "`on`", name) if is_data(each) else Path(each) for name, each in named]
