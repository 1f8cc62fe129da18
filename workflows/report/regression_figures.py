"""Cluster maps, the course of the search, and error against distance."""

from __future__ import annotations

import numpy as np
import xarray as xr

from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.boosting.diagnostics import CLUSTERS
from deadzone.workflows.figures.panels import handles, shortened
from deadzone.workflows.figures.style import (
    PAGE_WIDTH,
    figure,
    length_unit,
    line_look,
    map_scale,
    model_looks,
    on_paper,
    scale_bar,
)

CLUSTER_COLOURS = ("#C8C8C8", "#D7191C", "#8FD0F0", "#1F4FA8", "#FD9A2E")  # in the order of CLUSTERS
LEGEND_ORDER = (1, 3, 4, 2, 0)  # the first is drawn on top


def draw_figures(run: StoredRun, folder: RunFolder) -> None:
    dataset = run.results.load()
    _cluster_maps(run, dataset, folder)
    if dataset.sizes["trial"] > 1:
        _tuning(run, dataset, folder)
    if "distance_gap" in dataset:
        gaps = dataset["distance_gap"].values[0]
        _error_by_gap(
            run,
            xr.Dataset({"rmse": dataset["distance_rmse"]}).rename(radius="gap").assign(gap=gaps),
            folder,
            "error_by_distance",
        )
    elif "radius" in dataset.dims:
        _error_by_distance(run, dataset, folder)
    if "error_by_gap" in run.assessment:
        _error_by_gap(run, run.assessment["error_by_gap"], folder, "error_by_gap")


def _cluster_maps(run: StoredRun, dataset: xr.Dataset, folder: RunFolder) -> None:
    from matplotlib.lines import Line2D

    test = dataset.isel(row=dataset["row_split"].values == "test").sel(split="test")
    panels = [(f"Truth: {run.target}", test["truth_cluster"], test["truth_lisa_significant"])]
    for model in (test.sel(model=name) for name in test["model"].values):
        panels.append((f"Absolute error: {model['model'].item()}", model["cluster"], model["lisa_significant"]))
    x, y, aspect = on_paper(test["x"].values, test["y"].values, run.crs)
    unit, scale = map_scale(x, y, run.crs)
    tallness = np.clip(aspect * np.ptp(y) / (np.ptp(x) or 1), 0.3, 1.6)
    columns = min(len(panels), 2 if tallness < 0.7 or len(panels) == 4 else 3)
    rows = -(-len(panels) // columns)
    size = float(np.clip(120 / np.sqrt(len(x)), 0.5, 12))
    with figure(
        folder, "clusters", (PAGE_WIDTH, rows * ((PAGE_WIDTH - 0.7) / columns * tallness + 0.55) + 0.8)
    ) as drawn:
        drawn.set_layout_engine("constrained", h_pad=0.08, w_pad=0.08)
        for position, (title, cluster, share) in enumerate(panels):
            axes = drawn.add_subplot(rows, columns, position + 1)
            for code in LEGEND_ORDER[::-1]:
                chosen, colour = cluster.values == code, CLUSTER_COLOURS[code]
                axes.scatter(x[chosen], y[chosen], size * (1.5 if code else 1), colour, linewidths=0, rasterized=True)
            axes.set(title=f"{title}\n{float(share):.1%} significant", aspect=aspect)
            axes.ticklabel_format(style="plain", useOffset=False)
            axes.locator_params(nbins=3)
            axes.tick_params(labelsize=7, labelleft=position % columns == 0)
            if scale and not position:
                scale_bar(axes, scale * np.ptp(axes.get_xlim()))
        drawn.supxlabel(f"{run.axes[0]} ({unit})", size="medium")
        drawn.supylabel(f"{run.axes[1]} ({unit})", size="medium")
        keys = [Line2D([], [], color=colour, marker="o", linestyle="none") for colour in CLUSTER_COLOURS]
        drawn.legend(
            [keys[at] for at in LEGEND_ORDER],
            [CLUSTERS[at] for at in LEGEND_ORDER],
            loc="outside upper center",
            ncols=5,
        )


def _tuning(run: StoredRun, dataset: xr.Dataset, folder: RunFolder) -> None:
    with figure(folder, "tuning", (PAGE_WIDTH, 3.5)) as drawn:
        axes, lines = drawn.subplots(), {}
        for position, (name, rmse) in enumerate(
            zip(dataset["model"].values, dataset["trial_rmse"].values, strict=True)
        ):
            if len(done := np.flatnonzero(np.isfinite(rmse))):
                axes.plot(done, rmse[done], linestyle="none", alpha=0.35, **line_look(position))
                best = np.minimum.accumulate(rmse[done])
                (lines[name],) = axes.step(done, best, where="post", markevery=[-1], **line_look(position))
        lowest, usual = np.nanquantile(dataset["trial_rmse"], [0, 0.85])
        top = max(usual, dataset["trial_rmse"].min("trial").max().item())
        if top > lowest:  # a few poor trials would flatten the rest
            axes.set_ylim(lowest - 0.05 * (top - lowest), top + 0.05 * (top - lowest))
        axes.locator_params(axis="x", integer=True)
        is_logged = any(model["scale"]["log_shift"] is not None for model in run.models)
        axes.set(
            xlabel="Trial",
            ylabel=f"Validation RMSE of {'ln ' if is_logged else ''}{run.target}",
            title="Each trial, and the best so far",
        )
        drawn.legend(lines.values(), lines, loc="outside right upper")


def _error_by_distance(run: StoredRun, dataset: xr.Dataset, folder: RunFolder) -> None:
    unit, metres = length_unit(dataset["radius"].values)
    radii, partial = dataset["radius"].values / metres, dataset["distance_points_skipped"].values > 0
    with figure(folder, "error_by_distance", (PAGE_WIDTH, 3.5)) as drawn:
        axes, lines = drawn.subplots(), {}
        for at, (name, rmse) in enumerate(zip(dataset["model"].values, dataset["distance_rmse"].values, strict=True)):
            (lines[name],) = axes.plot(radii, rmse, **line_look(at))
            axes.plot(radii[partial[at]], rmse[partial[at]], linestyle="none", markerfacecolor="white", **line_look(at))
        points = int((dataset["distance_points_scored"] + dataset["distance_points_skipped"]).max())
        title = f"Error at {points:,} test points" + ("; hollow where some were skipped" if partial.any() else "")
        axes.set(xlabel=f"Dead-zone radius ({unit})", ylabel=f"RMSE of {run.target}", title=title)
        axes.grid(axis="y", color="0.92", linewidth=0.6)
        drawn.legend(lines.values(), lines, loc="outside right upper")


def _error_by_gap(run: StoredRun, errors: xr.Dataset, folder: RunFolder, name: str) -> None:
    looks, (unit, metres) = model_looks(errors), length_unit(errors["gap"].values)
    with figure(folder, name, (PAGE_WIDTH, max(3.0, 0.2 * len(looks) + 0.5))) as drawn:
        axes = drawn.subplots()
        for rmse, look in zip(errors["rmse"].values, looks.values(), strict=True):
            axes.plot(errors["gap"].values / metres, rmse, **look)
        axes.set(xlabel=f"Distance to the nearest training row ({unit})", xlim=(0, None), ylim=(0, None))
        axes.set_ylabel(f"RMSE of {shortened(run.target, 25)}")
        axes.grid(axis="y", color="0.92", linewidth=0.6)
        drawn.legend(handles(list(looks.items())), [shortened(name, 22) for name in looks], loc="outside right upper")
