"""Progress and interim results, written by a run and read from anywhere else."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from deadzone.storage.runs import RunFolder, is_running
from deadzone.storage.status import read_status, write_status
from deadzone.workflows.progress import Progress, duration
from deadzone.workflows.results import Location, Results

SECONDS_BETWEEN_NOTES = 1.0
LARGEST_SHARE_OF_TIME = 0.02
FINAL_TABLES = {"auc.csv": "AUC", "metrics.csv": "Scores"}


class StatusNote:
    """A reporter that keeps a run folder's status up to date."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._due = folder, 0.0
        self._interim: dict[str, list[dict[str, Any]]] = {}

    def __call__(self, progress: Progress) -> None:
        if (began := time.monotonic()) < self._due and not progress.last:
            return
        if progress.done < progress.total or not progress.last:
            self._interim[progress.title] = progress.interim()
        else:  # the results proper are about to be collected
            self._interim.pop(progress.title, None)
        status = {"line": str(progress), "count": f"{progress.title}: {progress.count}", "time": time.time()}
        write_status(self._folder, {**status, "interim": self._interim})
        self._due = time.monotonic() + max(SECONDS_BETWEEN_NOTES, (time.monotonic() - began) / LARGEST_SHARE_OF_TIME)


def status(run_folder: Location) -> Results:
    """How far a run is, and its results so far. It may be running, stopped or finished."""
    import pandas as pd

    folder = RunFolder.read(Path(run_folder))
    note, running = read_status(folder.path), is_running(folder.path)
    tables = {
        title: pd.read_csv(folder.path / name, keep_default_na=False, na_values=[""])
        for name, title in FINAL_TABLES.items()
        if folder.holds(name)
    }
    if folder.manifest.finished and not running:
        return Results(tables, ["Finished."], folder.path)
    for title, rows in note["interim"].items() if note else ():
        if rows:
            tables[f"{title}: INTERIM results, which will change"] = pd.DataFrame(rows)
    if not running:
        reached = f" {note['count']}." if note else ""
        return Results(tables, [f"Stopped before the end.{reached} The same `deadzone run` command resumes it."])
    age = f"{note['line']} (as of {duration(time.time() - note['time'])} ago)" if note else "Starting"
    return Results(tables, [f"Running. {age}."])
