"""The ranked targets as files, and what a reader should know of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from deadzone.storage.qgis import DEPOSIT_STYLE, KNOWN_STYLE, LICENCE_STYLE, target_style
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.storage.vectors import write_geopackage
from deadzone.tasks.evidence.grid import Grid, as_crs, crs_text, reproject
from deadzone.tasks.mapping.targets import LEADING
from deadzone.workflows.prospectivity.reasons import EDGE, GAP, LONE, UNLIKE
from deadzone.workflows.wording import area, counted, joined, length

TABLE, SHAPES = "targets.csv", "targets.gpkg"
DECIMALS = {"area_km2": 6, "deposit_distance_m": 1, "in_top_ten": 3} | dict.fromkeys(["x", "y", "lon", "lat"], 7)
DECIMALS |= dict.fromkeys(["strength", "peak_percentile", "mean_percentile"], 4)
FIRM = 0.7  # of the refits
CAUTIONS = {
    UNLIKE: "on ground unlike any sample, where scores are extrapolated",
    EDGE: "on an edge of the mapped ground",
    GAP: "in a gap of a layer",
    LONE: "on an anomaly of one sample",
}


def one_table(of_models: Mapping[str, pd.DataFrame], deposits: pd.DataFrame | None, grid: Grid) -> pd.DataFrame:
    table = pd.concat(of_models, names=["model"]).reset_index("model").reset_index(drop=True).drop(columns="members")
    peaks = table[["peak_x", "peak_y"]].to_numpy()
    degrees = peaks * np.nan if as_crs(grid.crs).is_engineering else reproject(peaks, grid.crs, crs_text("EPSG:4326"))
    table = table.assign(lon=(degrees[:, 0] + 180) % 360 - 180, lat=degrees[:, 1], nearest_deposit="")
    if deposits is not None and len(deposits) and len(table):
        tree = KDTree(grid.ruler.points(deposits[["x", "y"]].to_numpy()))
        table["nearest_deposit"] = deposits["name"].to_numpy()[tree.query(grid.ruler.points(peaks))[1]]
    last = [name for name in ("reasons", "cautions", "geometry") if name in table]
    return (
        table[[*table.columns.drop(last), *last]]
        .astype(dict.fromkeys(["rank_low", "rank_high"], "Int64"))
        .round(DECIMALS)
    )


def write_targets(folder: RunFolder, run: StoredRun, crs: str) -> None:
    assert run.targets is not None
    assert run.explanations is not None
    assert run.responses is not None
    layers = {status: run.targets[run.targets["status"] == status] for status in ("new", "known")}
    styles = {"new": target_style(run.leading_map), "known": KNOWN_STYLE}
    if run.deposits is not None and len(run.deposits):
        layers["deposits"] = run.deposits[["name"]].assign(geometry=shapely.points(run.deposits[["x", "y"]]))
    if run.licences is not None:
        layers["licences"] = run.licences
    styles |= {"deposits": DEPOSIT_STYLE, "licences": LICENCE_STYLE}
    folder.write(SHAPES, lambda draft: write_geopackage(draft, layers, crs, styles))
    folder.write_csv(TABLE, run.targets.drop(columns="geometry"))
    folder.write_csv("explanations.csv", run.explanations)
    folder.write_csv("responses.csv", run.responses.drop(columns="is_category"))


def leading_targets(run: StoredRun, count: int = LEADING) -> pd.DataFrame:
    """The best new ones of the model that the findings speak of."""
    assert run.targets is not None
    own = run.targets[(run.targets["model"] == run.leading_map) & (run.targets["status"] == "new")]
    return own.head(count)


def target_findings(run: StoredRun) -> Iterator[str]:
    best, rules = leading_targets(run), run.rules
    where = "licensed ground" if run.licences is not None else "ground"
    if len(best) < min(LEADING, (run.settings.get("targets") or {}).get("count", LEADING)):
        found = f"only {counted(len(best), 'new target')}" if len(best) else "no new target"
        yield (
            f"'{run.leading_map}' has {found}. The top {rules['tops'][run.leading_map]:g}% of the {where} holds no "
            f"{'more' if len(best) else 'piece'} of {area(rules['min_area'])} (min_area), "
            f"{length(rules['deposit_buffer'])} from a known deposit (deposit_buffer) and {length(rules['spacing'])} "
            "from a better one (spacing). Ease these in [targets], or raise `top`."
        )
    said = []
    if len(best) == LEADING and best["in_top_ten"].notna().all():
        firm = best["rank"][best["in_top_ten"] >= FIRM]
        said.append(
            f"Of the ten best targets, {len(firm) or 'none'} {'stays' if len(firm) < 2 else 'stay'} among the ten in "
            f"{FIRM:.0%} or more of the refits to other "
            f"samples{f' ({_ranks(firm)})' if 0 < len(firm) < LEADING else ''}."
        )
    if (tied := (best["mean_percentile"] == best["mean_percentile"].max()).sum()) > 2:
        said.append(f"The map gives {tied} of them one and the same score, so other ground may be as good.")
    for caution, words in CAUTIONS.items() if "cautions" in best else ():
        if len(ranks := best["rank"][best["cautions"].str.contains(caution)]):
            said.append(f"{_ranks(ranks).capitalize()} {'lies' if len(ranks) == 1 else 'lie'} {words}.")
    if said:
        yield " ".join(said)


def _ranks(ranks: pd.Series) -> str:
    return f"target{'s' if len(ranks) > 1 else ''} {joined(list(map(str, ranks)))}"
