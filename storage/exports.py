"""Tables and datasets as the files that users open."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import xarray as xr

LONGEST_STEM_BYTES = 200  # file systems allow 255, with what goes before and after it
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[-+]?\d+)?")  # which is no formula, and has to stay a number


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table whose text stays text when a spreadsheet opens it."""
    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool", "datetime"]):
        safe[column] = table[column].astype(object).map(_as_text)
    safe.rename(columns=_as_text).to_csv(path, index=False, lineterminator="\n")


@dataclass(frozen=True)
class Streamed:
    """A variable too large to hold: `line(*index)` gives its values along the last dimension."""

    sizes: dict[str, int]
    dtype: str
    missing: float
    line: Callable[..., np.ndarray]
    attrs: dict[str, Any]


def write_zarr(dataset: xr.Dataset, path: Path, streamed: Mapping[str, Streamed] | None = None) -> None:
    """Write format 2, which GDAL and older xarray read too."""
    import zarr

    dataset.to_zarr(path, mode="w", zarr_format=2, consolidated=False)
    for name, variable in (streamed or {}).items():
        *outer, length = variable.sizes.values()
        array = zarr.open_group(path).create_array(
            name,
            shape=(*outer, length),
            chunks=(*[1] * len(outer), min(length, 2**22)),
            dtype=variable.dtype,
            fill_value=variable.missing,
            attributes={"_ARRAY_DIMENSIONS": list(variable.sizes), **variable.attrs},
        )
        for index in product(*map(range, outer)):
            array[index] = variable.line(*index)
    zarr.consolidate_metadata(path)


def file_stem(name: str) -> str:
    """A user's name for something, as a file name that stays in its folder on every system."""
    stem = re.sub(r"[^\w.+-]|^\.", "_", name)
    if len(encoded := stem.encode()) <= LONGEST_STEM_BYTES:
        return stem
    return f"{encoded[: LONGEST_STEM_BYTES - 9].decode(errors='ignore')}_{zlib.crc32(encoded):08x}"


def _as_text(value: Any) -> Any:
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(FORMULA_STARTS) and not NEGATIVE_NUMBER.fullmatch(value)
        else value
    )
