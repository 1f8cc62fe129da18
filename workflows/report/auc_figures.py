"""AUC against dead-zone radius."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from deadzone.storage.runs import RunFolder
from deadzone.workflows.figures.panels import Frame, Key, handles, panels, shortened
from deadzone.workflows.figures.style import CHANCE, HOLLOW, PAGE_WIDTH, figure, length_unit, line_look, model_looks
from deadzone.workflows.wording import percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SCHEMES = {
    "lpo": "Leave-pair-out",
    "loo": "Leave-one-out, pooled",
    "kfold-pooled": "k-fold, pooled",
    "kfold-averaged": "k-fold, averaged",
}
CONTROL: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}
BAND: dict[str, Any] = {"color": "0.85", "linewidth": 7, "solid_capstyle": "butt"}
OWN: dict[str, Any] = {"color": "#0072B2", "marker": "o", "markersize": 3}
OTHER: dict[str, Any] = {"color": "0.55", "marker": "_", "linewidth": 0.6}
SKIPPED: dict[str, Any] = {"color": "0.3", "marker": "o", **HOLLOW}
BARS = 24
MOST_BANDS = 4


def draw_curves(
    dataset: xr.Dataset, confidence: float, folder: RunFolder, reach: xr.Dataset, ground: tuple[str, str]
) -> None:
    """By model, by scheme and by draw. Each distance of `reach` stands for an equal share of the ground.

    `ground` says what they are measured from, and to.
    """
    _by_model(dataset, confidence, folder, reach, ground)
    if dataset.sizes["scheme"] > 1 or dataset.sizes["model"] > 1 or "control_auc" in dataset:
        _by_scheme(dataset, confidence, folder)
    if "draw_auc" in dataset:
        _draws(folder, dataset["draw_auc"], dataset["draw_pairs_skipped"].values > 0)


def _by_model(
    dataset: xr.Dataset, confidence: float, folder: RunFolder, reach: xr.Dataset, ground: tuple[str, str]
) -> None:
    schemes, radii, looks = dataset["scheme"].values.tolist(), dataset["radius"].values, model_looks(dataset)
    scheme = "lpo" if "lpo" in schemes else schemes[0]
    shown, (unit, metres) = dataset.sel(scheme=scheme), length_unit(radii)
    # More bands would run together, and each model's own panel has its band.
    is_own = ~shown["baseline"]
    shown = shown.assign(ci_low=shown["ci_low"].where(is_own & (is_own.sum() <= MOST_BANDS)))
    distances = reach["distance"].values
    end = max(radii.max(), min(np.quantile(distances, 0.98), 1.5 * radii.max() or np.inf)) or 1.0
    keys = [*((shortened(name, 22), look) for name, look in looks.items()), *_common_keys(shown, confidence)]
    with figure(folder, "auc_by_model", (PAGE_WIDTH, max(4.8, 0.2 * len(keys) + 0.5))) as drawn:
        drawn.set_layout_engine("none")
        edges = {"left": 0.09, "right": 0.72, "top": 0.94, "bottom": 0.1, "hspace": 0.1}
        above, below = drawn.subplots(2, height_ratios=[3.2, 1], gridspec_kw=edges)
        for name, look in looks.items():
            _curve(above, shown.sel(model=name), look, shade=min(0.16, 0.4 / len(looks)))
        _frame(above, end / metres, _lowest(shown))
        above.set(title=f"{SCHEMES[scheme]} spatial cross-validation", ylabel="AUC")
        above.tick_params(labelbottom=False)
        _distances(below, distances, reach.attrs["beyond"], radii.max(), end, metres)
        below.set(xlim=above.get_xlim(), ylabel=f"% of the\n{ground[0]}")
        below.set_xlabel(f"Dead-zone radius, and distance to the nearest {ground[1]} ({unit})")
        drawn.legend(handles(keys), [label for label, _ in keys], loc="upper left", bbox_to_anchor=(0.725, 0.95))


def _by_scheme(dataset: xr.Dataset, confidence: float, folder: RunFolder) -> None:
    models, radii = dataset["model"].values.tolist(), dataset["radius"].values
    looks = {scheme: line_look(list(SCHEMES).index(scheme)) for scheme in dataset["scheme"].values.tolist()}
    keys = [(SCHEMES[scheme], look) for scheme, look in looks.items()]
    if "control_auc" in dataset:
        keys.append(("Rows removed at random", CONTROL))
    (unit, metres), lowest = length_unit(radii), _lowest(dataset)
    frame = Frame(f"Dead-zone radius ({unit})", "AUC", [*keys, *_common_keys(dataset, confidence)])
    with panels(folder, "auc_by_scheme", models, frame, pdf=True) as grid:
        for name, axes in zip(models, grid, strict=True):
            for scheme, look in looks.items():
                _curve(axes, dataset.sel(model=name, scheme=scheme), look | {"markersize": 3}, shade=0.18)
            if "control_auc" in dataset:
                axes.plot(radii / metres, dataset["control_auc"].sel(model=name).values, zorder=4, **CONTROL)
            _frame(axes, radii.max() / metres or 1, lowest)
            axes.locator_params(nbins=4)


def _curve(axes: Axes, curve: xr.Dataset, look: dict[str, Any], shade: float) -> None:
    """Points that rest on a part of the pairs are hollow."""
    radii = curve["radius"].values / length_unit(curve["radius"].values)[1]
    aucs, partial = curve["auc"].values, curve["pairs_skipped"].values > 0
    axes.plot(radii, aucs, zorder=3, **look)
    if partial.any():
        axes.plot(radii[partial], aucs[partial], zorder=3, **look | HOLLOW)
    if np.isfinite(low := curve["ci_low"].values).sum() > 1:
        axes.fill_between(radii, low, curve["ci_high"].values, color=look["color"], alpha=shade, linewidth=0)
    elif np.isfinite(low).any():  # a band needs two radii
        axes.vlines(radii, low, curve["ci_high"].values, color=look["color"], alpha=2 * shade, linewidth=6)


def _lowest(shown: xr.Dataset) -> float:
    """The foot of the AUC axis. The wide intervals of points with skipped pairs do not set it."""
    return float(np.nanmin([0.5, *shown["auc"].values.flat, *shown["ci_low"].values[shown["pairs_skipped"] == 0]]))


def _frame(axes: Axes, end: float, lowest: float) -> None:
    axes.axhline(0.5, zorder=2, **CHANCE)
    axes.grid(axis="y", color="0.92", linewidth=0.6)
    axes.set(xlim=(-0.04 * end, 1.04 * end), ylim=(lowest - 0.03, 1.015), axisbelow=True)


def _distances(axes: Axes, distances: np.ndarray, beyond: float, last: float, end: float, metres: float) -> None:
    """Bars of equal width, one of which ends at the last radius."""
    width = last / max(round(BARS * last / end), 1) or end / BARS
    edges = np.arange(np.ceil(end / width - 1e-9) + 1) * width
    heights = 100 * np.histogram(distances, edges)[0] / len(distances)
    colours = np.where(edges[:-1] + width / 2 < last, "0.45", "0.8").tolist()
    axes.bar(edges[:-1] / metres, heights, width / metres, align="edge", color=colours, edgecolor="white", lw=0.4)
    axes.text(1, 1, f"{percent(beyond)} beyond the last radius", transform=axes.transAxes, ha="right", va="top")
    axes.set_ylim(0, 1.35 * heights.max() or 1)
    axes.locator_params("y", nbins=3)


def _common_keys(shown: xr.Dataset, confidence: float) -> list[Key]:
    keys: list[Key] = [("Chance", CHANCE)]
    if shown["ci_low"].notnull().any():
        keys.append((f"{100 * confidence:g}% interval", BAND))
    if ((shown["pairs_skipped"] > 0) & (shown["pairs_scored"] > 0)).any():
        keys.append(("Some pairs skipped", {"color": "0.3", "marker": "o"} | HOLLOW))
    return keys


def _draws(folder: RunFolder, aucs: xr.DataArray, partial: np.ndarray) -> None:
    unit, metres = length_unit(aucs["radius"].values)
    radii = aucs["radius"].values / metres
    keys = [("The study's draw", OWN), ("Other draws", OTHER), ("Chance", CHANCE)]
    if partial.any():
        keys.append(("Some pairs skipped", SKIPPED))
    frame = Frame(f"Dead-zone radius ({unit})", "AUC", keys)
    with panels(folder, "draws", aucs["model"].values.tolist(), frame) as grid:
        for at, axes in enumerate(grid):
            curves, marked = aucs.values[:, at], partial[:, at]
            axes.plot(radii, curves[1:].T, **OTHER)
            axes.plot(radii, curves[0], **OWN)
            axes.plot(np.broadcast_to(radii, curves.shape)[marked], curves[marked], **SKIPPED)
            axes.axhline(0.5, **CHANCE)
            axes.set_ylim(np.nanmin([0.5, *aucs.values.flat]) - 0.03, 1.015)
            axes.locator_params(nbins=4)
