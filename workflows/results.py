"""What a command found, ready to print or to use from Python."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deadzone.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Location = str | PathLike[str]


@dataclass(repr=False)
class Results:
    """Tables by title, remarks that belong beside them, and where the files are.

    It stands for its `path` wherever one is asked for, and gives its dataset's variables by name.
    """

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    path: Path | None = None
    dataset: xr.Dataset | None = None
    findings: list[str] = field(default_factory=list)  # those of the notes that the report opens with

    def __fspath__(self) -> str:
        if self.path is None:
            raise InputError("These results have no files. Give a run folder, or what `deadzone.run` returned.")
        return str(self.path)

    def __iter__(self) -> Iterator[str]:
        return map(str, self.dataset or ())

    def __getitem__(self, variable: str) -> xr.DataArray:
        if self.dataset is None:
            raise KeyError(variable)
        return self.dataset[variable]

    def __or__(self, other: Results) -> Results:
        dataset = self.dataset if other.dataset is None else other.dataset
        tables, notes = self.tables | other.tables, self.notes + other.notes
        return Results(tables, notes, other.path or self.path, dataset, self.findings + other.findings)

    def __repr__(self) -> str:
        from deadzone.workflows.terminal import as_text

        return as_text(self)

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
