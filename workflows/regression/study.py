"""A regression study: tune each model, fit it to the training rows, and score it on the others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.errors import InputError
from deadzone.storage.exports import write_zarr
from deadzone.storage.keys import content_key
from deadzone.storage.memory import shown
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import RESULTS, StoredRun
from deadzone.tasks.boosting.diagnostics import NeighbourGraph
from deadzone.tasks.boosting.neighbours import neighbour_count
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.scoring import mappable, values_of, write_maps
from deadzone.workflows.evidence.stacking import StackPlan
from deadzone.workflows.regression import rasters
from deadzone.workflows.regression.findings import assess
from deadzone.workflows.regression.fits import FittedModel
from deadzone.workflows.regression.models import ModelRecipe, pinned_params
from deadzone.workflows.regression.observations import Observations, read_observations
from deadzone.workflows.regression.scores import score_models, tuning_history
from deadzone.workflows.regression.settings import USUAL_MODELS, RegressionStudy
from deadzone.workflows.regression.splits import PARTS
from deadzone.workflows.regression.tables import TRUTH, csv_tables, result_notes
from deadzone.workflows.regression.tuning import after, trial_count, tuning_of
from deadzone.workflows.study.reading import WrittenStudy
from deadzone.workflows.study.sections import Model
from deadzone.workflows.summary import Summary
from deadzone.workflows.validation.errors import error_curves


@dataclass(frozen=True)
class RegressionPlan:
    study: RegressionStudy
    found: Observations  # without the layers
    recipes: dict[str, ModelRecipe]
    neighbourhoods: dict[str, NeighbourGraph]
    stack: StackPlan | None

    @classmethod
    def of(cls, written: WrittenStudy) -> RegressionPlan:
        study, path = written.parse(RegressionStudy), written.path
        for model in study.models:
            with _about(model, path):
                pinned_params(model.type, model.params)
        stack = StackPlan.of(study.evidence, path) if study.evidence else None
        found = read_observations(study, stack.features if stack else ())
        if stack:
            rasters.check_evidence(found, stack, study.samples.table)
        recipes, neighbourhoods = {}, {}
        for model in study.models or USUAL_MODELS:
            with _about(model, path):
                params = pinned_params(model.type, model.params)
                recipes[model.name] = ModelRecipe(
                    model.type, params, found.xy, found.features[model.name], found.crs, study.seed
                )
                _check_model(model.name, recipes[model.name], found)
        for part in found.scored_parts:
            try:
                coords = found.coords[found.parts == part]
                neighbourhoods[part] = NeighbourGraph(coords, found.ruler, study.diagnostics.n_neighbors)
            except InputError as error:
                raise InputError(f"{path}, diagnostics of the {part} rows: {error}") from None
        return cls(study, found, recipes, neighbourhoods, stack)

    @property
    def inputs(self) -> Sequence[Path]:
        return [shown(self.study.samples.table), *(self.stack.inputs if self.stack else [])]

    @property
    def fingerprint(self) -> str:
        found = self.found
        data = found.rows.key, found.parts.astype(str), found.groups, found.target, found.notes
        models = [(name, recipe.key) for name, recipe in self.recipes.items()]
        return content_key(data, models, self.stack and (self.stack.key, self.stack.remarks))

    @property
    def estimators(self) -> list[Any]:
        return []

    @property
    def layers(self) -> list[str]:
        used = dict.fromkeys(name for recipe in self.recipes.values() for name in recipe.columns)
        return [name for name in used if name not in self.found.rows.columns]

    def check(self) -> Summary:
        y, parts = self.found.rows.y, self.found.parts
        split = pd.Series(y).groupby(pd.Categorical(parts, PARTS)).agg(["size", "min", "mean", "max"])
        trials = {name: trial_count(recipe, self.study.tuning.trials) for name, recipe in self.recipes.items()}
        models = pd.DataFrame(
            [(name, recipe.type, len(recipe.features), trials[name]) for name, recipe in self.recipes.items()],
            columns=["model", "type", "features", "trials"],
        )
        notes = [
            *self.found.notes,
            *(self.stack.remarks if self.stack else []),
            f"{sum(trials.values()):,} trials, then one fit of each model.",
        ]
        if radii := self.study.validation.radii:
            points = min(self.study.validation.points, np.sum(parts == "test"))
            notes.append(f"Error against distance takes up to {points * len(radii):,} more fits of each model.")
        split = split.reset_index().set_axis(["split", "rows", "lowest", "mean", "highest"], axis=1)
        return Summary({f"Target '{self.found.target}'": split, "Models": models}, notes)

    def run(self, begun: StoredRun, folder: RunFolder, executor: Executor) -> StoredRun:
        stack = self.stack and self.stack.build(folder, executor, maps=len(self.recipes))
        found = rasters.with_layers(self.found, stack, self.layers) if stack else self.found
        recipes, history = self._tune(found, executor)
        predictors = [FittedModel.of(recipe, found.part("train")).predictor(name) for name, recipe in recipes.items()]
        fits = {predictor.name: predictor.job(found.rows.columns) for predictor in predictors}
        executor.run(list(fits.values()), "Fitting")
        predictions = {name: values_of(job, executor.journal, len(found.parts)) for name, job in fits.items()}
        dataset = score_models(found, predictions, self.neighbourhoods, self.study.seed).merge(history)
        if self.study.validation.radii:
            dataset = dataset.merge(self._error_by_distance(found, recipes, executor))
        folder.write(RESULTS, partial(write_zarr, dataset))
        for name, table in csv_tables(dataset, found.target).items():
            folder.write_csv(name, table)

        run = self._stored(begun, found, recipes)
        if stack:
            mapped, notes = mappable(run, predictors)
            write_maps(
                folder, executor, stack, [each.located(run.axes, run.crs, stack.grid) for each in mapped], rasters.BAND
            )
            run = replace(run, maps=[each.name for each in mapped], notes=run.notes + notes)
        return assess(replace(run, notes=run.notes + result_notes(dataset)), dataset, found.ruler)

    def _tune(self, found: Observations, executor: Executor) -> tuple[dict[str, ModelRecipe], xr.Dataset]:
        train, validation, budget = found.part("train"), found.part("validation"), self.study.tuning.trials
        searches = {
            name: tuning_of(name, recipe, train, validation, budget)
            for name, recipe in self.recipes.items()
            if trial_count(recipe, budget)
        }
        executor.run(list(searches.values()), "Tuning")
        trials = {name: search.trials(executor.journal) for name, search in searches.items()}
        best = {name: search.best(executor.journal) for name, search in searches.items()}
        recipes = self.recipes | {name: after(trials[name][best[name]], self.recipes[name]) for name in searches}
        return recipes, tuning_history(list(recipes), trials, best)

    def _stored(self, begun: StoredRun, found: Observations, recipes: dict[str, ModelRecipe]) -> StoredRun:
        (x, y), rows = found.coords.T, found.rows
        columns = {"x": x, "y": y, "value": rows.y, "part": found.parts, "time": rows.times, "group": found.groups}
        return replace(
            begun,
            seed=self.study.seed,
            crs=found.crs,
            axes=found.xy,
            target=found.target,
            samples=pd.DataFrame({name: values for name, values in columns.items() if values is not None}),
            features=rows.columns,
            layers=self.layers,
            models=[
                {"name": name, "type": each.type, "params": each.params, "features": each.features}
                for name, each in recipes.items()
            ],
            trust={"neighbours": self.neighbourhoods["test"].count},
            notes=found.notes + (self.stack.remarks if self.stack else []),
        )

    def _error_by_distance(
        self, found: Observations, recipes: dict[str, ModelRecipe], executor: Executor
    ) -> xr.Dataset:
        section = self.study.validation
        curves = error_curves(
            {name: (recipe.estimator(), recipe.select(found.rows.columns)) for name, recipe in recipes.items()},
            found.rows.y,
            found.coords,
            found.ruler,
            sorted(set(section.radii or ())),
            executor,
            seed=self.study.seed,
            points=section.points,
            groups=found.groups if section.hold_out_groups else None,
            train=found.parts == "train",
            test=found.parts == "test",
        )
        return curves.drop_vars("route").rename({name: f"distance_{name}" for name in curves.data_vars})


@contextmanager
def _about(model: Model, path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}, model '{model.name}': {error}") from None


def _check_model(name: str, recipe: ModelRecipe, found: Observations) -> None:
    if name in ("row", "split", TRUTH, found.target):
        raise InputError("the outputs use this name for something else. Give the model another.")
    neighbour_count(recipe.params.get("n_neighbors"), int(np.sum(found.parts == "train")))
    if trial_count(recipe, 1) and "validation" not in found.scored_parts:
        raise InputError("it is tuned on validation rows, and [split] gives none. Add some, or pin all its params.")
