"""What a finished study is asked to predict."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from deadzone.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Request:
    files: list[Path]
    frame: pd.DataFrame | None  # in place of files
    out: Path | None  # None for a table that is only returned
    model: str | None
    all_rows: bool

    @property
    def map_path(self) -> Path:
        if self.frame is not None:
            raise InputError(
                "This study makes maps, and cannot predict a DataFrame. Give rasters named like its layers."
            )
        if self.out is None:
            raise InputError("Maps are files. Give `out`: a new folder, or a .tif for one model.")
        return self.out
