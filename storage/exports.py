"""Tables and datasets as the files that users open."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table whose text stays text when a spreadsheet opens it."""
    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool", "datetime"]):
        safe[column] = table[column].astype(object).map(_as_text)
    safe.rename(columns=_as_text).to_csv(path, index=False, lineterminator="\n")


def write_zarr(dataset: xr.Dataset, path: Path) -> None:
    """Write format 2, which GDAL and older xarray read too."""
    dataset.to_zarr(path, mode="w", zarr_format=2, consolidated=True)


def file_stem(name: str) -> str:
    """A user's name for something, as a file name that stays in its folder on every system."""
    return re.sub(r"[^\w.+-]|^\.", "_", name)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
