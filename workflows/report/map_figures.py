"""Figures of the maps, with the deposits and the best targets on it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely

from deadzone.storage.exports import file_stem
from deadzone.storage.qgis import RANK, SPREAD, TARGET_RED, Classes
from deadzone.storage.rasters.cog import Overview, map_file, read_overview
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.evidence.extent import cell_size
from deadzone.tasks.evidence.grid import Grid, as_crs, crs_label
from deadzone.workflows.evidence.settings import APPLICABILITY
from deadzone.workflows.figures.style import figure, scale_bar
from deadzone.workflows.prospectivity.trust import spread_file
from deadzone.workflows.wording import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CELLS_DRAWN = 1_000_000
DISSIMILARITY = Classes(
    "dissimilarity", 1, (0, 0.25, 0.5, 1, 2, 4), ("#D0E1F2", "#94C4DF", "#4A98C9", "#F16913", "#7F2704")
)
TARGETS_LABELLED = 10
INCHES, LEAST_INCHES = 6.0, 3.2  # of the map's sides


@dataclass(frozen=True)
class MapFigure:
    name: str
    title: str
    label: str
    classes: Classes
    overview: Overview
    targets: pd.DataFrame | None = None  # with a `label`
    points: pd.DataFrame | None = None
    points_are: str = "known deposit"
    licences: pd.DataFrame | None = None


def draw_maps(run: StoredRun, grid: Grid, folder: RunFolder) -> None:
    assert run.targets is not None
    marks: dict[str, Any] = {"points": run.deposits, "licences": run.licences}
    marks["points_are"] = Subject.of(run.settings.get("subject")).say("known deposit")
    for model in run.maps:
        best = run.targets[(run.targets["model"] == model) & (run.targets["status"] == "new")].head(TARGETS_LABELLED)
        for kind, file, classes, title, label in (
            ("map", map_file(model), RANK, "rank of each cell", "percentile of the ground (a rank, not a probability)"),
            ("spread", spread_file(model), SPREAD, "spread of the rank", "standard deviation of the percentile"),
        ):
            if folder.holds(file):
                overview, name = read_overview(run.path / file, classes.band, CELLS_DRAWN), f"{kind}_{file_stem(model)}"
                shown = MapFigure(
                    name, f"{model}: {title}", label, classes, overview, best.assign(label=best["rank"]), **marks
                )
                draw_map(folder, grid, shown)
    draw_applicability(run, grid, folder, marks)


def draw_applicability(run: StoredRun, grid: Grid, folder: RunFolder, marks: dict[str, Any]) -> None:
    if folder.holds(file := map_file(APPLICABILITY)):
        distances, unlike = (read_overview(run.path / file, band, CELLS_DRAWN) for band in ("dissimilarity", "unlike"))
        shares = distances.values / (run.trust["applicability"]["threshold"] or 1)
        overview = replace(distances, values=np.where(unlike.values > 0, shares.clip(min=1), shares.clip(max=0.99)))
        label = "dissimilarity over its threshold (orange: unlike any sample)"
        draw_map(
            folder, grid, MapFigure(APPLICABILITY, "Area of applicability", label, DISSIMILARITY, overview, **marks)
        )


def draw_map(folder: RunFolder, grid: Grid, shown: MapFigure) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import BoundaryNorm, ListedColormap, to_rgba_array

    key, values = shown.classes, shown.overview.values
    (west, south, east, north), (width, height) = grid.bounds, cell_size(grid)
    ratio = grid.shape[0] * height / (grid.shape[1] * width)
    across, down = (max(side, LEAST_INCHES) for side in np.array([1, ratio]) * INCHES / max(1, ratio))
    inches = np.array([across + 1.8, down + 1.3])
    with figure(folder, shown.name, (inches[0], inches[1]), pdf=False) as drawn:
        drawn.set_layout_engine("none")  # which cannot fit axes of a fixed shape, and draws twice
        axes, bar = (
            drawn.add_axes(tuple(np.divide(box, np.tile(inches, 2))))
            for box in [(0.65, 0.9, across, down), (across + 0.85, 0.9, 0.18, down)]
        )
        colours = ScalarMappable(BoundaryNorm(key.steps, len(key.colours)), ListedColormap(key.colours))
        palette = (255 * np.vstack([to_rgba_array(key.colours), np.ones(4)])).astype(np.uint8)  # no data is white
        picture = palette[np.where(np.isnan(values), -1, np.searchsorted(key.steps[1:-1], values, "right"))]
        aspect = height / width * grid.transform.a / -grid.transform.e
        left, bottom, right, top = shown.overview.bounds
        axes.imshow(picture, extent=(left, right, bottom, top), aspect=aspect, interpolation="nearest")
        axes.set(xlim=(west, east), ylim=(south, north))
        _mark(axes, shown)
        scale_bar(axes, grid.shape[1] * width)
        unit = as_crs(grid.crs).axis_info[0].unit_name
        axes.set(title=shown.title, xlabel=f"x ({unit}, {crs_label(grid.crs)})", ylabel=f"y ({unit})")
        axes.ticklabel_format(style="plain", useOffset=False)
        axes.locator_params(nbins=4)
        axes.tick_params("y", labelrotation=90)
        for tick in axes.get_yticklabels():
            tick.set_verticalalignment("center")
        drawn.colorbar(colours, cax=bar, label=shown.label).set_ticks(
            key.steps, labels=[f"{step:.4g}" for step in key.steps]
        )
        if axes.get_legend_handles_labels()[0]:
            drawn.legend(loc="lower center", ncols=3)


def _mark(axes: Axes, shown: MapFigure) -> None:
    if shown.licences is not None:
        rings = shapely.get_rings(shapely.get_parts(shown.licences["geometry"].to_numpy()))
        line = np.vstack([np.vstack([shapely.get_coordinates(ring), [np.nan] * 2]) for ring in rings])
        axes.plot(*line.T, color="white", linewidth=2)
        axes.plot(*line.T, color="black", linewidth=1, label="licence")
    if shown.points is not None and len(shown.points):
        size = float(np.clip(60 / np.sqrt(len(shown.points)), 2.5, 6))
        axes.plot(
            shown.points["x"],
            shown.points["y"],
            "^",
            ms=size,
            mfc="white",
            mec="black",
            mew=0.5,
            label=shown.points_are,
        )
    if shown.targets is not None and len(shown.targets):
        look: dict[str, Any] = {"ms": 9, "mfc": "none", "mec": TARGET_RED, "mew": 1.3}
        axes.plot(shown.targets["peak_x"], shown.targets["peak_y"], "o", label="target, by rank", **look)
        box = {"boxstyle": "square,pad=0.1", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
        for target in shown.targets[::-1].itertuples():  # the best on top
            label = axes.annotate(str(target.label), (target.peak_x, target.peak_y), (5, 5), textcoords="offset points")
            label.set(bbox=box, fontsize=7)
