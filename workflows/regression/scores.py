"""Everything that a regression study found, as one labelled dataset."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.tasks.boosting.calibration import COVERAGE
from deadzone.tasks.boosting.diagnostics import CLUSTERS, NeighbourGraph, error_scores
from deadzone.tasks.decisions.blocks import rmse_interval, spatial_blocks
from deadzone.workflows.regression.held_out import VALUES
from deadzone.workflows.regression.observations import Observations
from deadzone.workflows.validation.tuning import Trial

PATTERN = ("moran_i", "moran_z", "lisa_significant")
CONFIDENCE = 0.95
NOT_SCORED = -1  # the cluster of a training row


def score_models(
    found: Observations, finished: Mapping[str, pd.DataFrame], neighbours: int | None, seed: int
) -> xr.Dataset:
    """`finished` has each model's held-out predictions, in the target's unit."""
    y, parts = found.rows.y, {part: found.parts == part for part in found.scored_parts}
    ranges = np.array([_by_row(lines, list(np.unique(found.parts)), len(y)) for lines in finished.values()])
    by_part = dict.fromkeys(parts, ranges)
    near = np.array([_by_row(lines, ["near"], len(y)) for lines in finished.values()])
    if (is_near := ~np.isnan(near[0, 0])).any():
        parts["near"], by_part["near"] = is_near, near
    clusters = np.full((len(parts), len(finished) + 1, len(y)), NOT_SCORED, dtype=np.int8)
    graphs = {part: NeighbourGraph(found.coords[rows], found.ruler, neighbours) for part, rows in parts.items()}
    truths, models = [], []
    for own, (part, rows) in zip(clusters, parts.items(), strict=True):
        truth, own[0, rows] = _pattern(graphs[part], y[rows], seed)
        truths.append(truth)
        blocks = spatial_blocks(found.points[rows])
        for position, (values, low, high) in enumerate(by_part[part][:, :, rows]):
            errors = values - y[rows]
            pattern, own[position + 1, rows] = _pattern(graphs[part], np.abs(errors), seed)
            signed = graphs[part].moran(errors) if np.ptp(errors) else (np.nan, np.nan)
            extras = {"residual_moran_i": signed[0], "residual_moran_z": signed[1]}
            extras |= dict(zip(("rmse_low", "rmse_high"), rmse_interval(errors, blocks, CONFIDENCE), strict=True))
            extras["interval_coverage"] = np.mean((low <= y[rows]) & (y[rows] <= high))
            models.append(error_scores(y[rows], values) | pattern | extras)
    clusters = clusters[: len(found.scored_parts)].max(axis=0)
    by_row, shape = ("model", "row"), (len(parts), len(finished))
    return xr.Dataset(
        {name: (("model", "split"), np.reshape([row[name] for row in models], shape).T) for name in models[0]}
        | {f"truth_{name}": ("split", [truth[name] for truth in truths]) for name in PATTERN}
        | {name: (by_row, ranges[:, at]) for at, name in enumerate(["prediction", "low", "high"])}
        | ({"near_prediction": (by_row, near[:, 0])} if "near" in parts else {})
        | {"target_moran_i": NeighbourGraph(found.coords, found.ruler, graphs["test"].count).moran(y)[0]}
        | {"truth": ("row", y), "truth_cluster": ("row", clusters[0]), "cluster": (by_row, clusters[1:])},
        {"model": list(finished), "split": list(parts), "row": np.arange(len(y))}
        | {"x": ("row", found.coords[:, 0]), "y": ("row", found.coords[:, 1])}
        | {"row_split": ("row", found.parts.astype(str))},
        {"target": found.target, "xy": found.xy, "crs": found.crs, "clusters": list(CLUSTERS), "coverage": COVERAGE}
        | {"n_neighbors": graphs["test"].count},
    )


def _by_row(lines: pd.DataFrame, kinds: list[str], rows: int) -> np.ndarray:
    return lines[lines["kind"].isin(kinds)].set_index("row")[VALUES].reindex(range(rows)).to_numpy().T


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
