"""Attribute filters, in the SQL that GIS users know, for every kind of table."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd

from deadzone.errors import InputError, suggestion
from deadzone.storage.assays import assay_values
from deadzone.storage.columns import Table

LONGEST_FILTER = 20_000
TOKEN = re.compile(r"""'(?:[^']|'')*'|"((?:[^"]|"")*)"|(\w+)""")
ONLY_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)


def matching(table: Table, where: str | None) -> np.ndarray:
    """Which rows meet a condition such as `Status = 'Mine' AND "Cu %" > 0.5`. At least one must."""
    if where is None:
        return np.ones(len(table.frame), dtype=bool)
    if len(where) > LONGEST_FILTER:
        raise InputError(f"{table.path}: the filter is over {LONGEST_FILTER:,} characters. Shorten it.")
    columns = {name: _typed(table, name) for name in _columns_named(table, where)}
    with closing(sqlite3.connect(":memory:")) as database:
        pd.DataFrame(columns, index=range(len(table.frame))).to_sql("features", database, index_label="_row_")
        database.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in ONLY_READING else sqlite3.SQLITE_DENY)
        try:
            rows = [row for (row,) in database.execute(f"SELECT _row_ FROM features WHERE ({where}\n)")]
        except sqlite3.Error as error:
            unknown = re.match(r"no such column: (.*)", str(error))
            hint = suggestion(unknown[1], table.names) if unknown else "Write it like Status = 'Mine' AND Au > 1."
            raise InputError(f"{table.path}: the filter {where!r} fails: {error}. {hint}") from None
    if not rows:
        held = "".join(
            f" '{name}' holds {', '.join(map(repr, pd.Series(values).dropna().unique()[:8].tolist()))}."
            for name, values in columns.items()
        )
        raise InputError(f"{table.path}: no row meets the filter {where!r}.{held} Correct the filter.")
    return np.isin(np.arange(len(table.frame)), rows)


def _columns_named(table: Table, where: str) -> list[str]:
    known = {name.casefold() for name in table.names}
    named = []
    for quoted, bare in TOKEN.findall(where):
        name = quoted.replace('""', '"') or bare
        if name.casefold() in known:
            named.append(table.find(name))
        elif quoted:  # SQLite would take a misspelt column for text
            raise InputError(
                f'{table.path} has no column "{name}". {suggestion(name, table.names)} '
                "In a filter, text takes 'single quotes'."
            )
    return named


def _typed(table: Table, name: str) -> np.ndarray:
    if table.is_numeric(name) and not table.text(name, gaps=True).str.match(r"\d.*[^\d.,eE+\- ]").any():
        return assay_values(table, name)
    return table.text(name, gaps=True).to_numpy(dtype=object, na_value=None)
