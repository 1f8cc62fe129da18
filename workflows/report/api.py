"""The report's answers, for Python callers."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from deadzone.errors import InputError
from deadzone.storage.runs import RunFolder
from deadzone.tasks.decisions.autocorrelation import Autocorrelation
from deadzone.tasks.decisions.radii import default_radii
from deadzone.tasks.decisions.reach import Reach
from deadzone.tasks.geodesy import Ground, as_coordinates
from deadzone.tasks.validation.arguments import as_labels, as_radii, check_lengths
from deadzone.workflows.report import decisions
from deadzone.workflows.report.validated import ValidatedRun
from deadzone.workflows.results import Location


def quoted_auc(run: Location) -> xr.Dataset:
    """The two figures to quote for each model of a finished study: `ground="near"` known deposits, and "new".

    `run` is a run folder, or what `deadzone.run` returned. Beside `auc`, `ci_low` and `ci_high` are the
    verdicts `beats_chance`, `beats_baseline` and `worse_than_best`, and each radius's `weight`.
    `attrs["beyond_last_radius"]` is the share of the ground of which the curve says nothing.
    """
    return decisions.quoted(_opened(run))


def prediction_rates(run: Location) -> xr.Dataset:
    """The share of the deposits in each `top` share of the ground: held out (`prediction_rate`, by radius)
    and trained on (`success_rate`).

    A `crossing` of 0.2 is the prediction-area plot's "80% of deposits in 20% of the ground". `search_share` is
    how much outranks each deposit. `attrs["shares_of"]` says whether shares are of the ground or of the negatives.
    Where `complete` is False, pairs were skipped and the figures should not be quoted.
    """
    return decisions.rates(_opened(run))


def missed_deposits(run: Location, radius: float | str | None = None, top: float = decisions.TOP) -> pd.DataFrame:
    """The held-out deposits that each model ranks outside this `top` share, at a radius (by default the first)."""
    if not 0 < top < 1:
        raise InputError(f"top is {top!r}. Give a share between 0 and 1, such as 0.2.")
    opened = _opened(run)
    radii = opened.radii.tolist()
    (wanted,) = radii[:1] if radius is None else as_radii([radius])
    if wanted not in radii:
        raise InputError(f"The study has no radius {radius!r}. Give one of {radii}, in metres.")
    return decisions.missed(opened, radii.index(wanted), top)


def new_ground_auc(curves: xr.Dataset, deposits: ArrayLike, ground: ArrayLike, crs: Any = None) -> xr.Dataset:
    """The AUC to expect of a map: the result of `evaluate`, weighted by how far its ground lies from a deposit.

    `deposits` and `ground` are coordinates; the latter spread evenly over the area to be mapped. Each model's
    curve is read up to its `last_radius` without skipped pairs, and taken as level over the share `beyond` it.
    """
    if not (isinstance(curves, xr.Dataset) and "auc" in curves and set(curves["auc"].dims) == {"model", "radius"}):
        raise InputError("Give what `evaluate` returned for two classes. For a study, call `quoted_auc`.")
    known, places = as_coordinates(deposits), as_coordinates(ground)
    if not (len(known) and len(places)):
        raise InputError(
            f"Got {len(known)} deposits and {len(places)} places on the ground. Give at least one of each."
        )
    reach = Reach.of(places, known, Ground.at(np.vstack([known, places]), crs))
    ordered = curves.sortby("radius").transpose("model", "radius", ...)
    radii, found = ordered["radius"].values, np.full((3, curves.sizes["model"]), np.nan)
    for model, (aucs, skipped) in enumerate(zip(ordered["auc"].values, ordered["pairs_skipped"].values, strict=True)):
        if (usable := np.logical_and.accumulate(skipped == 0).sum()) > 1:
            last = radii[usable - 1]
            found[:, model] = np.sum(aucs[:usable] * reach.weights(radii[:usable])), last, reach.beyond(last)
    figures = {name: ("model", each) for name, each in zip(["auc", "last_radius", "beyond"], found, strict=True)}
    return xr.Dataset(figures, {"model": curves["model"].values}, {"median_distance": reach.quantile(0.5)})


def variograms(X: Any, coords: ArrayLike, crs: Any = None) -> xr.Dataset:
    """For each column of `X`, by distance: `semivariance` as a share of its variance, and `moran_i`.

    `range` is the distance from which places are no longer alike, or infinite if they still are at a third
    of the extent. Over 2,000 rows, a seeded sample of them is used.
    """
    values, xy = _numbers(X, coords)
    ground = Ground.at(xy, crs)
    found = Autocorrelation.of(ground.points(xy), ground, values)
    return decisions.variogram_dataset(found, list(pd.DataFrame(X).columns))


def suggest_radii(X: Any, y: ArrayLike, coords: ArrayLike, crs: Any = None, *, positive: Any = None) -> list[float]:
    """The radii that a study of these samples gets when it names none."""
    values, xy = _numbers(X, coords)
    check_lengths(y=y, coords=xy)
    return default_radii(xy, Ground.at(xy, crs), as_labels(y, positive)[0], values)


def _numbers(X: Any, coords: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    try:
        values, xy = np.asarray(X, dtype=float), as_coordinates(coords)
    except (TypeError, ValueError) as error:
        raise InputError(f"X and coords must be numbers: {error}") from None
    if values.ndim != 2 or not len(values) or not np.isfinite(values).all():
        raise InputError("X must have a row a sample, a column a feature, and no missing values.")
    check_lengths(X=values, coords=xy)
    return values, xy


def _opened(run: Location) -> ValidatedRun:
    if not isinstance(run, str | PathLike):
        raise InputError("Give a run folder, or what `deadzone.run` returned.")
    folder = RunFolder.read(path := Path(run))
    if folder.manifest.kind == "regression" or not folder.holds("results.zarr"):
        raise InputError(f"{path} holds no validated prospectivity study. Give the folder of one that has run.")
    if (opened := ValidatedRun.read(folder)).outcomes is None:
        raise InputError(f'{path} has no leave-pair-out results. Add "lpo" to its schemes, and run it again.')
    return opened
