"""Numbers and names as a sentence or a table has them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def length(metres: float, exact: bool = False) -> str:
    """To two digits, but a radius is `exact`."""
    rounded = metres if exact else float(f"{metres:.2g}")
    return f"{rounded / 1000:,.10g} km" if rounded >= 1000 else f"{rounded:.10g} m"


def disk_size(count: float) -> str:
    unit, size = next((each for each in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)) if count >= each[1]), ("kB", 1e3))
    return f"{count / size:,.1f} {unit}"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if math.isnan(share):
        return "–"
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def listed(names: Iterable[str], joint: str = "and") -> str:
    *first, last = (f"'{name}'" for name in names)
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
