"""What each file of a project is probably for. `deadzone init` writes these guesses down for the user to check."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from deadzone.errors import InputError
from deadzone.storage.assays import assay_values
from deadzone.storage.columns import Table
from deadzone.storage.rasters.raster import Raster
from deadzone.storage.tables import GIS_FILES, read_table
from deadzone.storage.vectors import Features, layer_names, read_features
from deadzone.tasks.validation.leaks import looks_like_identifier
from deadzone.workflows.drafts import label_column

AXES = (("lon|long|longitude|lng", "lat|latitude"), ("east|easting", "north|northing"), ("x", "y"))
DEPOSITS = re.compile(r"deposit|occurr|mines?(?![a-z])|prospect|showing|minocc", re.I)
BOUNDARY = re.compile(r"boundary|mask|aoi|study|extent|outline|tenement|licen[cs]e", re.I)
UNITS = re.compile(r"lith|unit|rock|strat|geol|formation|landuse|class", re.I)
MOST_UNITS = 200
MOST_ASSAYS = 12
PATCH = 1024


@dataclass(frozen=True)
class Dataset:
    """One layer of a vector file, or a table of points."""

    features: Features
    keys: dict[str, str]  # that a study needs to read it

    @property
    def table(self) -> Table:
        return self.features.table

    @property
    def title(self) -> str:
        return self.keys.get("layer", self.table.path.stem)

    @property
    def dimension(self) -> int:
        return int(shapely.get_dimensions(self.features.shapes).max())

    @property
    def named_as_deposits(self) -> bool:
        return bool(DEPOSITS.search(self.title))

    @property
    def is_boundary(self) -> bool:
        return self.dimension == 2 and bool(BOUNDARY.search(self.title)) and len(self.features.shapes) < 50

    def label(self) -> str | None:
        return label_column(self.table) if self.dimension == 0 else None

    def unit_column(self) -> str | None:
        """For polygons that cover their area, as a geology map does, the column that names their units."""
        shapes = self.features.shapes
        if np.nansum(shapely.area(shapes)) < 0.5 * shapely.convex_hull(shapely.geometrycollections(shapes)).area:
            return None
        filled = {name: self.table.text(name, gaps=True) for name in self.table.names}
        fitting = [
            name for name, cells in filled.items() if 1 < cells.nunique() <= MOST_UNITS and cells.notna().mean() > 0.9
        ]
        return max(fitting, key=lambda name: (bool(UNITS.search(name)), not self.table.is_numeric(name)), default=None)

    def assays(self) -> list[str]:
        names = []
        for name in self.table.names:
            with suppress(InputError):
                values = assay_values(self.table, name)
                measured = len(np.unique(values[~np.isnan(values)])) > 2 and not looks_like_identifier(name, values)
                names += [name] * (measured and not any(_is_axis(name, pattern) for pair in AXES for pattern in pair))
        return names[:MOST_ASSAYS]


def datasets(path: Path) -> Iterator[Dataset]:
    if len(layers := layer_names(path)) > 1:
        yield from (Dataset(read_features(path, layer=layer), {"path": str(path), "layer": layer}) for layer in layers)
        return
    keys = {}
    if path.suffix.lower() not in GIS_FILES and not (table := read_table(path)).has_geometry:
        pairs = ([next((name for name in table.names if _is_axis(name, axis)), "") for axis in pair] for pair in AXES)
        if (found := next(filter(all, pairs), None)) is None:
            raise InputError("it has no columns named like x and y, lon and lat, or easting and northing")
        keys = dict(zip("xy", found, strict=True))
    yield Dataset(read_features(path, keys.get("x"), keys.get("y")), {"path": str(path), **keys})


def looks_categorical(raster: Raster) -> bool:
    """Whole numbers in patches, which jump to any other value at a patch's edge or are named like rock units."""
    spans = (slice(max((length - PATCH) // 2, 0), min((length + PATCH) // 2, length)) for length in raster.shape)
    with replace(raster, vouched_for=True).opened() as read:
        values = read(*spans)
    known = ~np.isnan(values)
    codes = np.unique(values[known])
    if not 2 < len(codes) <= 5 * MOST_UNITS or (codes % 1).any():
        return False
    jumps = np.abs(np.diff(np.searchsorted(codes, values)))[known[:, 1:] & known[:, :-1]]
    patchy = np.count_nonzero(jumps) < 0.3 * len(jumps)
    return bool(
        patchy and (UNITS.search(raster.name) or np.sum(jumps > max(len(codes) // 10, 1)) > 0.25 * np.sum(jumps > 0))
    )


def _is_axis(name: str, pattern: str) -> bool:
    """As in `Longitude`, `EAST_MGA53` and `point_x`."""
    return bool(re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", name, re.I))
