"""Spatial cross-validation of estimators on arrays."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.base import clone

from deadzone.deploy.choice import choose_workers
from deadzone.errors import InputError, suggestion
from deadzone.tasks.geodesy import Ground, as_coordinates, look_like_degrees
from deadzone.tasks.learners.catalogue import check_estimator
from deadzone.tasks.learners.scoring import settings_named
from deadzone.tasks.validation.arguments import as_groups, as_labels, as_radii, check_lengths, is_regression
from deadzone.tasks.validation.search import Search
from deadzone.workflows.executor import Executor
from deadzone.workflows.progress import screen_reporter
from deadzone.workflows.validation.analyses import Analyses
from deadzone.workflows.validation.auc import FOLDS_OF_SCHEME, AucPlan, Contender
from deadzone.workflows.validation.errors import POINTS, error_curves

if TYPE_CHECKING:
    from distributed import Client


def evaluate(
    models: Any,
    X: Any,
    y: ArrayLike,
    coords: ArrayLike,
    radii: ArrayLike = (0,),
    *,
    scheme: str | None = None,
    pairs: int = 50_000,
    folds: int = 10,
    points: int = POINTS,
    groups: ArrayLike | None = None,
    hold_out_groups: bool = True,
    positive: Any = None,
    crs: Any = None,
    confidence: float | None = 0.95,
    compare: bool = False,
    control: bool = False,
    importance: bool = False,
    seed: int = 0,
    client: Client | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """How well do these models predict ground that is at least each radius away from all their training data?

    `models` is a scikit-learn estimator, or a dict of them by name. `X` is used as given. `coords` has
    the columns x and y: in `crs`, with radii in metres, or else planar and in the unit of the radii.
    GeoPandas points bring their own CRS.

    With two classes in `y`, the result has `auc`, `pairs_scored`, `pairs_skipped` and `train_rows` by `model`
    and `radius`. The `scheme` is "lpo" (the default, on at most `pairs` pairs), "loo", "kfold-pooled" or
    "kfold-averaged" (with `folds` folds). With a numeric target it has `rmse` and `mae`, from `points` rows.
    The coordinate `route` says which models took a fast path, and `attrs["notes"]` why folds were skipped.

    Leave-pair-out AUCs get the interval `ci_low` to `ci_high`, unless `confidence` is None. `compare` adds
    paired differences between the models, `control` the AUC with as many rows removed at random, and
    `importance` the AUC lost without each column. A model that is a `Search` is tuned inside the folds.

    The work is done in this process, unless a Dask `client` is given.
    """
    named = dict(models) if isinstance(models, Mapping) else {type(models).__name__: models}
    features, distances = _as_features(X), as_radii(radii)
    xy, crs = _places(coords, crs, distances)
    check_lengths(X=features, y=y, coords=xy, groups=groups)
    _check_counts(pairs=(pairs, 1), folds=(folds, 2), points=(points, 1), seed=(seed, 0), models=(len(named), 1))
    regression = is_regression(y)
    schemes = ["loo"] if regression else list(FOLDS_OF_SCHEME)
    candidates = {name: _candidates(name, model, regression) for name, model in named.items()}
    if confidence is not None and not 0 < confidence < 1:
        raise InputError(f"confidence is {confidence}. Give a share such as 0.95, or None.")
    if (compare or control or importance) and (regression or scheme not in (None, "lpo")):
        raise InputError('compare, control and importance need two classes and scheme="lpo". Leave them out.')
    if scheme is not None and scheme not in schemes:
        raise InputError(f"'{scheme}' is not a scheme for this y. {suggestion(str(scheme), schemes)}")
    ground, codes = Ground.at(xy, crs), as_groups(groups)
    connect = None if client is None else choose_workers(client=client)
    with Executor(None, connect, [screen_reporter()] * progress) as executor:
        if regression:
            if not np.isfinite(targets := np.asarray(y, dtype=float)).all() or targets.ndim != 1:
                raise InputError("y has missing values, or several columns. Give one number a sample.")
            chosen = {name: (estimator, features) for name, estimator in named.items()}
            held = codes if hold_out_groups else None
            return error_curves(chosen, targets, xy, ground, distances, executor, seed=seed, points=points, groups=held)
        labels, classes = as_labels(y, positive)
        layers = {str(name): [at] for at, name in enumerate(getattr(features, "columns", range(features.shape[1])))}
        contenders = {
            name: Contender({key: _weighted_by_code(each, classes) for key, each in options.items()}, features, layers)
            for name, options in candidates.items()
        }
        plan = AucPlan(
            contenders, labels, xy, ground, codes, distances, [scheme or "lpo"], pairs, folds, hold_out_groups, seed
        )
        analyses = Analyses(plan, confidence, compare, control, importance)
        executor.run(analyses.jobs, "Validation")
        dataset = analyses.collect(executor.journal)
    return dataset.isel(scheme=0, drop=True).assign_attrs(scheme=plan.schemes[0], notes=plan.notes(dataset))


def _candidates(name: str, model: Any, regression: bool) -> dict[str, Any]:
    try:
        if regression and isinstance(model, Search):
            raise InputError("a Search needs two classes in y. Give an estimator.")
        candidates = model.candidates() if isinstance(model, Search) else {"": model}
        for estimator in candidates.values():
            check_estimator(estimator, classes=not regression)
    except InputError as error:
        raise InputError(f"Model '{name}': {error}") from None
    return candidates


def _places(coords: Any, crs: Any, radii: list[float]) -> tuple[np.ndarray, Any]:
    if hasattr(coords, "get_coordinates"):
        if not (coords.geom_type == "Point").all():
            raise InputError("coords holds shapes that are not single points. Give each sample one point.")
        return as_coordinates(coords.get_coordinates()), coords.crs if crs is None else crs
    xy, named = as_coordinates(coords), str(getattr(coords, "columns", [""])[0]).casefold().startswith(("lon", "lng"))
    if crs is None and named and look_like_degrees(xy) and radii[-1] > np.linalg.norm(np.ptp(xy, axis=0)):
        raise InputError(
            f'coords are degrees, and a radius of {radii[-1]:g} covers them all. For metres, add crs="EPSG:4326".'
        )
    return xy, crs


def _as_features(X: Any) -> Any:
    features = X if hasattr(X, "iloc") else np.asarray(X)
    if features.ndim != 2 or 0 in features.shape:
        raise InputError(f"X has shape {features.shape}. Give a dense table: a row a sample, a column a feature.")
    return features


def _check_counts(**counts: tuple[Any, int]) -> None:
    for name, (count, least) in counts.items():
        if not isinstance(count, Integral) or count < least:
            raise InputError(f"{name}: got {count!r}. Give {least} or more, as a whole number.")


def _weighted_by_code(estimator: Any, classes: tuple[Any, Any]) -> Any:
    """Folds see the classes as 0 and 1, so weights that name the user's own labels are renamed."""
    renamed = {}
    for key, weights in settings_named(estimator, "class_weight").items():
        if isinstance(weights, dict):
            if unknown := weights.keys() - set(classes):
                raise InputError(f"class_weight names {unknown.pop()!r}, but y holds {classes}. Name those.")
            renamed[key] = {code: weights.get(name, 1) for code, name in enumerate(classes)}
    return clone(estimator).set_params(**renamed) if renamed else estimator
