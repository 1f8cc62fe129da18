"""A study's classifiers, each with the features that it sees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from deadzone.errors import InputError, suggestion
from deadzone.storage.keys import content_key
from deadzone.tasks.decisions.radii import default_radii
from deadzone.tasks.encoding import Encoding
from deadzone.tasks.learners.scoring import seeded
from deadzone.tasks.models.blend import Blend
from deadzone.tasks.models.building import build_estimator, check_estimator
from deadzone.tasks.models.family import Family
from deadzone.tasks.models.nearest_deposit import NearestDeposit
from deadzone.tasks.models.registry import family_named
from deadzone.tasks.models.routes import choose_route, encoding_for
from deadzone.tasks.validation.leaks import gives_label_away
from deadzone.tasks.validation.search import combinations, describe, inner_wins
from deadzone.tasks.validation.zones import Sites
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.study.samples import LabelledSamples
from deadzone.workflows.study.sections import Model, Study
from deadzone.workflows.validation.auc import FoldModel
from deadzone.workflows.validation.tuning import Trials, Tuning
from deadzone.workflows.wording import length

DEFAULT_MODELS = (Model(name="ensemble", type="ensemble"), Model(name="logistic", type="logistic"))
BASELINES = ("coordinates", "nearest-deposit")
SLIGHT_RADIUS = 0.02  # of the usual distance to a deposit


@dataclass(frozen=True)
class StudyModel:
    settings: Model  # with its features
    candidates: dict[str, Any]  # unfitted and seeded; several, where params list values to search
    encoding: Encoding
    chosen: int = 0

    @property
    def estimator(self) -> Any:
        """The one to fit to all samples."""
        return list(self.candidates.values())[self.chosen]

    @property
    def family(self) -> Family:
        return family_named(self.settings.type)

    @property
    def as_stored(self) -> dict[str, Any]:
        chosen = combinations(_grid(self.settings))[self.chosen]
        return self.settings.model_dump() | {"params": self.settings.params | {name: [chosen[name]] for name in chosen}}


def ready_maps(study: Study) -> list[str]:
    """The features that are a model's score as they are, and so no default feature of the others."""
    return [name for model in study.models if not family_named(model.type).learns for name in model.features or ()]


def check_models(study: Study, path: Path) -> None:
    """Check types and params, which needs no samples."""
    for model in study.models:
        _candidates(model, study, path)


def study_models(samples: LabelledSamples, study: Study, path: Path) -> dict[str, StudyModel]:
    models = {}
    asked = study.models or DEFAULT_MODELS
    for model in (model for model in asked if not model.members):
        names = model.features or list(samples.features)
        place = f"{path}, model '{model.name}'"
        for name in names:
            if name not in samples.columns:
                raise InputError(f"{place}: there is no feature '{name}'. {suggestion(name, samples.columns)}")
        if not names:
            raise InputError(f"{place} has no features. Add columns of evidence to {samples.source}.")
        features = samples.columns[list(dict.fromkeys(names))]
        candidates = _candidates(model, study, path)
        encoding = encoding_for(next(iter(candidates.values())), features, samples.standardize)
        if not family_named(model.type).learns and (len(names) != 1 or encoding.categories):
            raise InputError(f'{place}: name the one numeric layer that is its score, as in features = ["expert"].')
        settings = model.model_copy(update={"features": list(encoding.names)})
        models[model.name] = StudyModel(settings, candidates, encoding)
    return {model.name: models.get(model.name) or _blend(model, models, samples, path) for model in asked}


def _blend(model: Model, others: dict[str, StudyModel], samples: LabelledSamples, path: Path) -> StudyModel:
    members = {name: others[name] for name in model.members or ()}
    for name, member in members.items():
        place = f"{path}, model '{model.name}': its member '{name}'"
        if len(member.candidates) > 1:
            raise InputError(f"{place} has a list of values to search. Give it one value of each.")
        if not member.family.learns and not samples.columns[member.encoding.names[0]].between(0, 1).all():
            raise InputError(f'{place} is a layer that does not lie between 0 and 1. Pass it through op = "fuzzy".')
    blend = Blend([(member.estimator, list(member.encoding.names)) for member in members.values()], samples.standardize)
    features = samples.columns[list(dict.fromkeys(name for _, names in blend.members for name in names))]
    return StudyModel(model, {"": blend}, encoding_for(blend, features, samples.standardize))


