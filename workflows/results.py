"""What a command found, ready to print or to use from Python."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@dataclass
class Results:
    """Tables by title, remarks that belong beside them, and where the files are."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    path: Path | None = None
    dataset: xr.Dataset | None = None

    def __getitem__(self, variable: str) -> xr.DataArray:
        if self.dataset is None:
            raise KeyError(variable)
        return self.dataset[variable]

    def __or__(self, other: Results) -> Results:
        dataset = self.dataset if other.dataset is None else other.dataset
        return Results(self.tables | other.tables, self.notes + other.notes, other.path or self.path, dataset)

    def _repr_html_(self) -> str:
        from deadzone.workflows.report.html import notebook_html

        return notebook_html(self)


def cell_text(value: Any) -> str:
    """A value as a table shows it."""
    import pandas as pd

    if pd.isna(value):
        return "–"
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:,.0f}" if isinstance(value, Integral) or abs(float(value)) >= 1000 else f"{value:.4g}"
    return "".join(character if character.isprintable() else " " for character in str(value))
