"""A built stack: its grid, its layers and their values at points."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from deadzone.storage.rasters.store import MASK, Layer, read_store
from deadzone.tasks.evidence.grid import Grid, crs_text

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Stack:
    grid: Grid
    layers: dict[str, Layer]  # with the mask

    @classmethod
    def open(cls, path: Path) -> Stack:
        crs, transform, layers = read_store(path)
        return cls(Grid(crs, transform, layers[MASK].chunks.shape), layers)

    @property
    def names(self) -> list[str]:
        return [name for name in self.layers if name != MASK]

    @property
    def mask(self) -> Layer:
        return self.layers[MASK]

    def cells(self, xy: np.ndarray, crs: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The row and column under points in `crs`, by default the grid's own."""
        return self.grid.cells(self.grid.adopt(xy, self.grid.crs if crs is None else crs_text(crs)))

    def at(self, rows: np.ndarray, cols: np.ndarray, names: Iterable[str] | None = None) -> pd.DataFrame:
        """A column for each layer, with NaN for no data. Category codes have dtype `category`."""
        import pandas as pd

        columns = {}
        for name in self.names if names is None else names:
            values = self.layers[name].chunks.at(rows, cols).astype(float)
            coded = self.layers[name].legend is not None
            columns[name] = (
                pd.Categorical(values, np.unique(values[~np.isnan(values)]).astype(np.int64)) if coded else values
            )
        return pd.DataFrame(columns, index=range(len(rows)))

    def sample(self, xy: np.ndarray, crs: Any = None) -> pd.DataFrame:
        """The layers' values under points, and in the column `valid` whether each lies on valid ground."""
        cells = self.cells(xy, crs)
        return self.at(*cells).assign(**{MASK: self.mask.chunks.at(*cells).astype(bool)})
