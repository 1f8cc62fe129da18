"""Small plots in a grid, laid out by hand: a layout engine would draw each of them twice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from deadzone.storage.runs import RunFolder
from deadzone.workflows.figures.style import PAGE_WIDTH, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

# In inches.
LEFT, RIGHT, BOTTOM, ACROSS, DOWN, LEGEND_ROW, LETTER = 0.62, 0.15, 0.52, 0.16, 0.3, 0.19, 0.075
WIDEST_PANEL = 3.1
Key = tuple[str, dict[str, Any]]  # a legend's label, and the look of its line


@dataclass(frozen=True)
class Frame:
    xlabel: str
    ylabel: str
    keys: Sequence[Key]
    tallness: float = 0.95  # of a panel, over its width
    most_columns: int = 4


@contextmanager
def panels(
    folder: RunFolder, name: str, titles: Sequence[str], frame: Frame, pdf: bool = False
) -> Iterator[list[Axes]]:
    """A panel for each title, under one legend. Only the outer ones get numbers, so give all the same limits."""
    rows = -(-len(titles) // frame.most_columns)
    columns = -(-len(titles) // rows)
    width = min((PAGE_WIDTH - LEFT - RIGHT + ACROSS) / columns - ACROSS, WIDEST_PANEL)
    height, left = width * frame.tallness, (PAGE_WIDTH + LEFT - RIGHT - columns * (width + ACROSS) + ACROSS) / 2
    labels = [shortened(label, 40) for label, _ in frame.keys]
    legend_columns = max(int(PAGE_WIDTH / (0.55 + LETTER * max(map(len, labels)))), 1)
    bottom = BOTTOM if frame.xlabel else 0.1
    top = bottom + rows * (height + DOWN)
    inches = np.array([PAGE_WIDTH, top + 0.15 + LEGEND_ROW * -(-len(labels) // legend_columns)])
    with figure(folder, name, (inches[0], inches[1]), pdf=pdf) as drawn:
        drawn.set_layout_engine("none")
        grid = []
        for position, title in enumerate(titles):
            row, column = divmod(position, columns)
            box = left + column * (width + ACROSS), top - (row + 1) * (height + DOWN), width, height
            grid.append(axes := drawn.add_axes(tuple(box / np.tile(inches, 2))))
            axes.set_title(shortened(title, int(width / LETTER)), pad=4)
            axes.tick_params(labelsize=8, labelleft=column == 0, labelbottom=position + columns >= len(titles))
        yield grid
        drawn.supxlabel(frame.xlabel, size="medium", x=(PAGE_WIDTH + LEFT - RIGHT) / 2 / PAGE_WIDTH, y=0.08 / inches[1])
        middle = (top + bottom - DOWN) / 2 / inches[1]
        drawn.supylabel(frame.ylabel, size="medium", x=(left - LEFT + 0.06) / PAGE_WIDTH, y=middle)
        drawn.legend(handles(frame.keys), labels, loc="upper center", ncols=legend_columns, columnspacing=1.2)


def handles(keys: Sequence[Key]) -> list[Line2D]:
    from matplotlib.lines import Line2D

    return [Line2D([], [], **look) for _, look in keys]


def shortened(name: str, letters: int) -> str:
    """Without its middle, because names often differ only at the end."""
    line = " ".join(name.split())
    return line if len(line) <= letters else f"{line[: letters // 2]}…{line[-((letters - 1) // 2) :]}"
