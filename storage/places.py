"""Where a table's rows lie: its columns of coordinates, or its points."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.storage import cells as rule
from deadzone.storage.columns import REMEDY_FOR_A_GAP, Table

PART = r"\d+(?:[.,]\d+)?"
MARKS = "[-°º˚'’′\"”″:dms ]"
ANGLE = rf"(?:[NSEW] ?)?[-+]?{PART}(?:{MARKS}+{PART}){{0,2}}{MARKS}*[NSEW]?"
HEMISPHERES = {"x": "EW", "y": "NS"}
ZONE = re.compile(r"(?:(?:utm|mga|amg|grid|map)[ _.-]?)?zone(?:[ _.-]?(?:utm|mga|no|number))?|utm", re.I)
EPSG = re.compile(r"epsg(?:[ _.-]?code)?|srid", re.I)


def coordinates(table: Table, x: str | None, y: str | None, *, gaps: bool = False) -> np.ndarray:
    """The named columns, or else a GIS file's points, with shape (n, 2)."""
    if x is not None and y is not None:
        if re.match("(decimal)?(lat|north)", x, re.I) and re.match("(decimal)?(lon|east)", y, re.I):
            raise InputError(f"{table.path}: x = '{x}' and y = '{y}' are swapped. x is the longitude or easting.")
        return np.column_stack([_axis(table, x, "x", gaps), _axis(table, y, "y", gaps)])
    if not table.has_geometry or x is not None or y is not None:
        raise InputError(f"{table.path}: name both of its coordinate columns, with x and y.")
    shapes = table.frame.geometry
    single = shapes.geom_type.isin(["Point", "MultiPoint"]) & (shapes.count_coordinates() == 1)
    if not single.all():
        raise table.error(str(shapes.name), ~single, "not a single point. Give each sample one point.")
    return np.asarray(shapes.get_coordinates())


def zone_column(table: Table) -> str | None:
    """A column that gives each row's UTM zone or EPSG code."""
    for name in table.names:
        if ZONE.fullmatch(name) or EPSG.fullmatch(name):
            cells = table.text(name, gaps=True).dropna()
            form = r"(?:epsg:)?\d{4,6}" if EPSG.fullmatch(name) else r"(?:zone|mga|utm|z)? ?\d\d? ?[c-x]?"
            if len(cells) and cells.str.lower().str.fullmatch(rf"{form}(?:\.0)?").mean() > 0.5:
                return name
    return None


def zone_numbers(table: Table, name: str) -> np.ndarray:
    """Each row's zone or code, and NaN where it has none."""
    cells = table.text(name, gaps=True).str.upper()
    bands = set(cells.str.extract(r"\d ?([C-X])$")[0].dropna())
    if bands and (min(bands) < "N" <= max(bands) or bands == {"N", "S"}):
        raise InputError(
            f"{table.path}, column '{name}': its zones lie on both sides of the equator. Give all rows in one CRS, "
            "such as longitude and latitude."
        )
    return np.asarray(cells.str.extract(r"(\d+)")[0].astype(float))


def _axis(table: Table, name: str, axis: str, gaps: bool) -> np.ndarray:
    column = table.frame[table.find(name)]
    if pd.api.types.is_numeric_dtype(column) or rule.plain_numbers(column) is not None:
        return table.quantities(name, gaps=gaps)
    cells = table.text(name, gaps=True).fillna("").str.replace("\u2212", "-")
    if (bounded := cells.str.match(rule.BOUND) & ~rule.are_gaps(cells)).any():
        raise table.error(name, bounded, f"'{cells[bounded].iloc[0]}' is not a place. Give the coordinate itself.")
    numbers = cells.str.fullmatch("|".join(rule.SPELLINGS.values()))
    angles = (~numbers & cells.str.upper().str.fullmatch(ANGLE.replace("dms", "DMS"))).to_numpy()
    values = np.empty(len(cells))
    values[~angles] = table.only(~angles).quantities(name, gaps=True)
    values[angles] = _degrees(table.only(angles), name, cells[angles], axis)
    if not gaps and np.isnan(values).any():
        raise table.error(name, np.isnan(values), REMEDY_FOR_A_GAP)
    return values


def _degrees(table: Table, name: str, cells: pd.Series, axis: str) -> np.ndarray:
    """From degrees, minutes and seconds."""
    import lat_lon_parser

    cells = cells.str.replace(r"(\d ?m ?[\d.,]+) ?s", r'\1"', regex=True).str.upper()  # that s is no hemisphere
    other = "".join(letters for own, letters in HEMISPHERES.items() if own != axis)
    if (swapped := cells.str.contains(f"[{other}]")).any():
        raise table.error(
            name, swapped, f"'{cells[swapped].iloc[0]}' is no {axis}. x is the longitude, y the latitude."
        )
    values = np.full(len(cells), np.nan)
    for position, cell in enumerate(cells):
        try:
            values[position] = lat_lon_parser.parse(cell)
        except ValueError:
            cause = f"'{cell}' is not an angle. Write it like 24°26'01.4\"S, or as decimal degrees."
            raise table.error(name, cells == cell, cause) from None
    return values
