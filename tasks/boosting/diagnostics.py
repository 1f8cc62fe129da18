"""How large errors are, and how much spatial pattern is left in them."""

from __future__ import annotations

from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from deadzone.errors import InputError
from deadzone.tasks.boosting.neighbours import Weights, neighbour_count
from deadzone.tasks.geodesy import Ruler, places

if TYPE_CHECKING:
    import xarray as xr

# After the first, these are esda's quadrants 1 to 4: a point's own value, then its neighbours'.
CLUSTERS = ("not significant", "high-high", "low-high", "low-low", "high-low")
FEWEST_ROWS = 4  # for the variance of Moran's I


def diagnose(
    values: ArrayLike,
    coords: ArrayLike,
    crs: Any = None,
    *,
    predicted: ArrayLike | None = None,
    n_neighbors: int | None = None,
    permutations: int = 999,
    repeats: int = 10,
    alpha: float = 0.05,
    seed: int = 0,
) -> xr.Dataset:
    """Spatial autocorrelation of any values or errors.

    Errors that cluster mean that a model has missed something about place.

    Parameters
    ----------
    values : array
        Any numbers; with `predicted`, the truth.
    coords : array of shape (n, 2), or GeoPandas points
        x and y of each row. Points bring their own CRS.
    crs : optional
        Anything that pyproj takes. With one, lengths are metres on the ground; without, they are in the coordinates'
        unit.
    predicted : array, optional
        With it, the absolute errors are judged.
    n_neighbors : int, optional
        By default 10.
    permutations, repeats, alpha
        Of the two-sided test of each point.
    seed : int
        Of everything that is random.

    Returns
    -------
    xarray.Dataset
        `moran_i`, its standardised value `moran_z`, and `lisa_significant`, the share of points that pass the test
        (about `alpha` for noise); and for each point `lisa`, `lisa_p` and `cluster`. With `predicted` also `rmse`,
        `mae`, `r2`, and the global figures of the signed residuals.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> bool(deadzone.diagnose(X[:, 0], coords)["moran_z"] > 5)
    True
    """
    xy, crs = places(coords, crs)
    field = _as_field(values, len(xy), "values")
    if not (permutations >= 1 and repeats >= 1 and 2 / (permutations + 1) <= alpha < 1):
        raise InputError(
            f"{permutations} permutations, {repeats} times, cannot test at alpha = {alpha}. "
            "Give an alpha between 0 and 1, at least 2 / alpha permutations and at least 1 repeat."
        )
    neighbourhood = NeighbourGraph(xy, Ruler.at(xy, crs), n_neighbors)
    if predicted is None:
        return neighbourhood.pattern(field, permutations, repeats, alpha, seed)
    estimates = _as_field(predicted, len(xy), "predicted values")
    scores = error_scores(field, estimates)
    errors = neighbourhood.pattern(np.abs(estimates - field), permutations, repeats, alpha, seed)
    signed = neighbourhood.moran(estimates - field)
    return errors.assign(scores | {"residual_moran_i": signed[0], "residual_moran_z": signed[1]})


def error_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    if np.ptp(truth) == 0:
        raise InputError(f"The true values are constant ({truth[0]:g}), so R² is undefined. Give values that vary.")
    errors = predicted - truth
    squared = np.mean(errors**2)
    return {"rmse": np.sqrt(squared), "mae": np.abs(errors).mean(), "r2": 1 - squared / truth.var()}


