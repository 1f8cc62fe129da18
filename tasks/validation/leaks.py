"""Features that give the label away, or that say nothing."""

import math

import numpy as np
import pandas as pd

TOO_GOOD = 0.999
LEAST_SURPRISE = math.log(1e6)


def gives_label_away(column: pd.Series, labels: np.ndarray) -> bool:
    """Whether one feature alone separates the classes, in a table so large that this is no accident."""
    rows, positives = len(labels), int(labels.sum())
    orderings = math.lgamma(rows + 1) - math.lgamma(positives + 1) - math.lgamma(rows - positives + 1)
    if orderings < LEAST_SURPRISE:
        return False
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        # A rare class is alone in its categories by accident when there are many of them.
        return len(np.unique(codes[labels])) <= positives / 2 and not np.isin(codes[labels], codes[~labels]).any()
    ranks = column.rank().to_numpy()
    auc = (ranks[labels].mean() - (positives + 1) / 2) / (rows - positives)
    return bool(max(auc, 1 - auc) >= TOO_GOOD)


def idle_features(features: pd.DataFrame) -> list[str]:
    """Remarks on those that are constant, or copies of another."""
    remarks: list[str] = []
    first_with: dict[bytes, str] = {}
    for name, column in features.items():
        if column.nunique(dropna=False) == 1:
            remarks.append(f"'{name}' has the same value at every sample, so no model can learn from it.")
        elif (first := first_with.setdefault(pd.util.hash_array(np.asarray(column)).tobytes(), name)) != name:
            remarks.append(f"'{name}' is a copy of '{first}' at every sample, so that evidence counts twice.")
    return remarks


def looks_like_identifier(name: str, values: np.ndarray) -> bool:
    """Whole numbers that count the rows, or that are named as an identifier."""
    if not (values == np.round(values)).all():
        return False
    counts_rows = len(np.unique(values)) == len(values) > 20 and np.ptp(values) < 1.05 * len(values)
    return bool(counts_rows or named_as_identifier(name))


def named_as_identifier(name: str) -> bool:
    return name.casefold() in ("id", "fid", "objectid", "index") or name.casefold().endswith(("_id", " id"))
