"""How far a run is, seen from anywhere else."""

from __future__ import annotations

import time
from pathlib import Path

import pandas as pd

from deadzone.storage.runs import RunFolder, is_running
from deadzone.storage.status import read_status
from deadzone.storage.stored_run import RESULTS, StoredRun
from deadzone.workflows.engine.progress import duration
from deadzone.workflows.results import Results
from deadzone.workflows.summary import Location

AUC = ["auc", "pairs_scored", "pairs_skipped", "train_rows", "ci_low", "ci_high"]


def status(run_folder: Location) -> Results:
    """How far a run is, and its results so far. It may be running, stopped or finished.

    Parameters
    ----------
    run_folder : path
        The folder of the run.

    Returns
    -------
    Results

    Examples
    --------
    After `deadzone demo`:

    >>> import deadzone
    >>> deadzone.status("runs/demo-prospectivity").notes
    ['Finished.']
    """
    folder = RunFolder.read(Path(run_folder))
    note, running = read_status(folder.path), is_running(folder.path)
    tables = _final_figures(folder)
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


def _final_figures(folder: RunFolder) -> dict[str, pd.DataFrame]:
    """They are there while the maps are still being made."""
    if not folder.holds(RESULTS):
        return {}
    results = StoredRun(folder.path, folder.manifest.kind).results
    title, names = ("AUC", AUC) if "auc" in results else ("Scores", ["rmse", "mae", "r2"])
    table = results[names].reset_coords(drop=True).to_dataframe(results[names[0]].dims).reset_index()
    return {title: table.rename(columns={"radius": "radius_m"})}
