"""The report's account of a regression study."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.storage.runs import RunFolder
from deadzone.tasks.decisions.blocks import block_p_value, spatial_blocks
from deadzone.tasks.geodesy import Ground
from deadzone.workflows.regression.tables import summary
from deadzone.workflows.report.error_figure import draw_errors
from deadzone.workflows.report.methods import MORAN_BOOSTING, regression_methods
from deadzone.workflows.report.parts import Account, Part, Picture, Section, Table
from deadzone.workflows.wording import length, listed, with_interval

LEVEL = 0.05
SLIGHT_BIAS = 0.1  # of the MAE
SIGNIFICANT_Z = 1.96
HEADINGS = {"rmse": "RMSE", "mae": "MAE"}
FORMATS = {
    "r2": ("R²", "z.3f"),
    "moran_i": ("Moran's I", "z.3f"),
    "moran_z": ("z", "z.1f"),
    "lisa_significant": ("significant LISA", ".1%"),
    "residual_moran_i": ("I of signed residuals", "z.3f"),
    "residual_moran_z": ("its z", "z.1f"),
}
BY_GAP = (
    "The test rows in groups of equal size, by their distance to the nearest training row. Remote rows may differ "
    "in other ways too; [validation] radii measures distance alone, by refitting."
)
BY_RADIUS = "Error when the training rows within a radius of each test point are left out."
CLUSTERS = (
    "Local clusters (LISA) among the test rows. For the errors, high-high marks regions where a model is "
    "consistently poor, and low-low where it is consistently good. Noise gives about 5% significant."
)


def account(folder: RunFolder, study: Path) -> Account:
    dataset = xr.load_dataset(folder.path / "results.zarr", engine="zarr")
    parts, coords = dataset["row_split"].values, np.column_stack([dataset["x"], dataset["y"]])
    ground = Ground.at(coords, None if dataset.crs == "local" else dataset.crs)
    test, train = dataset.sel(split="test").isel(row=parts == "test"), parts == "train"
    gaps = ground.gaps(coords[train], coords[parts == "test"])
    draw_errors(test, gaps, folder)
    tables: list[Part] = [Table(title, _formatted(frame)) for title, frame in summary(dataset).tables.items()]
    by_distance = [Picture("error_by_gap", BY_GAP), Picture("error_by_distance", BY_RADIUS), *tables[2:]]
    sections = [
        Section("Errors and their spatial pattern", [*tables[:2], Picture("clusters", CLUSTERS)]),
        Section("Error against distance", by_distance),
        Section(
            "Tuning", [Picture("tuning", "Each trial's error on the validation rows. trials.csv has the settings.")]
        ),
    ]
    blocks = spatial_blocks(ground.points(coords[parts == "test"]))
    said = _findings(test, float(dataset["truth"].values[train].mean()), blocks, gaps)
    subject = f"A regression study of {dataset.target}, on {dataset.sizes['row']:,} rows."
    return Account(subject, said, sections, regression_methods(dataset), MORAN_BOOSTING)


def _formatted(frame: pd.DataFrame) -> pd.DataFrame:
    texts = {
        name: [with_interval(value, np.nan, np.nan, form) for value in frame[name]]
        for name, (_, form) in FORMATS.items()
        if name in frame
    }
    return frame.assign(**texts).rename(columns=HEADINGS | {name: heading for name, (heading, _) in FORMATS.items()})


def _findings(test: xr.Dataset, training_mean: float, blocks: list[np.ndarray], gaps: np.ndarray) -> list[str]:
    best = test.sel(model=test["rmse"].idxmin("model"))
    name, count = best["model"].item(), test.sizes["model"]

    def clearly_worse(predicted: np.ndarray | float, tests: int) -> bool:
        excess = (predicted - best["truth"].values) ** 2 - (best["prediction"].values - best["truth"].values) ** 2
        return bool(excess.mean() > 0 and block_p_value(excess, blocks) * tests < LEVEL)

    said = [
        f"'{name}'{' has the lowest error. It' * (count > 1)} has an RMSE of {float(best['rmse']):.4g} and an MAE of "
        f"{float(best['mae']):.4g} in the unit of {test.target}, and an R² of {float(best['r2']):.3f}, on "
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
    wanted, held = test.attrs["coverage"], test["interval_coverage"].to_series()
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
    return said + " In some regions it is consistently too high or too low." * bool(
        best["residual_moran_z"] > SIGNIFICANT_Z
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
        + f", against {first:.4g} at {length(radii[0], True)}" * (len(radii) > 1)
        + "."
    )
