"""Radii for a study that names none."""

from __future__ import annotations

import numpy as np

from deadzone.tasks.decisions.autocorrelation import Autocorrelation, extent
from deadzone.tasks.decisions.reach import Reach
from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.validation.camps import camps_of
from deadzone.tasks.validation.ground import spanned_by

STEPS = 6
GROUND_COVERED = 0.9
DEPOSITS_PROBED = 300
ROUND_NUMBERS = np.array([1, 1.5, 2, 3, 4, 5, 6, 8, 10])


def default_radii(coords: np.ndarray, ruler: Ruler, labels: np.ndarray, features: np.ndarray) -> list[float]:
    """Round numbers from 0 to where most of the ground lies from a deposit, or the evidence's range if that is more.

    They stop where a fold would starve: at the median distance between camps, or a fifth of the extent.
    """
    from scipy.spatial.distance import pdist

    points = ruler.points(coords)
    farthest = Reach.of(coords[~labels], coords[labels], ruler).quantile(GROUND_COVERED)
    alike = Autocorrelation.of(points[~labels], ruler, features[~labels]).usual_range
    probed = np.random.default_rng(0).permutation(points[labels])[:DEPOSITS_PROBED]
    apart = pdist(probed)[pdist(camps_of(probed, points[~labels])[:, None]) > 0]
    between = float(np.median(ruler.metres(apart))) if len(apart) else np.inf
    return _up_to(min(np.fmax(farthest, alike), between, extent(points, ruler) / 5))


def regression_radii(coords: np.ndarray, ruler: Ruler, y: np.ndarray) -> list[float]:
    """From 0 to where most of the area between the samples lies from one, or the target's range if that is more."""
    points = ruler.points(coords)
    farthest = np.quantile(ruler.gaps(coords, spanned_by(coords, ruler)), GROUND_COVERED)
    alike = Autocorrelation.of(points, ruler, y[:, None]).usual_range
    return _up_to(min(np.fmax(farthest, alike), extent(points, ruler) / 5))


def _up_to(last: float) -> list[float]:
    if not last > 0:
        return [0.0]
    # Steps are shortest near 0, where the curve falls fastest.
    return sorted({0.0, *(round_number(last * (step / STEPS) ** 1.5) for step in range(1, STEPS + 1))})


def round_number(length: float) -> float:
    choices = ROUND_NUMBERS * 10 ** np.floor(np.log10(length))
    return float(f"{choices[np.abs(np.log(choices / length)).argmin()]:.2g}")
