"""A table's columns as numbers, labels, categories or coordinates, with errors that name the cell."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from deadzone.errors import InputError, first_few, suggestion
from deadzone.labels import class_name, usual_positive
from deadzone.storage import cells as rule
from deadzone.storage.sentinels import look_like_limits, undeclared_sentinel

Negatives = Literal["limits", "values"]
UNDECODED = "\ufffd"  # what a byte becomes that is not of the file's encoding
ENCODING_REMEDY = (
    'Save the file as UTF-8, or give its encoding beside its path in the study, such as encoding = "cp1252".'
)
REMEDY_FOR_A_GAP = "no value. Fill it in, or remove the row."


@dataclass(frozen=True)
class Table:
    """Rows as read. The frame's index is each row's number in the file, as its owner counts it."""

    path: Path
    frame: pd.DataFrame
    row_word: str = "row"
    separator: str | None = None
    left_out: Mapping[int, str] = field(default_factory=dict)  # rows of the file that are no data, and why
    negatives: Negatives | Mapping[str, Negatives] | None = None  # what a number below 0 means, or by column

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

    @property
    def is_garbled(self) -> bool:
        """Whether some of its text is in another encoding than it was read in."""
        texts = [rule.as_text(column) for _, column in self.frame.select_dtypes(["object", "str"]).items()]
        return UNDECODED in "".join(self.names) or any(cells.str.contains(UNDECODED).any() for cells in texts)

    @property
    def remarks(self) -> list[str]:
        return [f"{self.path.name}, {self.row_word} {row} is left out: {why}." for row, why in self.left_out.items()]

    def only(self, rows: np.ndarray) -> Table:
        """The rows that a mask picks, with numbers read as in the whole table."""
        part = replace(self, frame=self.frame[rows])
        vars(part)["_whole"] = self._whole
        return part

    def find(self, name: str) -> str:
        """A column's name as the file spells it: letter case may differ."""
        found = [known for known in self.names if known == name] or [
            known for known in self.names if known.casefold() == name.strip().casefold()
        ]
        if not found and not name.isascii() and UNDECODED in "".join(self.names):
            raise InputError(f"{self.path}: its header is not UTF-8 text, so '{name}' is not found. {ENCODING_REMEDY}")
        if not found:
            raise InputError(f"{self.path} has no column '{name}'. {suggestion(name, self.names)}")
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named '{name}'. Rename all but one.")
        return found[0]

    def error(self, name: str, rows: Any, cause: str) -> InputError:
        """An error about the rows of a column that a mask picks."""
        numbers = self.frame.index[np.asarray(rows, dtype=bool)]
        word = f"{self.row_word}s" if len(numbers) > 1 else self.row_word
        return InputError(f"{self.path}, column '{name}', {word} {first_few(numbers)}: {cause}")

    def text(self, name: str, *, gaps: bool = False) -> pd.Series:
        """A column as text. With `gaps`, empty cells are missing values instead of an error."""
        cells = _one_spelling(self._cells(name))
        if not gaps and (cells == "").any():
            raise self.error(name, cells == "", REMEDY_FOR_A_GAP)
        return cells.mask(cells == "")

    def is_numeric(self, name: str) -> bool:
        column = self.frame[self.find(name)]
        return column.dtype != "category" and rule.is_numeric(column)

    def numbers(self, name: str, *, gaps: bool = False) -> np.ndarray:
        """A column as floats. With `gaps`, empty cells are NaN instead of an error."""
        values = self._read_numbers(name)
        if np.isinf(values).any():
            raise self.error(name, np.isinf(values), "an infinite value. Correct it, or remove the row.")
        if not gaps and np.isnan(values).any():
            raise self.error(name, np.isnan(values), REMEDY_FOR_A_GAP)
        return values

    def quantities(self, name: str, *, gaps: bool = False) -> np.ndarray:
        """As `numbers`, but a no-data code such as -9999 is refused, and declared limits such as -5 are read."""
        values = self.numbers(name, gaps=gaps)
        if (sentinel := undeclared_sentinel(values)) is not None:
            remedy = "Empty these cells" if gaps else "Give the real values, or remove these rows"
            raise self.error(name, values == sentinel, f"{sentinel:g} looks like a no-data code. {remedy}.")
        if self._negatives_of(name) == "limits":
            return np.where(values < 0, -rule.SHARE_OF_DETECTION_LIMIT * values, values)
        return values

    def measurements(self, name: str, *, gaps: bool = False) -> np.ndarray:
        """As `quantities`, for a column that a model learns from: numbers that may be detection limits are refused."""
        values = self.quantities(name, gaps=gaps)
        if self._negatives_of(name) is None and look_like_limits(values, name):
            limit = -np.nanmax(values[values < 0])
            raise self.error(
                name,
                values < 0,
                f"{-limit:g} may be a laboratory's way to write 'below the detection limit of {limit:g}'. Say which is "
                f'meant, beside the file\'s path in the study: negatives = "limits" counts it as {limit / 2:g}, and '
                f'negatives = "values" keeps it. For this column alone, write negatives = {{ "{name}" = "limits" }}.',
            )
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

    def _cells(self, name: str) -> pd.Series:
        cells = rule.as_text(self.frame[self.find(name)])
        if (garbled := cells.str.contains(UNDECODED, regex=False)).any():
            shown = cells[garbled].iloc[0].replace(UNDECODED, "?")
            raise self.error(name, garbled, f"'{shown}' is not in the encoding UTF-8. {ENCODING_REMEDY}")
        return cells

    def _negatives_of(self, name: str) -> Negatives | None:
        if not isinstance(self.negatives, Mapping):
            return self.negatives
        return {column.casefold(): meaning for column, meaning in self.negatives.items()}.get(name.casefold())

    def _read_numbers(self, name: str) -> np.ndarray:
        column = self.frame[self.find(name)]
        elsewhere = {mark for other, marks in self._whole._marks if other != column.name for mark in marks}
        if elsewhere != {","} and (plain := rule.plain_numbers(column)) is not None:
            return plain
        # Where commas part the cells, or numbers are typed, a comma in another column may well part a list.
        mark = rule.decimal_mark(self._whole.frame[column.name], elsewhere, self.separator in (",", None))
        reading = rule.read_numbers(column, mark)
        if reading.ambiguous.any():
            first = self._cells(name)[reading.ambiguous].iloc[0]
            cause = f"the {'comma' if ',' in first else 'point'} in '{first}' could mark decimals or thousands."
            raise self.error(name, reading.ambiguous, f"{cause} Write all numbers with a decimal point and no commas.")
        if reading.unreadable.any():
            odd = self._cells(name)[reading.unreadable]
            raise self.error(name, reading.unreadable, _why_no_number(odd.iloc[:1], mark))
        return reading.values

    @cached_property
    def _marks(self) -> list[tuple[str, set[str]]]:
        texts = self.frame.select_dtypes(["object", "str"])
        return [(str(name), rule.marks_of_numbers(column)) for name, column in texts.items()]

    @cached_property
    def _whole(self) -> Table:
        return self


