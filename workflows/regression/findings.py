"""What a regression's errors come to, as data and in a few plain sentences."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import xarray as xr

from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.decisions.blocks import block_p_value, spatial_blocks
from deadzone.tasks.geodesy import Ruler
from deadzone.workflows.regression.fits import COVERAGE
from deadzone.workflows.wording import length, listed

LEVEL = 0.05
SLIGHT_BIAS = 0.1  # of the MAE
SIGNIFICANT_Z = 1.96
MOST_GROUPS, SMALLEST_GROUP = 6, 15


def assess(run: StoredRun, dataset: xr.Dataset, ruler: Ruler) -> StoredRun:
    train, tested = (run.column("part") == part for part in ("train", "test"))
    test, gaps = dataset.sel(split="test").isel(row=tested), ruler.gaps(run.coords[train], run.coords[tested])
    blocks = spatial_blocks(ruler.points(run.coords[tested]))
    findings = _findings(test, run.target, float(run.column("value")[train].mean()), blocks, gaps)
    covered = test["interval_coverage"].to_series().dropna().to_dict()
    trust = run.trust | {"usual_gap": float(np.quantile(gaps, 0.99)), "covered": covered}
    return replace(run, findings=findings, trust=trust, assessment=_error_by_gap(test, gaps))


def _error_by_gap(test: xr.Dataset, gaps: np.ndarray) -> dict[str, xr.Dataset]:
    """By the distance to the nearest training row, in groups of equal size, if the rows make two or more."""
    if (count := min(len(gaps) // SMALLEST_GROUP, MOST_GROUPS)) < 2 or not np.ptp(gaps):
        return {}
    groups = np.array_split(np.argsort(gaps, kind="stable"), count)
    squares = (test["prediction"].values - test["truth"].values) ** 2
    rmse = np.sqrt(np.transpose([squares[:, rows].mean(axis=1) for rows in groups]))
    labels = {"model": test["model"].values, "gap": [np.median(gaps[rows]) for rows in groups]}
    return {"error_by_gap": xr.Dataset({"rmse": (("model", "gap"), rmse)}, labels)}


def _findings(
    test: xr.Dataset, target: str, training_mean: float, blocks: list[np.ndarray], gaps: np.ndarray
) -> list[str]:
    best = test.sel(model=test["rmse"].idxmin("model"))
    name, count = best["model"].item(), test.sizes["model"]

    def clearly_worse(predicted: np.ndarray | float, tests: int) -> bool:
        excess = (predicted - best["truth"].values) ** 2 - (best["prediction"].values - best["truth"].values) ** 2
        return bool(excess.mean() > 0 and block_p_value(excess, blocks) * tests < LEVEL)

    said = [
        f"'{name}'{' has the lowest error. It' if count > 1 else ''} has an RMSE of {float(best['rmse']):.4g} "
        "and an MAE of "
        f"{float(best['mae']):.4g} in the unit of {target}, and an R² of {float(best['r2']):.3f}, on "
        f"{test.sizes['row']:,} test rows."
    ]
    if not clearly_worse(training_mean, count):
        said.insert(0, "On these data no model beats chance: none clearly improves on the mean of the training rows.")
    others = zip(test["model"].values.tolist(), test["prediction"].values, strict=True)
    worse = {other: clearly_worse(predicted, count - 1) for other, predicted in others if other != name}
    tied, beaten = ([other for other in worse if worse[other] == verdict] for verdict in (False, True))
    ranking = [f"The data cannot tell '{name}' apart from {listed(tied, 'or')}."] if tied else []
    ranking += [f"'{name}' is clearly better than {listed(beaten)}."] if beaten else []
    said += [" ".join(ranking), _bias(best, blocks), _coverage(test), _pattern(best), _distance(best, gaps)]
    return [sentence for sentence in said if sentence]


def _bias(best: xr.Dataset, blocks: list[np.ndarray]) -> str:
    errors = best["prediction"].values - best["truth"].values
    if block_p_value(errors, blocks) >= LEVEL or abs(errors.mean()) < SLIGHT_BIAS * best["mae"]:
        return ""
    return (
        f"'{best['model'].item()}' is too {'high' if errors.mean() > 0 else 'low'} by {abs(errors.mean()):.3g} on "
        "average, across the area. The test rows differ from the training rows, as after a drift in time."
    )


def _coverage(test: xr.Dataset) -> str:
    """Of intervals that fall short by over two standard errors."""
    wanted, held = COVERAGE, test["interval_coverage"].to_series()
    short = held[held < wanted - 2 * np.sqrt(wanted * (1 - wanted) / test.sizes["row"])]
    return " ".join(
        f"The {wanted:.0%} intervals of '{name}' hold only {share:.0%} of the test rows."
        for name, share in short.items()
    )


def _pattern(best: xr.Dataset) -> str:
    if np.isnan(best["moran_i"]):
        return ""
    figures = (
        f"Moran's I {float(best['moran_i']):.2f}, against {float(best['truth_moran_i']):.2f} for the target itself"
    )
    name = best["model"].item()
    said = (
        f"The errors of '{name}' cluster in space ({figures}), so it is less reliable in some regions than in others."
        if best["moran_z"] > SIGNIFICANT_Z
        else f"The errors of '{name}' show no clear clustering in space ({figures})."
    )
    return said + (
        " In some regions it is consistently too high or too low." if best["residual_moran_z"] > SIGNIFICANT_Z else ""
    )


def _distance(best: xr.Dataset, gaps: np.ndarray) -> str:
    said = (
        f"These figures hold near the samples: half of the test rows lie within {length(np.median(gaps))} of a "
        f"training row, and nine in ten within {length(np.quantile(gaps, 0.9))}."
    )
    if "radius" not in best.dims:
        return f"{said} To measure the error farther out, add [validation] radii."
    curve = best.isel(radius=best["distance_points_skipped"].values == 0)
    if not curve.sizes["radius"] or not (radii := curve["radius"].values)[-1]:
        return said
    first, last = curve["distance_rmse"].values[[0, -1]]
    return (
        f"{said} With no training row within {length(radii[-1], True)}, a sample of test points has RMSE {last:.4g}"
        + (f", against {first:.4g} at {length(radii[0], True)}" if len(radii) > 1 else "")
        + "."
    )
