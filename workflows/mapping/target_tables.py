"""The ranked targets as files, and the best of them as a table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pandas as pd

from deadzone.storage.exports import write_csv
from deadzone.storage.runs import RunFolder
from deadzone.storage.vectors import write_geopackage
from deadzone.workflows.mapping.settings import Targets
from deadzone.workflows.results import Results
from deadzone.workflows.wording import with_places

TABLE, SHAPES = "targets.csv", "targets.gpkg"
TARGETS_SHOWN = 5
DECIMALS = {"area_km2": 6, "peak_percentile": 4, "mean_percentile": 4, "deposit_distance_m": 1, "x": 7, "y": 7}


def write_targets(folder: RunFolder, of_models: Iterable[pd.DataFrame], crs: str | None) -> None:
    """Their outlines need the `crs`."""
    targets = pd.concat(of_models, ignore_index=True).drop(columns="members").round(DECIMALS)
    if crs:
        with folder.publish(SHAPES) as draft:
            layers = {status: targets[targets["status"] == status] for status in ("new", "known")}
            write_geopackage(draft, layers, crs, "MultiPolygon")
    with folder.publish(TABLE) as draft:
        write_csv(targets.drop(columns="geometry"), draft)


def read_targets(folder: RunFolder, models: Sequence[str]) -> pd.DataFrame:
    """A name that a spreadsheet would take for a formula was written behind a quote."""
    targets = pd.read_csv(folder.path / TABLE, dtype={"model": str}, keep_default_na=False, na_values=[""])
    return targets.replace({"model": {f"'{name}": name for name in models if f"'{name}" not in models}})


def target_summary(folder: RunFolder, models: Sequence[str], settings: Targets) -> Results:
    targets = read_targets(folder, models)
    new = targets[targets["status"] == "new"]
    best = new[new["rank"] <= TARGETS_SHOWN]
    columns = ["model", "rank", "area_km2", "peak_percentile", "peak_x", "peak_y", "deposit_distance_m"]
    shown = with_places(best.filter([*columns, "unlike_share", "peak_in_top"]), ["peak_x", "peak_y"])
    notes = [
        f"'{name}' has no targets: over {2 * settings.top:g}% of the ground ties for its highest score."
        for name in models
        if name not in set(targets["model"])
    ]
    notes += [note for name, own in new.groupby("model", sort=False) for note in _cautions(name, own)]
    return Results(
        {f"Best new targets, in the top {settings.top:g}% of the ground": shown.reset_index(drop=True)}, notes
    )


def tied_for_first(targets: pd.DataFrame) -> int:
    """Of one model's new targets. 0 where the best stands alone."""
    count = int((targets["peak_score"] == targets["peak_score"].max()).sum())
    return count if count > 1 else 0


def _cautions(model: str, targets: pd.DataFrame) -> Iterable[str]:
    best = targets.head(TARGETS_SHOWN)
    if "unlike_share" in best and (count := (best["unlike_share"] > 0.5).sum()):
        yield (
            f"{count} of the {len(best)} best new targets of '{model}' lie mostly on ground unlike any training "
            "sample, where its scores are extrapolated. Check the evidence there for artefacts."
        )
    if count := tied_for_first(targets):
        yield f"The first {count} new targets of '{model}' have the same peak score, so only size ranks them."
