"""A map of ranks, with the deposits and the best targets on it."""

from __future__ import annotations

import numpy as np
import pandas as pd

from deadzone.storage.exports import file_stem
from deadzone.storage.runs import RunFolder
from deadzone.tasks.evidence.extent import cell_size
from deadzone.tasks.evidence.grid import Grid, as_crs, crs_label
from deadzone.workflows.figures import figure, scale_bar

LONGEST_SIDE = 1200  # pixels of the picture
STEPS = (0, 25, 50, 70, 80, 90, 95, 98, 99, 100)  # the top of the range is where decisions are made
TARGETS_LABELLED = 10
INCHES, LEAST_INCHES = 6.0, 3.2  # of the map's sides


def figure_name(model: str) -> str:
    return f"map_{file_stem(model)}"


def draw_map(
    folder: RunFolder, model: str, grid: Grid, percentiles: np.ndarray, deposits: np.ndarray, targets: pd.DataFrame
) -> None:
    """`percentiles` is the map, thinned to about `LONGEST_SIDE`."""
    from matplotlib import colormaps
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import BoundaryNorm

    (west, south, east, north), (width, height) = grid.bounds, cell_size(grid)
    ratio = grid.shape[0] * height / (grid.shape[1] * width)
    across, down = (max(side, LEAST_INCHES) for side in np.array([1, ratio]) * INCHES / max(1, ratio))
    inches = np.array([across + 1.8, down + 1.3])
    with figure(folder, figure_name(model), (inches[0], inches[1]), pdf=False) as drawn:
        drawn.set_layout_engine("none")  # which cannot fit axes of a fixed shape, and draws twice
        axes, bar = (
            drawn.add_axes(tuple(np.divide(box, np.tile(inches, 2))))
            for box in [(0.65, 0.9, across, down), (across + 0.85, 0.9, 0.18, down)]
        )
        colours = ScalarMappable(BoundaryNorm(STEPS, 256), colormaps["viridis"])
        palette = colours.to_rgba(np.append(np.add(STEPS[:-1], 0.5), 0), bytes=True)
        palette[-1] = 255  # no data is white
        picture = palette[np.where(np.isnan(percentiles), -1, np.searchsorted(STEPS[1:-1], percentiles, "right"))]
        aspect = height / width * grid.transform.a / -grid.transform.e
        axes.imshow(picture, extent=(west, east, south, north), aspect=aspect, interpolation="nearest")
        axes.autoscale(False)
        size = float(np.clip(60 / np.sqrt(len(deposits) + 1), 3, 6))
        axes.plot(*deposits.T, "^", ms=size, mfc="white", mec="black", mew=0.5, label="known deposit")
        best = targets[(targets["status"] == "new") & (targets["rank"] <= TARGETS_LABELLED)]
        axes.plot(
            best["peak_x"], best["peak_y"], "o", ms=9, mfc="none", mec="#E8112D", mew=1.3, label="new target, by rank"
        )
        box = {"boxstyle": "square,pad=0.1", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
        for target in best[::-1].itertuples():  # the best on top
            label = axes.annotate(str(target.rank), (target.peak_x, target.peak_y), (5, 5), textcoords="offset points")
            label.set(bbox=box, fontsize=7)
        scale_bar(axes, grid.shape[1] * width)
        unit = as_crs(grid.crs).axis_info[0].unit_name
        axes.set(title=f"{model}: rank of each cell", xlabel=f"x ({unit}, {crs_label(grid.crs)})", ylabel=f"y ({unit})")
        axes.ticklabel_format(style="plain", useOffset=False)
        axes.locator_params(nbins=4)
        axes.tick_params("y", labelrotation=90)
        for tick in axes.get_yticklabels():
            tick.set_verticalalignment("center")
        drawn.colorbar(colours, cax=bar, label="percentile of the ground (a rank, not a probability)")
        drawn.legend(loc="lower center", ncols=2)
