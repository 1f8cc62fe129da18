"""What a prospectivity study comes to, for Python callers."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from deadzone.errors import InputError
from deadzone.storage.migration import open_stored
from deadzone.tasks.decisions.autocorrelation import Autocorrelation
from deadzone.tasks.decisions.radii import default_radii, regression_radii
from deadzone.tasks.decisions.reach import Reach
from deadzone.tasks.geodesy import Ruler, places
from deadzone.tasks.validation.arguments import as_labels, as_radii, as_targets, check_lengths, is_regression
from deadzone.workflows.prospectivity import decisions
from deadzone.workflows.prospectivity.validated import ValidatedRun
from deadzone.workflows.study.sections import as_path
from deadzone.workflows.summary import Location


def quoted_auc(run: Location) -> xr.Dataset:
    """The two figures to quote for each model: `ground="near"` known deposits, and on `"new"` ground.

    Parameters
    ----------
    run : path or Results
        A finished prospectivity study.

    Returns
    -------
    xarray.Dataset
        `auc`, `ci_low`, `ci_high`, the verdicts `beats_chance`, `beats_baseline` and `worse_than_best`, and each
        radius's `weight`. `attrs["beyond_last_radius"]` is the share of the ground of which the curve says nothing.

    Examples
    --------
    After `deadzone demo`:

    >>> import deadzone
    >>> deadzone.quoted_auc("runs/demo-prospectivity")["ground"].values.tolist()
    ['near', 'new']
    """
    opened = _opened(run)
    return decisions.quoted(opened, decisions.reach_of(opened))


def prediction_rates(run: Location) -> xr.Dataset:
    """The share of the deposits that lie in each top share of the ground.

    Parameters
    ----------
    run : path or Results
        A finished prospectivity study.

    Returns
    -------
    xarray.Dataset
        `prediction_rate` of held-out deposits, by radius, and `success_rate` of those trained on. A `crossing` of
        0.2 means "80% of deposits in 20% of the ground". `search_share` is how much outranks each deposit.
        `attrs["shares_of"]` says whether shares are of the ground or of the negatives. Where `complete` is False, pairs
        were skipped and the figures should not be quoted.

    Examples
    --------
    After `deadzone demo`:

    >>> import deadzone
    >>> rates = deadzone.prediction_rates("runs/demo-prospectivity")
    >>> bool(rates["prediction_rate"].sel(top=0.2, radius=0).max() > 0.5)
    True
    """
    return decisions.rates(_opened(run))


def missed_deposits(run: Location, radius: float | str | None = None, top: float = decisions.TOP) -> pd.DataFrame:
    """The held-out deposits that each model would have missed.

    Parameters
    ----------
    run : path or Results
        A finished prospectivity study.
    radius : float or str, optional
        One of the study's. By default the first.
    top : float
        The share of the ground that is searched.

    Returns
    -------
    DataFrame
        A row for each model and deposit, the worst first.

    Examples
    --------
    After `deadzone demo`:

    >>> import deadzone
    >>> bool(deadzone.missed_deposits("runs/demo-prospectivity", top=0.3)["search_share"].min() > 0.3)
    True
    """
    if not 0 < top < 1:
        raise InputError(f"top is {top!r}. Give a share between 0 and 1, such as 0.2.")
    opened = _opened(run)
    radii = opened.radii.tolist()
    (wanted,) = radii[:1] if radius is None else as_radii([radius])
    if wanted not in radii:
        raise InputError(f"The study has no radius {radius!r}. Give one of {radii}, in metres.")
    return decisions.missed(opened, radii.index(wanted), top)


def new_ground_auc(curves: xr.Dataset, deposits: ArrayLike, ground: ArrayLike, crs: Any = None) -> xr.Dataset:
    """The AUC to expect of a map: a curve, weighted by how far its ground lies from a known deposit.

    Parameters
    ----------
    curves : xarray.Dataset
        What `evaluate` returned.
    deposits, ground : array of shape (n, 2), or GeoPandas points
        The known deposits, and places spread evenly over the area to be mapped.
    crs : optional
        Anything that pyproj takes. With one, lengths are metres on the ground; without, they are in the coordinates'
        unit.

    Returns
    -------
    xarray.Dataset
        Each model's `auc`. Its curve is read up to its `last_radius` without skipped pairs, and taken as level over
        the share `beyond` it.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> y = X.sum(axis=1) + random.normal(0, 0.5, 200) > 1
    >>> from sklearn.linear_model import RidgeClassifier
    >>> curves = deadzone.evaluate(RidgeClassifier(), X, y, coords, [0, 5_000, 10_000])
    >>> deadzone.new_ground_auc(curves, coords[y], coords[~y])["last_radius"].item()
    10000.0
    """
    if not (isinstance(curves, xr.Dataset) and "auc" in curves and set(curves["auc"].dims) == {"model", "radius"}):
        raise InputError("Give what `evaluate` returned for two classes. For a study, call `quoted_auc`.")
    known, crs = places(deposits, crs)
    spread, crs = places(ground, crs)
    if not (len(known) and len(spread)):
        raise InputError(
            f"Got {len(known)} deposits and {len(spread)} places on the ground. Give at least one of each."
        )
    reach = Reach.of(spread, known, Ruler.at(np.vstack([known, spread]), crs))
    ordered = curves.sortby("radius").transpose("model", "radius", ...)
    radii, found = ordered["radius"].values, np.full((3, curves.sizes["model"]), np.nan)
    for model, (aucs, skipped) in enumerate(zip(ordered["auc"].values, ordered["pairs_skipped"].values, strict=True)):
        if (usable := np.logical_and.accumulate(skipped == 0).sum()) > 1:
            last = radii[usable - 1]
            found[:, model] = np.sum(aucs[:usable] * reach.weights(radii[:usable])), last, reach.beyond(last)
    figures = {name: ("model", each) for name, each in zip(["auc", "last_radius", "beyond"], found, strict=True)}
    return xr.Dataset(figures, {"model": curves["model"].values}, {"median_distance": reach.quantile(0.5)})


def variograms(X: Any, coords: ArrayLike, crs: Any = None) -> xr.Dataset:
    """How far apart two places must be before their evidence is no longer alike.

    Parameters
    ----------
    X : array or DataFrame
        The features. Of over 2,000 rows, a seeded sample is used.
    coords : array of shape (n, 2), or GeoPandas points
        x and y of each row. Points bring their own CRS.
    crs : optional
        Anything that pyproj takes. With one, lengths are metres on the ground; without, they are in the coordinates'
        unit.

    Returns
    -------
    xarray.Dataset
        By feature and distance, `semivariance` as a share of the variance, and `moran_i`. `range` is infinite where
        places are still alike at a third of the extent.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> deadzone.variograms(X, coords)["range"].shape
    (2,)
    """
    xy, crs = places(coords, crs)
    values = _numbers(X, xy)
    ruler = Ruler.at(xy, crs)
    found = Autocorrelation.of(ruler.points(xy), ruler, values)
    return decisions.variogram_dataset(found, list(pd.DataFrame(X).columns))


def suggest_radii(X: Any, y: ArrayLike, coords: ArrayLike, crs: Any = None, *, positive: Any = None) -> list[float]:
    """Radii that suit these samples. A prospectivity study that names none gets them.

    Parameters
    ----------
    X : array or DataFrame
        The features.
    y : array
        Two classes, or numbers for regression.
    coords : array of shape (n, 2), or GeoPandas points
        x and y of each row. Points bring their own CRS.
    crs : optional
        Anything that pyproj takes. With one, lengths are metres on the ground; without, they are in the coordinates'
        unit.
    positive : optional
        The positive class, where the labels do not say.

    Returns
    -------
    list of float

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> y = X.sum(axis=1) + random.normal(0, 0.5, 200) > 1
    >>> deadzone.suggest_radii(X, y, coords)[0]
    0.0
    """
    xy, crs = places(coords, crs)
    check_lengths(y=y, coords=xy)
    if is_regression(y):
        return regression_radii(xy, Ruler.at(xy, crs), as_targets(y))
    return default_radii(xy, Ruler.at(xy, crs), as_labels(y, positive)[0], _numbers(X, xy))


def _numbers(X: Any, xy: np.ndarray) -> np.ndarray:
    try:
        values = np.asarray(X, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be numbers: {error}") from None
    if values.ndim != 2 or not len(values) or not np.isfinite(values).all():
        raise InputError("X must have a row a sample, a column a feature, and no missing values.")
    check_lengths(X=values, coords=xy)
    return values


def _opened(run: Location) -> ValidatedRun:
    stored = open_stored(path := as_path(run, "run"))
    if stored.kind not in ("validation", "mapping"):
        raise InputError(f"{path} holds no validated prospectivity study. Give the folder of one that has run.")
    if not (opened := ValidatedRun(stored)).has_pairs:
        raise InputError(f'{path} has no leave-pair-out results. Add "lpo" to its schemes, and run it again.')
    return opened
