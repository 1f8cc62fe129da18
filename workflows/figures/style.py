"""The look of every figure, and how one is saved."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np

from deadzone.storage.runs import RunFolder
from deadzone.tasks.geodesy import Ruler, parse_crs

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart; markers serve in grey print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7F7F7F")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")
UNITS = {"metre": "m", "degree": "degrees"}
TALLEST_WITH_ONE_SCALE = 1.5e6  # metres from south to north, on a map whose scale changes with latitude
PAGE_WIDTH = 7.0  # inches
CHANCE: dict[str, Any] = {"color": "0.45", "linewidth": 0.8, "linestyle": ":"}
BASELINES: list[dict[str, Any]] = [
    {"color": "0.4", "linestyle": "--", "marker": "X"},
    {"color": "0.1", "linestyle": "-.", "marker": "*"},
]
HOLLOW: dict[str, Any] = {"markerfacecolor": "white", "markersize": 5, "linestyle": "none"}
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # or every tick is measured to place it
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "text.parse_math": False,  # a name with dollar signs is text
}


@contextmanager
def figure(folder: RunFolder, name: str, inches: tuple[float, float], *, pdf: bool = True) -> Iterator[Figure]:
    """A figure to draw on, then saved as `figures/<name>.png` and, for print, `.pdf`."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE):
        drawn = Figure(figsize=inches, layout="constrained")
        yield drawn
        # This lays it out, which the PDF needs even where an interrupted run has written the PNG already.
        drawn.savefig(png := BytesIO(), format="png")
        folder.write(f"figures/{name}.png", lambda draft: draft.write_bytes(png.getvalue()))
        if pdf:
            drawn.set_layout_engine("none")
            folder.write(f"figures/{name}.pdf", partial(drawn.savefig, metadata={"CreationDate": None}))


def length_unit(radii: np.ndarray) -> tuple[str, float]:
    return ("km", 1000.0) if radii.max() >= 1000 else ("m", 1.0)


def model_looks(dataset: xr.Dataset) -> dict[str, dict[str, Any]]:
    """Each model's line, the same in every figure."""
    names = dataset["model"].values.tolist()
    baselines = dataset["baseline"].values if "baseline" in dataset else [False] * len(names)
    return {name: BASELINES[sum(baselines[:at])] if baselines[at] else line_look(at) for at, name in enumerate(names)}


def line_look(position: int) -> dict[str, Any]:
    return {"color": COLOURS[position % len(COLOURS)], "marker": MARKERS[position % len(MARKERS)]}


def round_length(metres_across: float) -> float:
    """For the scale bar of a map this wide."""
    lengths = 10 ** np.floor(np.log10(metres_across / 4)) * np.array([1, 2, 5])
    return float(lengths[lengths <= metres_across / 4].max())


def scale_bar(axes: Axes, metres_across: float) -> None:
    from matplotlib.offsetbox import AnchoredOffsetbox, AuxTransformBox, TextArea, VPacker
    from matplotlib.patches import Rectangle

    metres = round_length(metres_across)
    bar = AuxTransformBox(axes.transAxes)
    bar.add_artist(
        Rectangle((0, 0), metres / metres_across, 0.03 * axes.figure.dpi / axes.bbox.height, color="black", linewidth=0)
    )
    text = TextArea(f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m")
    frame = AnchoredOffsetbox("lower left", child=VPacker(children=[text, bar], align="center", sep=2), pad=0.3)
    frame.patch.set(alpha=0.8, linewidth=0)
    axes.add_artist(frame)


def on_paper(x: np.ndarray, y: np.ndarray, crs: str) -> tuple[np.ndarray, np.ndarray, float]:
    """Longitudes in the convention that keeps them together, and the aspect that keeps shapes."""
    if crs == "local" or not parse_crs(crs).is_geographic:
        return x, y, 1.0
    turned = min([x % 360, (x + 180) % 360 - 180], key=np.ptp)
    stretch = 1 / max(np.cos(np.radians((y.min() + y.max()) / 2)), 0.2)
    return turned if np.ptp(turned) < np.ptp(x) / 2 else x, y, stretch


def map_scale(x: np.ndarray, y: np.ndarray, crs: str) -> tuple[str, float | None]:
    """The axes' unit, and the metres in one of them along x, unless no one scale fits the whole map."""
    if crs == "local":
        return "m", 1.0
    ruler = Ruler.at(np.column_stack([x, y]), crs)
    step, middle = (np.ptp(x) or 1) / 1000, np.array([x.mean(), y.mean()])
    ends = ruler.points(middle + np.array([[0, 0], [step, 0]]))
    scale = float(np.linalg.norm(ends[1] - ends[0])) / step
    unit = parse_crs(crs).axis_info[0].unit_name
    return UNITS.get(unit, unit), None if ruler.spherical and scale * np.ptp(y) > TALLEST_WITH_ONE_SCALE else scale
