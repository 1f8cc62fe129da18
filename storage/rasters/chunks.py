"""One layer as a folder of Zarr chunks, which many workers fill at once."""

from __future__ import annotations

import os
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numcodecs import blosc

from deadzone.errors import InputError

CHUNK = 512
CODEC = blosc.Blosc("lz4", clevel=3, shuffle=blosc.SHUFFLE)
blosc.use_threads = False  # threads write a chunk's blocks in any order, which changes its bytes


@dataclass(frozen=True)
class Chunks:
    """Every chunk is written, empty or not, so that a missing one is never taken for no data."""

    folder: Path
    shape: tuple[int, int]
    dtype: np.dtype

    @property
    def fill(self) -> float:
        return np.nan if self.dtype.kind == "f" else 0

    def write(self, rows: slice, cols: slice, values: np.ndarray) -> int:
        """Store a window that begins on a chunk's corner, and give its checksum."""
        checksum = 0
        for row, col in self._corners(rows, cols):
            part = values[row - rows.start :, col - cols.start :][:CHUNK, :CHUNK]
            chunk = np.full((CHUNK, CHUNK), self.fill, self.dtype)
            chunk[: part.shape[0], : part.shape[1]] = part
            encoded = CODEC.encode(chunk)
            draft = self.folder / f"partial-{uuid.uuid4().hex}"
            draft.write_bytes(encoded)
            draft.replace(self._file(row, col))
            checksum = zlib.crc32(encoded, checksum)
        return checksum

    def checksum(self, rows: slice, cols: slice) -> int | None:
        """What `write` gave, if the window is still as it was written."""
        checksum = 0
        for row, col in self._corners(rows, cols):
            if not (file := self._file(row, col)).exists():
                return None
            checksum = zlib.crc32(file.read_bytes(), checksum)
        return checksum

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        """Any window. What lies beyond the grid is no data."""
        values = np.full((rows.stop - rows.start, cols.stop - cols.start), self.fill, self.dtype)
        for row, col in self._corners(rows, cols):
            top, left = max(row, rows.start), max(col, cols.start)
            part = self._chunk(row, col)[top - row : rows.stop - row, left - col : cols.stop - col]
            values[top - rows.start :, left - cols.start :][: part.shape[0], : part.shape[1]] = part
        return values

    def at(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The values of single cells. Those beyond the grid have no data."""
        values = np.full(len(rows), self.fill, self.dtype)
        inside = np.flatnonzero((rows >= 0) & (rows < self.shape[0]) & (cols >= 0) & (cols < self.shape[1]))
        homes = rows[inside] // CHUNK * self.shape[1] + cols[inside] // CHUNK
        order = np.argsort(homes)
        for cells in np.split(inside[order], np.flatnonzero(np.diff(homes[order])) + 1) if len(inside) else ():
            values[cells] = self._chunk(rows[cells[0]], cols[cells[0]])[rows[cells] % CHUNK, cols[cells] % CHUNK]
        return values

    def share_with(self, folder: Path) -> None:
        """Put the chunks in another folder too, without using the disk twice."""
        for corner in self._corners(slice(0, self.shape[0]), slice(0, self.shape[1])):
            file = self._file(*corner)
            try:
                os.link(file, folder / file.name)
            except OSError:  # memory sticks and some network drives have no hard links
                (folder / file.name).write_bytes(file.read_bytes())

    def _corners(self, rows: slice, cols: slice) -> Iterator[tuple[int, ...]]:
        spans = zip((rows, cols), self.shape, strict=True)
        return product(*(range(max(span.start, 0) // CHUNK * CHUNK, min(span.stop, end), CHUNK) for span, end in spans))

    def _file(self, row: int, col: int) -> Path:
        return self.folder / f"{row // CHUNK}.{col // CHUNK}"

    def _chunk(self, row: int, col: int) -> np.ndarray:
        file = self._file(row, col)
        try:
            return np.frombuffer(CODEC.decode(file.read_bytes()), self.dtype).reshape(CHUNK, CHUNK)
        except (FileNotFoundError, RuntimeError):
            raise InputError(f"{file} is missing or damaged. Run the study again to rebuild it.") from None


@dataclass(frozen=True)
class Thinned(Chunks):
    """Every `stride`th cell of a layer, to be read by windows as a smaller layer."""

    source: Chunks
    stride: int
    first: tuple[int, int]

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        values = np.full((rows.stop - rows.start, cols.stop - cols.start), self.fill, self.dtype)
        down, across = (
            first + self.stride * np.arange(span.start, span.stop)
            for first, span in zip(self.first, (rows, cols), strict=True)
        )
        for row, col in product(np.unique(down // CHUNK) * CHUNK, np.unique(across // CHUNK) * CHUNK):
            (top, bottom), (left, right) = (
                down.searchsorted([row, row + CHUNK]),
                across.searchsorted([col, col + CHUNK]),
            )
            part = self.source._chunk(row, col)[down[top] - row :: self.stride, across[left] - col :: self.stride]
            values[top:bottom, left:right] = part[: bottom - top, : right - left]
        return values
