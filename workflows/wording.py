"""Numbers and names as a sentence or a table has them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Subject:
    """What a study maps. Our sentences are written of deposits, and say this in their place."""

    one: str = "deposit"
    many: str = "deposits"

    @classmethod
    def of(cls, named: str | Sequence[str] | None) -> Subject:
        """From the singular, the plural, or both."""
        if not isinstance(named, str):
            return cls(*named or ())
        if named.endswith(("species", "ies")):
            return cls(named if named.endswith("species") else f"{named[:-3]}y", named)
        if re.search(r"[^sui]s$", named):
            return cls(named[:-1], named)
        return cls(named, re.sub(r"(?<![aeiou])y$", "ie", named) + ("es" if re.search(r"(s|x|ch|sh)$", named) else "s"))

    def say(self, text: str) -> str:
        """Names in quotes, keys and file names stay as they are."""
        if self == Subject():
            return text
        article = "an" if self.one[0].lower() in "aeiou" else "a"
        words = {
            "deposit": self.one,
            "deposits": self.many,
            "a deposit": f"{article} {self.one}",
            "geology": "evidence",
        }
        words |= {"camp": "cluster", "camps": "clusters", "explored": "surveyed", "exploration": "survey"}

        def replaced(found: re.Match[str]) -> str:
            word = words.get(found[0].lower(), found[0])
            return word[0].upper() + word[1:] if found[0][0].isupper() else word

        ours = "|".join(sorted(words, key=len, reverse=True))
        return re.sub(rf"(?<!\w)'[^']*'|(?<![\w./-])(?:{ours})(?![\w/-]|\.\w)", replaced, text, flags=re.IGNORECASE)


def length(metres: float, exact: bool = False) -> str:
    """To two digits, but a radius is `exact`."""
    rounded = metres if exact else float(f"{metres:.2g}")
    return f"{rounded / 1000:,.10g} km" if rounded >= 1000 else f"{rounded:.10g} m"


def area(square_metres: float) -> str:
    rounded = float(f"{square_metres:.2g}")
    return f"{rounded / 1e6:,.10g} km²" if rounded >= 1e4 else f"{rounded:,.10g} m²"


def disk_size(count: float) -> str:
    unit, size = next((each for each in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)) if count >= each[1]), ("kB", 1e3))
    return f"{count / size:,.1f} {unit}"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if math.isnan(share):
        return "–"
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def listed(names: Iterable[str], joint: str = "and") -> str:
    return joined([f"'{name}'" for name in names], joint)


def joined(phrases: list[str], joint: str = "and") -> str:
    *first, last = phrases
    return f"{', '.join(first)} {joint} {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' if count != 1 else ''}"


def with_interval(value: float, low: float, high: float, form: str = ".2f") -> str:
    if math.isnan(value):
        return "–"
    return (f"{value:{form}}" + ("" if math.isnan(low) else f" ({low:{form}} to {high:{form}})")).replace("-", "−")


def p_value(p: float) -> str:
    return "–" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def cell_text(value: Any) -> str:
    """A value as a table shows it."""
    import pandas as pd

    if pd.isna(value):
        return "–"
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:,.0f}" if isinstance(value, Integral) or abs(float(value)) >= 1000 else f"{value:.4g}"
    return "".join(character if character.isprintable() else " " for character in str(value))


def with_places(table: pd.DataFrame, axes: list[str]) -> pd.DataFrame:
    """Coordinates to a metre or so, without thousands marks, so that they can be pasted into a GIS."""
    decimals = 5 if not (table[axes].abs() > 360).any(axis=None) else 0
    return table.assign(**{axis: table[axis].map(f"{{:.{decimals}f}}".format) for axis in axes})
