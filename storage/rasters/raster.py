"""One band of a user's file, whatever its format, as floats with NaN for no data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from affine import Affine

from deadzone.errors import InputError
from deadzone.storage.keys import content_key
from deadzone.storage.sentinels import BEYOND_MEASUREMENT, undeclared_sentinel

CELLS_SCANNED_AT_ONCE = 2**22
PROBE = 64
TILE = 1024
Read = Callable[[slice, slice], np.ndarray]


class Survey(NamedTuple):
    lowest: float
    highest: float
    nodata_share: float
    sentinel: float | None


@dataclass(frozen=True)
class Raster:
    name: str
    path: Path
    files: tuple[Path, ...]  # with headers and other side files; none where it is not known which hold its cells
    band: str
    crs: str | None
    transform: Affine
    shape: tuple[int, int]
    dtype: np.dtype  # the float type that holds its values exactly
    opener: Callable[[], AbstractContextManager[Read]]
    nodata: tuple[float, ...] = ()
    scale: float = 1.0
    offset: float = 0.0
    vouched_for: bool = False  # the user says that it holds no undeclared sentinel
    legend: dict[int, str] | None = None  # for categories; empty where the codes have no names
    crs_is_assumed: bool = False  # the file gives no datum, so the user's word comes first
    is_picture: bool = False  # its values are colours
    tiles: tuple[Raster, ...] = ()  # of a mosaic

    @property
    def paths(self) -> list[Path]:
        return [tile.path for tile in self.tiles or (self,)]

    def key(self, digest: Callable[[Path], str]) -> str:
        """Of all that decides its values. A VRT may lead anywhere, so there the cells themselves are read."""
        content = [tile.key(digest) for tile in self.tiles] or list(map(digest, self.files)) or self._cells_key
        place = self.crs, tuple(map(float, self.transform)), self.shape
        return content_key(
            content, place, self.band, self.nodata, self.scale, self.offset, self.vouched_for, self.legend
        )

    @cached_property
    def _cells_key(self) -> list[str]:
        return [content_key(values) for values in self._strips()]

    def _strips(self) -> Iterator[np.ndarray]:
        height, width = self.shape
        step = max(CELLS_SCANNED_AT_ONCE // width, 1)
        with self._stored() as stored:
            for top in range(0, height, step):
                yield stored(slice(top, min(top + step, height)), slice(0, width))

    @contextmanager
    def opened(self) -> Iterator[Read]:
        """A function that reads rows and columns, and refuses values that are not measurements."""
        with self._stored() as stored:
            yield lambda rows, cols: self._scaled(self._checked(stored(rows, cols)))

    def at(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The values of single cells, read tile by tile. Those beyond the grid have no data."""
        values = np.full(len(rows), np.nan)
        inside = np.flatnonzero((rows >= 0) & (rows < self.shape[0]) & (cols >= 0) & (cols < self.shape[1]))
        tiles = rows[inside] // TILE * self.shape[1] + cols[inside] // TILE
        order = np.argsort(tiles)
        with self._stored() as read:
            for cells in np.split(inside[order], np.flatnonzero(np.diff(tiles[order])) + 1) if len(inside) else ():
                down, across = rows[cells], cols[cells]
                window = read(slice(down.min(), down.max() + 1), slice(across.min(), across.max() + 1))
                values[cells] = window[down - down.min(), across - across.min()]
        return self._scaled(values)

    def probe(self) -> None:
        """Read two corners: a cut file lacks one, and sentinels gather in them."""
        height, width = self.shape
        with self.opened() as read:
            read(slice(0, min(PROBE, height)), slice(0, min(PROBE, width)))
            read(slice(max(height - PROBE, 0), height), slice(max(width - PROBE, 0), width))

    @cached_property
    def survey(self) -> Survey:
        """What a pass over every cell finds."""
        extremes, count = [], 0
        for strip in self._strips():
            if (values := strip[~np.isnan(strip)]).size:
                lowest, highest = values.min(), values.max()
                extremes += [lowest, values.min(where=values > lowest, initial=highest)]
                extremes += [highest, values.max(where=values < highest, initial=lowest)]
                count += values.size
        found = np.array(extremes or [np.nan], dtype=float)
        sentinel = None if self.vouched_for else undeclared_sentinel(found)
        found = self._scaled(found)
        return Survey(found.min(), found.max(), 1 - count / (self.shape[0] * self.shape[1]), sentinel)

    def refuse_sentinel(self) -> None:
        if (sentinel := self.survey.sentinel) is not None:
            raise InputError(
                f"{self.path}: layer '{self.name}' holds {sentinel:.8g}, which looks like a no-data code that the "
                f'file does not declare. Add nodata = {{ "{self.name}" = {sentinel:.8g} }} to [evidence]; '
                f'or nodata = {{ "{self.name}" = [] }} if it is a measurement.'
            )

    @contextmanager
    def _stored(self) -> Iterator[Read]:
        def stored(rows: slice, cols: slice) -> np.ndarray:
            with unreadable(self.path):
                values = np.require(read(rows, cols), self.dtype, ["C", "W"])
            missing = np.isinf(values)
            for code in self.nodata:
                missing |= _is_code(values, code)
            values[missing] = np.nan
            return values

        with self.opener() as read:
            yield stored

    def _checked(self, values: np.ndarray) -> np.ndarray:
        extremes = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        if not self.vouched_for and any(
            undeclared_sentinel(np.array([extreme, 0])) for extreme in extremes if abs(extreme) >= 999
        ):
            self.refuse_sentinel()  # only the whole layer tells a code from a depth of -999 m
        if self.legend is not None and (fractions := values[np.abs(values - np.rint(values)) > 0]).size:
            raise InputError(
                f"{self.path}: layer '{self.name}' holds {fractions[0]:g}, and category codes are whole numbers. "
                "Take it out of `categorical`, or give the grid as it was before any smoothing."
            )
        return values

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return values if (self.scale, self.offset) == (1, 0) else values * self.scale + self.offset


def _is_code(values: np.ndarray, code: float) -> np.ndarray:
    """Files often state their code in another precision than they store it in."""
    if abs(code) >= BEYOND_MEASUREMENT:
        return values <= -BEYOND_MEASUREMENT if code < 0 else values >= BEYOND_MEASUREMENT
    if values.dtype == np.float32 or float(code).is_integer():
        return values == values.dtype.type(code)
    return values.astype(np.float32) == np.float32(code)


def float_type(stored: np.dtype | str) -> np.dtype:
    return np.result_type(stored, np.float32)


@contextmanager
def unreadable(path: Path) -> Iterator[None]:
    """Each library has its own errors for a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        root: BaseException = error
        while root.__cause__:  # rasterio's own message only points to GDAL's
            root = root.__cause__
        cause = str(root).strip().rstrip(".").removesuffix(". See previous exception for details")
        raise InputError(
            f"{path} cannot be read as a grid: {cause}. If it is cut short or damaged, copy or export it again."
        ) from None
