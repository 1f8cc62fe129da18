"""Weights of evidence, learnt from the rows that are not excluded.

A class's weight is ln(P(class | deposit) / P(class | no deposit)), and its contrast is that less the weight of all
else.
"""

from typing import NamedTuple

import numpy as np

from deadzone.tasks.compiled import compiled, lean
from deadzone.tasks.validation.bitsets import holds, unite

STEPS = 20  # a measurement is tried at each twentieth of its rows
SIGNIFICANT = 2.0  # the studentised contrast from which a category keeps a class of its own
NO_CLASS = np.inf


class Layers(NamedTuple):
    """Each array is [layer, position], with the rows in that layer's rising order."""

    values: np.ndarray
    rows: np.ndarray
    labels: np.ndarray
    is_category: np.ndarray


def layers_of(X: np.ndarray, labels: np.ndarray, is_category: np.ndarray) -> Layers:
    rows = np.ascontiguousarray(np.argsort(X, axis=0, kind="stable").T)
    return Layers(np.take_along_axis(X.T, rows, axis=1).copy(), rows, labels[rows].astype(np.int64), is_category)


@lean
def weight(inside: float, others_inside: float, deposits: float, others: float) -> float:
    """Where either count is 0 it would be infinite, so half a deposit is added to those found and to those expected."""
    expected = deposits * others_inside / others
    allowance = 0.0 if inside and others_inside else 0.5
    return np.log((inside + allowance) / (expected + allowance))


@lean
def contrast(inside: float, others_inside: float, deposits: float, others: float) -> tuple[float, float]:
    """W⁺ − W⁻, and that over its standard deviation."""
    outside, others_outside = deposits - inside, others - others_inside
    gap = weight(inside, others_inside, deposits, others) - weight(outside, others_outside, deposits, others)
    variance = 1 / max(inside, 0.5) + 1 / max(others_inside, 0.5) + 1 / max(outside, 0.5) + 1 / max(others_outside, 0.5)
    return gap, gap / np.sqrt(variance)


@lean
def _part(layers: Layers, layer: int, kept: np.ndarray, deposits: int, others: int, classes: np.ndarray) -> int:
    """A measurement's lower class ends at the value with the most significant contrast."""
    values, rows, labels = layers.values[layer], layers.rows[layer], layers.labels[layer]
    inside, seen, due, best, last = 0, 0, 1, 0.0, values[0]
    for at in range(len(rows)):
        if kept[rows[at]]:
            if seen * STEPS >= due * (deposits + others) and values[at] != last:
                due = seen * STEPS // (deposits + others) + 1
                strength = abs(contrast(inside, seen - inside, deposits, others)[1])
                if strength > best:
                    classes[0, 0], classes[0, 1], classes[0, 2], best = last, inside, seen - inside, strength
            inside, seen, last = inside + labels[at], seen + 1, values[at]
    return 1 if best else 0


@lean
def _pick(layers: Layers, layer: int, kept: np.ndarray, deposits: int, others: int, classes: np.ndarray) -> int:
    """A category's classes are its significant units."""
    values, rows, labels = layers.values[layer], layers.rows[layer], layers.labels[layer]
    count, inside, seen = 0, 0, 0
    for at in range(len(rows)):
        inside, seen = inside + labels[at] * kept[rows[at]], seen + kept[rows[at]]
        if at + 1 == len(rows) or values[at + 1] != values[at]:
            if seen and abs(contrast(inside, seen - inside, deposits, others)[1]) >= SIGNIFICANT:
                classes[count, 0], classes[count, 1], classes[count, 2] = values[at], inside, seen - inside
                count += 1
            inside, seen = 0, 0
    return count


@lean
def _learn(layers: Layers, layer: int, kept: np.ndarray, deposits: int, others: int, classes: np.ndarray) -> int:
    """Write each class's value, deposits and other rows, and count the classes. The last is for all other values."""
    if layers.is_category[layer]:
        count = _pick(layers, layer, kept, deposits, others, classes)
    else:
        count = _part(layers, layer, kept, deposits, others, classes)
    for own in range(count):
        deposits, others = deposits - int(classes[own, 1]), others - int(classes[own, 2])
    classes[count, 0], classes[count, 1], classes[count, 2] = NO_CLASS, deposits, others
    return count + 1


@lean
def _weight_of(value: float, classes: np.ndarray, is_category: bool, deposits: int, others: int) -> float:
    own = 0
    while own < len(classes) - 1 and not (value == classes[own, 0] if is_category else value <= classes[own, 0]):
        own += 1
    return weight(classes[own, 1], classes[own, 2], deposits, others)


@compiled
def classes_of(layers: Layers, layer: int) -> np.ndarray:
    """From all rows."""
    size, deposits = layers.rows.shape[1], layers.labels[0].sum()
    classes = np.empty((size + 1, 3))
    return classes[: _learn(layers, layer, np.ones(size, np.bool_), deposits, size - deposits, classes)].copy()


@compiled
def margins(
    zones: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    first_zone: np.ndarray,
    second_zone: np.ndarray,
    X: np.ndarray,
    labels: np.ndarray,
    layers: Layers,
) -> np.ndarray:
    answers, classes = np.empty(len(first)), np.empty((len(X) + 1, 3))
    excluded, kept = np.empty(zones.shape[1], np.uint64), np.empty(len(X), np.bool_)
    for fold in range(len(first)):
        unite(zones[first_zone[fold]], zones[second_zone[fold]], excluded)
        deposits, others, own, rival = 0, 0, 0.0, 0.0
        for row in range(len(X)):
            kept[row] = not holds(excluded, row)
            deposits, others = deposits + (kept[row] & labels[row]), others + (kept[row] & ~labels[row])
        for layer, is_category in enumerate(layers.is_category):
            found = classes[: _learn(layers, layer, kept, deposits, others, classes)]
            own += _weight_of(X[first[fold], layer], found, is_category, deposits, others)
            rival += _weight_of(X[second[fold], layer], found, is_category, deposits, others)
        answers[fold] = own - rival if second[fold] >= 0 else own
    return answers
