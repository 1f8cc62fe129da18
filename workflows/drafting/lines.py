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
LABEL = re.compile(r"label|class|presen|occur|deposit|mineral|ore$|target|response|^(y|pa)$", re.I)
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


def label_columns(table: Table) -> list[str]:
    """Those of true and false, with any that is named like a label first."""
    found = []
    for name in table.names:
        with suppress(InputError):
            table.labels(name)
            found.append(name)
    return sorted(found, key=lambda name: not LABEL.search(name))


def table_study(
    table: Table, source: Iterable[str], coordinates: Iterable[str | None], label: str | None, alone: bool = True
) -> Iterator[str]:
    """Validation of a `label`, and else regression. `source` has the lines that find the table."""
    others, classes = [name for name in table.names if name not in coordinates], label_columns(table)
    numbers = [name for name in others if table.is_numeric(name) and name not in classes]
    dates = [name for name in others if holds_dates(table, name)]
    yield from (f'kind = "{"prospectivity" if label else "regression"}"', "", "[samples]", *source)
    if label:
        yield f'label = {as_toml(label)}  # {CHECK} to predict a number, give `target` and kind = "regression" instead'
    elif len(numbers) == 1 and not classes:
        yield f"target = {as_toml(numbers[0])}  # {CHECK} the only column of numbers"
    else:
        yield f'target = ""  # {CHECK} which column is to be predicted? One of {", ".join(numbers[:50])}'
    if classes and not label:
        yield f"# For the two classes of {', '.join(classes)}, give `label` in place of `target`, and remove `kind`."
    if not alone:  # beside layers, no column is a feature
        return
    time = [] if label else dates[:1]
    yield f"exclude = {as_toml(dates[len(time) :])}  # {CHECK} add any column that gives the answer away"
    for name in time:
        yield from ("", f"[split]  # {CHECK} for a map, remove this and add the column to `exclude`")
        yield f"time = {as_toml(name)}  # later rows test what earlier ones taught"
