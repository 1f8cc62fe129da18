"""Figures of the maps, with the deposits and the best targets on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deadzone.storage.exports import file_stem
from deadzone.storage.runs import RunFolder
from deadzone.tasks.evidence.extent import cell_size
from deadzone.tasks.evidence.grid import Grid, Window, as_crs, crs_label
from deadzone.workflows.figures.style import figure, scale_bar

LONGEST_SIDE = 1200  # pixels of the picture
STEPS = (0, 25, 50, 70, 80, 90, 95, 98, 99, 100)  # the top of the range is where decisions are made
SPREAD_STEPS = (0, 0.5, 1, 2, 4, 8, 12, 16, 24)
LIKE, UNLIKE = ("#D0E1F2", "#94C4DF", "#4A98C9"), ("#F16913", "#7F2704")
TARGETS_LABELLED = 10
INCHES, LEAST_INCHES = 6.0, 3.2  # of the map's sides


def figure_name(model: str) -> str:
    return f"map_{file_stem(model)}"


class Thumbnail:
    """A layer, thinned to about `LONGEST_SIDE` as its tiles pass."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.stride = grid, -(-max(grid.shape) // LONGEST_SIDE)
        self.values = np.empty([-(-length // self.stride) for length in grid.shape], np.float32)

    def add(self, window: Window, values: np.ndarray) -> None:
        (rows, cols), stride = window, self.stride
        thinned = values[-rows.start % stride :: stride, -cols.start % stride :: stride]
        corner = self.values[-(-rows.start // stride) :, -(-cols.start // stride) :]
        corner[: thinned.shape[0], : thinned.shape[1]] = thinned


@dataclass(frozen=True)
class Marks:
    deposits: np.ndarray
    targets: pd.DataFrame


@dataclass(frozen=True)
class _Key:
    """Classes of colour, from the lowest."""

    title: str
    label: str
    colours: Any
    steps: Sequence[float]
    ticks: Sequence[str] = ()  # by default the steps


def draw_map(folder: RunFolder, model: str, percentiles: Thumbnail, marks: Marks) -> None:
    label = "percentile of the ground (a rank, not a probability)"
    key = _Key(f"{model}: rank of each cell", label, _ramp("viridis", STEPS), STEPS)
    _draw(folder, figure_name(model), percentiles.grid, percentiles.values, key, marks)


def draw_spread(folder: RunFolder, model: str, deviations: Thumbnail, across: str, marks: Marks) -> None:
    label, ticks = "standard deviation of the percentile", [*(f"{step:g}" for step in SPREAD_STEPS[:-1]), ""]
    key = _Key(
        f"{model}: spread of the rank\nacross {across}", label, _ramp("cividis", SPREAD_STEPS), SPREAD_STEPS, ticks
    )
    _draw(folder, f"spread_{file_stem(model)}", deviations.grid, deviations.values, key, marks)


def draw_applicability(folder: RunFolder, signed: Thumbnail, threshold: float, deposits: np.ndarray) -> None:
    """Cells that are flagged are orange, whatever their distance."""
    edges, distances = threshold * np.array([0, 0.25, 0.5, 1, 2]), np.abs(signed.values)
    classes = np.where(np.signbit(signed.values), 3 + (distances > edges[4]), np.searchsorted(edges[1:3], distances))
    label, ticks = "dissimilarity to the nearest sample (orange: unlike any)", [*(f"{edge:.2g}" for edge in edges), ""]
    key = _Key("Area of applicability", label, [*LIKE, *UNLIKE], range(6), ticks)
    marks = Marks(deposits, pd.DataFrame(columns=["status", "rank"]))
    _draw(folder, "applicability", signed.grid, np.where(np.isnan(distances), np.nan, classes), key, marks)


def _ramp(name: str, steps: Sequence[float]) -> Any:
    from matplotlib import colormaps

    return colormaps[name](np.linspace(0, 1, len(steps) - 1))


def _draw(folder: RunFolder, name: str, grid: Grid, values: np.ndarray, key: _Key, marks: Marks) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import BoundaryNorm, ListedColormap, to_rgba_array

    deposits, targets = marks.deposits, marks.targets
    (west, south, east, north), (width, height) = grid.bounds, cell_size(grid)
    ratio = grid.shape[0] * height / (grid.shape[1] * width)
    across, down = (max(side, LEAST_INCHES) for side in np.array([1, ratio]) * INCHES / max(1, ratio))
    inches = np.array([across + 1.8, down + 1.3 + 0.1 * key.title.count("\n")])
    with figure(folder, name, (inches[0], inches[1]), pdf=False) as drawn:
        drawn.set_layout_engine("none")  # which cannot fit axes of a fixed shape, and draws twice
        axes, bar = (
            drawn.add_axes(tuple(np.divide(box, np.tile(inches, 2))))
            for box in [(0.65, 0.9, across, down), (across + 0.85, 0.9, 0.18, down)]
        )
        colours = ScalarMappable(BoundaryNorm(key.steps, len(key.colours)), ListedColormap(key.colours))
        palette = (255 * np.vstack([to_rgba_array(key.colours), np.ones(4)])).astype(np.uint8)  # no data is white
        picture = palette[np.where(np.isnan(values), -1, np.searchsorted(key.steps[1:-1], values, "right"))]
        aspect = height / width * grid.transform.a / -grid.transform.e
        axes.imshow(picture, extent=(west, east, south, north), aspect=aspect, interpolation="nearest")
        axes.autoscale(False)
        size = float(np.clip(60 / np.sqrt(len(deposits) + 1), 3, 6))
        axes.plot(*deposits.T, "^", ms=size, mfc="white", mec="black", mew=0.5, label="known deposit")
        best = targets[(targets["status"] == "new") & (targets["rank"] <= TARGETS_LABELLED)]
        if len(best):
            look: dict[str, Any] = {"ms": 9, "mfc": "none", "mec": "#E8112D", "mew": 1.3}
            axes.plot(best["peak_x"], best["peak_y"], "o", label="new target, by rank", **look)
        box = {"boxstyle": "square,pad=0.1", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
        for target in best[::-1].itertuples():  # the best on top
            label = axes.annotate(str(target.rank), (target.peak_x, target.peak_y), (5, 5), textcoords="offset points")
            label.set(bbox=box, fontsize=7)
        scale_bar(axes, grid.shape[1] * width)
        unit = as_crs(grid.crs).axis_info[0].unit_name
        axes.set(title=key.title, xlabel=f"x ({unit}, {crs_label(grid.crs)})", ylabel=f"y ({unit})")
        axes.ticklabel_format(style="plain", useOffset=False)
        axes.locator_params(nbins=4)
        axes.tick_params("y", labelrotation=90)
        for tick in axes.get_yticklabels():
            tick.set_verticalalignment("center")
        drawn.colorbar(colours, cax=bar, label=key.label).set_ticks(key.steps, labels=key.ticks or None)
        drawn.legend(loc="lower center", ncols=2)
