"""A table's column of dates, in whatever spellings it mixes, as numbers that keep their order."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd

from deadzone.storage.columns import Table

DateOrder = Literal["day-first", "month-first"]
YEAR_LAST = r"^(?P<first>\d{1,2})(?P<mark>[-/. ]) ?(?P<second>\d{1,2})[-/. ] ?(?P<year>\d{4})(?P<clock>\b.*)$"
HAS_YEAR = r"(?<!\d)\d{4}(?:\d{4})?(?!\d)"


def holds_dates(table: Table, name: str) -> bool:
    """Whether a column of text starts with dates."""
    cells = table.text(name, gaps=True).dropna().head(20)
    return bool(len(cells) and cells.str.match(rf"\d{{4}}[-/.]\d\d?[-/.]\d|{YEAR_LAST}").all())


def read_times(table: Table, name: str, order: DateOrder | None = None) -> np.ndarray:
    """Days since 1970; or the numbers themselves, such as years, if the column holds nothing else."""
    cells = table.text(name)
    if cells.str.fullmatch(r"[-+]?\d+(?:[.,]\d+)?").all() and not _packed_dates(cells):
        return table.quantities(name)
    if (short := ~cells.str.contains(HAS_YEAR)).any():
        cause = f"'{cells[short].iloc[0]}' is not a date with a four-digit year. Write it like 1996-04-23."
        raise table.error(name, short, cause)
    codes, spellings = pd.factorize(_year_first(table, name, cells, order))
    dates = pd.to_datetime(spellings, format="mixed", utc=True, errors="coerce")[codes]
    if (bad := dates.isna()).any():
        raise table.error(name, bad, f"'{cells[bad].iloc[0]}' is not a date. Write it like 1996-04-23.")
    return np.asarray((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1))


def _packed_dates(cells: pd.Series) -> bool:
    """Whether numbers are dates without separators, as 19960423 and 23041996 are."""
    return bool(cells.str.fullmatch(r"(?:19|20)\d\d[01]\d[0-3]\d|[0-3]?\d[0-3]\d(?:19|20)\d\d").all())


def _year_first(table: Table, name: str, cells: pd.Series, order: DateOrder | None) -> pd.Series:
    """Turn 23/04/1996 and 04/23/1996 round. Dates with one separator share one order, which some must show."""
    if (packed := cells.str.fullmatch(r"\d{7,8}") & ~cells.str.match(r"(?:1[6-9]|20)\d\d[01]\d[0-3]\d")).any():
        raise table.error(name, packed, f"'{cells[packed].iloc[0]}' is not a clear date. Write it like 1996-04-23.")
    turned = cells.copy()
    for _, parts in cells.str.extract(YEAR_LAST).dropna().groupby("mark"):
        first, second = parts["first"].astype(int), parts["second"].astype(int)
        day_first, month_first = first > 12, second > 12
        if order is None:
            unclear = ~day_first & ~month_first & (first != second)
            if day_first.any() == month_first.any() and unclear.any():
                rows = cells.index.isin(parts.index[unclear])
                remedy = 'add date_order = "day-first" or "month-first" to [split]'
                cause = f"'{cells[rows].iloc[0]}' could have the day or the month first."
                raise table.error(name, rows, f"{cause} Write dates like 1996-04-23, or {remedy}.")
            day_first |= ~month_first & day_first.any()
        else:
            day_first |= ~month_first & (order == "day-first")
        day, month = first.where(day_first, second), second.where(day_first, first)
        turned[parts.index] = parts["year"] + month.map("-{:02}".format) + day.map("-{:02}".format) + parts["clock"]
    return turned