class NeighbourGraph:
    """Equal weights on each point's nearest others, for any number of fields at those points."""

    def __init__(self, coords: np.ndarray, ruler: Ruler, n_neighbors: int | None = None) -> None:
        if len(coords) < FEWEST_ROWS:
            raise InputError(f"Moran's I needs at least {FEWEST_ROWS} points, and there are {len(coords)}.")
        if np.ptp(coords, axis=0).max() == 0:
            raise InputError("All points lie at one place, so they have no spatial pattern. Check the coordinates.")
        self.count = neighbour_count(n_neighbors, len(coords)) if n_neighbors is not None else usual_count(len(coords))
        if self.count == len(coords) - 1:
            raise InputError(
                f"With n_neighbors = {self.count}, each of the {len(coords)} points neighbours all the others, and "
                "Moran's I is the same for any values. Give fewer neighbours."
            )
        self._matrix = Weights.of(ruler.points(coords), ruler, self.count).matrix()

    @cached_property
    def _weights(self) -> Any:
        return _esda_weights()(self._matrix)

    def moran(self, values: np.ndarray) -> tuple[float, float]:
        """Global Moran's I, and its distance from chance in standard deviations under permutation."""
        from esda import Moran

        moran = Moran(_standardised(values), self._weights, permutations=0)
        return float(moran.I), float(moran.z_rand)

    def pattern(
        self, values: np.ndarray, permutations: int = 999, repeats: int = 10, alpha: float = 0.05, seed: int = 0
    ) -> xr.Dataset:
        import xarray as xr
        from esda import Moran_Local

        z = _standardised(values)
        local = Moran_Local(z, self._weights, permutations=0)
        random, lag = np.random.default_rng(seed), self._matrix @ z
        mean_p, share = np.zeros(len(z)), 0.0
        for _ in range(repeats):
            draws = np.array([random.choice(len(z), self.count + 1, replace=False) for _ in range(permutations)])
            p = two_sided_p(z, lag, draws)
            mean_p += p / repeats
            share += float(np.mean(p <= alpha)) / repeats
        moran_i, moran_z = self.moran(values)
        cluster = np.array(CLUSTERS, dtype=object)[np.where(mean_p <= alpha, local.q, 0)]
        return xr.Dataset(
            {"moran_i": moran_i, "moran_z": moran_z, "lisa_significant": share}
            | {"lisa": ("point", local.Is), "lisa_p": ("point", mean_p), "cluster": ("point", cluster)},
            attrs={"n_neighbors": self.count},
        )


def usual_count(points: int) -> int:
    """The usual number of neighbours, but never more than half of the points."""
    return min(neighbour_count(None, points), points // 2)


def two_sided_p(z: np.ndarray, lag: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Conditional permutation test of each point's lag, in time that grows with n where esda's grows with n².

    Each row of `draws` is k random neighbours and a spare. All points share them, so one sorted list of means
    serves all; only where a point draws itself does the spare take its place.
    """
    drawn, spare = draws[:, :-1], draws[:, -1:]
    means = z[drawn].mean(axis=1, keepdims=True)
    mended = means + (z[spare] - z[drawn]) / drawn.shape[1]
    tails = []
    for sign in (1, -1):
        edge = sign * lag + 1e-9  # equal means are in both tails, whatever their rounding
        count = np.searchsorted(np.sort(sign * means.ravel()), edge, side="right")
        change = (sign * mended <= edge[drawn]).astype(int) - (sign * means <= edge[drawn])
        tails.append(count + np.bincount(drawn.ravel(), change.ravel(), len(z)))
    return np.minimum(2 * (np.minimum(*tails) + 1) / (len(draws) + 1), 1)


def _standardised(values: np.ndarray) -> np.ndarray:
    if np.ptp(values) == 0:
        raise InputError(f"The values are constant ({values[0]:g}), so Moran's I is undefined. Give values that vary.")
    return (values - values.mean()) / values.std()


def _as_field(values: ArrayLike, rows: int, what: str) -> np.ndarray:
    field = np.squeeze(np.asarray(values, dtype=float))
    if field.shape != (rows,):
        raise InputError(f"The {what} have shape {field.shape}, for {rows} points. Give one number a point.")
    if not np.isfinite(field).all():
        raise InputError(f"The {what} are missing or infinite in row {np.argmin(np.isfinite(field))}. Drop such rows.")
    return field


@cache
def _esda_weights() -> type:
    from libpysal.weights import W

    class SparseWeights(W):
        """A row-standardised matrix as esda takes it. W itself keeps each weight as a Python object."""

        transform = "R"

        def __init__(self, matrix: Any) -> None:
            self._sparse, self._cache = matrix, {"sparse": matrix}

    return SparseWeights