def _why_no_number(cell: pd.Series, mark: str | None) -> str:
    text = cell.iloc[0]
    if rule.are_limit_words(cell).all():
        return (
            f"'{text}' speaks of a detection limit without giving its value. Write the limit itself, such as <0.5, "
            "which counts as half of it."
        )
    if mark == "," and not rule.read_numbers(cell, ".").unreadable.any():
        return f"'{text}' has a decimal point among decimal commas. Use one of the two."
    if rule.is_numeric(cell):
        return f"'{text}' is not a plain number. Remove its unit or sign, and keep one unit for the whole column."
    return f"'{text}' is not a number. Correct it or empty it; or, if the column holds codes, list it in `categorical`."


def _one_spelling(cells: pd.Series) -> pd.Series:
    """Basalt and BASALT become the commoner of the two. In a short code such as Pg, letter case has a meaning."""
    commonest: dict[str, str] = {}
    respelt = {}
    for spelling in cells.value_counts().index:
        word = unicodedata.normalize("NFKC", spelling)
        is_name = word.islower() or word.isupper() or word.istitle() or " " in word
        if (
            usual := commonest.setdefault(word.casefold().rstrip(".") if is_name and len(word) > 3 else word, spelling)
        ) != spelling:
            respelt[spelling] = usual
    return cells.map(respelt).fillna(cells).astype("str") if respelt else cells
