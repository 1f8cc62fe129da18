"""A regression study: tune each model, score it on rows that it did not see, and map with all rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.exports import write_zarr
from deadzone.storage.keys import content_key
from deadzone.storage.memory import shown
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import RESULTS, StoredRun
from deadzone.tasks.boosting.calibration import TargetScale
from deadzone.tasks.boosting.diagnostics import NeighbourGraph
from deadzone.tasks.boosting.neighbours import neighbour_count
from deadzone.tasks.models.registry import family_named
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.scoring import mappable
from deadzone.workflows.evidence.settings import APPLICABILITY
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.evidence.stacking import StackPlan
from deadzone.workflows.regression import rasters
from deadzone.workflows.regression.distances import by_dead_zone, by_gap
from deadzone.workflows.regression.findings import assess
from deadzone.workflows.regression.ground import Ground
from deadzone.workflows.regression.held_out import HeldOut, hold_out
from deadzone.workflows.regression.holdouts import FINAL, USUAL_FOLDS, Design, team_count
from deadzone.workflows.regression.maps import add_applicability, add_responses, write_maps
from deadzone.workflows.regression.models import ModelRecipe, pinned_params
from deadzone.workflows.regression.observations import Observations, read_observations
from deadzone.workflows.regression.prediction import FittedRegressors
from deadzone.workflows.regression.scores import score_models
from deadzone.workflows.regression.settings import USUAL_MODELS, RegressionStudy
from deadzone.workflows.regression.splits import PARTS
from deadzone.workflows.regression.tables import TRUTH, csv_tables, result_notes
from deadzone.workflows.regression.tuning import trial_count, tune_models, usual_trials
from deadzone.workflows.study.reading import WrittenStudy
from deadzone.workflows.study.sections import Model
from deadzone.workflows.summary import Summary
from deadzone.workflows.wording import listed


@dataclass(frozen=True)
class RegressionPlan:
    study: RegressionStudy
    found: Observations  # without the layers
    recipes: dict[str, ModelRecipe]
    stack: StackPlan | None
    ground: Ground | None  # if the study names it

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
        recipes, scale = {}, TargetScale.of(found.rows.y[found.trainable], study.samples.transform)
        if found.rows.y.min() < 0:  # in rows that do not train
            scale = TargetScale()
        for model in study.models or USUAL_MODELS:
            with _about(model, path):
                own = (
                    replace(scale, log_shift=None) if family_named(model.type, regression=True).handles_skew else scale
                )
                params, features = pinned_params(model.type, model.params), found.features[model.name]
                recipes[model.name] = ModelRecipe(
                    model.type, params, found.xy, features, found.crs, study.seed, own, study.standardize
                )
                _check_model(model.name, recipes[model.name], found, study.split.is_fixed)
        for part in found.scored_parts:
            try:
                NeighbourGraph(found.coords[found.parts == part], found.ruler, study.diagnostics.n_neighbors)
            except InputError as error:
                raise InputError(f"{path}, diagnostics of the {part} rows: {error}") from None
        if not study.split.is_fixed and (units := found.units.max() + 1) < (study.split.folds or 2):
            raise InputError(
                f"{path}: {units} rows or groups are too few for the folds. Give fewer `folds`, or no `group`."
            )
        return cls(study, found, recipes, stack, Ground.read(study.split.ground, found) if study.split.ground else None)

    @property
    def inputs(self) -> Sequence[Path]:
        ground = [shown(self.study.split.ground.path)] if self.study.split.ground else []
        return [shown(self.study.samples.table), *ground, *(self.stack.inputs if self.stack else [])]

    @property
    def fingerprint(self) -> str:
        found = self.found
        data = (
            found.rows.key,
            found.parts.astype(str),
            found.groups,
            found.target,
            found.notes,
            self.ground and self.ground.coords,
        )
        models = [(name, recipe.key) for name, recipe in self.recipes.items()]
        return content_key(data, models, self.stack and (self.stack.key, self.stack.remarks))

    @property
    def estimators(self) -> list[Any]:
        return [recipe.estimator() for recipe in self.recipes.values() if not recipe.family.takes_coords]

    @property
    def layers(self) -> list[str]:
        used = dict.fromkeys(name for recipe in self.recipes.values() for name in recipe.columns)
        return [name for name in used if name not in self.found.rows.columns]

    @property
    def trials(self) -> int:
        return self.study.tuning.trials or usual_trials(len(self.found.parts), self.study.split.is_fixed)

    @property
    def folds(self) -> int:
        return self.study.split.folds or min(USUAL_FOLDS, int(self.found.units.max()) + 1)

    @property
    def notes(self) -> list[str]:
        notes = self.found.notes + (self.stack.remarks if self.stack else [])
        if logged := [name for name, recipe in self.recipes.items() if recipe.scale.log_shift is not None]:
            notes.append(
                f"The logarithm of '{self.found.target}' is what {listed(logged)} learn, and their predictions are "
                'corrected for its bias. To prevent that, set transform = "none" in [samples].'
            )
        return notes

    def check(self) -> Summary:
        y, parts, is_fixed = self.found.rows.y, self.found.parts, self.study.split.is_fixed
        by_part = pd.Categorical(parts, PARTS) if is_fixed else pd.Categorical(["all"] * len(y))
        split = pd.Series(y).groupby(by_part).agg(["size", "min", "mean", "max"])
        trials = {name: trial_count(recipe, self.trials) for name, recipe in self.recipes.items()}
        models = pd.DataFrame(
            [(name, recipe.type, len(recipe.features), trials[name]) for name, recipe in self.recipes.items()],
            columns=["model", "type", "features", "trials"],
        )
        work = f"{sum(trials.values()):,} trials, then one fit of each model."
        if not is_fixed:
            work = f"Every row is held out once, in {self.folds} folds that match the ground to be predicted."
            if count := sum(trials.values()):
                searches = team_count(len(y), self.folds) + 1
                work += f" Before that come {searches * count:,} trials, in {searches} searches."
        notes = [*self.notes, work]
        if radii := self.study.validation.radii:
            points = min(self.study.validation.points, np.sum(parts == "test"))
            notes.append(f"Error against distance takes up to {points * len(radii):,} more fits of each model.")
        split = split.reset_index().set_axis(["split", "rows", "lowest", "mean", "highest"], axis=1)
        return Summary({f"Target '{self.found.target}'": split, "Models": models}, notes)

    def run(self, begun: StoredRun, folder: RunFolder, executor: Executor) -> StoredRun:
        study, stack = self.study, self.stack and self.stack.build(folder, executor, maps=3 * len(self.recipes))
        found = rasters.with_layers(self.found, stack, self.layers) if stack else self.found
        ground = self.ground or (Ground.of_stack(stack, found) if stack else Ground.spanned(found))
        design = self._design(found, ground)
        recipes, history = tune_models(found, design, self.recipes, self.trials, executor)
        held_out = hold_out(found, design, recipes, executor)
        finished = {name: each.finished(found, design) for name, each in held_out.items()}
        dataset = score_models(found, finished, study.diagnostics.n_neighbors, study.seed).merge(history)
        if study.validation.radii:
            dataset = dataset.merge(by_dead_zone(found, design, recipes, held_out, study, executor))
        elif design.fold is not None:
            dataset = dataset.merge(by_gap(finished))
        if design.fold is not None:
            dataset = dataset.assign_coords(fold=("row", design.fold))
        folder.write(RESULTS, partial(write_zarr, dataset))
        for name, table in csv_tables(dataset, found.target).items():
            folder.write_csv(name, table)

        run = self._stored(begun, found, design, recipes, held_out)
        notes = [*self.notes, *found.notes[len(self.found.notes) :], *result_notes(dataset)]
        run = replace(run, trust={"neighbours": dataset.attrs["n_neighbors"]}, notes=notes)
        gaps = next(iter(finished.values())).query("kind == 'test'")["gap"].to_numpy()
        return assess(_mapped(run, stack, folder, executor) if stack else run, dataset, found, gaps, ground)

    def _design(self, found: Observations, ground: Ground) -> Design:
        if self.study.split.is_fixed:
            return Design.of_split(found, self.study.seed, with_map=self.stack is not None)
        tuned = any(trial_count(recipe, 1) for recipe in self.recipes.values())
        return Design.of_folds(found, found.ruler.points(ground.coords), self.folds, self.study.seed, tuned)

    def _stored(
        self,
        begun: StoredRun,
        found: Observations,
        design: Design,
        recipes: dict[str, dict[int, ModelRecipe]],
        held_out: dict[str, HeldOut],
    ) -> StoredRun:
        (x, y), rows = found.coords.T, found.rows
        columns = {"x": x, "y": y, "value": rows.y, "part": found.parts, "time": rows.times}
        columns |= {"group": found.groups, "fold": design.fold}
        models = [
            {"name": name, "calibration": asdict(held_out[name].calibration())}
            | {key: asdict(each[FINAL])[key] for key in ("type", "params", "features", "scale")}
            for name, each in recipes.items()
        ]
        return replace(
            begun,
            seed=self.study.seed,
            crs=found.crs,
            axes=found.xy,
            target=found.target,
            samples=pd.DataFrame({name: values for name, values in columns.items() if values is not None}),
            features=rows.columns,
            layers=self.layers,
            models=models,
        )


def _mapped(run: StoredRun, stack: Stack, folder: RunFolder, executor: Executor) -> StoredRun:
    predictors, notes = mappable(run, FittedRegressors.of(run, all_rows=True).predictors)
    run = replace(run, notes=run.notes + notes)
    if not (located := [each.located(run.axes, run.crs, stack.grid) for each in predictors]):
        return run
    run = add_responses(write_maps(run, located, stack, folder, executor), located, stack, folder, executor)
    return add_applicability(run, run, lambda predictor: predictor, stack, folder, executor)


@contextmanager
def _about(model: Model, path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}, model '{model.name}': {error}") from None


def _check_model(name: str, recipe: ModelRecipe, found: Observations, is_fixed: bool) -> None:
    if name in ("row", "split", "fold", TRUTH, found.target) or name.casefold() == APPLICABILITY:
        raise InputError("the outputs use this name for something else. Give the model another.")
    if recipe.family.takes_coords:
        neighbour_count(recipe.params.get("n_neighbors"), int(found.trainable.sum()))
    if is_fixed and trial_count(recipe, 1) and "validation" not in found.scored_parts:
        raise InputError("it is tuned on validation rows, and [split] gives none. Add some, or pin all its params.")
