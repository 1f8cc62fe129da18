"""AUC against dead-zone radius."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from deadzone.storage.runs import RunFolder
from deadzone.workflows.figures import COLOURS, MARKERS, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SCHEMES = {
    "lpo": "Leave-pair-out",
    "loo": "Leave-one-out, pooled",
    "kfold-pooled": "k-fold, pooled",
    "kfold-averaged": "k-fold, averaged",
}
PAGE_WIDTH = 7.0  # inches
MOST_PANELS_IN_A_ROW = 4


def length_unit(radii: np.ndarray) -> tuple[str, float]:
    return ("km", 1000.0) if radii.max() >= 1000 else ("m", 1.0)


def draw_curves(dataset: xr.Dataset, folder: RunFolder) -> None:
    """The classifiers side by side, and for each of them the schemes side by side."""
    models, schemes = dataset["model"].values.tolist(), dataset["scheme"].values.tolist()
    if not folder.holds("figures/auc_by_model.png", "figures/auc_by_model.pdf"):
        scheme = "lpo" if "lpo" in schemes else schemes[0]
        with figure(folder, "auc_by_model", (PAGE_WIDTH, max(4.0, 0.2 * len(models) + 1))) as drawn:
            axes = drawn.subplots()
            lines = [_curve(axes, dataset.sel(model=name, scheme=scheme), at) for at, name in enumerate(models)]
            _frame(axes, dataset.sel(scheme=scheme), f"{SCHEMES[scheme]} spatial cross-validation")
            axes.set(xlabel=_radius_label(dataset), ylabel="AUC")
            _legend(drawn, lines, models, dataset.sel(scheme=scheme), loc="outside right upper")
    if len(schemes) > 1 and not folder.holds("figures/auc_by_scheme.png", "figures/auc_by_scheme.pdf"):
        rows = -(-len(models) // MOST_PANELS_IN_A_ROW)
        columns = -(-len(models) // rows)
        with figure(folder, "auc_by_scheme", (PAGE_WIDTH, 2.1 * rows + 0.9)) as drawn:
            grid = drawn.add_gridspec(rows, columns)
            for position, name in enumerate(models):
                axes = drawn.add_subplot(grid[position])
                lines = [
                    _curve(axes, dataset.sel(model=name, scheme=each), list(SCHEMES).index(each)) for each in schemes
                ]
                _frame(axes, dataset, name)
                axes.tick_params(labelleft=position % columns == 0)
            drawn.supxlabel(_radius_label(dataset), size="medium")
            drawn.supylabel("AUC", size="medium")
            _legend(drawn, lines, [SCHEMES[each] for each in schemes], dataset, loc="outside upper center", ncols=3)


def _radius_label(dataset: xr.Dataset) -> str:
    return f"Dead-zone radius ({length_unit(dataset['radius'].values)[0]})"


def _curve(axes: Axes, curve: xr.Dataset, position: int) -> Any:
    """Points that rest on a part of the pairs are hollow."""
    radii = curve["radius"].values / length_unit(curve["radius"].values)[1]
    aucs, partial = curve["auc"].values, curve["pairs_skipped"].values > 0
    look: Any = {"color": COLOURS[position % len(COLOURS)], "marker": MARKERS[position % len(MARKERS)], "zorder": 3}
    (line,) = axes.plot(radii, aucs, **look)
    axes.plot(radii[partial], aucs[partial], linestyle="none", markerfacecolor="white", markersize=5, **look)
    return line


def _frame(axes: Axes, shown: xr.Dataset, title: str) -> None:
    radii, aucs = shown["radius"].values, shown["auc"].values
    end = radii.max() / length_unit(radii)[1] or 1
    lowest = aucs.min(where=~np.isnan(aucs), initial=0.5)
    axes.axhline(0.5, color="0.55", linewidth=0.8, linestyle=":", zorder=0)
    axes.grid(axis="y", color="0.92", linewidth=0.6)
    axes.set(title=title, xlim=(-0.04 * end, 1.04 * end), ylim=(lowest - 0.04, 1.015), axisbelow=True)


def _legend(drawn: Figure, lines: list[Any], labels: list[str], shown: xr.Dataset, **placement: Any) -> None:
    from matplotlib.lines import Line2D

    keys = {"Chance": Line2D([], [], color="0.55", linewidth=0.8, linestyle=":")}
    if ((shown["pairs_skipped"] > 0) & (shown["pairs_scored"] > 0)).any():
        keys["Some pairs skipped"] = Line2D([], [], color="0.3", marker="o", markerfacecolor="white", linestyle="none")
    drawn.legend([*lines, *keys.values()], [*labels, *keys], **placement)
