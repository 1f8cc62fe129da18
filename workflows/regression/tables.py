"""A regression study's dataset as CSV files, and notes on it."""

from __future__ import annotations

import json

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.tasks.boosting.calibration import COVERAGE
from deadzone.workflows.regression.scores import PATTERN
from deadzone.workflows.wording import joined

TRUTH = "truth"
ERRORS = ("rmse", "mae", "r2")
CURVE = ("rmse", "mae", "points_scored", "points_skipped", "train_rows")


def csv_tables(dataset: xr.Dataset, target: str) -> dict[str, pd.DataFrame]:
    rows = pd.DataFrame({"row": dataset["row"], "split": dataset["row_split"], target: dataset["truth"]})
    if "fold" in dataset.coords:
        rows.insert(2, "fold", dataset["fold"].values)
    tables = {
        "metrics.csv": long_table(dataset, [*ERRORS, *PATTERN, "rmse_low", "rmse_high"], ["model", "split"]),
        "autocorrelation.csv": autocorrelation_table(dataset),
        "predictions.csv": rows.join(dataset["prediction"].to_pandas().T),
    }
    if dataset.sizes["trial"]:
        tables["trials.csv"] = _trials(dataset)
    if len(intervals := long_table(dataset, ["low", "high"], ["model", "row"]).dropna()):
        tables["intervals.csv"] = intervals[dataset["row_split"].values[intervals["row"]] != "train"]
    if "radius" in dataset.dims:
        curves = long_table(dataset, [f"distance_{name}" for name in CURVE], ["model", "radius"])
        tables["error_by_distance.csv"] = curves.set_axis(["model", "radius_m", *CURVE], axis=1)
    return tables


def result_notes(dataset: xr.Dataset) -> list[str]:
    test, notes = dataset.sel(split="test"), []
    for name in dataset["model"].values:
        model = test.sel(model=name)
        if len(errors := model["trial_error"].values[model["trial_error"].values != ""]):
            notes.append(f"{len(errors)} trials of '{name}' failed, the first with: {errors[0]} (see trials.csv).")
        if np.isnan(model["moran_i"]):
            notes.append(f"The absolute errors of '{name}' are constant, so they have no Moran's I.")
    held = joined([f"{share:.1%} for '{name}'" for name, share in test["interval_coverage"].to_series().items()])
    notes.append(f"The {COVERAGE:.0%} intervals hold this share of the test rows: {held}.")
    if "radius" in dataset.dims and (skipping := dataset["distance_points_skipped"].any("model")).any():
        radius = dataset["radius"].values[skipping].min()
        notes.append(f"From {radius:,g} m, some points have no training rows left, and are skipped.")
    return notes


def long_table(dataset: xr.Dataset, names: list[str], dimensions: list[str]) -> pd.DataFrame:
    return dataset[names].to_dataframe(dimensions)[names].reset_index()


def autocorrelation_table(dataset: xr.Dataset) -> pd.DataFrame:
    truth = long_table(dataset, [f"truth_{name}" for name in PATTERN], ["split"]).set_axis(["split", *PATTERN], axis=1)
    models = long_table(dataset, [*PATTERN, "residual_moran_i", "residual_moran_z"], ["model", "split"])
    return pd.concat([truth.assign(model=TRUTH), models], ignore_index=True)[models.columns]


def _trials(dataset: xr.Dataset) -> pd.DataFrame:
    trials = long_table(dataset, ["trial_rmse", "best_trial", "trial_error", "trial_params"], ["model", "trial"])
    trials = trials[trials["trial_params"] != ""].reset_index(drop=True)
    table = trials[["model", "trial"]].assign(
        state=np.where(trials["trial_error"] == "", "complete", "failed"),
        validation_rmse=trials["trial_rmse"],
        best=trials["trial"] == trials["best_trial"],
    )
    params = pd.DataFrame(list(map(json.loads, trials["trial_params"])), dtype=object)
    return table.join(params).assign(error=trials["trial_error"])
