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
from deadzone.tasks.geodesy import Ruler, look_like_degrees, places
from deadzone.tasks.learners.scoring import settings_named
from deadzone.tasks.models.building import check_estimator
from deadzone.tasks.validation.arguments import as_groups, as_labels, as_radii, as_targets, check_lengths, is_regression
from deadzone.tasks.validation.search import Search
from deadzone.tasks.validation.zones import Sites
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.engine.progress import screen_reporters
from deadzone.workflows.validation.analyses import Analyses
from deadzone.workflows.validation.auc import FOLDS_OF_SCHEME, AucPlan, FoldModel
from deadzone.workflows.validation.error_analyses import ErrorAnalyses
from deadzone.workflows.validation.errors import POINTS, ErrorPlan

if TYPE_CHECKING:
    from distributed import Client

SMALL_TABLE = 1000  # rows, up to which a regression at radius 0 is exact leave-one-out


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

    Parameters
    ----------
    models : estimator, Search, or a dict of them by name
        Any of scikit-learn's kind. A `Search` is tuned inside the folds.
    X : array or DataFrame
        The features, used as given.
    y : array
        Two classes, or numbers for regression.
    coords : array of shape (n, 2), or GeoPandas points
        x and y of each row. Points bring their own CRS.
    radii : list of float or str
        Of the dead zones, such as `[0, "5 km"]`.
    scheme : {"lpo", "loo", "kfold-pooled", "kfold-averaged"}, optional
        By default leave-pair-out, and leave-one-out for regression.
    pairs, folds, points : int
        The most pairs; the k of k-fold; the rows that a regression holds out.
    groups : array, optional
        The deposit of each row.
    hold_out_groups : bool
        Whether a test row's whole group leaves the training set.
    positive : optional
        The positive class, unless the labels are 0/1, −1/1, true/false or yes/no.
    crs : optional
        Anything that pyproj takes. With one, lengths are metres on the ground; without, they are in the coordinates'
        unit.
    confidence : float or None
        Of the intervals of leave-pair-out AUCs, and of RMSEs.
    compare, control, importance : bool
        Add paired differences between the models; the AUC with as many rows removed at random; the AUC lost, or the
        RMSE gained, without each column.
    seed : int
        Of everything that is random.
    client : dask.distributed.Client, optional
        Without one, the work is done in this process.
    progress : bool
        Whether to show it.

    Returns
    -------
    xarray.Dataset
        By `model` and `radius`: `auc`, `ci_low`, `ci_high`, `pairs_scored`, `pairs_skipped` and `train_rows`; or
        `rmse`, `rmse_low`, `rmse_high` and `mae`, with the number of `fits` that the points shared. The coordinate
        `route` names each model's path, and `attrs["notes"]` says why folds were skipped.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> y = X.sum(axis=1) + random.normal(0, 0.5, 200) > 1
    >>> from sklearn.linear_model import RidgeClassifier
    >>> result = deadzone.evaluate(RidgeClassifier(), X, y, coords, radii=[0, "5 km"])
    >>> bool(result["auc"].min() > 0.8)
    True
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
    if regression and control:
        raise InputError("control needs two classes in y. Leave it out.")
    if (compare or control or importance) and not regression and scheme not in (None, "lpo"):
        raise InputError('compare, control and importance need scheme="lpo". Leave them out.')
    if scheme is not None and scheme not in schemes:
        raise InputError(f"'{scheme}' is not a scheme for this y. {suggestion(str(scheme), schemes)}")
    ruler, codes = Ruler.at(xy, crs), as_groups(groups)
    connect = None if client is None else choose_workers(client=client)
    with Executor(None, connect, screen_reporters(progress)) as executor:
        if regression:
            rows = np.random.default_rng(seed).permutation(len(xy))[:points]
            sites = Sites.of(xy, ruler, codes if hold_out_groups else None)
            errors = ErrorPlan.of(rows, sites, distances, seed, exact=len(xy) <= SMALL_TABLE)
            return ErrorAnalyses(errors, candidates, features, as_targets(y), confidence).run(
                executor, compare, importance
            )
        labels, classes = as_labels(y, positive)
        layers = {str(name): [at] for at, name in enumerate(getattr(features, "columns", range(features.shape[1])))}
        contenders = {
            name: FoldModel({key: _weighted_by_code(each, classes) for key, each in options.items()}, features, layers)
            for name, options in candidates.items()
        }
        plan = AucPlan(
            contenders, labels, xy, ruler, codes, distances, [scheme or "lpo"], pairs, folds, hold_out_groups, seed
        )
        analyses = Analyses(plan, confidence, compare, control, importance)
        executor.run(analyses.jobs, "Validation")
        dataset = analyses.collect(executor.journal)
    return dataset.isel(scheme=0, drop=True).assign_attrs(scheme=plan.schemes[0], notes=plan.notes(dataset))


def _candidates(name: str, model: Any, regression: bool) -> dict[str, Any]:
    try:
        candidates = model.candidates() if isinstance(model, Search) else {"": model}
        for estimator in candidates.values():
            check_estimator(estimator, classes=not regression)
    except InputError as error:
        raise InputError(f"Model '{name}': {error}") from None
    return candidates


def _places(coords: Any, crs: Any, radii: list[float]) -> tuple[np.ndarray, Any]:
    named = str(getattr(coords, "columns", [""])[0]).casefold().startswith(("lon", "lng"))
    xy, crs = places(coords, crs)
    if crs is None and named and look_like_degrees(xy) and radii[-1] > np.linalg.norm(np.ptp(xy, axis=0)):
        raise InputError(
            f'coords are degrees, and a radius of {radii[-1]:g} covers them all. For metres, add crs="EPSG:4326".'
        )
    return xy, crs


def _as_features(X: Any) -> Any:
    features = X if hasattr(X, "iloc") else np.asarray(X)
    if shapes := getattr(X, "active_geometry_name", None):
        features = X.drop(columns=shapes)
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
