"""Layers filled window by window, as jobs of the executor."""

from __future__ import annotations

import struct
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from deadzone.storage.atomic import remove
from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.storage.rasters.chunks import CHUNK, Chunks
from deadzone.storage.rasters.raster import Raster
from deadzone.storage.rasters.store import Layer
from deadzone.tasks.evidence.alignment import align
from deadzone.tasks.evidence.grid import Grid, Window
from deadzone.workflows.engine.jobs import Job

if TYPE_CHECKING:
    from deadzone.workflows.engine.executor import Executor

TALLY = struct.Struct("<IQdd")  # a window's checksum, its cells with values, their least and their greatest
TILE = (CHUNK, CHUNK)
WIDE_TILE = (CHUNK, 4 * CHUNK)  # a halo costs the chunks all around, which are then half as many for each
STRIP = (CHUNK, 32 * CHUNK)  # many files store whole rows, which narrower windows would decode again and again
Compute = Callable[..., np.ndarray]


@dataclass(frozen=True)
class Recipe:
    """How to make a layer: `compute(grid, window, *values of the inputs, with their halo)`."""

    name: str
    key: str  # of everything that decides its values
    compute: Compute
    dtype: np.dtype = field(default=np.dtype(np.float32))
    inputs: tuple[str, ...] = ()
    halo: tuple[int, int] = (0, 0)
    window: tuple[int, int] = TILE
    legend: dict[int, str] | None = None
    files: tuple[Path, ...] = ()  # that workers read
    further: tuple[str, ...] = ()  # more layers of the same call, which then gives them all stacked
    # Keywords for `compute` that depend on the inputs as a whole; or a refusal of those inputs.
    settle: Callable[..., dict[str, Any]] | None = None

    @property
    def keys(self) -> dict[str, str]:
        """Of each layer that it makes."""
        return {self.name: self.key} | {name: content_key(self.key, at) for at, name in enumerate(self.further)}


@dataclass(frozen=True)
class Filling:
    """The work of one layer's job."""

    compute: Compute
    from_data: dict[str, Any]
    grid: Grid
    window: tuple[int, int]
    halo: tuple[int, int]
    inputs: tuple[Chunks, ...]
    outs: tuple[Chunks, ...]

    @cached_property
    def windows(self) -> list[Window]:
        return self.grid.windows(*self.window)

    def __call__(self, start: int, stop: int) -> bytes:
        return b"".join(map(self._fill, self.windows[start:stop]))

    def _fill(self, window: Window) -> bytes:
        padded = [slice(span.start - halo, span.stop + halo) for span, halo in zip(window, self.halo, strict=True)]
        values = self.compute(self.grid, window, *(chunks.read(*padded) for chunks in self.inputs), **self.from_data)
        planes = values if len(self.outs) > 1 else [values]
        return b"".join(_written(out, window, plane) for out, plane in zip(self.outs, planes, strict=True))


def _written(out: Chunks, window: Window, values: np.ndarray) -> bytes:
    with np.errstate(over="ignore"):
        values = values.astype(out.dtype, copy=False)
    finite = np.isfinite(values) if values.dtype.kind == "f" else values
    if (cells := np.count_nonzero(finite)) < values.size and values.dtype.kind == "f":
        values = np.where(finite, values, np.nan)  # one bit pattern, and no infinity
    extremes = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    return TALLY.pack(out.write(*window, values), cells, *extremes)


def fill(
    recipes: Sequence[Recipe], known: dict[str, Layer], grid: Grid, cache: Path, executor: Executor, title: str
) -> dict[str, Layer]:
    """Make these layers from `known` ones, each in a folder of `cache` that is named by its key."""
    jobs, fillings = [], []
    for recipe in recipes:
        inputs = [known[name] for name in recipe.inputs]
        outs = tuple(Chunks(cache.resolve() / key, grid.shape, recipe.dtype) for key in recipe.keys.values())
        for out in outs:
            out.folder.mkdir(parents=True, exist_ok=True)
        from_data = recipe.settle(*inputs) if recipe.settle else {}
        sources = tuple(layer.chunks for layer in inputs)
        fillings.append(filling := Filling(recipe.compute, from_data, grid, recipe.window, recipe.halo, sources, outs))
        jobs.append(
            Job(
                key=_trusted_key(recipe.key, filling, executor.journal),
                name=f"'{recipe.name}'",
                size=len(grid.windows(*recipe.window)),
                work=filling,
                unit="window",
                paths=(outs[0].folder, *(file.resolve() for file in recipe.files)),
            )
        )
    executor.run(jobs, title)
    layers = {}
    for recipe, job, filling in zip(recipes, jobs, fillings, strict=True):
        windows = _tallies(job.key, len(filling.outs), executor.journal).values()
        for at, (name, key) in enumerate(recipe.keys.items()):
            _, cells, lows, highs = zip(*(tallies[at] for tallies in windows), strict=True)
            tally = sum(cells), float(np.fmin.reduce(lows)), float(np.fmax.reduce(highs))
            layers[name] = Layer(filling.outs[at], key, *tally, recipe.legend, recipe.inputs, filling.from_data)
    return layers


def forget_others(cache: Path, keys: Collection[str]) -> None:
    """Free the disk of layers that the study no longer has, and of chunks that a killed worker left."""
    for entry in [*cache.glob("*/partial-*"), *(folder for folder in cache.iterdir() if folder.name not in keys)]:
        remove(entry)


def aligned(raster: Raster, grid: Grid, window: Window) -> np.ndarray:
    with raster.opened() as read:
        return align(read, grid_of(raster), grid, window, raster.dtype, raster.legend is not None)


def grid_of(raster: Raster) -> Grid:
    return Grid(str(raster.crs), raster.transform, raster.shape)


def cellwise(function: Compute, grid: Grid, window: Window, *values: np.ndarray, **from_data: Any) -> np.ndarray:
    return function(*values, **from_data)


def _trusted_key(key: str, filling: Filling, journal: Journal) -> str:
    """The first of a layer's journal keys whose every record still matches its chunks on disk."""
    return next(
        attempt
        for attempt in (content_key(key, number) for number in count())
        if all(
            out.checksum(*filling.windows[unit]) == tally[0]
            for unit, tallies in _tallies(attempt, len(filling.outs), journal).items()
            for out, tally in zip(filling.outs, tallies, strict=True)
        )
    )


def _tallies(key: str, layers: int, journal: Journal) -> dict[int, list[tuple[Any, ...]]]:
    """By window, one for each layer."""
    found: dict[int, list[tuple[Any, ...]]] = {}
    for start, _, payload in journal.blocks(key):
        tallies = list(TALLY.iter_unpack(payload))
        found |= {start + at: tallies[at * layers : (at + 1) * layers] for at in range(len(tallies) // layers)}
    return found
