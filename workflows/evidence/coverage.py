"""Which layers are partial: they miss so much of the ground that the others cover that it is kept without them.

That ground is where at least half of the files have values. So the layers of one small survey are all partial, and one
wide regional grid does not make the others so.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from affine import Affine

from deadzone.storage.rasters.store import Layer
from deadzone.tasks.evidence.extent import area_of
from deadzone.tasks.evidence.grid import Grid

Places = tuple[np.ndarray, str]  # with their CRS
MOST_MISSED = 0.1
LATTICE = 300  # points across, at which coverage is measured
FINER = 0.9  # in a cell's area
MOST_GROWTH = 10  # of the area, unless most files cover it


def small_extents(extents: Mapping[Any, Grid], boundary: Grid | None, sites: Places | None) -> list[Any]:
    """The files whose extents must not crop the grid.

    Without a boundary, a fine survey among coarse regional grids is the study's area, unless many `sites` lie beyond
    it.
    """
    if len(extents) < 2:
        return []
    by_size = sorted(extents.values(), key=area_of)
    frame = boundary or by_size[len(by_size) // 2]
    shares = np.linspace(0, 1, LATTICE // 2) if boundary else np.linspace(-1, 2, LATTICE // 2)
    xy = frame.xy(shares[:, None] * (frame.shape[0] - 1), shares * (frame.shape[1] - 1)).reshape(-1, 2)
    if len(small := _missing_much(extents, (xy, frame.crs))) in (0, len(extents)):
        return []
    if boundary:
        return small
    if 2 * len(small) >= len(extents) and area_of(frame) > MOST_GROWTH * area_of(by_size[0]):
        return []
    cells = {file: area_of(grid) / grid.size for file, grid in extents.items()}
    is_finer = min(cells.values()) < FINER * min(cell for file, cell in cells.items() if file not in small)
    return [] if is_finer and not (sites and _missing_much(extents, sites)) else small


def _missing_much(extents: Mapping[Any, Grid], places: Places) -> list[Any]:
    held = {file: grid.holds(*grid.cells(grid.adopt(*places))) for file, grid in extents.items()}
    ground = _covered_by_half(list(held.values()))
    return [file for file in extents if (ground & ~held[file]).sum() > MOST_MISSED * ground.sum()]


def measure_gaps(
    layers: Mapping[str, Layer],
    features: Sequence[str],
    files: Mapping[str, Hashable],
    rasters: Collection[str],
    grid: Grid,
    boundary: Callable[[Grid], np.ndarray] | None,
    declared: Collection[str] | None,
) -> dict[str, Any]:
    """The `partial` features, the share of the ground that each with gaps `misses`, and that `lost` to the others.

    `files` says where each layer that is made from no other comes from. Where no other feature shows where the
    ground ends, a cell `needs_one` of the partial ones.
    """
    if all(layers[name].cells == grid.size for name in features):
        return {"partial": [name for name in features if _is_declared(name, layers, declared)], "misses": {}, "lost": 0}
    stride = math.ceil(max(grid.shape) / LATTICE)
    shape = math.ceil(grid.shape[0] / stride), math.ceil(grid.shape[1] / stride)
    lattice = Grid(grid.crs, grid.transform @ Affine.scale(stride), shape)
    rows, cols = (np.indices(shape).reshape(2, -1) * stride + stride // 2).clip(max=np.subtract(grid.shape, 1)[:, None])
    roots = [name for name in files if any(name in ancestry(feature, layers) for feature in features)]
    held = {
        name: ~np.isnan(layers[name].chunks.at(rows, cols))
        if layers[name].cells < grid.size
        else np.ones(len(rows), bool)
        for name in {*roots, *features}
    }
    # A distance has a value everywhere, so it says nothing of where the ground ends.
    voters = [name for name in roots if name in rasters or layers[name].cells < grid.size]
    if boundary or len({files[name] for name in voters}) < 2:
        voters = roots
    by_file = [
        np.any([held[name] for name in voters if files[name] == file], axis=0) for file in {*map(files.get, voters)}
    ]
    ground = _covered_by_half(by_file) & (boundary(lattice).ravel() if boundary else True)
    misses = {name: float(np.mean(~held[name][ground])) for name in features if not held[name][ground].all()}
    partial = [name for name in features if _is_declared(name, layers, declared)]
    if declared is None:
        partial = [name for name, share in misses.items() if share > MOST_MISSED]
        if len(by_file) > 1 and np.sum(by_file, axis=0).max() < 2:  # files that never meet are a mistake
            partial = []
    lost = np.any([~held[name][ground] for name in misses if name not in partial], axis=0).mean()
    outlined = any(not ancestry(name, layers).isdisjoint(voters) for name in features if name not in partial)
    return {"partial": partial, "misses": misses, "lost": float(lost), "needs_one": not outlined}


def _covered_by_half(coverages: Sequence[np.ndarray]) -> np.ndarray:
    return np.asarray(2 * np.sum(coverages, axis=0) >= len(coverages))


def _is_declared(name: str, layers: Mapping[str, Layer], declared: Collection[str] | None) -> bool:
    return not ancestry(name, layers).isdisjoint(declared or ())


def ancestry(name: str, layers: Mapping[str, Layer]) -> set[str]:
    """A layer, and all that it is derived from."""
    found, waiting = {name}, [name]
    while waiting:
        waiting += (new := set(layers[waiting.pop()].inputs) - found)
        found |= new
    return found
