"""What the page of a comparison says."""

from __future__ import annotations

import pandas as pd

from deadzone.storage.exports import file_stem
from deadzone.storage.qgis import RANK, RANK_CHANGE
from deadzone.storage.rasters.cog import map_file, read_overview
from deadzone.storage.runs import RunFolder
from deadzone.workflows.comparison.map_changes import MapChange
from deadzone.workflows.report.explorer import explorer, map_layer
from deadzone.workflows.report.map_figures import CELLS_DRAWN, MapFigure, draw_map
from deadzone.workflows.report.parts import Chapter, Content, Illustration, PageTable, Part
from deadzone.workflows.wording import Subject, with_interval, with_places

LEADING = 10


def comparison_content(change: MapChange, folder: RunFolder) -> Content:
    seasons, file, name = change.seasons, folder.path / change.file, f"change_{file_stem(change.model)}"
    best = change.targets[(change.targets["new_rank"] <= LEADING).fillna(False)]
    best, found = best.assign(label=best["new_rank"]), change.blind_test
    overview, points_are = read_overview(file, RANK_CHANGE.band, CELLS_DRAWN), "deposits found since"
    words = Subject.of(seasons.new.settings.get("subject")).say(points_are)
    title, label = f"{change.model}: change in rank", "new percentile less the old"
    draw_map(
        folder,
        change.grid,
        MapFigure(name, title, label, RANK_CHANGE, overview, best, found, words, seasons.new.licences),
    )
    layers = [
        map_layer("Change", "change in percentile", file, RANK_CHANGE.band, RANK_CHANGE, 5),
        map_layer("Change", "change in score", file, "score_change", None, 5),
        map_layer("Scores", "old percentile", seasons.old.path / map_file(change.old_model), RANK.band, RANK, 5),
        map_layer("Scores", "new percentile", seasons.new.path / map_file(change.model), RANK.band, RANK, 5),
    ]
    if not seasons.are_studies:
        layers.append(map_layer("Scores", "new score as an old percentile", file, "percentile_on_old_scale", RANK, 5))
    still = Illustration(name, "Blue ground rose in rank, and red ground fell.")
    shown = explorer(change.grid, layers, still, found, seasons.new.licences, best, points_are)
    tables: list[Part] = [PageTable(title, frame) for title, frame in comparison_tables(change).items()]
    chapters = [
        Chapter("The change", [shown]),
        Chapter("Side by side", tables),
        Chapter("What changed in the inputs", [PageTable("Inputs", seasons.changes, "changes.csv")], folded=True),
    ]
    return Content(
        f"From {seasons.old.path.resolve().name} to {seasons.new.path.resolve().name}, for '{change.model}'.", chapters
    )


def comparison_tables(change: MapChange) -> dict[str, pd.DataFrame]:
    targets = change.targets
    leading = targets[((targets["old_rank"] <= LEADING) | (targets["new_rank"] <= LEADING)).fillna(False)]
    shown = with_places(leading[["id", "status", "old_rank", "new_rank", "peak_x", "peak_y"]], ["peak_x", "peak_y"])
    tables = {"The ten best targets of either run": shown.astype(object)}
    if len(change.blind_test):
        tables["Deposits found since, on the old map"] = with_places(change.blind_test, ["x", "y"]).astype(object)
    if (aucs := change.seasons.aucs) is not None:
        sides = {
            side: list(map(with_interval, aucs[f"{side}_auc"], aucs[f"{side}_ci_low"], aucs[f"{side}_ci_high"]))
            for side in ("old", "new")
        }
        tables["AUC near known deposits and on new ground"] = aucs[["model", "ground"]].assign(**sides)
    return tables
