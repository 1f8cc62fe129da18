"""The tables that the terminal shows."""

from __future__ import annotations

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.storage.stored_run import StoredRun
from deadzone.workflows.figures.style import length_unit
from deadzone.workflows.prospectivity.target_tables import leading_targets
from deadzone.workflows.regression.tables import ERRORS, autocorrelation_table, long_table
from deadzone.workflows.wording import cell_text, length, percent, with_places

PAGE = "report.html"
TARGETS_SHOWN = 5
DETAIL = ("pair", "sample", "feature")  # the dimensions of a prospectivity study's results that are no figures


def figures_of(run: StoredRun) -> xr.Dataset | None:
    """The results that fit in memory."""
    return None if run.kind in ("prediction", "comparison") else run.results.drop_dims(DETAIL, errors="ignore").load()


def tables_of(run: StoredRun) -> dict[str, pd.DataFrame]:
    """Those of a `Results`."""
    if (figures := figures_of(run)) is None:
        return target_tables(run)
    if run.kind == "regression":
        return regression_tables(run)
    return auc_tables(figures, run.confidence) | draw_tables(figures) | target_tables(run)


def brief_of(run: StoredRun, tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """What fits on one screen beside the findings: the leading targets, or else the first table."""
    if run.targets is None or "id" not in run.targets or not run.maps:
        return dict(list(tables.items())[:1])
    if (best := leading_targets(run)).empty:
        return {}
    axes = ["lon", "lat"] if best["lon"].notna().all() else ["peak_x", "peak_y"]
    shown = with_places(best[["rank", "id", *axes]], axes).assign(**{"km²": best["area_km2"].map("{:.3g}".format)})
    if best["in_top_ten"].notna().all():
        shown["in the ten"] = best["in_top_ten"].map(percent)
    if (best["nearest_deposit"] != "").all():
        shown["nearest known"] = best["nearest_deposit"].str[:24] + ", " + best["deposit_distance_m"].map(length)
    return {f"The best targets of '{run.leading_map}'": shown}


def target_tables(run: StoredRun) -> dict[str, pd.DataFrame]:
    if run.targets is None:
        return {}
    best = run.targets[(run.targets["status"] == "new") & (run.targets["rank"] <= TARGETS_SHOWN)]
    columns = ["model", "rank", "area_km2", "peak_percentile", "peak_x", "peak_y", "deposit_distance_m"]
    shown = with_places(best.filter([*columns, "unlike_share", "peak_in_top"]), ["peak_x", "peak_y"])
    top = max(run.rules["tops"].values()) if run.rules else float((run.settings.get("targets") or {}).get("top", 2))
    return {f"Best new targets, in the top {top:g}% of the ground": shown.reset_index(drop=True)}


def draw_tables(dataset: xr.Dataset) -> dict[str, pd.DataFrame]:
    if "draw_auc" not in dataset:
        return {}
    aucs, scheme = dataset["draw_auc"], "lpo" if "lpo" in dataset["scheme"] else dataset["scheme"].values[0]
    low, high = (_text(extreme("draw", skipna=False), 3) for extreme in (aucs.min, aucs.max))
    stars = np.where(dataset["pairs_skipped"].sel(scheme=scheme) > 0, "*", "")
    ranges = np.where(low == "–", "–", low + "–" + high + stars)
    return {f"Lowest and highest AUC of {aucs.sizes['draw']} background draws, {scheme}": _by_radius(dataset, ranges)}


def regression_tables(run: StoredRun) -> dict[str, pd.DataFrame]:
    """The paper's two tables for the test rows, and the error by distance."""
    dataset, neighbours = run.results, run.trust["neighbours"]
    test, count = dataset.sel(split="test"), int((dataset["row_split"] == "test").sum())
    pattern = autocorrelation_table(dataset).query("split == 'test'").drop(columns="split")
    errors, rows = long_table(test, list(ERRORS), ["model"]), f"on {count:,} test rows"
    if "rmse_low" in dataset:
        errors.insert(2, "95% interval", _ends(test))
    if "near" in dataset["split"]:
        near, rows = dataset.sel(split="near"), "over the map and near the samples"
        errors = errors.assign(**{"rmse near": near["rmse"].values, "its interval": _ends(near)})
    tables = {
        f"Error in {run.target}, {rows}": errors,
        f"Autocorrelation of the truth and of the absolute errors, {neighbours} neighbours": pattern,
    }
    if "radius" in dataset.dims:
        curves = pd.DataFrame(dataset["distance_rmse"].to_pandas()).rename(columns="{:,g} m".format).reset_index()
        points = int((dataset["distance_points_scored"] + dataset["distance_points_skipped"]).max())
        title = (
            "RMSE by distance" if "distance_gap" in dataset else f"RMSE at {points:,} test points, by dead-zone radius"
        )
        tables[title] = curves
    return tables


def _ends(part: xr.Dataset) -> list[str]:
    ends = zip(part["rmse_low"].values, part["rmse_high"].values, strict=True)
    return [f"{cell_text(low)} to {cell_text(high)}" for low, high in ends]


def auc_tables(dataset: xr.Dataset, confidence: float) -> dict[str, pd.DataFrame]:
    """With a row for each model and a column for each radius."""
    tables = {}
    for scheme in dataset["scheme"].values:
        part = dataset.sel(scheme=scheme)
        stars = np.where((part["pairs_skipped"] > 0) & (part["pairs_scored"] > 0), "*", "")
        table = _by_radius(part, np.char.add(_text(part["auc"], 3), stars))
        tables[f"AUC by dead-zone radius, {scheme}"] = table.assign(route=part["route"].values)
        if scheme == "lpo":
            ranges = np.char.add(np.char.add(_text(part["ci_low"], 2), "–"), _text(part["ci_high"], 2, missing=""))
            tables[f"{100 * confidence:g}% intervals, lpo"] = _by_radius(
                part, np.where(part["ci_low"].isnull(), "–", ranges)
            )
    if "control_auc" in dataset:
        tables["Control: AUC with as many rows removed at random"] = _by_radius(
            dataset, _text(dataset["control_auc"], 3)
        )
    if "chosen" in dataset:
        searched = dataset.sel(model=(dataset["chosen"] != "").any("radius"))
        tables["Settings chosen"] = _by_radius(searched, searched["chosen"].values)
    for name in dataset["model"].values if "layer_loss" in dataset else ():
        if (losses := dataset["layer_loss"].sel(model=name).dropna("layer", how="all")).size:
            tables[f"AUC lost without each layer, {name}"] = _by_radius(losses, _text(losses, 3), "layer")
    return tables


def _text(values: xr.DataArray, digits: int, missing: str = "–") -> np.ndarray:
    return np.where(values.isnull(), missing, np.char.mod(f"%.{digits}f", values.values))


def _by_radius(labelled: xr.Dataset | xr.DataArray, cells: np.ndarray, rows: str = "model") -> pd.DataFrame:
    unit, size = length_unit(radii := labelled["radius"].values)
    columns = {f"{radius / size:.10g} {unit}": column for radius, column in zip(radii, cells.T, strict=True)}
    return pd.DataFrame({rows: labelled[rows].values, **columns})
