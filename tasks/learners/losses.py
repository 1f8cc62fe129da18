"""What the two solvers of the logistic and squared-hinge losses share. Rows are padded with zeros for `four_dots`."""

from typing import NamedTuple

import numpy as np

from deadzone.tasks.compiled import lean
from deadzone.tasks.learners.simd import decay, four_dots
from deadzone.tasks.validation.bitsets import list_rows


class Loss(NamedTuple):
    labels: np.ndarray
    class_costs: np.ndarray  # c for negatives and positives
    balanced: bool  # c is then also multiplied by n / (2 n_class)
    hinge: bool


@lean
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@lean
def dots(vector: np.ndarray, columns: np.ndarray, count: int, products: np.ndarray) -> None:
    """A vector's products with the first `count` columns, four at a time to read it less often."""
    for start in range(0, count, 4):
        i, j, k, m = start, min(start + 1, count - 1), min(start + 2, count - 1), min(start + 3, count - 1)
        products[m], products[k], products[j], products[i] = four_dots(
            vector, (columns[m], columns[k], columns[j], columns[i])
        )


@lean
def multiply(columns: np.ndarray, weights: np.ndarray, margins: np.ndarray) -> None:
    last = len(columns) - 1
    for row in range(len(margins)):
        margins[row] = 0.0
    for k in range(0, len(columns), 2):
        one, other = columns[k], columns[min(k + 1, last)]
        a, b = weights[k], weights[k + 1] if k < last else 0.0
        for row in range(len(margins)):
            margins[row] += a * one[row] + b * other[row]


@lean
def leave_out(loss: Loss, excluded: np.ndarray, listed: np.ndarray, costs: np.ndarray) -> None:
    """Write each row's cost, and 0 for one that is left out."""
    labels, left_out = loss.labels, listed[: list_rows(excluded, listed)]
    low, high = loss.class_costs[0], loss.class_costs[1]
    if loss.balanced:
        rows, positives = len(labels) - len(left_out), 0
        for row in range(len(labels)):
            positives += labels[row]
        for at in range(len(left_out)):
            positives -= labels[left_out[at]]
        low, high = low * rows / (2 * (rows - positives)), high * rows / (2 * positives)
    for row in range(len(labels)):
        costs[row] = high if labels[row] else low
    for at in range(len(left_out)):
        costs[left_out[at]] = 0.0


@lean
def differentiate(
    loss: Loss, costs: np.ndarray, margins: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray
) -> None:
    """A hinge's curvatures are left as they are."""
    if loss.hinge:
        for row in range(len(margins)):
            slopes[row] = -2 * costs[row] * max(1 - margins[row], 0.0)
    else:
        for row in range(len(margins)):
            tail = decay(abs(margins[row]))
            larger = 1 / (1 + tail)
            slopes[row] = -costs[row] * larger * (tail if margins[row] > 0 else 1.0)
            curvatures[row] = costs[row] * tail * larger * larger
