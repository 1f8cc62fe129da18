"""The stack's grid, from [evidence.grid] and the layers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from deadzone.errors import InputError
from deadzone.storage.rasters.raster import Raster
from deadzone.tasks.evidence.extent import cell_size, grid_over, shared_bounds, steps_for
from deadzone.tasks.evidence.grid import Grid, as_crs, crs_text, transformer
from deadzone.workflows.evidence.coverage import Places, small_extents
from deadzone.workflows.evidence.settings import Evidence
from deadzone.workflows.evidence.windows import grid_of
from deadzone.workflows.study.vectors import Selection
from deadzone.workflows.wording import disk_size

MOST_CELLS = 2 * 10**10
MOST_REFINED = 20  # times as many cells, for the sake of a partial layer


def choose_grid(
    evidence: Evidence,
    rasters: Sequence[Raster],
    like: Raster | None,
    boundary: Selection | Raster | None,
    vectors: Iterable[Selection],
    sites: Places | None = None,
) -> Grid:
    """By default the finest layer's CRS and cells, over the area that all share. Partial ones do not crop it."""
    settings = evidence.grid
    grids = {raster.path: grid_of(raster) for raster in [*rasters, *filter(None, [like])]}
    sizes = {path: _measured(path, grid) for path, grid in grids.items()}
    partial = {path: grids[path] for path in _partial_files(evidence, rasters, like, boundary, sites)}
    least = min((math.prod(size) for path, size in sizes.items() if path not in partial), default=0) / MOST_REFINED
    sizes = {path: size for path, size in sizes.items() if math.prod(size) >= least}
    # The first of the finest: sizes that differ by rounding are one size.
    finest = like.path if like else min(sizes, key=lambda path: float(f"{math.prod(sizes[path]):.6g}"), default=None)
    areas = {str(path): grid for path, grid in grids.items() if path not in partial}
    if isinstance(boundary, Raster):
        areas[str(boundary.path)] = grid_of(boundary)
        sizes = sizes or {boundary.path: _measured(boundary.path, areas[str(boundary.path)])}
        grids, finest = grids or {boundary.path: grid_of(boundary)}, finest or boundary.path
    elif boundary or not areas:
        areas |= {str(selection.table.path): selection.area for selection in ([boundary] if boundary else vectors)}
    model = grids[finest] if finest else next(iter(areas.values()))
    crs = crs_text(settings.crs) if settings.crs else model.crs
    bounds = shared_bounds(areas, crs)
    for path, extent in partial.items():  # one that lies elsewhere has the wrong CRS
        shared_bounds(areas | {str(path): extent}, crs)
    corner = (0.0, 0.0)
    if inherits := finest is not None and transformer(model.crs, crs) is None:
        corner = model.bounds[0], model.bounds[3]
    if settings.resolution and settings.resolution.in_degrees:
        if not as_crs(crs).is_geographic:
            raise InputError(f"The resolution is in degrees, and {as_crs(crs).name} is not. Give a length.")
        steps = settings.resolution.size, settings.resolution.size
    elif settings.resolution:
        steps = steps_for((settings.resolution.size,) * 2, crs, bounds)
    elif finest is None:
        raise InputError('No raster sets the size of a cell. Add one to [evidence.grid], as in resolution = "250 m".')
    elif inherits:
        a, b, _, d, e, _ = tuple(model.transform)[:6]
        steps = math.hypot(a, d), math.hypot(b, e)
        steps = (min(steps), min(steps)) if b or d else steps  # a rotated cell has no side that runs east
    else:
        steps = steps_for((float(f"{math.sqrt(math.prod(sizes[finest])):.3g}"),) * 2, crs, bounds)
    grid = grid_over(bounds, crs, steps, corner)
    if grid.size > MOST_CELLS:
        raise InputError(
            f"The grid would have {grid.shape[0]:,} x {grid.shape[1]:,} cells, {disk_size(4 * grid.size)} on disk "
            f"for each layer; the limit is {MOST_CELLS:,} cells. Give [evidence.grid] a coarser resolution "
            '(metres, or text such as "0.01 deg") or a boundary.'
        )
    return grid


def _partial_files(
    evidence: Evidence,
    rasters: Sequence[Raster],
    like: Raster | None,
    boundary: Selection | Raster | None,
    sites: Places | None,
) -> set[Path]:
    if not rasters or evidence.partial == []:
        return set()
    outline = grid_of(boundary) if isinstance(boundary, Raster) else boundary.area if boundary else None
    small = small_extents(
        {raster.path: grid_of(raster) for raster in rasters}, grid_of(like) if like else outline, sites
    )
    needed = {like.path} if like else set()
    if evidence.partial is not None:
        small += [raster.path for raster in rasters if raster.name in evidence.partial]
        needed |= {raster.path for raster in rasters if raster.name not in (*evidence.partial, *evidence.exclude)}
    found = set(small) - needed
    return found if like or any(raster.path not in found for raster in rasters) else set()


def _measured(path: Path, grid: Grid) -> tuple[float, float]:
    try:
        return cell_size(grid)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
