"""The one table reader: CSV as people save it, Excel, Parquet and GIS point files."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.columns import Table

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq", ".geoparquet"}
GIS_FILES = {".shp", ".gpkg", ".geojson", ".json", ".fgb", ".gml", ".kml", ".tab", ".mif", ".gdb", ".zip"}
SEPARATORS = (",", ";", "\t", "|", " ")
ROWS_SEARCHED_FOR_HEADER = 50
LARGEST_TABLE_BYTES = 2 * 2**30
STARTS_AS_NUMBER = re.compile(r"\s*[-+]?[.,]?\d")


def read_table(path: Path, wanted: Iterable[str] = (), layer: str | None = None) -> Table:
    """Read a table. The `wanted` column names, where known, help to tell the header from a title."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Paths in a study are relative to the study file.")
    if layer is None and path.stat().st_size > LARGEST_TABLE_BYTES:
        raise InputError(f"{path} is over 2 GiB, the limit for a table. Keep fewer rows or columns.")
    names = {name.strip().casefold() for name in wanted}
    suffix = path.suffix.lower()
    try:
        if layer is not None or suffix in GIS_FILES:
            import geopandas

            table = _from_records(path, geopandas.read_file(path, layer=layer), "feature")
        elif suffix in WORKBOOKS:
            table = _read_workbook(path, names)
        elif suffix in PARQUET:
            table = _read_parquet(path)
        else:
            table = _read_text(path, names)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"{path} cannot be read as a table: {str(error).strip()}. Repair it, or save it again as CSV."
        ) from None
    if table.frame.empty:
        raise InputError(f"{path} has no rows of data. Give a header row, then one row a sample.")
    return table


def frame_table(frame: pd.DataFrame) -> Table:
    if frame.empty:
        raise InputError("The DataFrame has no rows. Give one row a sample.")
    table = _from_records(Path("The DataFrame"), frame, "row")
    return replace(table, frame=table.frame.reset_index(drop=True))


def _read_text(path: Path, wanted: set[str]) -> Table:
    text = path.read_text("utf-8-sig", errors="backslashreplace")
    if "\0" in text:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".')
    top = list(islice(io.StringIO(text[:1_000_000]), ROWS_SEARCHED_FOR_HEADER))
    splits = {mark: [_split(line, mark) for line in top] for mark in SEPARATORS}
    separator = max(SEPARATORS, key=lambda mark: _likeness_to_table(splits[mark], mark, wanted))
    above = _header_position(splits[separator], wanted)
    header = splits[separator][above] if top else []
    if not header:
        return Table(path, pd.DataFrame())
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # which would drop cells
        cells = pd.read_csv(
            io.StringIO("\n" * above + text.split("\n", above)[-1]),
            sep=separator,
            skipinitialspace=separator != "\t",
            header=None,
            names=range(len(header) + 1),  # rows often end in a separator
            index_col=False,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
        )
    overflow = cells.pop(len(header)).str.strip() != ""
    if overflow.any():
        raise InputError(
            f"{path}, line {overflow.argmax() + 1}: more cells than the header has. "
            f"Put quotes around cells that hold '{separator}', or save the table with another separator."
        )
    return _from_cells(path, cells.iloc[above:], "line", separator)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=separator != "\t"))


def _likeness_to_table(rows: list[list[str]], separator: str, wanted: set[str]) -> tuple[int, bool, bool, int]:
    """The right separator finds the wanted names, and gives the rows as many cells as the header."""
    above = _header_position(rows, wanted)
    header = rows[above] if rows else []
    widths = [len(row) for row in rows[above + 1 :] if row]
    even = len(header) > 1 and sum(width == len(header) for width in widths) > len(widths) / 2
    return _header_merit(header, wanted)[0], even, separator != " ", len(header)


def _header_merit(row: Sequence[str], wanted: set[str]) -> tuple[int, int]:
    cells = [cell.strip().casefold() for cell in row if cell.strip()]
    return len(wanted.intersection(cells)), sum(not STARTS_AS_NUMBER.match(cell) for cell in cells)


def _header_position(rows: Sequence[Sequence[str]], wanted: set[str]) -> int:
    return max(range(len(rows)), key=lambda position: _header_merit(rows[position], wanted), default=0)


def _read_workbook(path: Path, wanted: set[str]) -> Table:
    """The first sheet that has the most of the wanted columns."""
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine")
    found = []
    for cells in sheets.values():
        if top := cells.head(ROWS_SEARCHED_FOR_HEADER).to_numpy().tolist():
            above = _header_position(top, wanted)
            found.append((_header_merit(top[above], wanted)[0], cells.iloc[above:]))
    if not found:
        return Table(path, pd.DataFrame())
    return _from_cells(path, max(found, key=lambda sheet: sheet[0])[1], "row", None)


def _from_cells(path: Path, cells: pd.DataFrame, row_word: str, separator: str | None) -> Table:
    """A table from text cells whose first row is the header and whose index counts from the file's top."""
    cells = cells.apply(lambda column: column.str.strip())
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    frame = cells.iloc[1:].set_axis(cells.iloc[0].tolist(), axis=1)
    return Table(path, frame.set_axis(frame.index + 1), row_word, separator)


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet

    if b"geo" not in (pyarrow.parquet.read_schema(path).metadata or {}):
        return _from_records(path, pd.read_parquet(path), "row")
    import geopandas

    return _from_records(path, geopandas.read_parquet(path), "row")


def _from_records(path: Path, frame: pd.DataFrame, row_word: str) -> Table:
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    frame = frame.set_axis(np.arange(len(frame)) + 1).rename(columns=lambda name: str(name).strip())
    return Table(path, frame, row_word)
