"""Attribute filters, in the SQL that GIS users know, for every kind of table."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd

from deadzone.errors import InputError, suggestion
from deadzone.storage.columns import Table
from deadzone.storage.dates import holds_dates, read_times

LONGEST_FILTER = 20_000
TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^]]*]|\d[\w.]*|\w+|<>|[<>!=]=|\S""")
ORDERING = {"<", ">", "<=", ">=", "between"}
ARITHMETIC = {"+", "-", "*", "/", "%", "abs", "round", "max", "min", "cast"}
TEXT_FUNCTIONS = {"length", "instr", "substr", "substring", "lower", "upper", "trim", "replace"}
ONLY_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)


def matching(table: Table, where: str | None) -> np.ndarray:
    """Which rows meet a condition such as `Status = 'Mine' AND "Cu %" > 0.5`. At least one must."""
    if where is None:
        return np.ones(len(table.frame), dtype=bool)
    if len(where) > LONGEST_FILTER:
        raise InputError(f"{table.path}: the filter is over {LONGEST_FILTER:,} characters. Shorten it.")
    columns = {name: _typed(table, name, uses) for name, uses in _uses(table, where).items()}
    with closing(sqlite3.connect(":memory:")) as database:
        database.create_function("lower", 1, lambda text: text.lower() if isinstance(text, str) else text)
        database.create_function("upper", 1, lambda text: text.upper() if isinstance(text, str) else text)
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


def _uses(table: Table, where: str) -> dict[str, list[list[str]]]:
    """For each column that the filter names, the tokens of each comparison that it is in."""
    known = {name.casefold() for name in table.names}
    uses: dict[str, list[list[str]]] = {}
    comparison: list[str] = []
    for token in TOKEN.findall(where):
        word = token.casefold()
        if word == "or" or (word == "and" and ("between" not in comparison or "and" in comparison)):
            comparison = []
            continue
        comparison.append(word)
        name = token[1:-1].replace('""', '"') if token[0] in '"`[' else token
        if name.casefold() in known:
            uses.setdefault(table.find(name), []).append(comparison)
        elif name != token:  # SQLite would take a misspelt column for text
            if not name.isascii():
                table.find(name)  # which knows a header in another encoding
            raise InputError(
                f'{table.path} has no column "{name}". {suggestion(name, table.names)} '
                "In a filter, text takes 'single quotes'."
            )
    return uses


def _typed(table: Table, name: str, comparisons: list[list[str]]) -> np.ndarray:
    """Numbers wherever they are ordered or summed: SQLite would compare their spellings, and find 950 above 5000."""
    ordering = [tokens for tokens in comparisons if not (ORDERING | ARITHMETIC).isdisjoint(tokens)]
    ordering = [tokens for tokens in ordering if TEXT_FUNCTIONS.isdisjoint(tokens)]
    limits = [token[1:-1] for tokens in ordering for token in tokens if token.startswith("'")]
    if limits and (holds_dates(table, name) or (re.match(r"\d{4}-\d\d-", limits[0]) and not table.is_numeric(name))):
        return _iso_dates(table, name, limits)
    if table.is_numeric(name):
        if odd := [limit for limit in limits if not re.fullmatch(r"[-+]?\d+\.?\d*", limit)]:
            raise InputError(
                f"{table.path}: the filter compares the numbers of '{name}' with the text '{odd[0]}'. "
                "Write a plain number, such as 5000.5."
            )
        if ordering or not _holds_codes(table, name, comparisons):
            return table.quantities(name, gaps=True)
    elif ordering and not limits:
        return table.quantities(name, gaps=True)
    return table.text(name, gaps=True).to_numpy(dtype=object, na_value=None)


def _holds_codes(table: Table, name: str, comparisons: list[list[str]]) -> bool:
    """Whether a column of mostly numbers is matched as text, as in `unit IN ('2', '2a')` or `sheet LIKE '07%'`."""
    if not all(
        any(token.startswith("'") or token in {"null", *TEXT_FUNCTIONS} for token in tokens) for tokens in comparisons
    ):
        return False
    try:
        table.numbers(name, gaps=True)
    except InputError:
        return True
    texts = [token[1:-1] for tokens in comparisons for token in tokens if token.startswith("'")]
    by_pattern = any("like" in tokens for tokens in comparisons)
    return by_pattern or not all(re.fullmatch(r"[-+]?\d+\.?\d*", text) for text in texts)


def _iso_dates(table: Table, name: str, limits: list[str]) -> np.ndarray:
    """Written year first, their order as text is their order in time."""
    if odd := [limit for limit in limits if not re.match(r"\d{4}(-\d\d){0,2}($|[ t])", limit)]:
        raise InputError(f"{table.path}: the filter has the date '{odd[0]}'. Write it like '1996-04-23'.")
    filled = table.text(name, gaps=True).notna().to_numpy()
    dates = np.full(len(filled), None, dtype=object)
    times = pd.to_datetime(read_times(table.only(filled), name), unit="D").round("s")
    dates[filled] = times.strftime("%Y-%m-%d %H:%M:%S").str.removesuffix(" 00:00:00")
    return dates
