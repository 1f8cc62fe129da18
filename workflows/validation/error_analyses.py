"""What `evaluate` finds of regressors: errors with intervals, differences, and each column's worth."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.tasks.decisions.blocks import rmse_difference, rmse_interval, spatial_blocks
from deadzone.tasks.learners.refit import Refit
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.validation.errors import ErrorPlan, error_dataset

DIFFERENCES = ("difference", "difference_low", "difference_high", "p_value")
LOSSES = ("layer_loss", "layer_loss_low", "layer_loss_high")


@dataclass(frozen=True)
class ErrorAnalyses:
    plan: ErrorPlan
    models: Mapping[str, Mapping[str, Any]]  # each one's candidates, by their description
    X: Any
    y: np.ndarray
    confidence: float | None

    def run(self, executor: Executor, compare: bool, importance: bool) -> xr.Dataset:
        names, radii = list(self.models), range(len(self.plan.radii))
        columns = range(self.X.shape[1]) if importance and self.X.shape[1] > 1 else range(0)
        jobs = {
            (name, column): self.plan.jobs(
                name, list(self.models[name].values()), _without(self.X, column), self.y, executor.folds_per_task
            )
            for name, column in product(names, [None, *columns])
        }
        every = [job for each in jobs.values() for job in each]
        executor.run([*(job.search for job in every if job.search), *every], "Error against distance")
        records = {key: np.array([job.records(executor.journal) for job in each]) for key, each in jobs.items()}
        truth = self.y[self.plan.rows]
        errors = {key: each["score"] - truth for key, each in records.items()}
        dataset = error_dataset(names, [self.plan], np.array([records[name, None] for name in names]), truth)
        dataset = dataset.assign_coords(route=("model", [Refit.name] * len(names)))
        if self.confidence is not None:
            ends = [[self._interval(errors[name, None][at]) for at in radii] for name in names]
            dataset = dataset.assign(_variables(("rmse_low", "rmse_high"), ("model", "radius"), ends))
        if compare:
            found = [[self._over(errors[one, None], errors[other, None]) for other in names] for one in names]
            dataset = dataset.assign(_variables(DIFFERENCES, ("model", "other", "radius"), found)).assign_coords(
                other=names
            )
        if columns:
            found = [[self._over(errors[name, each], errors[name, None]) for each in columns] for name in names]
            layers = list(map(str, getattr(self.X, "columns", columns)))
            dataset = dataset.assign(_variables(LOSSES, ("model", "layer", "radius"), found)).assign_coords(
                layer=layers
            )
        if any(len(each) > 1 for each in self.models.values()):
            chosen = [
                [job.commonest_choice(executor.journal, list(self.models[name])) for job in jobs[name, None]]
                for name in names
            ]
            dataset["chosen"] = ("model", "radius"), chosen
        return dataset

    def _blocks(self, scored: np.ndarray) -> list[np.ndarray]:
        return spatial_blocks(self.plan.sites.axes.T[self.plan.rows[scored]])

    def _interval(self, errors: np.ndarray) -> Any:
        if not (scored := ~np.isnan(errors)).any():
            return [np.nan] * 2
        return rmse_interval(errors[scored], self._blocks(scored), self.confidence or 0.95)

    def _over(self, errors: np.ndarray, others: np.ndarray) -> list[Any]:
        """At each radius, on the rows that both scored."""
        return [
            rmse_difference(own[both], rival[both], self._blocks(both), self.confidence or 0.95)
            if (both := ~np.isnan(own + rival)).any()
            else [np.nan] * len(DIFFERENCES)
            for own, rival in zip(errors, others, strict=True)
        ]


def _without(X: Any, column: int | None) -> Any:
    """The column is made constant, and not dropped, because an estimator may find its columns by position."""
    if column is None:
        return X
    values, flat = pd.DataFrame(X).iloc[:, column], X.copy()
    getattr(flat, "iloc", flat)[:, column] = values.iloc[values.notna().argmax()]
    return flat


def _variables(names: tuple[str, ...], dimensions: tuple[str, ...], figures: Any) -> dict[str, Any]:
    """The last axis of `figures` has a value for each name."""
    return {name: (dimensions, np.asarray(figures, dtype=float)[..., at]) for at, name in enumerate(names)}
