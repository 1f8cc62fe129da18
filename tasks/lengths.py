"""Lengths as users write them."""

import math
import re
from typing import Any

METRES = {"": 1.0, "m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344}


def metres(length: Any) -> float:
    """A length from a number of metres or from text such as "5 km"."""
    found = re.fullmatch(r"\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*([a-z]*)\s*", str(length).lower())
    if not found or found[2] not in METRES or found[1].count(".") > 1:
        raise ValueError(f'{length!r} is not a length. Give metres, or text such as "2.5 km" (m, km, ft, mi)')
    value = round(float(found[1]) * METRES[found[2]], 9)  # 1.1 km is 1100 m to the last digit
    if value < 0 or not math.isfinite(value):
        raise ValueError(f"{length!r} is negative or endless. Give a length of 0 or more")
    return value + 0.0
