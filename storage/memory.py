"""Tables and grids that a Python caller holds, where a study would name a file."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ACCEPTED = "a path, a DataFrame or GeoDataFrame, or an xarray DataArray or Dataset"


@dataclass(frozen=True, eq=False)
class InMemory:
    value: Any
    place: str  # where it was given, such as "occurrences.path"
    name: str | None = None  # of the layer that it is to be

    def __str__(self) -> str:
        return f"the {type(self.value).__name__} in {self.place}"

    @property
    def is_xarray(self) -> bool:
        return _is_a(self.value, "xarray", "DataArray", "Dataset")

    @property
    def is_grid(self) -> bool:
        return self.is_xarray and len(self.value.dims) > 1


Data = Path | InMemory


def is_data(value: Any) -> bool:
    return (
        _is_a(value, "pandas", "DataFrame")
        or _is_a(value, "geopandas", "GeoSeries")
        or _is_a(value, "xarray", "DataArray", "Dataset")
    )


def shown(source: Data) -> Path:
    """What messages call it."""
    return source if isinstance(source, Path) else Path(str(source))


def _is_a(value: Any, library: str, *classes: str) -> bool:
    """Without importing the library: whoever holds one of its objects has done that."""
    return library in sys.modules and isinstance(value, tuple(getattr(sys.modules[library], name) for name in classes))
