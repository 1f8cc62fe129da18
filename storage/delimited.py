"""Text tables, with whatever separator and quotes they have."""

from __future__ import annotations

import csv
import io
import re
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.columns import Table
from deadzone.storage.margins import ROWS_SEARCHED_FOR_HEADER, header_merit, header_position, table_of

SEPARATORS = (",", ";", "\t", "|", " ")
SELDOM_IN_TEXT = ("\t", "|")  # so files with these separators often quote nothing


def read_delimited(path: Path, text: str, wanted: set[str]) -> Table:
    top = list(islice(io.StringIO(text[:1_000_000]), ROWS_SEARCHED_FOR_HEADER))
    splits = {mark: [_split(line, mark) for line in top] for mark in SEPARATORS}
    separator = max(SEPARATORS, key=lambda mark: _merit_of_separator(splits[mark], mark, wanted))
    above = header_position(splits[separator], wanted)
    if not top or not (width := len(splits[separator][above])):
        return Table(path, pd.DataFrame())

    text = "\n" * above + text.split("\n", above)[-1]
    literal = '"' in text and separator in SELDOM_IN_TEXT and _lines_are_rows(text, separator, width)
    cells = _cells(path, text, separator, width, csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL)
    if literal:
        cells = cells.apply(_unquoted)
    elif '"' in text:
        cells.index += _lines_within_cells(path, cells, separator, width)
    overflow = cells.pop(width).str.strip() != ""
    if overflow.any():
        raise _too_many_cells(path, overflow.idxmax(), separator)
    return table_of(path, cells.iloc[above:], "line", separator)


def _cells(path: Path, text: str, separator: str, width: int, quoting: int) -> pd.DataFrame:
    """With one column more than the header, since rows often end in a separator."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # which would drop cells
        try:
            cells = pd.read_csv(
                io.StringIO(text),
                sep=separator,
                quoting=quoting,
                skipinitialspace=separator != "\t",
                header=None,
                names=range(width + 1),
                index_col=False,
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
            )
        except pd.errors.ParserError as error:
            if opened := re.search(r"EOF inside string starting at row (\d+)", str(error)):
                raise _open_quote(path, int(opened[1]) + 1) from None
            if long := re.search(r"fields in line (\d+)", str(error)):
                raise _too_many_cells(path, int(long[1]), separator) from None
            raise
    return cells.set_axis(cells.index + 1)


def _lines_are_rows(text: str, separator: str, width: int) -> bool:
    """Whether every line with a quote has the header's number of cells, so that no quote holds cells together."""
    return all(line.count(separator) == width - 1 for line in text.split("\n") if '"' in line)


def _unquoted(cells: pd.Series) -> pd.Series:
    quoted = cells.str.fullmatch(r'"(?:[^"]|"")*"')
    return cells.mask(quoted, cells.str[1:-1].str.replace('""', '"'))


def _lines_within_cells(path: Path, cells: pd.DataFrame, separator: str, width: int) -> np.ndarray:
    """How many line breaks lie in the cells above each row. A cell that has swallowed a whole row is refused."""
    breaks = sum(column.str.count("\n").to_numpy() for _, column in cells.items())
    earlier = np.cumsum(breaks) - breaks
    for row in np.flatnonzero(breaks):
        if any("\n" in cell and cell.count(separator) >= width - 1 > 1 for cell in cells.iloc[row]):
            raise _open_quote(path, cells.index[row] + earlier[row])
    return earlier


def _open_quote(path: Path, line: int) -> InputError:
    return InputError(
        f'{path}, line {line}: a cell opens a quote (") and does not close it, which would swallow the rows below. '
        "Remove or close the quote."
    )


def _too_many_cells(path: Path, line: int, separator: str) -> InputError:
    return InputError(
        f"{path}, line {line}: more cells than the header has. "
        f"Put quotes around cells that hold {separator!r}, or save the table with another separator."
    )


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=separator != "\t"))


def _merit_of_separator(rows: list[list[str]], separator: str, wanted: set[str]) -> tuple[int, bool, bool, int]:
    """The right separator finds the wanted names, and gives the rows as many cells as the header."""
    above = header_position(rows, wanted)
    header = rows[above] if rows else []
    widths = [len(row) for row in rows[above + 1 :] if row]
    even = len(header) > 1 and sum(width == len(header) for width in widths) > len(widths) / 2
    return header_merit(header, wanted)[0], even, separator != " ", len(header)
