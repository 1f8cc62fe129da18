"""The look of every figure, and how one is saved."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from deadzone.storage.runs import RunFolder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart; markers serve in grey print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7F7F7F")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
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
        with folder.publish(f"figures/{name}.png") as draft:
            drawn.savefig(draft)
        if pdf:
            drawn.set_layout_engine("none")
            with folder.publish(f"figures/{name}.pdf") as draft:
                drawn.savefig(draft, metadata={"CreationDate": None})
