"""The searches of a regression study: their budget, their folds, the attempt on one, and the error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from deadzone.storage.keys import content_key
from deadzone.tasks.models.family import Range
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.regression.holdouts import FINAL, SMALL_TABLE, Design
from deadzone.workflows.regression.models import ModelRecipe
from deadzone.workflows.regression.observations import Observations, Rows
from deadzone.workflows.regression.scores import tuning_history
from deadzone.workflows.validation.tuning import Trial, Trials, Tuning, grid_of

PAPERS_TRIALS = 40
TRIALS_BY_ROWS = ((2000, 12), (10_000, 8), (np.inf, 5))


def trial_count(recipe: ModelRecipe, budget: int) -> int:
    """0 for a model that has nothing left to choose."""
    if not recipe.space and not recipe.stops_early:
        return 0
    grid = grid_of(recipe.space)
    return budget if grid is None else min(budget, len(grid))


def usual_trials(rows: int, is_fixed: bool) -> int:
    """With folds there are several searches, and each trial is several fits."""
    return PAPERS_TRIALS if is_fixed else next(trials for most, trials in TRIALS_BY_ROWS if rows <= most)


def tune_models(
    found: Observations, design: Design, untuned: dict[str, ModelRecipe], budget: int, executor: Executor
) -> tuple[dict[str, dict[int, ModelRecipe]], xr.Dataset]:
    """Each model as each search left it, and the trials of the final searches."""
    searches, small = {}, design.fold is not None and len(design.fold) <= SMALL_TABLE
    for search, holdouts in design.searches.items():
        folds = [(found.rows[each.train], found.rows[each.test]) for each in holdouts]
        for name, recipe in untuned.items():
            if trial_count(recipe, budget):
                title = name if search == FINAL else f"{name}, search {search + 1}"
                searches[name, search] = tuning_of(title, recipe, folds, budget, small)
    executor.run(list(searches.values()), "Tuning")
    recipes = {name: dict.fromkeys([FINAL, *design.search_of_row.tolist()], each) for name, each in untuned.items()}
    trials, best = {}, {}
    for (name, search), tuning in searches.items():
        own, chosen = tuning.trials(executor.journal), tuning.best(executor.journal)
        recipes[name][search] = after(own[chosen], untuned[name])
        if search == FINAL:
            trials[name], best[name] = own, chosen
    return recipes, tuning_history(list(recipes), trials, best)


def tuning_of(
    name: str, recipe: ModelRecipe, folds: Sequence[tuple[Rows, Rows]], budget: int, small: bool = False
) -> Tuning:
    """Each fold has training and validation rows. It is given no others."""
    space, own = dict(recipe.space), [[rows.only(recipe.columns) for rows in fold] for fold in folds]
    if small:
        space |= {name: span for name, span in recipe.family.small_space.items() if name in space}
    if isinstance(span := space.get("n_neighbors"), Range):
        most = min(span.high, *(len(train.y) - 1 for train, _ in folds))
        space["n_neighbors"] = replace(span, low=min(span.low, most), high=most)
    key = content_key(recipe.key, [rows.key for fold in own for rows in fold])
    work = Trials(own, partial(_errors, recipe), _root_mean_square)
    return Tuning.of(name, key, work, space, budget, recipe.family.first_trial, recipe.seed)


def after(trial: Trial, recipe: ModelRecipe) -> ModelRecipe:
    """A recipe that needs no validation rows to give the trial's model again."""
    if recipe.family.by_epoch:
        return recipe.using(trial.params | {"epochs": trial.stopped_at})
    if recipe.stops_early:
        return recipe.using(trial.params | {"n_estimators": trial.stopped_at, "early_stopping_rounds": None})
    return recipe.using(trial.params)


def _errors(recipe: ModelRecipe, params: dict[str, Any], fold: tuple[Rows, Rows]) -> tuple[np.ndarray, int | None]:
    train, held_out = fold
    model = recipe.using(params).fit(train, held_out if recipe.stops_early else None)
    errors = model.predict(held_out.columns) - recipe.scale(held_out.y)
    return errors, int(model.best_iteration_) if recipe.stops_early else None


def _root_mean_square(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))
