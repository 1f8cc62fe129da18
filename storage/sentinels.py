"""Numbers that stand for "no data" or for a detection limit, in files that do not say so."""

import re

import numpy as np

LOW_SENTINELS = (-999, -999.25, -999.9, -999.99, -9999, -9999.9, -9999.99, -32767, -32768, -99999, -999999, -(2**31))
HIGH_SENTINELS = (9999, 32767, 65535, 99999, 999999, 2**31 - 1)
BEYOND_MEASUREMENT = 1e30
MOST_LIMITS = 8  # of the laboratories and years in one survey
FEWEST_MEASURED = 4
CONCENTRATION = re.compile(r"(?<![a-z])(?:pp[mbt]|pct|g[/_p]?t|mg[/_]?kg)(?![a-z])|%", re.I)


def undeclared_sentinel(values: np.ndarray) -> float | None:
    """A value that is absurdly large, or a usual sentinel that lies well apart from all the other values."""
    finite = values[np.isfinite(values)].astype(float)
    if finite.size == 0:
        return None
    lowest, highest = finite.min(), finite.max()
    if max(-lowest, highest) >= BEYOND_MEASUREMENT:
        return float(lowest if -lowest > highest else highest)
    if np.isclose(lowest, LOW_SENTINELS, rtol=1e-7, atol=0).any():
        next_lowest = finite.min(where=finite > lowest, initial=np.inf)
        # A depth of -999 m among other depths is a measurement.
        if next_lowest >= 0 or next_lowest - lowest > 0.1 * (highest - next_lowest):
            return float(lowest)
    if np.isclose(highest, HIGH_SENTINELS, rtol=1e-7, atol=0).any():
        next_highest = finite.max(where=finite < highest, initial=-np.inf)
        # Skewed measurements have long upper tails, so this end needs a wider gap.
        if highest - next_highest > next_highest - lowest >= 0:
            return float(highest)
    return None


def look_like_limits(values: np.ndarray, name: str) -> bool:
    """Whether negative numbers seem to mean "below this limit": a few round values, set apart from those measured.

    Signed data, such as anomalies, run through 0 with many different values.
    """
    negative = values[values < 0]
    if not len(negative):
        return False
    limits, measured = np.unique(negative), np.unique(values[values >= 0])
    if len(limits) > MOST_LIMITS or len(measured) < max(FEWEST_MEASURED, 2 * len(limits)):
        return False
    if any(float(f"{limit:.2g}") != float(f"{limit:.6g}") for limit in limits):
        return False
    apart = measured[0] - limits[-1] > 1.5 * np.diff(measured[:10]).min()
    commonest = np.unique(negative, return_counts=True)[1].max()
    repeated = commonest >= 3 and len(negative) >= 2 * len(limits)
    return bool(apart and (repeated or CONCENTRATION.search(name)))
