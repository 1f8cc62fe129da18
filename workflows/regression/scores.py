"""Everything that a regression study found, as one labelled dataset."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from deadzone.tasks.boosting.diagnostics import CLUSTERS, NeighbourGraph, error_scores
from deadzone.workflows.regression.fits import COVERAGE
from deadzone.workflows.regression.observations import Observations
from deadzone.workflows.validation.tuning import Trial

PATTERN = ("moran_i", "moran_z", "lisa_significant")
NOT_SCORED = -1  # the cluster of a training row


def score_models(
    found: Observations, predictions: Mapping[str, np.ndarray], neighbourhoods: Mapping[str, NeighbourGraph], seed: int
) -> xr.Dataset:
    """`predictions` holds, for each model, a row of values and perhaps two of their intervals' ends."""
    y = found.rows.y
    ranges = np.full((len(predictions), 3, len(y)), np.nan)
    for position, values in enumerate(predictions.values()):
        ranges[position, : len(values)] = values
    clusters = np.full((len(predictions) + 1, len(y)), NOT_SCORED, dtype=np.int8)
    truths, models = [], []
    for part, neighbourhood in neighbourhoods.items():
        rows = found.parts == part
        truth, clusters[0, rows] = _pattern(neighbourhood, y[rows], seed)
        truths.append(truth)
        for position, (values, low, high) in enumerate(ranges[:, :, rows]):
            pattern, clusters[position + 1, rows] = _pattern(neighbourhood, np.abs(values - y[rows]), seed)
            signed = neighbourhood.moran(values - y[rows]) if np.ptp(values - y[rows]) else (np.nan, np.nan)
            covered = np.mean((low <= y[rows]) & (y[rows] <= high)) if np.isfinite(low).all() else np.nan
            extras = {"residual_moran_i": signed[0], "residual_moran_z": signed[1], "interval_coverage": covered}
            models.append(error_scores(y[rows], values) | pattern | extras)
    by_row, shape = ("model", "row"), (len(neighbourhoods), len(predictions))
    return xr.Dataset(
        {name: (("model", "split"), np.reshape([row[name] for row in models], shape).T) for name in models[0]}
        | {f"truth_{name}": ("split", [truth[name] for truth in truths]) for name in PATTERN}
        | {name: (by_row, ranges[:, at]) for at, name in enumerate(["prediction", "low", "high"])}
        | {"truth": ("row", y), "truth_cluster": ("row", clusters[0]), "cluster": (by_row, clusters[1:])},
        {"model": list(predictions), "split": list(neighbourhoods), "row": np.arange(len(y))}
        | {"x": ("row", found.coords[:, 0]), "y": ("row", found.coords[:, 1])}
        | {"row_split": ("row", found.parts.astype(str))},
        {"target": found.target, "xy": found.xy, "crs": found.crs, "clusters": list(CLUSTERS), "coverage": COVERAGE}
        | {"n_neighbors": neighbourhoods["test"].count},
    )


def tuning_history(models: Sequence[str], trials: Mapping[str, list[Trial]], best: Mapping[str, int]) -> xr.Dataset:
    """A trial that a model did not have has empty `trial_params`; one that failed has a `trial_error`."""
    shape = len(models), max(map(len, trials.values()), default=0)
    rmse, params, errors = np.full(shape, np.nan), np.full(shape, "", dtype=object), np.full(shape, "", dtype=object)
    for position, name in enumerate(models):
        for number, trial in enumerate(trials.get(name, [])):
            stopped = {"stopped_at": trial.stopped_at} if trial.stopped_at else {}
            rmse[position, number] = trial.loss
            params[position, number], errors[position, number] = json.dumps(trial.params | stopped), trial.error or ""
    by_trial = "model", "trial"
    return xr.Dataset(
        {"trial_rmse": (by_trial, rmse), "best_trial": ("model", [best.get(name, -1) for name in models])}
        | {"trial_params": (by_trial, params.astype(str)), "trial_error": (by_trial, errors.astype(str))},
        {"model": list(models), "trial": np.arange(shape[1])},
    )


def _pattern(neighbourhood: NeighbourGraph, values: np.ndarray, seed: int) -> tuple[dict[str, float], np.ndarray | int]:
    if np.ptp(values) == 0:
        return dict.fromkeys(PATTERN, np.nan), 0
    pattern = neighbourhood.pattern(values, seed=seed)
    codes = (pattern["cluster"].values[:, None] == np.array(CLUSTERS, dtype=object)).argmax(axis=1)
    return {name: float(pattern[name]) for name in PATTERN}, codes
