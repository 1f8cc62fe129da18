"""What a `StandardScaler` learns from each fold's training rows."""

import numpy as np

from deadzone.tasks.compiled import compiled
from deadzone.tasks.learners.simd import four_dots
from deadzone.tasks.validation.bitsets import list_rows, unite

EPSILON = np.finfo(float).eps


@compiled
def fold_moments(
    zones: np.ndarray, first: np.ndarray, second: np.ndarray, columns: np.ndarray, size: int
) -> np.ndarray:
    """[fold, mean | variance, feature], from padded columns. A constant feature gets a variance of 1."""
    moments, last = np.empty((len(first), 2, len(columns))), len(columns) - 1
    excluded, rows = np.empty(zones.shape[1], np.uint64), np.empty(size, np.int64)
    kept, squares = np.zeros(columns.shape[1]), np.empty((4, columns.shape[1]))
    for fold in range(len(first)):
        unite(zones[first[fold]], zones[second[fold]], excluded)
        left_out = list_rows(excluded, rows)
        for row in range(size):
            kept[row] = 1.0
        for at in range(left_out):
            kept[rows[at]] = 0.0
        count = size - left_out
        for start in range(0, len(columns), 4):
            i, j, k = min(start + 1, last), min(start + 2, last), min(start + 3, last)
            sums = four_dots(kept, (columns[start], columns[i], columns[j], columns[k]))
            for lane in range(4):
                column, mean = columns[min(start + lane, last)], sums[lane] / count
                for row in range(len(column)):
                    squares[lane, row] = (column[row] - mean) ** 2
            spreads = four_dots(kept, (squares[0], squares[1], squares[2], squares[3]))
            for lane in range(min(4, len(columns) - start)):
                mean, variance = sums[lane] / count, spreads[lane] / count
                moments[fold, 0, start + lane] = mean
                moments[fold, 1, start + lane] = variance if variance > (count * mean * EPSILON) ** 2 else 1.0
    return moments
