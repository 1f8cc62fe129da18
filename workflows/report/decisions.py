"""What a prospectivity run comes to, as labelled data."""

from __future__ import annotations

from dataclasses import fields

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.tasks.decisions.autocorrelation import Autocorrelation
from deadzone.tasks.decisions.quotes import GROUNDS, Contest, Quote, radius_weights, usable_radii
from deadzone.tasks.decisions.rates import are_missed, crossing, found_within
from deadzone.tasks.validation.folds import Pairs
from deadzone.tasks.validation.uncertainty import PairDesign
from deadzone.workflows.report.validated import ValidatedRun

TOP = 0.2  # of the ground: a deposit outside it is missed
TOPS = np.arange(101) / 100


def quoted(run: ValidatedRun) -> xr.Dataset:
    """By model and kind of ground, with the weight of each radius."""
    stored, baselines = run.dataset, run.dataset["baseline"].values
    pairs = Pairs.of(run.labels, stored.sizes["pair"], stored.attrs["seed"])
    design = PairDesign(pairs, stored["group"].values, run.ground.points(run.coords), run.ground)
    baseline = int(baselines.argmax()) if baselines.any() else None
    usable = usable_radii(run.complete[~baselines])
    weights, last = radius_weights(run.reach, run.radii, usable), float(run.radii[max(usable, 1) - 1])
    contest = Contest(design, run.outcome, run.radii, run.complete, baseline, stored.attrs["confidence"])
    quotes = list(zip(*contest.quotes(weights), strict=True))
    return xr.Dataset(
        {
            field.name: (("model", "ground"), [[getattr(quote, field.name) for quote in row] for row in quotes])
            for field in fields(Quote)
        }
        | {"weight": (("ground", "radius"), weights)},
        {"model": run.models, "ground": list(GROUNDS), "radius": run.radii, "baseline": ("model", baselines)},
        {"confidence": stored.attrs["confidence"], "distances_of": run.mapped, "last_radius": last}
        | {"median_distance": run.reach.quantile(0.5), "beyond_last_radius": run.reach.beyond(last)},
    )


def rates(run: ValidatedRun) -> xr.Dataset:
    """The rate curves, where the prediction-area lines cross, and each deposit's share behind them."""
    by_deposit = {name: ("deposit", column.to_numpy()) for name, column in run.deposits.items()}
    return xr.Dataset(
        {
            "prediction_rate": (("model", "radius", "top"), np.apply_along_axis(found_within, 2, run.shares, TOPS)),
            "success_rate": (("model", "top"), np.apply_along_axis(found_within, 1, run.fitted_shares, TOPS)),
            "crossing": (("model", "radius"), np.apply_along_axis(crossing, 2, run.shares)),
            "search_share": (("model", "radius", "deposit"), run.shares),
            "complete": (("model", "radius"), run.complete),
        },
        {"model": run.models, "radius": run.radii, "top": TOPS} | by_deposit,
        {"shares_of": run.searched},
    )


def missed(run: ValidatedRun, radius: int, top: float) -> pd.DataFrame:
    """A line for each model and each deposit that it misses at the radius in this position, the worst first."""
    shares = run.shares[:, radius]
    models, deposits = np.nonzero(are_missed(shares, top))
    order = np.lexsort((-shares[models, deposits], models))
    table = run.deposits.iloc[deposits].assign(search_share=shares[models, deposits])
    table.insert(0, "model", np.array(run.models)[models])
    return table.iloc[order].reset_index(drop=True)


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
