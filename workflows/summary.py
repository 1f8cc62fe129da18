"""Tables by title, and remarks that belong beside them."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

Location = str | PathLike[str]


@dataclass(repr=False)
class Summary:
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    path: Path | None = None
    findings: list[str] = field(default_factory=list)  # those of the notes that the report opens with
    brief: dict[str, pd.DataFrame] | None = None  # with the findings, all that a terminal shows of a finished study
