"""Labels, groups and radii as Python callers give them."""

from typing import Any

import numpy as np

from deadzone.errors import InputError
from deadzone.labels import class_name, usual_positive
from deadzone.tasks.lengths import metres


def check_lengths(**arrays: Any) -> None:
    lengths = {name: np.shape(array)[:1] for name, array in arrays.items() if array is not None}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length[0] if length else 'none'}" for name, length in lengths.items())
        raise InputError(f"The numbers of rows differ: {listed}. Give each one row a sample.")


def is_regression(y: Any) -> bool:
    values = np.asarray(y)
    return values.dtype.kind in "fiu" and len(np.unique(values[~np.isnan(values)])) > 2


def as_targets(y: Any) -> np.ndarray:
    if not np.isfinite(targets := np.asarray(y, dtype=float)).all() or targets.ndim != 1:
        raise InputError("y has missing values, or several columns. Give one number a sample.")
    return targets


def as_labels(y: Any, positive: Any = None) -> tuple[np.ndarray, tuple[Any, Any]]:
    """Two classes as booleans, and the user's names for the negative and the positive one."""
    values = np.asarray(y)
    if values.ndim != 1:
        raise InputError(f"y has shape {values.shape}. Give one label a sample.")
    classes = list(dict.fromkeys(values.tolist()))
    spellings = list(map(class_name, classes))
    if {"nan", "none", "<na>"}.intersection(spellings):
        raise InputError("y has missing values. Fill them in, or drop their rows.")
    if len(classes) != 2:
        count = "only one class" if len(classes) == 1 else f"{len(classes)} classes"
        raise InputError(f"y holds {count}, {classes[:5]}. Give samples of two classes.")
    if positive is None:
        if (usual := usual_positive(spellings)) is None:
            raise InputError(f"y holds {classes}. Say which is positive, such as y == {classes[0]!r}.")
        positive = classes[spellings.index(usual)]
    elif positive not in classes:
        raise InputError(f"positive is {positive!r}, but y holds {classes}. Name one of them.")
    return np.asarray(values == positive), (classes[classes[0] == positive], positive)


def as_groups(groups: Any) -> np.ndarray | None:
    """Integer codes from 0. A sample whose group is missing is a group of its own."""
    if groups is None:
        return None
    import pandas as pd

    codes = pd.factorize(np.asarray(groups))[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def as_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=float)
    if weights.shape not in ((), (rows,)):
        raise InputError(f"sample_weight has shape {weights.shape}. Give one weight for each of the {rows} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("Negative values or gaps in sample_weight. Give weights of 0 or more.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give at least one that is not.")
    return np.broadcast_to(weights, rows).copy()


def as_radii(radii: Any) -> list[float]:
    """Sorted, each once."""
    try:
        given = np.ravel(np.asarray(radii, dtype=object))
        values = np.unique([metres(each) if isinstance(each, str) else float(each) for each in given])
    except (TypeError, ValueError):
        raise InputError(f"radii are {radii!r}. Give lengths, such as [0, 500, '5 km'].") from None
    if not len(values) or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"radii are {radii!r}. Give at least one, and none negative or missing.")
    return [float(value) + 0.0 for value in values]
