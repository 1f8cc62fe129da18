"""Run a study, check one, or apply a finished one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from deadzone.deploy.choice import choose_workers
from deadzone.deploy.queues import Queue
from deadzone.errors import InputError
from deadzone.storage.atomic import explaining_a_full_disk
from deadzone.storage.journal import Journal
from deadzone.storage.keys import GIS_LIBRARIES, MODEL_LIBRARIES, content_key, versions
from deadzone.storage.own_code import own_packages
from deadzone.storage.runs import RunFolder, is_finished
from deadzone.workflows.executor import Executor
from deadzone.workflows.kinds import Plan, kind_of, module_of
from deadzone.workflows.predictions import Request
from deadzone.workflows.progress import screen_reporter
from deadzone.workflows.report.page import write_report
from deadzone.workflows.results import Location, Results
from deadzone.workflows.status import StatusNote
from deadzone.workflows.study import read_toml

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client


def run(
    study: Location,
    out: Location | None = None,
    *,
    client: Client | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Location | None = None,
    folds_per_task: int | None = None,
    progress: bool = True,
) -> Results:
    """Start or resume a study, in the folder `out` (by default `runs/<the study's name>`).

    Tasks go to `client`, to the `scheduler` at an address or in a file, to the batch queue of a `cluster`
    file, or else to a local cluster of `workers` processes (by default one a core).
    """
    if folds_per_task is not None and folds_per_task < 1:
        raise InputError(f"folds_per_task is {folds_per_task}. Give 1 or more.")
    path = Path(study)
    target = Path(out) if out is not None else Path("runs") / path.stem
    queue = None if cluster is None else _queue(Path(cluster), target)
    connect = choose_workers(
        client=client, workers=workers, scheduler=scheduler, cluster=queue, soon=not is_finished(target)
    )
    kind, plan = kind_of(path), prepare(path)
    fingerprint, reusable = fingerprint_of(plan, path), not own_packages(plan.estimators)
    reporters = [screen_reporter()] * progress + [StatusNote(target)]
    with (
        explaining_a_full_disk(target),
        RunFolder.claim(
            target, kind=kind, study=path, inputs=plan.inputs, fingerprint=fingerprint, reusable=reusable
        ) as folder,
        Executor(Journal(folder.journal), connect, reporters, folds_per_task) as executor,
    ):
        results = plan.run(folder, executor)
        return replace(results | write_report(folder, results, path) | Results(notes=folder.notes), path=target)


def prepare(path: Path) -> Plan:
    plan: Plan = module_of(kind_of(path)).prepare(path)
    return plan


def fingerprint_of(plan: Plan, path: Path) -> str:
    libraries = versions("deadzone", "numpy", "scipy", *MODEL_LIBRARIES, *GIS_LIBRARIES)
    return content_key(plan.fingerprint, read_toml(path), libraries)


def job_script(cluster: Location, out: Location) -> str:
    """The script that a run in the folder `out` would submit for each job."""
    return _queue(Path(cluster), Path(out)).script()


def _queue(file: Path, run_folder: Path) -> Queue:
    return Queue.of(read_toml(file), file, run_folder / "cluster")


def check(study: Location) -> Results:
    """Read a study's inputs, and say what was found and what a run will cost."""
    return prepare(Path(study)).check()


def predict(
    run_folder: Location,
    on: Location | Sequence[Location] | pd.DataFrame,
    out: Location | None = None,
    *,
    model: str | None = None,
    all_rows: bool = False,
    client: Client | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Results:
    """Apply a finished study's models, or the one named, to new rasters or to a new table.

    A table's predictions are also the result's `dataset`, so it needs no `out`. Regression models are those that
    were scored, unless `all_rows` lets them learn from the validation and test rows too.
    """
    connect = choose_workers(client=client, workers=workers)
    import pandas as pd  # while the workers' own imports run

    folder = RunFolder.read(Path(run_folder))
    if not folder.manifest.finished:
        raise InputError(f"The run in {folder.path} has not finished. Finish it with `deadzone run` first.")
    frame, given = (on, []) if isinstance(on, pd.DataFrame) else (None, [on] if isinstance(on, str | PathLike) else on)
    request = Request(list(map(Path, given)), frame, None if out is None else Path(out), model, all_rows)
    with explaining_a_full_disk(request.out), Executor(None, connect, [screen_reporter()] * progress) as executor:
        results: Results = module_of(folder.manifest.kind).predict(folder, request, executor)
    return results
