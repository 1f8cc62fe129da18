"""What the tuner needs of a regression: the folds, the attempt on one, and the error."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from deadzone.storage.keys import content_key
from deadzone.tasks.models.family import Range
from deadzone.workflows.regression.models import ModelRecipe
from deadzone.workflows.regression.observations import Rows
from deadzone.workflows.validation.tuning import Trial, Trials, Tuning, grid_of


def trial_count(recipe: ModelRecipe, budget: int) -> int:
    """0 for a model that has nothing left to choose."""
    if not recipe.space and not recipe.stops_early:
        return 0
    grid = grid_of(recipe.space)
    return budget if grid is None else min(budget, len(grid))


def tuning_of(name: str, recipe: ModelRecipe, train: Rows, validation: Rows, budget: int) -> Tuning:
    """It is given no test row."""
    space, fold = dict(recipe.space), (train.only(recipe.columns), validation.only(recipe.columns))
    if isinstance(span := space.get("n_neighbors"), Range):
        space["n_neighbors"] = replace(span, high=min(span.high, len(train.y) - 1))
    key = content_key(recipe.key, [rows.key for rows in fold])
    work = Trials([fold], partial(_errors, recipe), _root_mean_square)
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
    return model.predict(held_out.columns) - held_out.y, int(model.best_iteration_) if recipe.stops_early else None


def _root_mean_square(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))
