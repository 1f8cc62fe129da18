"""Two runs of one area, side by side."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from deadzone.errors import InputError
from deadzone.storage.atomic import explaining_a_full_disk
from deadzone.storage.keys import content_key, versions
from deadzone.storage.runs import RunFolder
from deadzone.workflows.results import Results, in_its_own_words
from deadzone.workflows.study.sections import as_path
from deadzone.workflows.summary import Location

if TYPE_CHECKING:
    from deadzone.storage.stored_run import StoredRun
    from deadzone.workflows.comparison.map_changes import MapChange


def compare(old: Location, new: Location, out: Location | None = None) -> Results:
    """What changed between two seasons' runs, or between a map and its projection to other layers.

    Parameters
    ----------
    old, new : path or Results
        Runs of a prospectivity study, or folders that `predict` wrote, with maps of the same area.
    out : path, optional
        A folder for the page, the tables and the maps of the change. By default it is in `runs/`.

    Returns
    -------
    Results

    Examples
    --------
    After `deadzone demo`:

    >>> import deadzone
    >>> deadzone.compare("runs/demo-prospectivity", "runs/demo-prospectivity").findings[0]
    'The layers, the deposits and the settings are the same.'
    """
    from deadzone.storage.stored_run import StoredRun
    from deadzone.workflows.comparison.findings import sentences
    from deadzone.workflows.comparison.map_changes import MapChange, refuse_other_ground
    from deadzone.workflows.comparison.seasons import Seasons
    from deadzone.workflows.report.comparison import comparison_content, comparison_tables
    from deadzone.workflows.report.page import write_page
    from deadzone.workflows.report.summaries import PAGE

    refuse_other_ground(seasons := Seasons(_with_maps(old, "old"), _with_maps(new, "new")))
    before, after = seasons.old, seasons.new
    shared = sorted((name for name in after.maps if name in before.maps), key=lambda name: name != after.leading_map)
    changes = [MapChange(seasons, name, name) for name in shared] or [
        MapChange(seasons, before.leading_map, after.leading_map)
    ]
    names = [run.path.resolve().name for run in (before, after)]
    target = Path("runs") / "-to-".join(names) if out is None else as_path(out, "out")
    key = content_key([RunFolder.read(run.path).manifest.fingerprint for run in (before, after)], versions("deadzone"))
    claim = RunFolder.claim(
        target, kind="comparison", study=after.path, inputs=[before.path, after.path], fingerprint=key
    )
    with explaining_a_full_disk(target), claim as folder:
        _write_files(changes, folder)
        made = StoredRun(target, "comparison", "What changed", settings=after.settings, findings=sentences(changes[0]))
        made = in_its_own_words(
            replace(made, crs=changes[0].grid.crs, maps=[f"change_{each.model}" for each in changes])
        )
        made.write(folder)
        write_page(folder, made, comparison_content(changes[0], folder))
    notes, tables = [*made.findings, f"The report: {target / PAGE}"], comparison_tables(changes[0])
    return Results(tables, notes, target, made.findings, dict(list(tables.items())[:1]), None, made)


def _with_maps(folder: Location, argument: str) -> StoredRun:
    from deadzone.storage.migration import open_stored

    if (run := open_stored(as_path(folder, argument))).targets is None or not run.maps:
        raise InputError(f"{run.path} has no prospectivity map. Give the run of a study with [evidence] and deposits.")
    return run


def _write_files(changes: list[MapChange], folder: RunFolder) -> None:
    import pandas as pd

    from deadzone.storage.qgis import RANK_CHANGE, write_raster_style
    from deadzone.workflows.comparison.map_changes import BANDS
    from deadzone.workflows.evidence.scoring import write_map

    for change in changes:
        write_map(folder, change.file, change.grid, BANDS, change.tiles())
        write_raster_style(folder, change.file, RANK_CHANGE)
    folder.write_csv("changes.csv", changes[0].seasons.changes)
    folder.write_csv("targets.csv", pd.concat([change.targets for change in changes]).drop(columns="geometry"))
    tests = pd.concat({change.model: change.blind_test for change in changes}, names=["model"])
    folder.write_csv("new_deposits.csv", tests.reset_index("model"))
    if (aucs := changes[0].seasons.aucs) is not None:
        folder.write_csv("auc.csv", aucs)
