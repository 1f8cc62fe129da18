"""A regression study's error against distance: from the fits that it has anyway, or from dead zones of its own."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.tasks.decisions.radii import round_number
from deadzone.tasks.validation.zones import Sites
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.regression.held_out import HeldOut
from deadzone.workflows.regression.holdouts import Design
from deadzone.workflows.regression.models import ModelRecipe
from deadzone.workflows.regression.observations import Observations
from deadzone.workflows.regression.settings import RegressionStudy
from deadzone.workflows.validation.errors import ErrorPlan, error_dataset

STEPS = (0.2, 0.4, 0.55, 0.7, 0.8, 0.9, 0.96)  # shares of the held-out predictions
FEWEST_IN_A_STEP = 15


def by_gap(finished: Mapping[str, pd.DataFrame]) -> xr.Dataset:
    """A radius has the predictions whose nearest training row lay beyond it, and within the next."""
    gaps, radii = next(iter(finished.values()))["gap"].to_numpy(), [0.0]
    for radius in (round_number(gap) for gap in np.quantile(gaps, STEPS) if gap > 0):
        if min(np.sum((gaps > radii[-1]) & (gaps <= radius)), np.sum(gaps > radius)) >= FEWEST_IN_A_STEP:
            radii.append(radius)
    found = {}
    for name, lines in finished.items():
        errors, step = lines["value"] - lines["y"], np.searchsorted(radii[1:], lines["gap"])
        figures = {"rmse": errors**2, "mae": errors.abs(), "train_rows": lines["train_rows"], "gap": lines["gap"]}
        means = pd.DataFrame(figures).groupby(step).mean().set_axis(pd.Index(radii, name="radius"))
        found[name] = means.assign(rmse=np.sqrt(means["rmse"]), points_scored=np.bincount(step), points_skipped=0)
    return _named(pd.concat(found, names=["model"]).to_xarray().sel(model=list(finished)))


def by_dead_zone(
    found: Observations,
    design: Design,
    recipes: Mapping[str, Mapping[int, ModelRecipe]],
    held_out: Mapping[str, HeldOut],
    study: RegressionStudy,
    executor: Executor,
) -> xr.Dataset:
    """A sample of the test rows, each predicted without the training rows within each of the study's radii."""
    section, searches = study.validation, np.unique(design.search_of_row)
    sites = Sites.of(found.coords, found.ruler, found.groups if section.hold_out_groups else None, found.trainable)
    rows = np.random.default_rng(study.seed).permutation(np.flatnonzero(found.parts == "test"))[: section.points]
    radii = sorted(set(section.radii or ()))
    plans = {
        search: ErrorPlan.of(rows[design.search_of_row[rows] == search], sites, radii, study.seed)
        for search in searches
    }
    plans, jobs = {search: plan for search, plan in plans.items() if len(plan.rows)}, {}
    for name, by_search in recipes.items():
        for search, plan in plans.items():
            recipe = by_search[search]
            X, y = recipe.select(found.rows.columns), recipe.scale(found.rows.y)
            jobs[name, search] = plan.jobs(name, [recipe.estimator()], X, y, executor.folds_per_task)
    executor.run([job for each in jobs.values() for job in each], "Error against distance")
    records, truth = [], found.rows.y[np.concatenate([plan.rows for plan in plans.values()])]
    for name, own in held_out.items():
        records.append(np.hstack([[job.records(executor.journal) for job in jobs[name, search]] for search in plans]))
        calibration = own.calibration(None if design.fold is not None else found.parts != "test")
        for radius, scores in zip(radii, records[-1]["score"], strict=True):
            scores[:] = calibration.finished(scores[None], np.full(len(scores), radius), own.scale)[0]
    return _named(error_dataset(list(recipes), list(plans.values()), np.array(records), truth))


def _named(curves: xr.Dataset) -> xr.Dataset:
    return curves.rename({name: f"distance_{name}" for name in curves.data_vars})
