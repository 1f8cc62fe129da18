"""Laboratory results, some of which lie beyond a detection limit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from deadzone.storage.columns import Table

SHARE_OF_DETECTION_LIMIT = 0.5


def assay_values(table: Table, name: str) -> np.ndarray:
    """`<0.5` counts as half its limit, `>100` as its limit, and an empty cell as NaN."""
    column = table.find(name)
    if pd.api.types.is_numeric_dtype(table.frame[column]):
        return table.measurements(name, gaps=True)
    cells = table.text(name, gaps=True).fillna("")
    frame = table.frame.copy()
    frame[column] = cells.str.replace(r"^[<>≤≥]=?\s*(?=\S)", "", regex=True)
    values = replace(table, frame=frame).measurements(name, gaps=True)
    return np.where(cells.str.startswith(("<", "≤")), SHARE_OF_DETECTION_LIMIT * values, values)
