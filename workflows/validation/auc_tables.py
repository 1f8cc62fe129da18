"""The figures of a validation as tables."""

from __future__ import annotations

import pandas as pd
import xarray as xr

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


def has_partial_figures(dataset: xr.Dataset) -> bool:
    return bool(((dataset["pairs_skipped"] > 0) & (dataset["pairs_scored"] > 0)).any())
