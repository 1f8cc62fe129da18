"""A table's columns as numbers, labels, categories or coordinates, with errors that name the cell."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deadzone.errors import InputError, first_few, suggestion
from deadzone.labels import class_name, usual_positive
from deadzone.storage.sentinels import undeclared_sentinel

GAPS = ("", "na", "n/a", "nan", "null", "#n/a", "<na>", "-")
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
COMMA_DECIMAL = r"[-+]?(?:\d*|\d{1,3}(?:\.\d{3})+),\d+(?:[eE][-+]?\d+)?"
COMMA_GROUPED = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
POINT_GROUPED = r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"
# Spaces and apostrophes between groups of digits can mean nothing else.
BLANK_GROUPED = "[-+]?\\d{1,3}(?:[ '\u00a0\u202f\u2019]\\d{3})+(?:[.,]\\d*)?"


@dataclass(frozen=True)
class Table:
    """Rows as read. The frame's index is each row's number in the file, as its owner counts it."""

    path: Path
    frame: pd.DataFrame
    row_word: str = "row"
    separator: str | None = None

    @property
    def names(self) -> list[str]:
        geometry = getattr(self.frame, "active_geometry_name", None)
        return [name for name in self.frame.columns if name and name != geometry]

    @property
    def crs(self) -> Any:
        """The CRS that a GIS file states."""
        return self.frame.crs if self.has_geometry else None

    @property
    def has_geometry(self) -> bool:
        return getattr(self.frame, "active_geometry_name", None) is not None

    def find(self, name: str) -> str:
        """A column's name as the file spells it: letter case may differ."""
        found = [known for known in self.names if known == name] or [
            known for known in self.names if known.casefold() == name.strip().casefold()
        ]
        if not found:
            raise InputError(f"{self.path} has no column '{name}'. {suggestion(name, self.names)}")
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named '{name}'. Rename all but one.")
        return found[0]

    def error(self, name: str, rows: Any, cause: str) -> InputError:
        """An error about the rows of a column that a mask picks."""
        numbers = self.frame.index[np.asarray(rows, dtype=bool)]
        return InputError(
            f"{self.path}, column '{name}', {self.row_word}{'s' * (len(numbers) > 1)} {first_few(numbers)}: {cause}"
        )

    def text(self, name: str, *, gaps: bool = False) -> pd.Series:
        """A column as text. With `gaps`, empty cells are missing values instead of an error."""
        cells = _one_spelling(self._cells(name))
        if not gaps and (cells == "").any():
            raise self.error(name, cells == "", "no value. Fill it in, or remove the row.")
        return cells.mask(cells == "")

    def is_numeric(self, name: str) -> bool:
        """Whether a column is meant as numbers: most of its filled cells are."""
        column = self.frame[self.find(name)]
        if pd.api.types.is_numeric_dtype(column):
            return True
        cells = self._cells(name).iloc[:: len(column) // 1000 + 1]
        filled = cells[~cells.str.lower().isin(GAPS)]
        forms = "|".join([NUMBER, COMMA_DECIMAL, COMMA_GROUPED, POINT_GROUPED, BLANK_GROUPED])
        return filled.empty or bool(filled.str.lstrip("<>\u2212").str.fullmatch(f"(?:{forms})%?").mean() > 0.5)

    def numbers(self, name: str, *, gaps: bool = False) -> np.ndarray:
        """A column as floats. With `gaps`, empty cells are NaN instead of an error."""
        column = self.frame[self.find(name)]
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(dtype=float, na_value=np.nan)
        else:
            values = self._parse_numbers(name, self._cells(name))
        if np.isinf(values).any():
            raise self.error(name, np.isinf(values), "an infinite value. Correct it, or remove the row.")
        if not gaps and np.isnan(values).any():
            raise self.error(name, np.isnan(values), "no value. Fill it in, or remove the row.")
        return values

    def measurements(self, name: str, *, gaps: bool = False) -> np.ndarray:
        """As `numbers`, for a column that a model learns from: a no-data code such as -9999 is refused."""
        values = self.numbers(name, gaps=gaps)
        if (sentinel := undeclared_sentinel(values)) is not None:
            remedy = "Empty these cells" if gaps else "Give the real values, or remove these rows"
            raise self.error(name, values == sentinel, f"{sentinel:g} looks like a no-data code. {remedy}.")
        return values

    def labels(self, name: str, positive: Any = None) -> np.ndarray:
        """A column of two classes as booleans."""
        given = self.text(name)
        cells = given.map({label: class_name(label) for label in given.unique()})
        classes = sorted(cells.unique())
        place = f"{self.path}, column '{name}'"
        if len(classes) == 1:
            raise InputError(f"{place} holds only one class, '{classes[0]}'. Add samples of the other class.")
        if len(classes) > 2:
            usual = cells.value_counts().index[:2]
            odd = ~cells.isin(usual)
            cause = f"'{cells[odd].iloc[0]}' beside '{usual[0]}' and '{usual[1]}'. Labels must be two classes."
            raise self.error(name, odd, cause)
        if (chosen := usual_positive(classes) if positive is None else class_name(positive)) is None:
            raise InputError(
                f"{place} holds '{classes[0]}' and '{classes[1]}'. Name the positive one in [samples], "
                f'such as positive = "{classes[1]}".'
            )
        if chosen not in classes:
            raise InputError(f"{place} never holds '{positive}'. {suggestion(chosen, classes)}")
        return (cells == chosen).to_numpy(dtype=bool)

    def coordinates(self, x: str | None, y: str | None) -> np.ndarray:
        """The named columns, or else a GIS file's points, with shape (n, 2)."""
        if x is not None and y is not None:
            if x.casefold().startswith(("lat", "north")) and y.casefold().startswith(("lon", "east")):
                raise InputError(f"{self.path}: x = '{x}' and y = '{y}' are swapped. x is the longitude or easting.")
            return np.column_stack([self.measurements(x), self.measurements(y)])
        if not self.has_geometry or x is not None or y is not None:
            raise InputError(f"{self.path}: name both of its coordinate columns, with x and y.")
        shapes = self.frame.geometry
        single = shapes.geom_type.isin(["Point", "MultiPoint"]) & (shapes.count_coordinates() == 1)
        if not single.all():
            raise self.error(str(shapes.name), ~single, "not a single point. Give each sample one point.")
        return np.asarray(shapes.get_coordinates())

    def _cells(self, name: str) -> pd.Series:
        return self.frame[self.find(name)].astype("str").fillna("").str.strip()

    def _parse_numbers(self, name: str, cells: pd.Series) -> np.ndarray:
        empty = cells.str.lower().isin(GAPS)
        plain = cells
        if self._decimal_mark == "," or not (empty | cells.str.fullmatch(NUMBER)).all():
            plain = self._with_decimal_point(name, cells.str.replace("\u2212", "-"))
            if (bad := ~(empty | plain.str.fullmatch(NUMBER))).any():
                raise self.error(name, bad, f"'{cells[bad].iloc[0]}' is not a number. Correct it.")
        return plain.mask(empty).astype(float).to_numpy()

    def _with_decimal_point(self, name: str, cells: pd.Series) -> pd.Series:
        spaced = cells.str.fullmatch(BLANK_GROUPED)
        cells = cells.mask(spaced, cells.str.replace(r"[^-+\d.,]", "", regex=True))
        grouped = cells.str.fullmatch(POINT_GROUPED if self._decimal_mark == "," else COMMA_GROUPED)
        if self._decimal_mark == ".":
            return cells.mask(grouped, cells.str.replace(",", ""))
        if self._decimal_mark == ",":
            pointed = cells.str.contains(".", regex=False)
            if (grouped | ~pointed).all():
                return cells.str.replace(".", "").str.replace(",", ".")
            if cells.str.contains(",").any():
                raise self.error(name, pointed, "a decimal point among decimal commas. Use one of the two.")
        elif grouped.any():
            cause = f"the comma in '{cells[grouped].iloc[0]}' could mark decimals or thousands."
            raise self.error(name, grouped, f"{cause} Write numbers with a decimal point and no commas.")
        return cells

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark of the numbers in the table that can be read in one way only."""
        top = self.frame.iloc[:: len(self.frame) // 500 + 1].select_dtypes(["object", "str"])
        cells = pd.Series(top.to_numpy().ravel()).astype("str").fillna("")
        commas = (cells.str.fullmatch(COMMA_DECIMAL) & ~cells.str.fullmatch(COMMA_GROUPED)).sum()
        with_point = cells.str.fullmatch(f"{NUMBER}|{COMMA_GROUPED}") & cells.str.contains(".", regex=False)
        points = (with_point & ~cells.str.fullmatch(POINT_GROUPED)).sum()
        if commas or points:
            return "," if commas > points else "."
        return None


def _one_spelling(cells: pd.Series) -> pd.Series:
    """Basalt and BASALT become the commoner of the two. In a short code such as Pg, letter case has a meaning."""
    commonest: dict[str, str] = {}
    respelt = {}
    for spelling in cells.value_counts().index:
        word = unicodedata.normalize("NFKC", spelling)
        is_name = word.islower() or word.isupper() or word.istitle() or " " in word
        if (
            usual := commonest.setdefault(word.casefold() if is_name and len(word) > 3 else word, spelling)
        ) != spelling:
            respelt[spelling] = usual
    return cells.map(respelt).fillna(cells).astype("str") if respelt else cells
