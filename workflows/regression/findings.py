"""What a regression's errors come to, as data and in a few plain sentences."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import xarray as xr

from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.boosting.calibration import COVERAGE
from deadzone.tasks.decisions.blocks import block_p_value, is_clearly_smaller, spatial_blocks
from deadzone.workflows.evidence.applicability import MUCH_UNLIKE
from deadzone.workflows.regression.ground import Ground
from deadzone.workflows.regression.observations import Observations
from deadzone.workflows.wording import length, listed, percent, with_interval

LEVEL = 0.05
SLIGHT_BIAS = 0.1  # of the MAE
SLIGHT_R2 = 0.1
MUCH_FARTHER = 0.2  # of the ground, beyond nearly all test rows
SIGNIFICANT_Z, SLIGHT_MORAN = 1.96, 0.02
MOST_GROUPS, SMALLEST_GROUP = 6, 15


def assess(run: StoredRun, dataset: xr.Dataset, found: Observations, gaps: np.ndarray, ground: Ground) -> StoredRun:
    """`gaps` are those of the test rows to their nearest training row."""
    tested, has_folds = found.parts == "test", "near" in dataset["split"]
    test, blocks = dataset.sel(split="test").isel(row=tested), spatial_blocks(found.points[tested])
    best = test.sel(model=(lead := str(test["rmse"].idxmin("model").item())))
    remote = found.ruler.gaps(found.coords, ground.coords)
    findings = [
        _chance(best, float(found.rows.y[found.trainable].mean()), blocks, test.sizes["model"]),
        _error(best, run.target, ground if has_folds else None, test.sizes["model"]),
        _near(dataset.sel(split="near", model=lead), best) if has_folds else "",
        _ranking(test, best, blocks),
        _bias(best, blocks, by_time=found.rows.times is not None),
        _coverage(test, blocks),
        _pattern(best),
        _reach(gaps, remote, ground) if has_folds else _fixed_split(gaps, remote, ground),
        _dead_zones(best),
        *unlike_ground(run),
    ]
    covered = test["interval_coverage"].to_series().to_dict()
    trust = run.trust | {"usual_gap": float(np.quantile(gaps, 0.99)), "covered": covered}
    assessment = {} if has_folds else _error_by_gap(test, gaps)
    return replace(run, lead=lead, findings=list(filter(None, findings)), trust=trust, assessment=assessment)


def unlike_ground(run: StoredRun) -> list[str]:
    if (share := run.trust.get("applicability", {}).get("unlike_share", 0)) < MUCH_UNLIKE:
        return []
    return [
        f"Neither errors nor bands speak for ground whose layers are unlike any sample's: {percent(share)} of the map."
    ]


def _error_by_gap(test: xr.Dataset, gaps: np.ndarray) -> dict[str, xr.Dataset]:
    """By the distance to the nearest training row, in groups of equal size, if the rows make two or more."""
    if (count := min(len(gaps) // SMALLEST_GROUP, MOST_GROUPS)) < 2 or not np.ptp(gaps):
        return {}
    groups = np.array_split(np.argsort(gaps, kind="stable"), count)
    squares = (test["prediction"].values - test["truth"].values) ** 2
    rmse = np.sqrt(np.transpose([squares[:, rows].mean(axis=1) for rows in groups]))
    labels = {"model": test["model"].values, "gap": [np.median(gaps[rows]) for rows in groups]}
    return {"error_by_gap": xr.Dataset({"rmse": (("model", "gap"), rmse)}, labels)}


def _errors(model: xr.Dataset) -> np.ndarray:
    return np.asarray(model["prediction"].values - model["truth"].values)


def _rmse(model: xr.Dataset) -> str:
    decimals = max(2 - int(np.floor(np.log10(float(model["rmse"]) or 1))), 0)
    return with_interval(float(model["rmse"]), float(model["rmse_low"]), float(model["rmse_high"]), f",.{decimals}f")


def _chance(best: xr.Dataset, mean: float, blocks: list[np.ndarray], models: int) -> str:
    if is_clearly_smaller(_errors(best), mean - best["truth"].values, blocks, LEVEL / models):
        return ""
    if best["r2"] > SLIGHT_R2:
        return "The gain over the mean of the samples may be luck: it is not seen in enough parts of the area."
    return "On these data no model beats chance: none clearly improves on the mean of the training rows."


def _error(best: xr.Dataset, target: str, ground: Ground | None, models: int) -> str:
    opening = f"'{best['model'].item()}'{' has the lowest error. It' if models > 1 else ''}"
    rows = f"{best.sizes['row']:,} test rows"
    where = f"over {ground.name}, judged on {rows} that were each held out once" if ground else f"on {rows}"
    return (
        f"{opening} has an RMSE of {_rmse(best)} and an MAE of {float(best['mae']):.4g} in the unit of {target}, and "
        f"an R² of {float(best['r2']):.3f}, {where}."
    )


def _near(near: xr.Dataset, best: xr.Dataset) -> str:
    scored = ~np.isnan(best["near_prediction"].values)
    if np.array_equal(best["near_prediction"].values[scored], best["prediction"].values[scored]):
        return "The samples cover that ground evenly, so random folds match it, and the same holds near the samples."
    return f"Near the samples, which is all that a random split measures, its RMSE is {_rmse(near)}."


def _ranking(test: xr.Dataset, best: xr.Dataset, blocks: list[np.ndarray]) -> str:
    name = best["model"].item()
    others = [other for other in test["model"].values.tolist() if other != name]
    beaten = [
        other
        for other in others
        if is_clearly_smaller(_errors(best), _errors(test.sel(model=other)), blocks, LEVEL / len(others))
    ]
    tied = [other for other in others if other not in beaten]
    said = [f"The data cannot tell '{name}' apart from {listed(tied, 'or')}."] if tied else []
    return " ".join(said + ([f"'{name}' is clearly better than {listed(beaten)}."] if beaten else []))


def _bias(best: xr.Dataset, blocks: list[np.ndarray], by_time: bool) -> str:
    errors = _errors(best)
    if block_p_value(errors, blocks) >= LEVEL or abs(errors.mean()) < SLIGHT_BIAS * best["mae"]:
        return ""
    return (
        f"'{best['model'].item()}' is too {'high' if errors.mean() > 0 else 'low'} by {abs(errors.mean()):.3g} on "
        "average, across the area."
        + (" The test rows are later ones, so that may be a drift in time." if by_time else "")
    )


def _coverage(test: xr.Dataset, blocks: list[np.ndarray]) -> str:
    """Of intervals that clearly fall short."""
    said = []
    for model in (test.sel(model=name) for name in test["model"].values):
        held = ((model["low"] <= model["truth"]) & (model["truth"] <= model["high"])).values
        if held.mean() < COVERAGE and block_p_value(held - COVERAGE, blocks) < LEVEL:
            name = model["model"].item()
            said.append(f"The {COVERAGE:.0%} intervals of '{name}' hold only {held.mean():.0%} of the test rows.")
    return " ".join(said)


def _clusters(best: xr.Dataset, figure: str) -> bool:
    """On a large table, a trace of a pattern is significant too."""
    return bool(best[f"{figure}_z"] > SIGNIFICANT_Z and best[f"{figure}_i"] > SLIGHT_MORAN)


def _pattern(best: xr.Dataset) -> str:
    if np.isnan(best["moran_i"]):
        return ""
    figures = (
        f"Moran's I {float(best['moran_i']):.2f}, against {float(best['target_moran_i']):.2f} for the target itself"
    )
    name = best["model"].item()
    said = (
        f"The errors of '{name}' cluster in space ({figures}), so it is less reliable in some regions than in others."
        if _clusters(best, "moran")
        else f"The errors of '{name}' show no clear clustering in space ({figures})."
    )
    return said + (
        " In some regions it is consistently too high or too low." if _clusters(best, "residual_moran") else ""
    )


def _reach(gaps: np.ndarray, remote: np.ndarray, ground: Ground) -> str:
    said = (
        f"Half of {ground.name} lies within {length(np.median(remote))} of a sample, and half of the held-out rows lay "
        f"within {length(np.median(gaps))} of a training row."
    )
    if (beyond := np.mean(remote > (limit := np.quantile(gaps, 0.95)))) > MUCH_FARTHER:
        said += f" Few lay beyond {length(limit)}, as {percent(beyond)} of the ground does: expect larger errors there."
    return said


def _fixed_split(gaps: np.ndarray, remote: np.ndarray, ground: Ground) -> str:
    said = (
        f"These figures hold for places like the test rows: half of those lie within {length(np.median(gaps))} of a "
        f"training row, and nine in ten within {length(limit := np.quantile(gaps, 0.9))}."
    )
    if (beyond := np.mean(remote > limit)) > MUCH_FARTHER:
        said += f" They do not cover the {percent(beyond)} of {ground.name} that lies farther from any sample."
    return f"{said} For the error of a map, remove [split]."


def _dead_zones(best: xr.Dataset) -> str:
    if "distance_fits" not in best:
        return ""
    curve = best.isel(radius=best["distance_points_skipped"].values == 0)
    if not curve.sizes["radius"] or not (radii := curve["radius"].values)[-1]:
        return ""
    first, last = curve["distance_rmse"].values[[0, -1]]
    return (
        f"With no training row within {length(radii[-1], True)}, a sample of test points has RMSE {last:.4g}"
        + (f", against {first:.4g} at {length(radii[0], True)}" if len(radii) > 1 else "")
        + "."
    )
