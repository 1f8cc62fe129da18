"""Regression error against dead-zone radius."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.learners.refit import Refit
from deadzone.tasks.validation.folds import Batches
from deadzone.tasks.validation.outcomes import mean_train_rows
from deadzone.tasks.validation.zones import Sites
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.validation.fold_jobs import FoldSeries

POINTS = 500


def error_curves(
    models: Mapping[str, tuple[Any, Any]],
    y: np.ndarray,
    coords: np.ndarray,
    ruler: Ruler,
    radii: Sequence[float],
    executor: Executor,
    *,
    seed: int = 0,
    points: int = POINTS,
    groups: np.ndarray | None = None,
    train: np.ndarray | None = None,
    test: np.ndarray | None = None,
) -> xr.Dataset:
    """RMSE and MAE, by model and radius, at a seeded sample of points that are each predicted from beyond
    their dead zone. `models` gives each name an estimator and its features.

    With the masks `test` and `train`, points come from the one and fits see only the other.
    """
    candidates = np.arange(len(y)) if test is None else np.flatnonzero(test)
    rows = np.random.default_rng(seed).permutation(candidates)[:points]
    sites, targets = Sites.of(coords, ruler, groups, train), np.asarray(y, dtype=float)
    folds = [Batches.sharing_fits(rows, sites, radius) for radius in radii]
    series = [
        FoldSeries(name, "loo", [Refit(estimator, X, targets, seed)], sites, executor.folds_per_task)
        for name, (estimator, X) in models.items()
    ]
    jobs = [list(map(each.job, folds, radii)) for each in series]
    executor.run([job for of_model in jobs for job in of_model], "Error against distance")
    records = np.array([[job.records(executor.journal) for job in of_model] for of_model in jobs])
    errors = np.ma.masked_invalid(records["score"] - targets[rows])
    figures = {
        "rmse": np.sqrt((errors**2).mean(axis=2).filled(np.nan)),
        "mae": np.abs(errors).mean(axis=2).filled(np.nan),
        "points_scored": errors.count(axis=2),
        "points_skipped": len(rows) - errors.count(axis=2),
        "train_rows": [list(map(mean_train_rows, folds, of_model)) for of_model in records],
    }
    return xr.Dataset(
        {name: (("model", "radius"), values) for name, values in figures.items()},
        {"model": list(models), "radius": list(radii), "route": ("model", [Refit.name] * len(models))},
    )
