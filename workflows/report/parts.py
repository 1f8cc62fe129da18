"""What a page is made of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Illustration:
    """`figures/<name>.png`. It is left out of the page where the run made none."""

    name: str
    caption: str

    @property
    def file(self) -> str:
        return f"figures/{self.name}.png"


@dataclass(frozen=True)
class PageTable:
    caption: str
    frame: pd.DataFrame
    file: str = ""  # that holds all the rows
    most_rows: int = 60


@dataclass(frozen=True)
class Bullets:
    lines: list[str]


@dataclass(frozen=True)
class Listing:
    source: str


Part = str | Illustration | PageTable | Bullets | Listing


@dataclass(frozen=True)
class Chapter:
    title: str
    parts: list[Part]


@dataclass(frozen=True)
class Content:
    """What one kind of study has to say."""

    subject: str
    chapters: list[Chapter]
    methods: str
    reference: str
    inputs: Sequence[Part] = ()
    dropped: Sequence[Part] = ()
