"""Parts of the studies that `deadzone init` drafts: how they are written, and those of a table alone."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from deadzone.errors import InputError
from deadzone.storage.columns import Table
from deadzone.storage.dates import holds_dates

CHECK = "CHECK:"
OPENING = f"# Drafted by `deadzone init`. Read the lines marked {CHECK} first, then try `deadzone check`."


def as_text(lines: Iterable[str]) -> str:
    """A line break in a file's name must not end its comment."""
    return "".join(re.sub(r"[\x00-\x1f\x7f]", " ", line) + "\n" for line in lines)


def as_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{as_toml(key)} = {as_toml(item)}' for key, item in value.items())} }}"
    return json.dumps(value, ensure_ascii=False)


def equality(column: str, value: str) -> str:
    """A filter, as `where` takes it."""
    name = column if column.isidentifier() else '"{}"'.format(column.replace('"', '""'))
    return "{} = '{}'".format(name, value.replace("'", "''"))


def label_column(table: Table) -> str | None:
    """The first column of true and false."""
    for name in table.names:
        with suppress(InputError):
            table.labels(name)
            return name
    return None


def table_study(table: Table, source: Iterable[str], coordinates: Iterable[str | None]) -> Iterator[str]:
    """Validation if a column has two classes, and else regression. `source` has the lines that find the table."""
    label, others = label_column(table), [name for name in table.names if name not in coordinates]
    numbers, dates = list(filter(table.is_numeric, others)), [name for name in others if holds_dates(table, name)]
    yield from (f'kind = "{"prospectivity" if label else "regression"}"', "", "[samples]", *source)
    if label:
        yield f'label = {as_toml(label)}  # {CHECK} to predict a number, give `target` and kind = "regression" instead'
    else:
        yield f'target = ""  # {CHECK} the column to predict, one of {", ".join(numbers[:50])}'
    time = [] if label else dates[:1]
    yield f"exclude = {as_toml(dates[len(time) :])}  # {CHECK} add any column that gives the answer away"
    for name in time:
        yield from ("", "[split]", f"time = {as_toml(name)}  # {CHECK} later rows test what earlier ones taught")
