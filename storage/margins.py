"""What surrounds the data in a sheet: titles, a row of units, totals and footnotes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deadzone.storage import cells as rule
from deadzone.storage.columns import Table

ROWS_SEARCHED_FOR_HEADER = 50
MOST_ROWS_OF_A_MARGIN = 10
STARTS_AS_NUMBER = re.compile(r"\s*[<>]?[-+]?[.,]?\d")
SUMMARY = (
    r"(?:grand |sub-?)?tota(?:l[es]?|al)|sum(?:me|a|ma)?|somme|gesamt|yhteensä"
    r"|mean|average|median|min(?:imum)?|max(?:imum)?|count|st(?:d|d?\.? ?dev)"
)


def header_merit(row: Sequence[Any], wanted: set[str]) -> tuple[int, int]:
    cells = [text.casefold() for cell in row if (text := str(cell).strip())]
    return len(wanted.intersection(cells)), sum(not STARTS_AS_NUMBER.match(cell) for cell in cells)


def header_position(rows: Sequence[Sequence[Any]], wanted: set[str]) -> int:
    return max(range(len(rows)), key=lambda position: header_merit(rows[position], wanted), default=0)


def table_of(path: Path, cells: pd.DataFrame, row_word: str, separator: str | None) -> Table:
    """A table from cells whose first row is the header and whose index is each row's number in the file."""
    texts = cells.apply(rule.as_text)
    filled = texts != ""
    kept = filled.any(axis=1), filled.any(axis=0)
    cells, texts = (texts if separator else cells).loc[kept], texts.loc[kept]
    header, body = texts.iloc[0], texts.iloc[1:]
    left_out = dict.fromkeys(body.index[(body == header).all(axis=1)], "it repeats the header")
    left_out |= dict.fromkeys(body.index[body.apply(rule.are_gaps).all(axis=1)], "it holds no value")
    left_out |= dict.fromkeys(_units(body.drop(index=list(left_out))), "it holds units or headings, and no number")
    left_out |= _foot(body.drop(index=list(left_out)))
    frame = cells.iloc[1:].drop(index=list(left_out)).set_axis(header.tolist(), axis=1)
    return Table(path, frame, row_word, separator, dict(sorted(left_out.items())))


def _units(body: pd.DataFrame) -> list[int]:
    """The first rows, while they have words above the columns of numbers."""
    rows: list[int] = []
    for number, row in body.head(MOST_ROWS_OF_A_MARGIN).iterrows():
        if (row.str.match(f"[NSEW]?{STARTS_AS_NUMBER.pattern}") & ~row.str.match(r"1/|10\^")).any():
            break
        words = row.index[~rule.are_gaps(row) & ~rule.are_limit_words(row)]
        below = body.loc[body.index > number, words]
        if not any((column != "").any() and rule.is_numeric(column) for _, column in below.items()):
            break
        rows.append(number)
    return rows


def _foot(body: pd.DataFrame) -> dict[int, str]:
    """The last rows, while they are notes or sum up the others."""
    found: dict[int, str] = {}
    for end in range(len(body) - 1, max(len(body) - 1 - MOST_ROWS_OF_A_MARGIN, 1), -1):
        row, above = body.iloc[end], body.iloc[:end]
        filled = row[row != ""]
        words = filled[filled.str.lower().str.fullmatch(f"(?:{SUMMARY}):?")]
        if len(filled) == 1 < len(row) and not STARTS_AS_NUMBER.match(filled.iloc[0]):
            found[body.index[end]] = "it is a note under the table"
        elif any(not (above[column] == word).any() for column, word in words.items()) or _adds_up(filled, above):
            found[body.index[end]] = "it sums up the rows above it"
        else:
            break
    return found


def _adds_up(row: pd.Series, above: pd.DataFrame) -> bool:
    """Whether all of a row's numbers, two at least, are the sums of their columns."""
    count = 0
    for name, cell in row.items():
        if STARTS_AS_NUMBER.match(cell):
            column = pd.concat([above[name], row[[name]]])
            values = rule.read_numbers(column, min(rule.marks_shown(column), default=".")).values
            if not np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4, atol=0):
                return False
            count += int(np.count_nonzero(np.nan_to_num(values[:-1])) > 2)
    return count > 1
