"""Run a study, or check one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from deadzone.deploy.choice import choose_workers
from deadzone.deploy.queues import Queue
from deadzone.errors import InputError
from deadzone.storage.atomic import explaining_a_full_disk
from deadzone.storage.journal import Journal
from deadzone.storage.keys import GIS_LIBRARIES, MODEL_LIBRARIES, content_key, versions
from deadzone.storage.own_code import own_packages
from deadzone.storage.runs import RunFolder, is_finished
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.engine.progress import Reporter, screen_reporters
from deadzone.workflows.engine.status_note import StatusNote
from deadzone.workflows.results import Results, in_its_own_words, results_of
from deadzone.workflows.study.reading import WrittenStudy
from deadzone.workflows.summary import Location, Summary

if TYPE_CHECKING:
    from distributed import Client

    from deadzone.storage.stored_run import StoredRun


class Plan(Protocol):
    """A study whose inputs were read and checked."""

    @property
    def inputs(self) -> Sequence[Path]: ...

    @property
    def fingerprint(self) -> str:
        """Changes with any data that the outputs depend on."""

    @property
    def estimators(self) -> list[Any]:
        """Those that the study may name by an import path."""

    def check(self) -> Summary:
        """What was found, and what the run will cost."""

    def run(self, begun: StoredRun, folder: RunFolder, executor: Executor) -> StoredRun:
        """Do the work, publish its files, and fill in the run."""


def run(
    study: Location | Mapping[str, Any],
    out: Location | None = None,
    *,
    client: Client | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Location | None = None,
    folds_per_task: int | None = None,
    progress: bool = True,
) -> Results:
    """Start or resume a study: validate its models, make its maps, and write its report.

    Parameters
    ----------
    study : path or dict
        A study file, or a dict of its keys. In a dict, a DataFrame, GeoDataFrame, DataArray or Dataset may stand
        wherever a file would.
    out : path, optional
        The run folder. By default it is in `runs/`, named after the study file, or after the content of a dict.
    client : dask.distributed.Client, optional
        A cluster that is already running.
    workers : int, optional
        Or else, how many local processes to start. By default one a core.
    scheduler : str, optional
        Or the address or file of a Dask scheduler.
    cluster : path, optional
        Or a cluster file, to start workers in a batch queue.
    folds_per_task : int, optional
        By default, as many as take a second.
    progress : bool
        Whether to show it.

    Returns
    -------
    Results

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> y = X.sum(axis=1) + random.normal(0, 0.5, 200) > 1
    >>> import pandas as pd
    >>> table = pd.DataFrame({"x": coords[:, 0], "y": coords[:, 1], "a": X[:, 0], "b": X[:, 1], "ore": y})
    >>> study = {"samples": {"table": table, "x": "x", "y": "y", "label": "ore"}, "models": [{"type": "ridge"}]}
    >>> results = deadzone.run(study, workers=1, progress=False)
    >>> bool(results["auc"].sel(model="ridge", scheme="lpo", radius=0) > 0.8)
    True
    """
    if folds_per_task is not None and folds_per_task < 1:
        raise InputError(f"folds_per_task is {folds_per_task}. Give 1 or more.")
    written = WrittenStudy.of(study)
    target = Path("runs") / written.path.stem if out is None else Path(out)
    queue = None if cluster is None else _queue(cluster, target)
    options: dict[str, Any] = {"client": client, "workers": workers, "scheduler": scheduler}
    connect = choose_workers(**options, cluster=queue, soon=not is_finished(target))
    plan = prepare(written)
    fingerprint = fingerprint_of(plan, written)
    if written.in_memory and out is None:  # it has no name but its content
        target = target.with_name(f"study-{fingerprint[:8]}")
        connect = choose_workers(**options, cluster=None if cluster is None else _queue(cluster, target))

    claim = RunFolder.claim(
        target,
        kind=kind_of(written),
        study=None if written.in_memory else written.path,
        inputs=plan.inputs,
        fingerprint=fingerprint,
        reusable=not own_packages(plan.estimators),
    )
    with explaining_a_full_disk(target), claim as folder:
        from deadzone.storage.stored_run import StoredRun  # while the workers' own imports run

        if not folder.is_complete:
            from deadzone.workflows.report.page import write_report

            begun = StoredRun(
                target, folder.manifest.kind, written.path.name, written.text, written.settings, folder.manifest.inputs
            )
            reporters: list[Reporter] = [*screen_reporters(progress), StatusNote(target)]
            with Executor(Journal(folder.journal), connect, reporters, folds_per_task) as executor:
                in_its_own_words(plan.run(begun, folder, executor)).write(folder)
            write_report(folder, StoredRun.read(folder))
        results = results_of(StoredRun.read(folder))
    return replace(results, notes=results.notes + folder.notes)


def check(study: Location | Mapping[str, Any]) -> Results:
    """Read a study's inputs, and say what was found and what a run will cost.

    Parameters
    ----------
    study : path or dict
        A study file, or a dict of its keys. In a dict, a DataFrame, GeoDataFrame, DataArray or Dataset may stand
        wherever a file would.

    Returns
    -------
    Results

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> y = X.sum(axis=1) + random.normal(0, 0.5, 200) > 1
    >>> import pandas as pd
    >>> table = pd.DataFrame({"x": coords[:, 0], "y": coords[:, 1], "a": X[:, 0], "b": X[:, 1], "ore": y})
    >>> study = {"samples": {"table": table, "x": "x", "y": "y", "label": "ore"}, "models": [{"type": "ridge"}]}
    >>> deadzone.check(study).notes[0]
    'Features: a, b.'
    """
    found = prepare(WrittenStudy.of(study)).check()
    return Results(found.tables, found.notes)


def kind_of(written: WrittenStudy) -> str:
    if written.keys.get("kind") == "regression":
        return "regression"
    return "mapping" if {"evidence", "occurrences"} & written.keys.keys() else "validation"


def prepare(written: WrittenStudy) -> Plan:
    """Only its own kind is imported, which takes a second."""
    if (kind := kind_of(written)) == "regression":
        from deadzone.workflows.regression.study import RegressionPlan

        return RegressionPlan.of(written)
    if kind == "mapping":
        from deadzone.workflows.prospectivity.map_study import MappingPlan

        return MappingPlan.of(written)
    from deadzone.workflows.prospectivity.table_study import TablePlan

    return TablePlan.of(written)


def fingerprint_of(plan: Plan, written: WrittenStudy) -> str:
    libraries = versions("deadzone", "numpy", "scipy", *MODEL_LIBRARIES, *GIS_LIBRARIES)
    return content_key(plan.fingerprint, written.settings, libraries)


def job_script(cluster: Location, out: Location) -> str:
    """The script that a run in the folder `out` would submit for each job."""
    return _queue(cluster, Path(out)).script()


def _queue(file: Location, run_folder: Path) -> Queue:
    written = WrittenStudy.of(file)
    return Queue.of(written.keys, written.path, run_folder / "cluster")
