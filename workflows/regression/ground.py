"""Where a regression's predictions are wanted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.memory import Data
from deadzone.storage.rasters.formats import read_rasters
from deadzone.storage.rasters.raster import Raster
from deadzone.tasks.evidence.grid import crs_text, reproject
from deadzone.tasks.validation.ground import PLACES, spanned_by, spread_over
from deadzone.workflows.evidence.inventory import take_inventory
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.evidence.windows import grid_of
from deadzone.workflows.regression.observations import Observations
from deadzone.workflows.study.vectors import Source

CELLS_TRIED = 50_000
SPANNED = "the area that the samples span"


@dataclass(frozen=True)
class Ground:
    coords: np.ndarray  # places all over it, in the samples' CRS
    name: str  # for a sentence

    @classmethod
    def spanned(cls, found: Observations) -> Ground:
        return cls(spanned_by(found.coords, found.ruler), SPANNED)

    @classmethod
    def of_stack(cls, stack: Stack, found: Observations) -> Ground:
        return cls(_moved(stack.grid.xy(*stack.random_cells(PLACES)), stack.grid.crs, found), "the map")

    @classmethod
    def read(cls, source: Source, found: Observations) -> Ground:
        """A table has the samples' own coordinate columns and CRS, unless it names others."""
        if take_inventory([source.path]).rasters:
            raster = read_rasters(source.path)[0]
            xy, crs = _valid_places(raster), raster.crs or source.crs or found.crs
        else:
            if source.x is None and not source.read_table(source.path, [], source.layer).has_geometry:
                source = source.model_copy(update={"x": found.xy[0], "y": found.xy[1]})
            selection = source.read(found.crs)
            xy, crs = spread_over(selection.shapes[selection.chosen]), selection.crs
        return cls(_on_the_same_ground(_moved(xy, crs, found), found, source.path), "the ground to be predicted")


def _valid_places(raster: Raster) -> np.ndarray:
    """Random cells that have a value. In a mask of 0 and 1, that value is 1."""
    rows, cols = np.random.default_rng(0).integers(raster.shape, size=(CELLS_TRIED, 2)).T
    values = raster.at(rows, cols)
    valid = values == 1 if set(np.unique(values[~np.isnan(values)])) == {0, 1} else ~np.isnan(values)
    return grid_of(raster).xy(rows[valid], cols[valid])


def _moved(xy: np.ndarray, crs: str | int, found: Observations) -> np.ndarray:
    return xy if found.crs == "local" else reproject(xy, crs_text(crs), crs_text(found.crs))


def _on_the_same_ground(xy: np.ndarray, found: Observations, path: Data) -> np.ndarray:
    xy, span = xy[np.isfinite(xy).all(axis=1)], np.linalg.norm(np.ptp(found.points, axis=0))
    if not len(xy) or found.ruler.gaps(found.coords, xy).min() > 10 * span:
        raise InputError(f"{path}: none of this ground lies anywhere near the samples. Check its CRS, and theirs.")
    return xy
