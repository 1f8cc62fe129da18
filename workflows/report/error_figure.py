"""The error of the test rows, by how far each lies from the training rows. It needs no further fit."""

from __future__ import annotations

import numpy as np
import xarray as xr

from deadzone.storage.runs import RunFolder
from deadzone.workflows.figures import PAGE_WIDTH, figure, length_unit, model_looks
from deadzone.workflows.report.panels import handles, shortened

MOST_GROUPS, SMALLEST_GROUP = 6, 15


def draw_errors(test: xr.Dataset, gaps: np.ndarray, folder: RunFolder) -> None:
    """In groups of equal size, if the rows make two or more."""
    if (count := min(len(gaps) // SMALLEST_GROUP, MOST_GROUPS)) < 2 or not np.ptp(gaps):
        return
    groups = np.array_split(np.argsort(gaps, kind="stable"), count)
    middles, looks = np.array([np.median(gaps[rows]) for rows in groups]), model_looks(test)
    unit, metres = length_unit(middles)
    with figure(folder, "error_by_gap", (PAGE_WIDTH, max(3.0, 0.2 * len(looks) + 0.5)), pdf=False) as drawn:
        axes = drawn.subplots()
        for squares, look in zip((test["prediction"].values - test["truth"].values) ** 2, looks.values(), strict=True):
            axes.plot(middles / metres, [np.sqrt(squares[rows].mean()) for rows in groups], **look)
        axes.set(xlabel=f"Distance to the nearest training row ({unit})", xlim=(0, None), ylim=(0, None))
        axes.set_ylabel(f"RMSE of {shortened(test.target, 25)}")
        axes.grid(axis="y", color="0.92", linewidth=0.6)
        drawn.legend(handles(list(looks.items())), [shortened(name, 22) for name in looks], loc="outside right upper")
