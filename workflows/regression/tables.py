"""A regression study's dataset as CSV files, and as what the terminal shows."""

from __future__ import annotations

import json

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.workflows.regression.scores import PATTERN
from deadzone.workflows.results import Results

TRUTH = "truth"
ERRORS = ("rmse", "mae", "r2")
CURVE = ("rmse", "mae", "points_scored", "points_skipped", "train_rows")


def csv_tables(dataset: xr.Dataset) -> dict[str, pd.DataFrame]:
    rows = pd.DataFrame({"row": dataset["row"], "split": dataset["row_split"], dataset.target: dataset["truth"]})
    tables = {
        "metrics.csv": _long(dataset, [*ERRORS, *PATTERN], ["model", "split"]),
        "autocorrelation.csv": _autocorrelation(dataset),
        "predictions.csv": rows.join(dataset["prediction"].to_pandas().T),
    }
    if dataset.sizes["trial"]:
        tables["trials.csv"] = _trials(dataset)
    if len(intervals := _long(dataset, ["low", "high"], ["model", "row"]).dropna()):
        tables["intervals.csv"] = intervals[dataset["row_split"].values[intervals["row"]] != "train"]
    if "radius" in dataset.dims:
        curves = _long(dataset, [f"distance_{name}" for name in CURVE], ["model", "radius"])
        tables["error_by_distance.csv"] = curves.set_axis(["model", "radius_m", *CURVE], axis=1)
    return tables


def summary(dataset: xr.Dataset) -> Results:
    """The paper's two tables for the test rows, and what else a reader has to know."""
    test, count = dataset.sel(split="test"), int((dataset["row_split"] == "test").sum())
    pattern = _autocorrelation(dataset).query("split == 'test'").drop(columns="split")
    tables = {
        f"Error in {dataset.target}, on {count:,} test rows": _long(test, list(ERRORS), ["model"]),
        f"Autocorrelation of the truth and of the absolute errors, {dataset.n_neighbors} neighbours": pattern,
    }
    notes = list(dataset.attrs["notes"])
    for name in dataset["model"].values:
        model = test.sel(model=name)
        if len(errors := model["trial_error"].values[model["trial_error"].values != ""]):
            notes.append(f"{len(errors)} trials of '{name}' failed, the first with: {errors[0]} (see trials.csv).")
        if np.isnan(model["moran_i"]):
            notes.append(f"The absolute errors of '{name}' are constant, so they have no Moran's I.")
        if np.isfinite(covered := float(model["interval_coverage"])):
            notes.append(f"The {dataset.coverage:.0%} intervals of '{name}' hold {covered:.1%} of the test rows.")
    if "radius" in dataset.dims:
        curves = pd.DataFrame(dataset["distance_rmse"].to_pandas()).rename(columns="{:,g} m".format).reset_index()
        points = int((dataset["distance_points_scored"] + dataset["distance_points_skipped"]).max())
        tables[f"RMSE at {points:,} test points, by dead-zone radius"] = curves
        if (skipping := dataset["distance_points_skipped"].any("model")).any():
            radius = dataset["radius"].values[skipping].min()
            notes.append(f"From {radius:,g} m, some points have no training rows left, and are skipped.")
    else:
        notes.append("Error grows with distance from the samples. To measure how fast, add [validation] radii.")
    return Results(tables, notes, dataset=dataset)


def _long(dataset: xr.Dataset, names: list[str], dimensions: list[str]) -> pd.DataFrame:
    return dataset[names].to_dataframe(dimensions)[names].reset_index()


def _autocorrelation(dataset: xr.Dataset) -> pd.DataFrame:
    truth = _long(dataset, [f"truth_{name}" for name in PATTERN], ["split"]).set_axis(["split", *PATTERN], axis=1)
    models = _long(dataset, [*PATTERN, "residual_moran_i", "residual_moran_z"], ["model", "split"])
    return pd.concat([truth.assign(model=TRUTH), models], ignore_index=True)[models.columns]


def _trials(dataset: xr.Dataset) -> pd.DataFrame:
    trials = _long(dataset, ["trial_rmse", "best_trial", "trial_error", "trial_params"], ["model", "trial"])
    trials = trials[trials["trial_params"] != ""].reset_index(drop=True)
    table = trials[["model", "trial"]].assign(
        state=np.where(trials["trial_error"] == "", "complete", "failed"),
        validation_rmse=trials["trial_rmse"],
        best=trials["trial"] == trials["best_trial"],
    )
    params = pd.DataFrame(list(map(json.loads, trials["trial_params"])), dtype=object)
    return table.join(params).assign(error=trials["trial_error"])
