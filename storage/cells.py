"""The one reading of a cell: a gap, a number in any spelling, a detection limit, or text."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Number

import numpy as np
import pandas as pd

GAPS = ("", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "-", "--", "–", "—")
SHARE_OF_DETECTION_LIMIT = 0.5
CELLS_JUDGED = 2000  # of a column, for its type and its decimal mark

EXPONENT = r"(?:[eE][-+]?\d+)?"
POINT_DECIMAL = rf"[-+]?(?:\d+\.?\d*|\.\d+){EXPONENT}"
# Spaces and apostrophes between groups of digits can mean nothing else. India groups in twos above a thousand.
BLANK = "[ '\u00a0\u2009\u202f\u2019]"
BLANK_GROUPED = rf"[-+]?\d{{1,3}}(?:{BLANK}\d{{3}})+"
WITH_POINT = (
    rf"{POINT_DECIMAL}|(?:[-+]?[1-9]\d{{0,2}}(?:,\d{{3}})+|[-+]?[1-9]\d?(?:,\d\d)+,\d{{3}}|{BLANK_GROUPED})(?:\.\d*)?"
)
WITH_COMMA = rf"[-+]?(?:\d+,?\d*|,\d+){EXPONENT}|(?:[-+]?[1-9]\d{{0,2}}(?:\.\d{{3}})+|{BLANK_GROUPED})(?:,\d*)?"
SPELLINGS = {".": WITH_POINT, ",": WITH_COMMA}

BOUND = r"^[<>≤≥]=?\s*"
LIMIT_WORD = (
    r"[<>≤≥]\s*[a-z. ]+|[bu]\.?d\.?l?\.?|b?l\.?o\.?[dqr]\.?|n\.?d\.?|m?dl|trace|(?:below|not) detect\w*(?: limit)?"
)
UNIT = r"%|‰|°|pp[mbt]|pct|wt ?%|[mµu]?g/(?:t|kg|g|l)|oz(?:/t)?|[kmg]?t|[kcm]?m|ft|ha"
MEANT_AS_NUMBER = rf"[^\w]{{0,3}}(?:{WITH_POINT}|{WITH_COMMA})\s*(?:{UNIT})?[^\w]{{0,3}}"


@dataclass(frozen=True)
class Reading:
    """Values, with NaN for a gap and for each cell that one of the masks picks."""

    values: np.ndarray
    unreadable: np.ndarray
    ambiguous: np.ndarray  # 1,234 or 1.234, where nothing shows the decimal mark


def as_text(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna("").str.strip()


def are_gaps(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(GAPS)


def are_limit_words(cells: pd.Series) -> pd.Series:
    """Cells such as <LOD and bdl, which speak of a detection limit without giving it."""
    return cells.str.lower().str.fullmatch(LIMIT_WORD) & ~are_gaps(cells)


def is_numeric(column: pd.Series) -> bool:
    """Whether a column is meant as numbers: most of its cells are, or most of its different spellings.

    So neither a few odd cells nor one odd word in many cells makes it text.
    """
    if pd.api.types.is_numeric_dtype(column):
        return True
    cells = as_text(column)
    counts = _judged(cells[cells != ""]).str.lower().value_counts()
    counts = counts[~counts.index.isin(GAPS)]
    spellings = counts.index.to_series()
    numbers, words = spellings.str.fullmatch(MEANT_AS_NUMBER), are_limit_words(spellings)
    if not numbers.any():
        return counts.empty or bool(words.all() and spellings.str.startswith("<").any())
    return bool(numbers[~words].mean() > 0.5 or counts[numbers | words].sum() > counts.sum() / 2)


def marks_shown(column: pd.Series) -> dict[str, pd.Series]:
    """By decimal mark, the cells that can be read with that mark only."""
    cells = _bare(as_text(column[~_typed(column)]))
    point, comma = (cells.str.fullmatch(spelling) for spelling in SPELLINGS.values())
    return {mark: cells[only] for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def marks_of_numbers(column: pd.Series) -> set[str]:
    """The decimal marks that a column shows, if it is one of numbers."""
    return set(marks_shown(_judged(column))) if is_numeric(_judged(column)) else set()


def decimal_mark(column: pd.Series, elsewhere: set[str], lists_have_commas: bool) -> str | None:
    """The mark to read a column with, or None where 1,234 and 2.671 could be either.

    `elsewhere` are the marks that the table's other columns show. It takes more than an odd cell to turn
    decimals into thousands.
    """
    shown, cells = marks_shown(column), as_text(column[~_typed(column)])
    if len(shown) > 1:
        return ","  # which names the cells with a point
    for mark, showing in shown.items():
        other = "," if mark == "." else "."
        grouped = cells.str.contains(other, regex=False).sum()
        certain = len(showing) >= grouped or showing.str.contains(other, regex=False).any()
        return mark if certain or elsewhere == {mark} else None
    if cells.str.contains(",").any():
        return min(elsewhere) if len(elsewhere) == 1 else None
    if elsewhere == {","}:
        return None if lists_have_commas else ","
    return "."


def read_numbers(column: pd.Series, mark: str | None) -> Reading:
    """`<2` counts as half its limit, and `>100` as its limit. A number that a program stored is never parsed again."""
    values, (unreadable, ambiguous) = np.full(len(column), np.nan), np.zeros((2, len(column)), dtype=bool)
    typed = _typed(column)
    values[typed] = column[typed].to_numpy(dtype=float, na_value=np.nan)
    if typed.all():
        return Reading(values, unreadable, ambiguous)
    cells = as_text(column[~typed])
    bare = _bare(cells)
    found = _parsed(bare, mark or ".")
    if mark is None:
        other = _parsed(bare, ",")
        ambiguous[~typed] = (found != other) & ~np.isnan(found + other)
    bounded = cells.str.match(BOUND).to_numpy()
    found[bounded & ~(found > 0)] = np.nan
    found[cells.str.startswith(("<", "≤")).to_numpy()] *= SHARE_OF_DETECTION_LIMIT
    values[~typed], unreadable[~typed] = found, np.isnan(found) & ~are_gaps(cells).to_numpy()
    return Reading(np.where(ambiguous, np.nan, values), unreadable, ambiguous)


def plain_numbers(column: pd.Series) -> np.ndarray | None:
    """The values of a column that has nothing but numbers as programs write them, which is quick to see."""
    if column.dtype == "str" and column.str.fullmatch(POINT_DECIMAL).all():
        return column.astype("float64[pyarrow]").to_numpy(dtype=float)
    return None


def _judged(column: pd.Series) -> pd.Series:
    return column.iloc[:: len(column) // CELLS_JUDGED + 1]


def _typed(column: pd.Series) -> np.ndarray:
    if column.dtype == object:
        return np.array([isinstance(cell, Number) for cell in column], dtype=bool)
    return np.full(len(column), pd.api.types.is_numeric_dtype(column))


def _bare(cells: pd.Series) -> pd.Series:
    return cells.str.replace(BOUND, "", regex=True).str.replace("^[\u2212\u2013]", "-", regex=True)


def _parsed(cells: pd.Series, mark: str) -> np.ndarray:
    digits = cells.str.replace(BLANK, "", regex=True).str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    return np.array(digits.where(cells.str.fullmatch(SPELLINGS[mark])).astype(float))
