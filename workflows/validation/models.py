"""A study's classifiers, each with the features that it sees."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from deadzone.errors import InputError, suggestion
from deadzone.tasks.encoding import Encoding
from deadzone.tasks.learners.catalogue import build_estimator, check_estimator
from deadzone.tasks.learners.scoring import settings_named
from deadzone.tasks.validation.leaks import gives_label_away
from deadzone.workflows.samples import LabelledSamples
from deadzone.workflows.study import Model, Study


@dataclass(frozen=True)
class StudyModel:
    estimator: Any  # unfitted, and seeded
    encoding: Encoding


def check_models(study: Study, path: Path) -> None:
    """Check types and params, which needs no samples."""
    for model in study.models:
        _estimator(model, study, path)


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
        models[model.name] = StudyModel(_estimator(model, study, path), encoding)
    return models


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
                raise InputError(f"{remark} Leave it out of `features`.")
            remarks.append(remark)
    return remarks


def _estimator(model: Model, study: Study, path: Path) -> Any:
    try:
        estimator = build_estimator(model.type, model.params)
        check_estimator(estimator, classes=True)
    except InputError as error:
        raise InputError(f"{path}, model '{model.name}': {error}") from None
    unseeded = [key for key, state in settings_named(estimator, "random_state").items() if state is None]
    return estimator.set_params(**dict.fromkeys(unseeded, study.seed))


def _default_models(rows: int) -> list[Model]:
    """The paper found that kNN needs many neighbours when deposits are rare."""
    neighbours = int(np.clip(rows // 10, 1, 250))
    return [
        Model(name="ridge", type="ridge"),
        Model(name="logistic", type="logistic"),
        Model(name="knn", type="knn", params={"n_neighbors": neighbours}),
        Model(name="forest", type="forest"),
    ]
