"""How large targets are, how far apart, and how far from the known deposits."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

RADIUS = 0.1  # of a target, in the spacing that the deposits would have if they were spread evenly
FEWEST_DEPOSITS = 30  # that this spacing reckons with
LEAST_RADIUS, LEAST_CELLS = 2.5, 3.5
LEAST_SHARE = 0.1  # of the largest area
SPACING, BUFFER = 3, 1.25  # radii
LEAST_BUFFER = 5  # cells


@dataclass(frozen=True)
class Rules:
    """In metres and square metres."""

    min_area: float
    max_area: float
    spacing: float
    deposit_buffer: float

    @classmethod
    def of(cls, ground: float, deposits: int, cell: float, given: dict[str, float]) -> Rules:
        """`ground` and `cell` are areas. What is not `given` follows from what is, or from these."""
        radius = max(RADIUS * math.sqrt(ground / max(deposits, FEWEST_DEPOSITS)), LEAST_RADIUS * math.sqrt(cell))
        largest = given.get("max_area", max(_rounded(math.pi * radius**2), 4 * given.get("min_area", 0)))
        least = min(_rounded(max(LEAST_SHARE * largest, LEAST_CELLS * cell)), largest / 2)
        spacing, buffer = SPACING * math.sqrt(largest / math.pi), max(BUFFER * radius, LEAST_BUFFER * math.sqrt(cell))
        return replace(cls(least, largest, _rounded(spacing), _rounded(buffer)), **given)

    @property
    def radius(self) -> float:
        return math.sqrt(self.max_area / math.pi)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
