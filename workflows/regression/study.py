"""A regression study: tune each model, fit it to the training rows, and score it on the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.errors import InputError
from deadzone.storage.exports import write_csv, write_zarr
from deadzone.storage.keys import content_key
from deadzone.storage.runs import RunFolder
from deadzone.tasks.boosting.diagnostics import Neighbourhood
from deadzone.tasks.boosting.neighbours import neighbour_count
from deadzone.workflows.executor import Executor
from deadzone.workflows.mapping.inventory import take_inventory
from deadzone.workflows.mapping.stacking import StackPlan
from deadzone.workflows.mapping.tiles import write_maps
from deadzone.workflows.mapping.transfer import remember_evidence
from deadzone.workflows.predictions import Request
from deadzone.workflows.regression import rasters
from deadzone.workflows.regression.fits import Predictor, predictions_of
from deadzone.workflows.regression.kept import KeptModels
from deadzone.workflows.regression.models import ModelRecipe, pinned_params
from deadzone.workflows.regression.observations import Observations, read_observations
from deadzone.workflows.regression.plots import draw_figures
from deadzone.workflows.regression.prediction import predict_maps, predict_table
from deadzone.workflows.regression.scores import score_models, tuning_history
from deadzone.workflows.regression.settings import USUAL_MODELS, RegressionStudy
from deadzone.workflows.regression.splits import PARTS
from deadzone.workflows.regression.tables import TRUTH, csv_tables, summary
from deadzone.workflows.regression.tuning import TrialSearch, trial_count
from deadzone.workflows.results import Results
from deadzone.workflows.study import read_settings

RESULTS = "results.zarr"  # written last


@dataclass(frozen=True)
class RegressionPlan:
    path: Path
    study: RegressionStudy
    found: Observations  # without the layers
    recipes: dict[str, ModelRecipe]
    neighbourhoods: dict[str, Neighbourhood]
    stack: StackPlan | None

    @property
    def inputs(self) -> Sequence[Path]:
        return [self.study.samples.table, *(self.stack.inputs if self.stack else [])]

    @property
    def fingerprint(self) -> str:
        found, settings = self.found, self.study.model_dump(include={"tuning", "diagnostics", "validation", "split"})
        data = found.rows.key, found.parts.astype(str), found.groups, found.target, found.notes
        models = [(name, recipe.key) for name, recipe in self.recipes.items()]
        return content_key(data, models, settings, self.stack and self.stack.key)

    @property
    def estimators(self) -> list[Any]:
        return []

    @property
    def layers(self) -> list[str]:
        used = dict.fromkeys(name for recipe in self.recipes.values() for name in recipe.columns)
        return [name for name in used if name not in self.found.rows.columns]

    def check(self) -> Results:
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
        return Results({f"Target '{self.found.target}'": split, "Models": models}, notes)

    def run(self, folder: RunFolder, executor: Executor) -> Results:
        if folder.holds(RESULTS, *folder.manifest.outputs):
            return summary(xr.load_dataset(folder.path / RESULTS, engine="zarr"))
        stack = self.stack and self.stack.build(folder, executor, maps=len(self.recipes))
        found = rasters.with_layers(self.found, stack, self.layers) if stack else self.found
        recipes, history = self._tune(found, executor)
        train, notes = found.part("train"), found.notes + (self.stack.remarks if self.stack else [])
        predictors = {name: Predictor.of(recipe, train) for name, recipe in recipes.items()}
        fits = {name: predictor.job(name, found.rows.columns) for name, predictor in predictors.items()}
        executor.run(list(fits.values()), "Fitting")
        predictions = {name: predictions_of(job, executor.journal, len(found.parts)) for name, job in fits.items()}
        dataset = score_models(found, predictions, self.neighbourhoods, self.study.seed).merge(history)
        if self.study.validation.radii:
            dataset = dataset.merge(self._error_by_distance(found, recipes, executor))
        if stack:
            remember_evidence(folder, self.path)
            for name in list(predictors):
                if lacking := rasters.unmapped_features(predictors[name], self.layers):
                    notes.append(f"'{name}' has no map, because no layer gives its feature '{lacking[0]}'.")
                    del predictors[name]
            write_maps(folder, executor, stack, rasters.map_requests(predictors, stack.grid), rasters.BAND)
        dataset.attrs["notes"] = notes
        self._keep(found, recipes, dataset).write(folder, found.rows)
        for name, table in csv_tables(dataset).items():
            with folder.publish(name) as draft:
                write_csv(table, draft)
        draw_figures(dataset, folder)
        with folder.publish(RESULTS) as draft:
            write_zarr(dataset, draft)
        return summary(dataset)

    def _tune(self, found: Observations, executor: Executor) -> tuple[dict[str, ModelRecipe], xr.Dataset]:
        train, validation = found.part("train"), found.part("validation")
        searches = {
            name: TrialSearch.of(name, recipe, train, validation, count)
            for name, recipe in self.recipes.items()
            if (count := trial_count(recipe, self.study.tuning.trials))
        }
        executor.run(list(searches.values()), "Tuning")
        recipes, best = dict(self.recipes), {}
        for name, search in searches.items():
            best[name], recipes[name] = search.best(executor.journal)
        trials = {name: search.trials(executor.journal) for name, search in searches.items()}
        return recipes, tuning_history(list(recipes), trials, best)

    def _keep(self, found: Observations, recipes: dict[str, ModelRecipe], scores: xr.Dataset) -> KeptModels:
        split = self.study.split
        gaps = found.ground.gaps(found.coords[found.parts == "train"], found.coords[found.parts == "test"])
        dates = next((name for name in found.rows.columns if name.casefold() == (split.time or "").casefold()), None)
        usual_gap = float(np.quantile(gaps, 0.99))
        covered = scores["interval_coverage"].sel(split="test").to_series().dropna().to_dict()
        return KeptModels(
            recipes,
            found.part("train"),
            self.layers,
            dates,
            split.date_order,
            usual_gap,
            covered,
            self.study.samples.encoding,
            self.study.samples.negatives,
        )

    def _error_by_distance(
        self, found: Observations, recipes: dict[str, ModelRecipe], executor: Executor
    ) -> xr.Dataset:
        from deadzone.workflows.validation.errors import error_curves

        section = self.study.validation
        curves = error_curves(
            {name: (recipe.estimator(), recipe.select(found.rows.columns)) for name, recipe in recipes.items()},
            found.rows.y,
            found.coords,
            found.ground,
            sorted(set(section.radii or ())),
            executor,
            seed=self.study.seed,
            points=section.points,
            groups=found.groups if section.hold_out_groups else None,
            train=found.parts == "train",
            test=found.parts == "test",
        )
        return curves.drop_vars("route").rename({name: f"distance_{name}" for name in curves.data_vars})


def prepare(path: Path) -> RegressionPlan:
    study = read_settings(path, RegressionStudy)
    stack = StackPlan.of(study.evidence, path) if study.evidence else None
    found = read_observations(study, stack.features if stack else ())
    if stack:
        rasters.check_evidence(found, stack, study.samples.table)
    recipes, neighbourhoods = {}, {}
    for model in study.models or USUAL_MODELS:
        try:
            params = pinned_params(model.type, model.params)
            recipes[model.name] = ModelRecipe(
                model.type, params, found.xy, found.features[model.name], found.crs, study.seed
            )
            _check_model(model.name, recipes[model.name], found)
        except InputError as error:
            raise InputError(f"{path}, model '{model.name}': {error}") from None
    for part in found.scored_parts:
        try:
            coords = found.coords[found.parts == part]
            neighbourhoods[part] = Neighbourhood(coords, found.ground, study.diagnostics.n_neighbors)
        except InputError as error:
            raise InputError(f"{path}, diagnostics of the {part} rows: {error}") from None
    return RegressionPlan(path, study, found, recipes, neighbourhoods, stack)


def predict(folder: RunFolder, request: Request, executor: Executor) -> Results:
    kept, files = KeptModels.read(folder, request.all_rows), take_inventory(request.files)
    predictors, to_map = (
        kept.predictors(request.model),
        request.out and request.out.suffix.lower() in ("", ".tif", ".tiff"),
    )
    if files.rasters or len(files.others) > 1 or (kept.layers and to_map):
        results = predict_maps(folder, kept, predictors, request.files, request.map_path, executor)
    else:
        source = (files.others or request.files)[0] if request.frame is None else request.frame
        results = predict_table(folder, kept, predictors, source, request.out, executor)
    return results | Results(notes=[_fitted_to(kept, request.all_rows)])


def _fitted_to(kept: KeptModels, all_rows: bool) -> str:
    count = len(kept.train.y)
    if all_rows:
        return f"The models were refitted to all {count:,} rows, so the study's test rows can no longer judge them."
    return (
        f"These are the models that were scored, fitted to the {count:,} training rows. To learn from the validation "
        f"and test rows too, add --all-rows (in Python, all_rows=True)."
    )


def _check_model(name: str, recipe: ModelRecipe, found: Observations) -> None:
    if name in ("row", "split", TRUTH, found.target):
        raise InputError("the outputs use this name for something else. Give the model another.")
    neighbour_count(recipe.params.get("n_neighbors"), int(np.sum(found.parts == "train")))
    if trial_count(recipe, 1) and "validation" not in found.scored_parts:
        raise InputError("it is tuned on validation rows, and [split] gives none. Add some, or pin all its params.")
