"""The area of applicability and the spread of ranks, for tables in Python."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deadzone.errors import InputError
from deadzone.tasks.learners.scoring import seeded
from deadzone.tasks.mapping.applicability import Applicability
from deadzone.tasks.mapping.stability import RankSpread, Resampling
from deadzone.tasks.models.routes import encoding_for
from deadzone.tasks.validation.arguments import as_groups, as_labels, check_lengths
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.scoring import in_parts
from deadzone.workflows.prospectivity.refits import Ranking, Refitting


def applicability(X: Any, new: Any, *, groups: ArrayLike | None = None) -> pd.DataFrame:
    """Which new rows are unlike any that a model was trained on, so that no validation speaks for them.

    Parameters
    ----------
    X, new : DataFrame or array
        The training rows and the new ones. Frames are matched by name. Text and `category` columns are categories.
    groups : array, optional
        The deposit of each row of `X`.

    Returns
    -------
    DataFrame
        Each new row's `dissimilarity` to the nearest of `X`, and whether it is `unlike` any. `attrs["threshold"]` is
        the distance within which 99% of the rows of `X` have one of another group.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> deadzone.applicability(X, [X[0], [9, 9]])["unlike"].tolist()
    [False, True]
    """
    check_lengths(X=X, groups=groups)
    features, cells, index = _tables(X, new)
    area = Applicability.of(features, _groups(groups, np.ones(len(features), bool), "rows"))
    signed = in_parts(area.signed, cells)
    found = pd.DataFrame({"dissimilarity": np.abs(signed), "unlike": np.signbit(signed)}, index)
    found.attrs["threshold"] = area.threshold
    return found


def rank_spread(
    model: Any,
    X: Any,
    y: ArrayLike,
    new: Any,
    *,
    groups: ArrayLike | None = None,
    refits: int = 20,
    top: float = 2.0,
    seed: int = 0,
) -> pd.DataFrame:
    """How much the rank of each new row depends on which deposits happen to be known.

    Parameters
    ----------
    model
        A classifier, which is fitted to resampled deposits.
    X, y : DataFrame or array
        The features and the two classes. Numbers are used as given, and categories become indicators.
    new : DataFrame or array
        The rows to rank among themselves.
    groups : array, optional
        The deposit of each row. Each is resampled whole.
    refits : int
        How many resamples.
    top : float
        The percentage that counts as the top.
    seed : int
        Of everything that is random.

    Returns
    -------
    DataFrame
        The standard deviation of each row's percentile (`rank_spread`), and the share of the fits with it `in_top`.

    Examples
    --------
    >>> import numpy as np, deadzone
    >>> random = np.random.default_rng(0)
    >>> coords = random.uniform(0, 50_000, (200, 2))
    >>> X = np.sin(coords / 8_000) + random.normal(0, 0.3, (200, 2))
    >>> y = X.sum(axis=1) + random.normal(0, 0.5, 200) > 1
    >>> from sklearn.linear_model import RidgeClassifier
    >>> list(deadzone.rank_spread(RidgeClassifier(), X, y, X))
    ['rank_spread', 'in_top']
    """
    check_lengths(X=X, y=y, groups=groups)
    if refits < 2 or not 0 < top < 100:
        raise InputError(f"refits is {refits} and top is {top}. Give 2 or more refits, and a percentage.")
    (features, cells, index), labels = _tables(X, new), as_labels(y)[0]
    model, codes = seeded(model, seed), _groups(groups, labels, "deposits")
    encoding = encoding_for(model, features, standardize=False)
    fits = Refitting(model, encoding, features, labels, Resampling(codes, seed, refits)).predictors(
        type(model).__name__
    )
    ranking = Ranking(fits, cells, np.ones(len(index)))
    with Executor() as executor:
        executor.run([ranking.job()], "Rank spread")
        spread = RankSpread.of(ranking.percentiles(executor.journal), len(index), 100 - top)
    if spread.fits < 2:
        raise InputError(f"The model could be fitted to {spread.fits} of {refits} resamples. Try it on X and y alone.")
    found = pd.DataFrame({"rank_spread": spread.deviation, "in_top": spread.in_top}, index)
    found.attrs["fits"] = spread.fits
    return found


def _groups(groups: ArrayLike | None, counted: np.ndarray, what: str) -> np.ndarray:
    codes = as_groups(groups)
    codes = np.arange(len(counted)) if codes is None else codes
    if len(np.unique(codes[counted])) < 2:
        raise InputError(f"The {what} are all in one group, so there is nothing to compare. Give two or more.")
    return codes


def _tables(X: Any, new: Any) -> tuple[pd.DataFrame, dict[str, np.ndarray], pd.Index]:
    """Categories become codes, and -1 where `X` has no such category."""
    known, asked = pd.DataFrame(X), pd.DataFrame(new)
    named = isinstance(X, pd.DataFrame) and isinstance(new, pd.DataFrame)
    if named and (lacking := known.columns.difference(asked.columns)).size:
        raise InputError(f"`new` has no column '{lacking[0]}'. Give it every column of X.")
    asked = asked[known.columns] if named else asked
    if known.empty or asked.empty or known.shape[1] != asked.shape[1]:
        raise InputError(
            f"X has the shape {known.shape}, and `new` {asked.shape}. Give both rows of the same features."
        )
    features, cells = {}, {}
    for at, ((name, own), (_, other)) in enumerate(zip(known.items(), asked.items(), strict=True)):
        if pd.api.types.is_numeric_dtype(own):
            values, others = (
                pd.to_numeric(each, errors="coerce").to_numpy(float, na_value=np.nan) for each in (own, other)
            )
            whole = np.isfinite(values).all() and np.isfinite(others).all()
        else:
            codes, categories = pd.factorize(np.asarray(own), sort=True)
            values, others = pd.Categorical(codes), pd.Index(categories).get_indexer(np.asarray(other))
            whole = own.notna().all() and other.notna().all()
        if not whole:
            raise InputError(f"Column '{name}' has missing values, or text among numbers. Drop or fill those rows.")
        features[str(at)], cells[str(at)] = values, others
    return pd.DataFrame(features), cells, asked.index
