"""What each file of a project is probably for. `deadzone init` writes these guesses down for the user to check."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.stats import skew

from deadzone.errors import InputError
from deadzone.storage.columns import Table
from deadzone.storage.places import zone_column
from deadzone.storage.rasters.raster import Raster
from deadzone.storage.sentinels import look_like_limits
from deadzone.storage.tables import layers_of, read_table
from deadzone.storage.vectors import Features, features_of
from deadzone.tasks.validation.leaks import looks_like_identifier
from deadzone.workflows.drafting.lines import LABEL, label_columns
from deadzone.workflows.evidence.codes import UNITS
from deadzone.workflows.study.samples import MOST_CATEGORIES

AXES = (("lon|long|longitude|lng", "lat|latitude"), ("east|easting", "north|northing"), ("x", "y"))
DEPOSITS = re.compile(r"deposit|occurr|mines?(?![a-z])|prospect|showing|workings|minocc", re.I)
BOUNDARY = re.compile(r"boundary|mask|^area$|aoi|study|extent|outline", re.I)
COMMODITY = re.compile(r"commod|comm_|^comm$|mineral(?!i[sz])|metal|substance|species|scientific|taxon", re.I)
MOST_UNITS = MOST_CATEGORIES
LICENCES = re.compile(r"tenement|tenure|licen[cs]e|permit|claim|lease|concession", re.I)
BARREN = re.compile(r"barren|absen", re.I)
YTTRIUM = re.compile(r"^y\W*_?(pp[mb]|mg|pct|%)", re.I)
SAMPLES = re.compile(r"soil|sampl|survey|assay|geochem|measure|station|wells?|sounding", re.I)
ASSAY = re.compile(r"pp[mb]|mg.?kg|pct|%|grade|^(zinc|copper|lead|cadmium|nickel|gold|zn|cu|pb|cd|ni|au)$", re.I)
OF_DEPOSITS = re.compile(r"tonn|name|status|resource|size", re.I)
SKEWED = 1.0
FEWEST_ASSAYS = 10
WINDOWS_ENCODING = "cp1252"


@dataclass(frozen=True)
class Assays:
    """Every column of a table of samples, but for its coordinates."""

    columns: list[str]
    skewed: list[str]
    left_out: dict[str, list[str]]  # by reason


@dataclass(frozen=True)
class Dataset:
    """One layer of a vector file, or a table of points."""

    features: Features
    keys: dict[str, str]  # that a study needs to read it
    encoding: str | None = None  # a guess, where the file is not UTF-8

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
        return bool(DEPOSITS.search(self.title)) or "decimalLatitude" in self.table.names

    @property
    def is_boundary(self) -> bool:
        return self.dimension == 2 and bool(BOUNDARY.search(self.title)) and len(self.features.shapes) < 50

    @property
    def is_licences(self) -> bool:
        return self.dimension == 2 and bool(LICENCES.search(self.title))

    @property
    def is_barren(self) -> bool:
        return self.dimension == 0 and bool(BARREN.search(self.title)) and self.label() is None

    def label(self) -> str | None:
        """A column of two classes; but beside assays, or another such column, only if its name says that it is one."""
        if self.dimension or not (classes := label_columns(self.table)):
            return None
        is_clear = LABEL.search(classes[0]) or (len(classes) == 1 and not self._has_assays)
        return classes[0] if is_clear else None

    @property
    def _has_assays(self) -> bool:
        return any(ASSAY.search(name) for name in self.assays.columns)

    @property
    def is_measured(self) -> bool:
        """Whether these seem to be samples of a quantity, and not places where something was found."""
        if self.dimension or self.named_as_deposits or self.label() or self.commodities():
            return False
        is_assayed = self._has_assays and not any(map(OF_DEPOSITS.search, self.table.names))
        return bool(self.assays.columns) and bool(SAMPLES.search(self.title) or is_assayed)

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

    def commodities(self) -> tuple[str, pd.Series] | None:
        """The column that says what was found, if that is not always the same, and how often each was."""
        named = [name for name in self.table.names if COMMODITY.search(name) and not self.table.is_numeric(name)]
        counts = {name: self.table.text(name, gaps=True).value_counts() for name in named}
        varied = [name for name in named if len(counts[name]) > 1 and counts[name].iloc[0] > 1]
        column = max(varied, key=lambda name: (counts[name].sum(), -len(counts[name])), default=None)
        return None if column is None else (column, counts[column])

    def doubts(self) -> dict[str, Any]:
        """Keys that say how the file is probably meant."""
        limits = {}
        for name in self.table.names:
            with suppress(InputError):
                if name not in self.keys.values() and look_like_limits(self.table.numbers(name, gaps=True), name):
                    limits[name] = "limits"
        return ({"encoding": self.encoding} if self.encoding else {}) | ({"negatives": limits} if limits else {})

    @cached_property
    def assays(self) -> Assays:
        found = Assays([], [], {})
        for name in (name for name in self.table.names if name not in (self.keys.get("x"), self.keys.get("y"))):
            if reason := self._no_assay(name):
                found.left_out.setdefault(reason, []).append(name)
                continue
            found.columns.append(name)
            values = self.table.quantities(name, gaps=True)
            values = np.abs(values) if look_like_limits(values, name) else values
            if not (values < 0).any() and skew(values[values > 0]) > SKEWED:
                found.skewed.append(name)
        return found

    def _no_assay(self, name: str) -> str:
        is_axis = any(_is_axis(name, axis) for pair in AXES for axis in pair) and not YTTRIUM.search(name)
        if is_axis or name == zone_column(self.table):
            return "places"
        if not self.table.is_numeric(name):
            return "text"
        try:
            values = self.table.quantities(name, gaps=True)
        except InputError as error:
            return f"unreadable ({str(error).removeprefix(str(self.table.path)).strip(' ,:.')})"
        known = values[~np.isnan(values)]
        if len(np.unique(known)) <= 2 or len(known) < min(FEWEST_ASSAYS, len(values)):
            return "too few different values"
        return "identifiers" if looks_like_identifier(name, values) else ""


def datasets(path: Path) -> Iterator[Dataset]:
    layers: list[Any] = list(layers_of(path))
    for layer in layers if len(layers) > 1 else [None]:
        keys, encoding = {"path": str(path)} | ({"layer": layer} if layer else {}), None
        if (table := read_table(path, layer=layer)).is_garbled:
            table = read_table(path, layer=layer, encoding=(encoding := WINDOWS_ENCODING))
        if not table.has_geometry:
            pairs = (
                [
                    next((name for name in table.names if _is_axis(name, axis) and not YTTRIUM.search(name)), "")
                    for axis in pair
                ]
                for pair in AXES
            )
            if (found := next(filter(all, pairs), None)) is None:
                if layer:
                    continue
                raise InputError("it has no columns named like x and y, lon and lat, or easting and northing")
            keys |= dict(zip("xy", found, strict=True))
        yield Dataset(features_of(table, keys.get("x"), keys.get("y")), keys, encoding)


def looks_like_mask(raster: Raster) -> bool:
    return bool(BOUNDARY.search(raster.name)) and raster.survey.lowest >= 0 and raster.survey.highest in (1, 255)


def _is_axis(name: str, pattern: str) -> bool:
    """As in `Longitude`, `EAST_MGA53`, `point_x` and `decimalLatitude`."""
    return bool(re.search(rf"(?<![a-z])(?:decimal)?(?:{pattern})(?![a-z])", name, re.I))
