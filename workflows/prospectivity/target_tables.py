"""The ranked targets as files, and what a reader should know of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from deadzone.storage.runs import RunFolder
from deadzone.storage.vectors import write_geopackage
from deadzone.workflows.prospectivity.settings import Targets

TABLE, SHAPES = "targets.csv", "targets.gpkg"
LEADING_TARGETS = 5
DECIMALS = {"area_km2": 6, "peak_percentile": 4, "mean_percentile": 4, "deposit_distance_m": 1, "x": 7, "y": 7}


def joined(of_models: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(of_models, ignore_index=True).drop(columns="members").round(DECIMALS)


def write_targets(folder: RunFolder, targets: pd.DataFrame, crs: str) -> None:
    layers = {status: targets[targets["status"] == status] for status in ("new", "known")}
    folder.write(SHAPES, lambda draft: write_geopackage(draft, layers, crs, "MultiPolygon"))
    folder.write_csv(TABLE, targets.drop(columns="geometry"))


def tied_for_first(targets: pd.DataFrame) -> int:
    """Of one model's new targets. 0 where the best stands alone."""
    count = int((targets["peak_score"] == targets["peak_score"].max()).sum())
    return count if count > 1 else 0


def target_notes(targets: pd.DataFrame, models: Sequence[str], settings: Targets) -> Iterator[str]:
    for model in models:
        if model not in set(targets["model"]):
            yield f"'{model}' has no targets: over {2 * settings.top:g}% of the ground ties for its highest score."
    for model, new in targets[targets["status"] == "new"].groupby("model", sort=False):
        best = new.head(LEADING_TARGETS)
        if "unlike_share" in best and (count := (best["unlike_share"] > 0.5).sum()):
            yield (
                f"{count} of the {len(best)} best new targets of '{model}' lie mostly on ground unlike any training "
                "sample, where its scores are extrapolated. Check the evidence there for artefacts."
            )
        if count := tied_for_first(new):
            yield f"The first {count} new targets of '{model}' have the same peak score, so only size ranks them."
