"""Whether a grid that the study takes for measurements holds category codes."""

import re
from dataclasses import replace

import numpy as np

from deadzone.storage.rasters.raster import Raster

UNITS = re.compile(r"lith|unit|rock|strat|geol|formation|landuse|class", re.I)
MOST_CODES = 1000
PATCH = 1024


def looks_categorical(raster: Raster) -> bool:
    """Whole numbers in patches, which jump to any other value at a patch's edge or are named like rock units."""
    spans = (slice(max((length - PATCH) // 2, 0), min((length + PATCH) // 2, length)) for length in raster.shape)
    with replace(raster, vouched_for=True).opened() as read:
        values = read(*spans)
    known = ~np.isnan(values)
    codes = np.unique(values[known])
    if not 2 < len(codes) <= MOST_CODES or (codes % 1).any():
        return False
    jumps = np.abs(np.diff(np.searchsorted(codes, values)))[known[:, 1:] & known[:, :-1]]
    patchy = np.count_nonzero(jumps) < 0.3 * len(jumps)
    return bool(
        patchy and (UNITS.search(raster.name) or np.sum(jumps > max(len(codes) // 10, 1)) > 0.25 * np.sum(jumps > 0))
    )
