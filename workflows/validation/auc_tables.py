"""The figures of a validation as tables."""

from __future__ import annotations

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.workflows.figures import length_unit
from deadzone.workflows.results import Results
from deadzone.workflows.validation.auc import FIGURES

FOOTNOTE = "* Some pairs were skipped. Clustered deposits go first, so do not quote these figures."


def long_table(dataset: xr.Dataset, figures: list[str]) -> pd.DataFrame:
    """A row for each combination of the figures' dimensions."""
    table = dataset[figures].reset_coords(drop=True).to_dataframe(dataset[figures[0]].dims).reset_index()
    radii = table["radius"]
    table["radius"] = radii.astype(int) if (radii % 1 == 0).all() and radii.max() < 2**53 else radii
    return table.rename(columns={"radius": "radius_m"}).round({"train_rows": 2})


def csv_tables(dataset: xr.Dataset) -> dict[str, pd.DataFrame]:
    tables = {"auc.csv": long_table(dataset, [*FIGURES, "ci_low", "ci_high"])}
    for name, figures in {
        "comparisons.csv": ["difference", "difference_low", "difference_high", "p_value"],
        "control.csv": ["control_auc"],
        "importance.csv": ["layer_loss", "layer_loss_low", "layer_loss_high"],
    }.items():
        if figures[0] in dataset:
            tables[name] = long_table(dataset, figures).dropna(subset=figures[0])
    return tables


def summary(dataset: xr.Dataset, confidence: float) -> Results:
    """Tables with a row for each model and a column for each radius."""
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
    partial = ((dataset["pairs_skipped"] > 0) & (dataset["pairs_scored"] > 0)).any()
    return Results(tables, [FOOTNOTE] * bool(partial), dataset=dataset)


def _text(values: xr.DataArray, digits: int, missing: str = "–") -> np.ndarray:
    return np.where(values.isnull(), missing, np.char.mod(f"%.{digits}f", values.values))


def _by_radius(labelled: xr.Dataset | xr.DataArray, cells: np.ndarray, rows: str = "model") -> pd.DataFrame:
    unit, size = length_unit(radii := labelled["radius"].values)
    columns = {f"{radius / size:.10g} {unit}": column for radius, column in zip(radii, cells.T, strict=True)}
    return pd.DataFrame({rows: labelled[rows].values, **columns})
