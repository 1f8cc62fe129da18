"""What a prospectivity run comes to, as labelled data."""

from __future__ import annotations

from dataclasses import fields

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.tasks.decisions.autocorrelation import Autocorrelation
from deadzone.tasks.decisions.quotes import GROUNDS, Contest, Quote, radius_weights, usable_radii
from deadzone.tasks.decisions.rates import are_missed, crossing, fitted_outcomes, found_within, search_shares
from deadzone.tasks.decisions.reach import Reach
from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.validation.folds import Pairs
from deadzone.tasks.validation.uncertainty import PairDesign
from deadzone.workflows.evidence.stack import STACK, Stack
from deadzone.workflows.prospectivity.validated import ValidatedRun

TOP = 0.2  # of the ground: a deposit outside it is missed
TOPS = np.arange(101) / 100
PLACES = 50_000  # about as many cells stand for the mapped ground


def ruler_of(run: ValidatedRun) -> Ruler:
    if run.mapped == "ground":
        return Stack.open(run.stored.path / STACK).grid.ruler
    return Ruler.at(run.coords, None if run.stored.crs == "local" else run.stored.crs)


def reach_of(run: ValidatedRun) -> Reach:
    """How far the ground, or else the negatives, lie from a known deposit; with true absences, from any sample."""
    if run.mapped != "ground":
        return Reach.of(run.coords[~run.labels], run.coords[run.labels], ruler_of(run))
    stack = Stack.open(run.stored.path / STACK)
    rows, cols = stack.random_cells(PLACES)
    known = run.coords if run.anchor == "sample" else run.coords[run.labels]
    return Reach.of(stack.grid.xy(rows, cols), known, stack.grid.ruler, stack.grid.row_areas(rows))


def quoted(run: ValidatedRun, reach: Reach) -> xr.Dataset:
    """By model and kind of ground, with the weight of each radius."""
    stored, baselines = run.dataset, run.dataset["baseline"].values
    pairs = Pairs.of(run.labels, stored.sizes["pair"], run.stored.seed)
    ruler = ruler_of(run)
    design = PairDesign(pairs, stored["group"].values, ruler.points(run.coords), ruler)
    usable = usable_radii(run.complete[~baselines])
    weights, last = radius_weights(reach, run.radii, usable), float(run.radii[max(usable, 1) - 1])
    contest = Contest(design, run.outcome, run.radii, run.complete, baselines, run.learns, run.stored.confidence)
    quotes = list(zip(*contest.quotes(weights), strict=True))
    return xr.Dataset(
        {
            field.name: (("model", "ground"), [[getattr(quote, field.name) for quote in row] for row in quotes])
            for field in fields(Quote)
        }
        | {"weight": (("ground", "radius"), weights)},
        {"model": run.models, "ground": list(GROUNDS), "radius": run.radii, "baseline": ("model", baselines)},
        {"confidence": run.stored.confidence, "distances_of": run.mapped, "last_radius": last}
        | {"median_distance": reach.quantile(0.5), "beyond_last_radius": reach.beyond(last)}
        | {"camps": int(design.camps.max()) + 1},
    )


def rates(run: ValidatedRun, tops: np.ndarray = TOPS) -> xr.Dataset:
    """The rate curves, where the prediction-area lines cross, and each deposit's share behind them."""
    shares, fitted = held_out_shares(run), _fitted_shares(run)
    by_deposit = {name: ("deposit", column.to_numpy()) for name, column in run.deposits.items()}
    return xr.Dataset(
        {
            "prediction_rate": (("model", "radius", "top"), np.apply_along_axis(found_within, 2, shares, tops)),
            "success_rate": (("model", "top"), np.apply_along_axis(found_within, 1, fitted, tops)),
            "crossing": (("model", "radius"), np.apply_along_axis(crossing, 2, shares)),
            "search_share": (("model", "radius", "deposit"), shares),
            "missed": (("model", "radius", "deposit"), are_missed(shares, TOP)),
            "complete": (("model", "radius"), run.complete),
        },
        {"model": run.models, "radius": run.radii, "top": tops} | by_deposit,
        {"shares_of": run.searched},
    )


def missed(run: ValidatedRun, radius: int, top: float) -> pd.DataFrame:
    """A line for each model and each deposit that it misses at the radius in this position, the worst first."""
    shares = held_out_shares(run)[:, radius]
    models, deposits = np.nonzero(are_missed(shares, top))
    order = np.lexsort((-shares[models, deposits], models))
    table = run.deposits.iloc[deposits].assign(search_share=shares[models, deposits])
    table.insert(0, "model", np.array(run.models)[models])
    return table.iloc[order].reset_index(drop=True)


def held_out_shares(run: ValidatedRun) -> np.ndarray:
    """By model, radius and deposit: how much must be searched to find it when it is held out."""
    owners, shape = _deposit_of(run, run.dataset["positive"].values), run.complete.shape
    return np.reshape(
        [search_shares(run.outcome(*at), owners, len(run.deposits)) for at in np.ndindex(shape)], (*shape, -1)
    )


def _fitted_shares(run: ValidatedRun) -> np.ndarray:
    """By model and deposit: the same, for a model that was trained on the deposit."""
    owners = _deposit_of(run, np.flatnonzero(run.labels))
    fitted = (fitted_outcomes(scores, run.labels) for scores in run.dataset["fitted_score"].values)
    return np.array([search_shares(outcomes, owners, len(run.deposits)) for outcomes in fitted])


def _deposit_of(run: ValidatedRun, rows: np.ndarray) -> np.ndarray:
    groups = run.dataset["group"].values
    return np.searchsorted(np.unique(groups[run.labels]), groups[rows])


def variograms_of(run: ValidatedRun) -> xr.Dataset:
    """Among the negatives, which are spread over the ground as deposits are not."""
    ruler, negative = ruler_of(run), ~run.labels
    found = Autocorrelation.of(ruler.points(run.coords[negative]), ruler, run.dataset["evidence"].values[negative])
    return variogram_dataset(found, run.dataset["feature"].values.tolist()).assign(usual_range=found.usual_range)


def variogram_dataset(found: Autocorrelation, features: list[str] | list[int]) -> xr.Dataset:
    return xr.Dataset(
        {
            "semivariance": (("feature", "distance"), found.semivariance.T),
            "moran_i": (("feature", "distance"), found.moran_i.T),
            "pairs": ("distance", found.pairs),
            "range": ("feature", found.ranges),
        },
        {"feature": features, "distance": found.distances}
        | {"over": ("distance", found.edges[:, 0]), "up_to": ("distance", found.edges[:, 1])},
    )
