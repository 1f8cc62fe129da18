"""What a page is made of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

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


@dataclass(frozen=True)
class Explorer:
    """The interactive map."""

    data: dict[str, Any]  # for explorer.js
    switches: dict[str, str]
    still: Illustration  # in its place, in print or without scripts


@dataclass(frozen=True)
class CloseUp:
    """An SVG's parts."""

    picture: str
    outline: str
    licences: str
    deposits: list[list[float]]
    bar: tuple[int, str]


@dataclass(frozen=True)
class Card:
    title: str
    reasons: str
    cautions: str
    facts: dict[str, str]
    layers: list[tuple[str, str, str, float, float]]
    close_up: CloseUp


@dataclass(frozen=True)
class TargetList:
    headings: list[str]
    rows: list[tuple[tuple[Any, str], ...]]  # each cell's value to sort by, and its text
    cards: list[Card]


@dataclass(frozen=True)
class Curve:
    """Of a measurement or of units. Effects run from -1 to 1."""

    layer: str
    places: list[list[float]]
    ends: list[str]
    units: list[tuple[str, float]]


@dataclass(frozen=True)
class Curves:
    caption: str
    curves: list[Curve]


Part = str | Illustration | PageTable | Bullets | Listing | Explorer | TargetList | Curves


@dataclass(frozen=True)
class Chapter:
    title: str
    parts: list[Part]
    folded: bool = False


@dataclass(frozen=True)
class Content:
    """What one kind of study has to say."""

    subject: str
    chapters: list[Chapter]
    methods: Sequence[Part] = ()
    inputs: Sequence[Part] = ()
    dropped: Sequence[Part] = ()
