"""Rate curves, the prediction-area plot, the map of missed deposits, and the evidence's variograms."""

from __future__ import annotations

from typing import Any

import numpy as np

from deadzone.storage.runs import RunFolder
from deadzone.tasks.decisions.rates import are_missed, crossing, found_within
from deadzone.workflows.figures import (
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
from deadzone.workflows.report.panels import Frame, Key, handles, panels, shortened
from deadzone.workflows.report.validated import ValidatedRun
from deadzone.workflows.wording import length

TOPS = np.linspace(0, 1, 501)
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


def draw_rates(run: ValidatedRun, folder: RunFolder) -> None:
    from matplotlib import colormaps

    radii = shown_radii(run)
    looks = [{"color": colour, "linewidth": 1} for colour in colormaps["viridis"](np.linspace(0, 0.88, len(radii)))]
    keys = [(length(run.radii[at], True), look) for at, look in zip(radii, looks, strict=True)]
    keys += [("Success rate", FITTED), ("Chance", CHANCE), *_partial_key(run)]
    frame = Frame(f"Top share of the {run.searched} (%)", "Deposits found (%)", keys)
    with panels(folder, "prediction_rates", run.models, frame) as grid:
        for model, axes in enumerate(grid):
            for at, look in zip(radii[::-1], looks[::-1], strict=True):
                rates = found_within(run.shares[model, at], TOPS)
                axes.plot(100 * TOPS, 100 * rates, **look | ({} if run.complete[model, at] else PARTIAL))
            axes.plot(100 * TOPS, 100 * found_within(run.fitted_shares[model], TOPS), **FITTED)
            axes.plot([0, 100], [0, 100], **CHANCE)
            axes.set(xlim=(-2, 102), ylim=(-2, 102), xticks=[0, 20, 50, 80], yticks=[0, 20, 50, 80, 100])


def draw_prediction_area(run: ValidatedRun, folder: RunFolder) -> None:
    radii, looks = shown_radii(run), model_looks(run.dataset)
    area: dict[str, Any] = {"color": "0.6", "linewidth": 2}
    keys = [*looks.items(), (f"{run.searched.capitalize()} below it", area), *_partial_key(run)]
    frame = Frame(f"Threshold: percentile of the {run.searched}", "Deposits above the threshold (%)", keys)
    with panels(folder, "prediction_area", [length(radius, True) for radius in run.radii[radii]], frame) as grid:
        for at, axes in zip(radii, grid, strict=True):
            axes.plot([0, 100], [0, 100], **area)
            for model, look in enumerate(looks.values()):
                shares, line = run.shares[model, at], look | THIN
                line |= {} if run.complete[model, at] else PARTIAL
                axes.plot(100 - 100 * TOPS, 100 * found_within(shares, TOPS), **line)
                axes.plot(*[100 - 100 * crossing(shares)] * 2, zorder=3, **look)
            axes.set(xlim=(-2, 102), ylim=(-2, 102), xticks=[0, 20, 50, 80], yticks=[0, 20, 50, 80, 100])


def draw_missed(run: ValidatedRun, folder: RunFolder, top: float) -> None:
    """At the first radius, a map for each model."""
    crs = run.dataset.attrs["crs"] or "local"
    x, y, aspect = on_paper(run.coords[:, 0], run.coords[:, 1], crs)
    scale = map_scale(x, y, crs)[1]
    tallness = float(np.clip(aspect * np.ptp(y) / (np.ptp(x) or 1), 0.5, 1.6))
    half = 0.54 * max(np.ptp(x), aspect * np.ptp(y) / tallness) or 1.0
    middle, halves = np.array([x.min() + x.max(), y.min() + y.max()]) / 2, np.array([half, half * tallness / aspect])
    negatives = np.random.default_rng(0).permutation(np.flatnonzero(~run.labels))[:MOST_NEGATIVES_DRAWN]
    rows, size = run.deposits["row"].to_numpy(), float(np.clip(40 / np.sqrt(len(run.deposits)), 2, 4.5))
    keys: list[Key] = [("Missed", MISSED), ("Found", FOUND), ("Negatives", NEGATIVE)]
    with panels(folder, "missed_deposits", run.models, Frame("", "", keys, tallness, 4 if tallness > 1 else 3)) as grid:
        for shares, axes in zip(run.shares[:, 0], grid, strict=True):
            missed = are_missed(shares, top)
            found = ~missed & ~np.isnan(shares)
            axes.plot(x[negatives], y[negatives], markersize=1.5, **NEGATIVE)
            axes.plot(x[rows[found]], y[rows[found]], markersize=0.8 * size, **FOUND)
            axes.plot(x[rows[missed]], y[rows[missed]], markersize=1.2 * size, **MISSED)
            (west, south), (east, north) = middle - halves, middle + halves
            axes.set(xlim=(west, east), ylim=(south, north), xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color="0.7")
            if scale:
                scale_bar(axes, 2 * half * scale)


def draw_variograms(run: ValidatedRun, folder: RunFolder) -> None:
    found, names = run.autocorrelation, run.dataset["feature"].values.tolist()
    unit, metres = length_unit(found.distances)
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
            [found.semivariance, found.moran_i],
            [("Variogram", "Semivariance / variance", 1), ("Correlogram", "Moran's I", 0)],
            strict=True,
        )
        for axes, curves, (title, label, level) in sides:
            for curve, (_, look) in zip(curves.T, keys, strict=True):
                axes.plot(found.distances / metres, curve, linewidth=1, **(look if named else {"color": "0.7"}))
            axes.axhline(level, **CHANCE)
            axes.set(title=title, xlabel=f"Distance ({unit})", ylabel=label, xlim=(0, None))
            axes.locator_params(nbins=5)
        if named:
            drawn.legend(
                handles(keys), [name for name, _ in keys], loc="center left", bbox_to_anchor=(0.72, 0.52), fontsize=8
            )


def _partial_key(run: ValidatedRun) -> list[Key]:
    return [] if run.complete.all() else [("Pairs skipped", {"color": "0.3"} | PARTIAL)]
