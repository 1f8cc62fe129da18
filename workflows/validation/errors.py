"""Regression error against dead-zone radius."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from deadzone.tasks.learners.refit import Refit
from deadzone.tasks.validation.folds import Batches
from deadzone.tasks.validation.zones import Sites
from deadzone.workflows.validation.fold_jobs import FoldJob, FoldSeries

POINTS = 500


@dataclass(frozen=True)
class ErrorPlan:
    """Some rows, each predicted from beyond its dead zone."""

    rows: np.ndarray
    sites: Sites
    radii: Sequence[float]
    folds: list[Batches]
    seed: int

    @classmethod
    def of(cls, rows: np.ndarray, sites: Sites, radii: Sequence[float], seed: int, exact: bool = False) -> ErrorPlan:
        """Rows share a fit where that costs them little; if `exact`, never at radius 0."""
        folds = [
            Batches.single(rows) if exact and not radius else Batches.sharing_fits(rows, sites, radius)
            for radius in radii
        ]
        return cls(rows, sites, radii, folds, seed)

    def jobs(self, name: str, estimators: Sequence[Any], X: Any, y: np.ndarray, block: int | None) -> list[FoldJob]:
        """One for each radius. Several estimators are searched among."""
        routes = [Refit(estimator, X, y, self.seed) for estimator in estimators]
        series = FoldSeries(name, "loo", routes, self.sites, block)
        return [series.job(folds, radius, routes) for folds, radius in zip(self.folds, self.radii, strict=True)]


def error_dataset(names: list[str], plans: list[ErrorPlan], records: np.ndarray, truth: np.ndarray) -> xr.Dataset:
    """From records by model, radius and row, with the rows of one plan after another's."""
    errors = np.ma.masked_invalid(records["score"] - truth)
    figures = {
        "rmse": np.sqrt((errors**2).mean(axis=2).filled(np.nan)),
        "mae": np.abs(errors).mean(axis=2).filled(np.nan),
        "points_scored": errors.count(axis=2),
        "points_skipped": len(truth) - errors.count(axis=2),
        "train_rows": np.ma.masked_array(records["train_rows"], errors.mask).mean(axis=2).filled(np.nan),
    }
    fits = np.sum([[folds.size for folds in plan.folds] for plan in plans], axis=0)
    return xr.Dataset(
        {name: (("model", "radius"), values) for name, values in figures.items()} | {"fits": ("radius", fits)},
        {"model": names, "radius": list(plans[0].radii)},
    )
