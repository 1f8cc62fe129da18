"""Rate curves, the prediction-area plot, the map of missed deposits, and the evidence's variograms."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from deadzone.storage.runs import RunFolder
from deadzone.workflows.figures.panels import Frame, Key, handles, panels, shortened
from deadzone.workflows.figures.style import (
    CHANCE,
    COLOURS,
    PAGE_WIDTH,
    figure,
    length_unit,
    map_scale,
    model_looks,
    on_paper,
    scale_bar,
)
from deadzone.workflows.prospectivity.validated import ValidatedRun
from deadzone.workflows.wording import length

MOST_RADII = 8
MOST_NAMED_FEATURES = 16
MOST_NEGATIVES_DRAWN = 1500
FITTED: dict[str, Any] = {"color": COLOURS[1], "linestyle": "--", "linewidth": 1}
THIN: dict[str, Any] = {"marker": "", "linewidth": 0.8}
PARTIAL: dict[str, Any] = {"linestyle": (0, (1, 1))}
FOUND: dict[str, Any] = {"marker": "o", "linestyle": "none", "mfc": "none", "mec": COLOURS[0], "mew": 0.6}
MISSED: dict[str, Any] = {"marker": "^", "linestyle": "none", "color": COLOURS[1], "mew": 0}
NEGATIVE: dict[str, Any] = {"marker": "s", "linestyle": "none", "color": "0.85", "mew": 0}


def shown_radii(run: ValidatedRun) -> np.ndarray:
    """The positions of as many radii as a figure or a table has room for, the first and last among them."""
    return np.unique(np.linspace(0, len(run.radii) - 1, MOST_RADII).round().astype(int))


def draw_rates(run: ValidatedRun, rates: xr.Dataset, folder: RunFolder) -> None:
    from matplotlib import colormaps

    radii = shown_radii(run)
    looks = [{"color": colour, "linewidth": 1} for colour in colormaps["viridis"](np.linspace(0, 0.88, len(radii)))]
    keys = [(length(run.radii[at], True), look) for at, look in zip(radii, looks, strict=True)]
    keys += [("Success rate", FITTED), ("Chance", CHANCE), *_partial_key(run)]
    frame = Frame(f"Top share of the {run.searched} (%)", run.say("Deposits found (%)"), keys)
    with panels(folder, "prediction_rates", run.models, frame) as grid:
        for model, axes in enumerate(grid):
            for at, look in zip(radii[::-1], looks[::-1], strict=True):
                axes.plot(
                    100 * rates["top"].values,
                    100 * rates["prediction_rate"].values[model, at],
                    **look | ({} if run.complete[model, at] else PARTIAL),
                )
            axes.plot(100 * rates["top"].values, 100 * rates["success_rate"].values[model], **FITTED)
            axes.plot([0, 100], [0, 100], **CHANCE)
            axes.set(xlim=(-2, 102), ylim=(-2, 102), xticks=[0, 20, 50, 80], yticks=[0, 20, 50, 80, 100])


def draw_prediction_area(run: ValidatedRun, rates: xr.Dataset, folder: RunFolder) -> None:
    radii, looks = shown_radii(run), model_looks(run.dataset)
    area: dict[str, Any] = {"color": "0.6", "linewidth": 2}
    keys = [*looks.items(), (f"{run.searched.capitalize()} below it", area), *_partial_key(run)]
    frame = Frame(f"Threshold: percentile of the {run.searched}", run.say("Deposits above the threshold (%)"), keys)
    with panels(folder, "prediction_area", [length(radius, True) for radius in run.radii[radii]], frame) as grid:
        for at, axes in zip(radii, grid, strict=True):
            axes.plot([0, 100], [0, 100], **area)
            for model, look in enumerate(looks.values()):
                line = look | THIN
                line |= {} if run.complete[model, at] else PARTIAL
                axes.plot(100 - 100 * rates["top"].values, 100 * rates["prediction_rate"].values[model, at], **line)
                axes.plot(*[100 - 100 * rates["crossing"].values[model, at]] * 2, zorder=3, **look)
            axes.set(xlim=(-2, 102), ylim=(-2, 102), xticks=[0, 20, 50, 80], yticks=[0, 20, 50, 80, 100])


def draw_missed(run: ValidatedRun, rates: xr.Dataset, folder: RunFolder) -> None:
    """At the first radius, a map for each model."""
    crs = run.stored.crs
    x, y, aspect = on_paper(run.coords[:, 0], run.coords[:, 1], crs)
    scale = map_scale(x, y, crs)[1]
    tallness = float(np.clip(aspect * np.ptp(y) / (np.ptp(x) or 1), 0.5, 1.6))
    half = 0.54 * max(np.ptp(x), aspect * np.ptp(y) / tallness) or 1.0
    middle, halves = np.array([x.min() + x.max(), y.min() + y.max()]) / 2, np.array([half, half * tallness / aspect])
    negatives = np.random.default_rng(0).permutation(np.flatnonzero(~run.labels))[:MOST_NEGATIVES_DRAWN]
    rows, size = run.deposits["row"].to_numpy(), float(np.clip(40 / np.sqrt(len(run.deposits)), 2, 4.5))
    keys: list[Key] = [("Missed", MISSED), ("Found", FOUND), ("Negatives", NEGATIVE)]
    with panels(folder, "missed_deposits", run.models, Frame("", "", keys, tallness, 4 if tallness > 1 else 3)) as grid:
        for shares, missed, axes in zip(
            rates["search_share"].values[:, 0], rates["missed"].values[:, 0], grid, strict=True
        ):
            found = ~missed & ~np.isnan(shares)
            axes.plot(x[negatives], y[negatives], markersize=1.5, **NEGATIVE)
            axes.plot(x[rows[found]], y[rows[found]], markersize=0.8 * size, **FOUND)
            axes.plot(x[rows[missed]], y[rows[missed]], markersize=1.2 * size, **MISSED)
            (west, south), (east, north) = middle - halves, middle + halves
            axes.set(xlim=(west, east), ylim=(south, north), xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color="0.7")
            if scale:
                scale_bar(axes, 2 * half * scale)


def draw_variograms(found: xr.Dataset, folder: RunFolder) -> None:
    distances, names = found["distance"].values, found["feature"].values.tolist()
    unit, metres = length_unit(distances)
    named = len(names) <= MOST_NAMED_FEATURES
    keys: list[Key] = [
        (shortened(name, 22), {"color": COLOURS[at % len(COLOURS)], "linestyle": "--" if at >= len(COLOURS) else "-"})
        for at, name in enumerate(names)
    ]
    with figure(folder, "variograms", (PAGE_WIDTH, max(2.6, 0.19 * len(keys) * named + 0.3)), pdf=False) as drawn:
        drawn.set_layout_engine("none")
        edges = {"left": 0.08, "right": 0.72 if named else 0.98, "top": 0.9, "bottom": 0.17, "wspace": 0.35}
        sides = zip(
            drawn.subplots(1, 2, gridspec_kw=edges),
            [found["semivariance"].values, found["moran_i"].values],
            [("Variogram", "Semivariance / variance", 1), ("Correlogram", "Moran's I", 0)],
            strict=True,
        )
        for axes, curves, (title, label, level) in sides:
            for curve, (_, look) in zip(curves, keys, strict=True):
                axes.plot(distances / metres, curve, linewidth=1, **(look if named else {"color": "0.7"}))
            axes.axhline(level, **CHANCE)
            axes.set(title=title, xlabel=f"Distance ({unit})", ylabel=label, xlim=(0, None))
            axes.locator_params(nbins=5)
        if named:
            drawn.legend(
                handles(keys), [name for name, _ in keys], loc="center left", bbox_to_anchor=(0.72, 0.52), fontsize=8
            )


def _partial_key(run: ValidatedRun) -> list[Key]:
    return [] if run.complete.all() else [("Pairs skipped", {"color": "0.3"} | PARTIAL)]
