"""Numbers that stand for "no data" in files that do not say so."""

import numpy as np

USUAL_SENTINELS = (-999, -999.25, -999.9, -999.99, -9999, -9999.9, -9999.99, -32767, -32768, -99999, -999999)
BEYOND_MEASUREMENT = 1e30


def undeclared_sentinel(values: np.ndarray) -> float | None:
    """A value that is absurdly large, or a usual sentinel that lies well below all the other values."""
    finite = values[np.isfinite(values)].astype(float)
    if finite.size == 0:
        return None
    lowest, highest = finite.min(), finite.max()
    if max(-lowest, highest) >= BEYOND_MEASUREMENT:
        return float(lowest if -lowest > highest else highest)
    if not np.isclose(lowest, USUAL_SENTINELS, rtol=1e-7, atol=0).any():
        return None
    next_lowest = finite.min(where=finite > lowest, initial=np.inf)
    # A depth of -999 m among other depths is a measurement.
    stands_apart = next_lowest >= 0 or next_lowest - lowest > 0.1 * (highest - next_lowest)
    return float(lowest) if stands_apart else None
