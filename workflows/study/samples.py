"""Samples from the table that a study's [samples] names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.columns import Table
from deadzone.storage.dates import holds_dates
from deadzone.storage.places import coordinates, zone_column
from deadzone.tasks.gaps import Gaps
from deadzone.tasks.geodesy import Ruler, look_like_degrees, parse_crs
from deadzone.tasks.validation.arguments import as_groups
from deadzone.workflows.study.locating import in_one_crs
from deadzone.workflows.study.sections import Samples

MOST_CATEGORIES = 1000


@dataclass(frozen=True)
class LabelledSamples:
    """What a prospectivity study validates, whether it comes from a table or from a stack."""

    source: Path  # for messages
    columns: pd.DataFrame  # raw values of all that any model uses; categories have dtype `category`
    features: tuple[str, ...]  # the columns of a model that names none
    labels: np.ndarray  # True for an occurrence
    coords: np.ndarray
    ruler: Ruler
    groups: np.ndarray | None = None  # integer codes, a different one for each sample that has no group
    standardize: bool = True
    legends: Mapping[str, Mapping[int, str]] = field(default_factory=dict)  # the names of category codes
    gaps: Gaps = field(default_factory=Gaps)  # by which `columns` were filled
    unfilled: pd.DataFrame | None = None

    def named(self, features: pd.DataFrame) -> pd.DataFrame:
        """With the names of categories in place of their codes."""
        own = {name: legend for name, legend in self.legends.items() if name in features}
        return features.assign(**{name: features[name].cat.rename_categories(legend) for name, legend in own.items()})

    def filled(self, partial: Sequence[str], complete: Sequence[str]) -> LabelledSamples:
        """With values like the negatives' in the gaps of the `partial` layers, given the `complete` ones."""
        if not partial:
            return self
        gaps = Gaps.of(self.columns[[*complete, *partial]], ~self.labels, partial)
        return replace(self, columns=gaps.filled(self.columns), gaps=gaps, unfilled=self.columns)

    @property
    def crs(self) -> str:
        return "local" if self.ruler.crs is None else self.ruler.crs.to_wkt()


def open_samples(section: Samples) -> tuple[Table, np.ndarray, Ruler]:
    """The table, its coordinates, and how to measure between them."""
    named = [section.x, section.y, section.label, section.target, section.group, *(section.features or [])]
    table = section.read_table(section.table, named)
    coords = coordinates(table, section.x, section.y)
    if section.x is not None:
        coords = in_one_crs(table, coords, section.crs or table.crs)
    # A GIS file's CRS is that of its points, which columns of coordinates need not share.
    stated = table.crs if section.x is None or section.crs is None else None
    try:
        if (
            section.crs is not None
            and stated is not None
            and not parse_crs(section.crs).equals(parse_crs(stated), ignore_axis_order=True)
        ):
            raise InputError(f"the file says that its CRS is {stated.name}. Remove crs from [samples].")
        crs = section.crs or stated
        if crs is None and look_like_degrees(coords):
            raise InputError(
                'the coordinates look like degrees, and no CRS is given. Add crs = "EPSG:4326" to [samples], '
                'or crs = "local" if they are metres on a local grid.'
            )
        return table, coords, Ruler.at(coords, None if crs == "local" else crs)
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from None


def other_columns(table: Table, section: Samples, taken: Sequence[str | None]) -> list[str]:
    """The default features: every column that has no other role."""
    roles = section.x, section.y, section.label, section.target, section.group, *section.exclude, *taken
    zone = zone_column(table)
    if zone and (zone.casefold() != "zone" or table.text(zone, gaps=True).str.match(r"\D*[1-6]\d").all()):
        roles += (zone,)
    used = {table.find(name) for name in roles if name}
    return [name for name in table.names if name not in used]


def read_features(
    table: Table, names: Sequence[str], categorical: Sequence[str] = (), *, gaps: bool = False
) -> pd.DataFrame:
    """Columns as numbers, or as categories where they are text or named as such."""
    coded = {table.find(name) for name in categorical}
    columns = {}
    for name in names:
        if table.find(name) not in coded and table.is_numeric(name):
            columns[name] = table.measurements(name, gaps=gaps)
            continue
        categories = columns[name] = pd.Categorical(table.text(name, gaps=gaps))
        count = len(categories.categories)
        if count > MOST_CATEGORIES or (count > 10 and count > len(categories) / 2):
            remedy = f'so it looks like an identifier. Leave it out of the features, as with exclude = ["{name}"].'
            if holds_dates(table, name):
                remedy = f'which are dates. Add exclude = ["{name}"], or for regression time = "{name}" in [split].'
            raise InputError(
                f"{table.path}, column '{name}' has {count:,} different values that are not numbers, such as "
                f"'{categories.categories[0]}', {remedy}"
            )
    return pd.DataFrame(columns, index=range(len(table.frame)))


def read_groups(table: Table, name: str | None) -> np.ndarray | None:
    """Integer codes. A sample whose cell is empty is a group of its own."""
    return None if name is None else as_groups(table.text(name, gaps=True))
