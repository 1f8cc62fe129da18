"""A study's classifiers, each with the features that it sees."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from deadzone.errors import InputError, suggestion
from deadzone.tasks.decisions.radii import default_radii
from deadzone.tasks.encoding import Encoding
from deadzone.tasks.learners.catalogue import build_estimator, check_estimator
from deadzone.tasks.learners.routes import choose_route
from deadzone.tasks.learners.scoring import seeded
from deadzone.tasks.validation.leaks import gives_label_away
from deadzone.tasks.validation.search import best_candidate, combinations, describe
from deadzone.tasks.validation.zones import Sites
from deadzone.workflows.samples import LabelledSamples
from deadzone.workflows.study import Model, Study
from deadzone.workflows.validation.auc import Contender
from deadzone.workflows.wording import length

SLIGHT_RADIUS = 0.02  # of the usual distance to a deposit


@dataclass(frozen=True)
class StudyModel:
    candidates: dict[str, Any]  # unfitted and seeded; several, where params list values to search
    encoding: Encoding
    choose: Callable[[], int] = int

    @cached_property
    def estimator(self) -> Any:
        """The one to fit to all samples."""
        return list(self.candidates.values())[self.choose() if len(self.candidates) > 1 else 0]


def check_models(study: Study, path: Path) -> None:
    """Check types and params, which needs no samples."""
    for model in study.models:
        _candidates(model, study, path)


def study_models(samples: LabelledSamples, study: Study, path: Path) -> dict[str, StudyModel]:
    models = {}
    for model in study.models or _default_models(len(samples.labels)):
        names = model.features or list(samples.features)
        place = f"{path}, model '{model.name}'"
        for name in names:
            if name not in samples.columns:
                raise InputError(f"{place}: there is no feature '{name}'. {suggestion(name, samples.columns)}")
        if not names:
            raise InputError(f"{place} has no features. Add columns of evidence to {samples.source}.")
        features = samples.columns[list(dict.fromkeys(names))]
        encoding = Encoding.of(features, samples.standardize and model.type != "layer")
        if model.type == "layer" and (len(names) != 1 or encoding.categories):
            raise InputError(f'{place}: name the one numeric layer that is its score, as in features = ["expert"].')
        candidates = _candidates(model, study, path)
        models[model.name] = StudyModel(candidates, encoding, partial(_best, candidates, encoding, samples, study))
    return models


def study_radii(samples: LabelledSamples, study: Study) -> list[float]:
    if study.validation.radii:
        return sorted(set(study.validation.radii))
    evidence = samples.columns[list(samples.features)].select_dtypes("number").to_numpy(float)
    return default_radii(samples.coords, samples.ground, samples.labels, evidence)


def check_radii(samples: LabelledSamples, study: Study) -> list[str]:
    """A remark on radii that seem to be meant as kilometres."""
    largest = max(study.validation.radii or [0])
    usual = np.median(samples.ground.gaps(samples.coords[samples.labels], samples.coords[~samples.labels]))
    if not 0 < largest < SLIGHT_RADIUS * usual:
        return []
    return [
        f"The largest radius is {length(largest, True)}, and half of the negatives lie over {length(usual)} from a "
        f'deposit. Plain numbers are metres: for kilometres, write "{largest:g} km".'
    ]


def coordinates_only(samples: LabelledSamples) -> Contender:
    """What location alone earns: the share of deposits among the nearest samples."""
    estimator = build_estimator("knn", {"n_neighbors": _neighbours(len(samples.labels))})
    return Contender({"": estimator}, samples.ground.points(samples.coords))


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


def _candidates(model: Model, study: Study, path: Path) -> dict[str, Any]:
    grid = {name: values for name, values in model.params.items() if isinstance(values, list) and name != "steps"}
    candidates = {}
    try:
        for settings in combinations(grid):
            estimator = build_estimator(model.type, model.params | settings)
            check_estimator(estimator, classes=True)
            candidates[describe(settings)] = seeded(estimator, study.seed)
    except InputError as error:
        raise InputError(f"{path}, model '{model.name}': {error}") from None
    return candidates


def _best(candidates: dict[str, Any], encoding: Encoding, samples: LabelledSamples, study: Study) -> int:
    """The folds' own search, on all samples and at the middle radius."""
    X, radii = encoding.matrix(samples.columns), study_radii(samples, study)
    routes = [choose_route(estimator, X, samples.labels, study.seed) for estimator in candidates.values()]
    sites = Sites.of(samples.coords, samples.ground, samples.groups if study.validation.hold_out_groups else None)
    return best_candidate(routes, sites, radii[len(radii) // 2])


def _neighbours(rows: int) -> int:
    """The paper found that kNN needs many neighbours when deposits are rare."""
    return int(np.clip(rows // 10, 1, 250))


def _default_models(rows: int) -> list[Model]:
    return [
        Model(name="ridge", type="ridge"),
        Model(name="logistic", type="logistic"),
        Model(name="knn", type="knn", params={"n_neighbors": _neighbours(rows)}),
        Model(name="forest", type="forest"),
    ]