def tuned(
    models: dict[str, StudyModel], samples: LabelledSamples, study: Study, executor: Executor
) -> dict[str, StudyModel]:
    """Each with the settings that the folds' own search chooses on all samples, at the middle radius."""
    if not (searched := {name: model for name, model in models.items() if len(model.candidates) > 1}):
        return models
    radii, groups = study_radii(samples, study), samples.groups if study.validation.hold_out_groups else None
    fold, jobs = (Sites.of(samples.coords, samples.ruler, groups), radii[len(radii) // 2]), {}
    for name, model in searched.items():
        X, candidates = model.encoding.matrix(samples.columns), list(model.candidates.values())
        work = Trials([fold], partial(_losses, candidates, X, samples.labels, study.seed), np.sum)
        key = content_key(candidates, X, samples.labels, samples.coords, groups, fold[1])
        jobs[name] = Tuning.of(
            name, key, work, {"candidate": tuple(range(len(candidates)))}, len(candidates), {}, study.seed
        )
    executor.run(list(jobs.values()), "Tuning")
    return models | {name: replace(models[name], chosen=job.best(executor.journal)) for name, job in jobs.items()}


def study_radii(samples: LabelledSamples, study: Study) -> list[float]:
    if study.validation.radii:
        return sorted(set(study.validation.radii))
    evidence = samples.columns[list(samples.features)].select_dtypes("number").to_numpy(float)
    return default_radii(samples.coords, samples.ruler, samples.labels, evidence)


def check_radii(samples: LabelledSamples, study: Study) -> list[str]:
    """A remark on radii that seem to be meant as kilometres."""
    largest = max(study.validation.radii or [0])
    usual = np.median(samples.ruler.gaps(samples.coords[samples.labels], samples.coords[~samples.labels]))
    if not 0 < largest < SLIGHT_RADIUS * usual:
        return []
    return [
        f"The largest radius is {length(largest, True)}, and half of the negatives lie over {length(usual)} from a "
        f'deposit. Plain numbers are metres: for kilometres, write "{largest:g} km".'
    ]


def baselines(samples: LabelledSamples) -> dict[str, FoldModel]:
    """What location alone earns: the share of deposits among the nearest samples, and closeness to a deposit."""
    # The paper found that kNN needs many neighbours when deposits are rare.
    knn = build_estimator("knn", {"n_neighbors": int(np.clip(len(samples.labels) // 10, 1, 250))})
    points = samples.ruler.points(samples.coords)
    return {name: FoldModel({"": each}, points) for name, each in zip(BASELINES, (knn, NearestDeposit()), strict=True)}


def check_leaks(samples: LabelledSamples, study: Study, models: dict[str, StudyModel]) -> list[str]:
    """Refuse a feature that gives the label away. One that the study names on purpose only earns a remark."""
    named = {name for model in study.models for name in model.features or ()}
    named.update((study.samples and study.samples.features) or ())
    remarks = []
    for name in dict.fromkeys(name for model in models.values() for name in model.encoding.names):
        column = samples.columns[name]
        if gives_label_away(column, samples.labels):
            remark = (
                f"{samples.source}: '{name}' alone separates the two classes. An identifier, the label under "
                "another name or a distance to the known deposits does that, and gives an AUC of 1 that means nothing."
            )
            if name not in named or column.nunique() == 2:
                raise InputError(f"{remark} Leave it out of the features.")
            remarks.append(remark)
    return remarks


def _grid(model: Model) -> dict[str, list[Any]]:
    return {name: values for name, values in model.params.items() if isinstance(values, list) and name != "steps"}


def _candidates(model: Model, study: Study, path: Path) -> dict[str, Any]:
    candidates = {}
    try:
        for settings in combinations(_grid(model)):
            estimator = build_estimator(model.type, model.params | settings)
            check_estimator(estimator, classes=True)
            candidates[describe(settings)] = seeded(estimator, study.seed)
    except InputError as error:
        raise InputError(f"{path}, model '{model.name}': {error}") from None
    return candidates


def _losses(
    candidates: list[Any],
    X: np.ndarray,
    labels: np.ndarray,
    seed: int,
    params: dict[str, Any],
    fold: tuple[Sites, float],
) -> tuple[np.ndarray, None]:
    return -inner_wins([choose_route(candidates[params["candidate"]], X, labels, seed)], *fold), None
