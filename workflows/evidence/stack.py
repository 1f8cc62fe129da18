"""A built stack: its grid, its layers and their values at points."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from affine import Affine

from deadzone.storage.rasters.chunks import CHUNK, Thinned
from deadzone.storage.rasters.store import MASK, Layer, read_store
from deadzone.tasks.evidence.grid import Grid, crs_text

STACK = "stack.zarr"


def lattice_stride(valid: int, most: int) -> int:
    return math.ceil(math.sqrt(valid / most))


def as_categories(codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical(codes, np.unique(codes[~np.isnan(codes)]).astype(np.int64))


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

    @property
    def partial(self) -> list[str]:
        """The features that may lack a value on valid ground."""
        return list(self.mask.from_data.get("partial", ()))

    def cells(self, xy: np.ndarray, crs: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The row and column under points in `crs`, by default the grid's own."""
        return self.grid.cells(self.grid.adopt(xy, self.grid.crs if crs is None else crs_text(crs)))

    def at(self, rows: np.ndarray, cols: np.ndarray, names: Iterable[str] | None = None) -> pd.DataFrame:
        """A column for each layer, with NaN for no data. Category codes have dtype `category`."""
        columns = {}
        for name in self.names if names is None else names:
            values = self.layers[name].chunks.at(rows, cols).astype(float)
            columns[name] = values if self.layers[name].legend is None else as_categories(values)
        return pd.DataFrame(columns, index=range(len(rows)))

    def columns(self, rows: np.ndarray, cols: np.ndarray, names: Iterable[str]) -> dict[str, np.ndarray]:
        """What a map's function sees of these cells. `x` and `y` are their centres."""
        places = dict(zip("xy", self.grid.xy(rows, cols).T, strict=True))
        return {name: places[name] if name in places else self.layers[name].chunks.at(rows, cols) for name in names}

    def valid_cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Their rows and columns, tile after tile."""
        rows, cols = np.concatenate(
            [
                np.argwhere(self.mask.chunks.read(down, across)) + np.array([down.start, across.start])
                for down, across in self.grid.windows(CHUNK, CHUNK)
            ]
        ).T
        return rows, cols

    def random_cells(self, about: int) -> np.ndarray:
        """The rows and columns of a seeded sample of the valid cells, or of all where they are few."""
        generator, share, found = np.random.default_rng(0), min(about / self.mask.cells, 1), []
        for rows, cols in self.grid.windows(CHUNK, CHUNK):
            valid = self.mask.chunks.read(rows, cols)
            cells = np.flatnonzero(valid)
            down, across = np.divmod(
                generator.choice(cells, generator.binomial(len(cells), share), False), valid.shape[1]
            )
            found.append([down + rows.start, across + cols.start])
        return np.concatenate(found, axis=1)

    def thinned(self, cells: int) -> Stack:
        """A lattice of about this many valid cells at most, each at the centre of a larger one."""
        for stride in range(lattice_stride(self.mask.cells, cells), 1, -1):
            # Valid ground in stripes may fall between the lines of a lattice.
            if 2 * (lattice := self.lattice(stride)).mask.cells * stride**2 >= self.mask.cells:
                return lattice
        return self

    def lattice(self, stride: int) -> Stack:
        if stride == 1:
            return self
        row, col = first = min(stride // 2, self.grid.shape[0] // 2), min(stride // 2, self.grid.shape[1] // 2)
        shape = len(range(row, self.grid.shape[0], stride)), len(range(col, self.grid.shape[1], stride))
        corner = Affine.translation(col + (1 - stride) / 2, row + (1 - stride) / 2)
        grid, layers = Grid(self.grid.crs, self.grid.transform @ corner @ Affine.scale(stride), shape), {}
        for name, layer in self.layers.items():
            chunks = Thinned(layer.chunks.folder, shape, layer.chunks.dtype, layer.chunks, stride, first)
            layers[name] = replace(layer, chunks=chunks, key=f"{layer.key}/{stride}")
        valid = sum(np.count_nonzero(layers[MASK].chunks.read(*window)) for window in grid.windows(CHUNK, CHUNK))
        return Stack(grid, layers | {MASK: replace(layers[MASK], cells=int(valid))})

    def sample(self, xy: np.ndarray, crs: Any = None) -> pd.DataFrame:
        """The layers' values under points, and in the column `valid` whether each lies on valid ground."""
        cells = self.cells(xy, crs)
        return self.at(*cells).assign(**{MASK: self.mask.chunks.at(*cells).astype(bool)})
