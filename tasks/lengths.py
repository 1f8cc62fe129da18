"""Lengths and areas as users write them."""

import math
import re
from typing import Any

METRES = {"": 1.0, "m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344}
SQUARE_METRES = {"": 1.0, "m2": 1.0, "km2": 1e6, "ha": 1e4, "acres": 4046.8564224, "mi2": 1609.344**2}


def metres(length: Any) -> float:
    """A length from a number of metres or from text such as "5 km"."""
    found = re.fullmatch(r"\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*([a-z]*)\s*", str(length).lower())
    if not found or found[2] not in METRES or found[1].count(".") > 1:
        raise ValueError(f'{length!r} is not a length. Give metres, or text such as "2.5 km" (m, km, ft, mi)')
    value = round(float(found[1]) * METRES[found[2]], 9)  # 1.1 km is 1100 m to the last digit
    if value < 0 or not math.isfinite(value):
        raise ValueError(f"{length!r} is negative or endless. Give a length of 0 or more")
    return value + 0.0


def square_metres(area: Any) -> float:
    """An area from a number of square metres or from text such as "2 km2"."""
    spelt = re.sub(r"sq\.?\s*(\w+)", r"\g<1>2", str(area).lower().replace("²", "2").replace("^", ""))
    found = re.fullmatch(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*([a-z]+2?|)\s*", spelt)
    if not found or found[2] not in SQUARE_METRES:
        raise ValueError(f'{area!r} is not an area. Give square metres, or text such as "2 km2" (m2, km2, ha, acres)')
    return round(float(found[1]) * SQUARE_METRES[found[2]], 6)
