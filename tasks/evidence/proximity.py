"""Exact distance to, and density of, segments on the ground.

Both rest on the triangle inequality: for cells within `reach` of a block's middle, a segment's distance
differs from the middle's by at most `reach`. So ever smaller blocks keep ever fewer candidates.
"""

import numpy as np

from deadzone.tasks.compiled import compiled
from deadzone.tasks.evidence.grid import Grid, Window
from deadzone.tasks.evidence.shapes import covered

BLOCKS = (128, 32, 8)
NEAREST = -1.0
STEPS_IN_A_METRE = 2.0**24  # whole numbers sum alike in any order, which lets the loop use SIMD


def distance(rays: np.ndarray, polygons: np.ndarray, grid: Grid, window: Window) -> np.ndarray:
    """Metres from each cell's centre to the nearest segment; 0 inside `polygons`."""
    metres = grid.ground.metres(_sweep(_in_space(grid.points(window)), rays, NEAREST))
    return np.where(covered(polygons, grid, window), 0, metres) if len(polygons) else metres


def density(rays: np.ndarray, radius: float, grid: Grid, window: Window) -> np.ndarray:
    """Kilometres of line in each square kilometre of the circle around a cell's centre."""
    metres = _sweep(_in_space(grid.points(window)), rays, grid.ground.chord(radius))
    return 1000 * metres / (np.pi * radius**2)


def _in_space(points: np.ndarray) -> np.ndarray:
    return points if points.shape[-1] == 3 else np.concatenate([points, np.zeros_like(points[..., :1])], axis=-1)


def as_rays(ends: np.ndarray) -> np.ndarray:
    """Seven rows: each segment's start, its unit direction and its length."""
    start, stop = _in_space(ends).transpose(1, 2, 0)
    length = np.linalg.norm(stop - start, axis=0)
    direction = np.where(length > 0, (stop - start) / np.maximum(length, 1e-300), [[1], [0], [0]])
    return np.ascontiguousarray(np.vstack([start, direction, length]))


@compiled
def _sweep(points: np.ndarray, rays: np.ndarray, radius: float) -> np.ndarray:
    height, width = points.shape[:2]
    out = np.empty((height, width))
    large, middle, small = BLOCKS
    rays = _candidates(points, 0, 0, max(height, width), rays, radius)
    for top in range(0, height, large):
        for left in range(0, width, large):
            many = _candidates(points, top, left, large, rays, radius)
            for upper in range(top, min(top + large, height), middle):
                for inner in range(left, min(left + large, width), middle):
                    some = _candidates(points, upper, inner, middle, many, radius)
                    for row in range(upper, min(upper + middle, height), small):
                        for col in range(inner, min(inner + middle, width), small):
                            _block(points, row, col, _candidates(points, row, col, small, some, radius), radius, out)
    return out


@compiled
def _block(points: np.ndarray, top: int, left: int, rays: np.ndarray, radius: float, out: np.ndarray) -> None:
    squares = np.empty(rays.shape[1])
    for row in range(top, min(top + BLOCKS[2], out.shape[0])):
        for col in range(left, min(left + BLOCKS[2], out.shape[1])):
            x, y, z = points[row, col, 0], points[row, col, 1], points[row, col, 2]
            if radius == NEAREST:
                out[row, col] = np.sqrt(_squared_distances(x, y, z, rays, squares))
            else:
                out[row, col] = _length_within(x, y, z, rays, radius)


@compiled
def _candidates(points: np.ndarray, top: int, left: int, side: int, rays: np.ndarray, radius: float) -> np.ndarray:
    bottom, right = min(top + side, points.shape[0]), min(left + side, points.shape[1])
    middle = points[(top + bottom) // 2, (left + right) // 2]
    x, y, z, reach = middle[0], middle[1], middle[2], 0.0
    for row in range(top, bottom):
        for col in range(left, right):
            point = points[row, col]
            reach = max(reach, (point[0] - x) ** 2 + (point[1] - y) ** 2 + (point[2] - z) ** 2)
    reach = np.sqrt(reach)
    squares = np.empty(rays.shape[1])
    nearest = np.sqrt(_squared_distances(x, y, z, rays, squares))
    limit = (nearest + 2 * reach if radius == NEAREST else radius + reach) ** 2 * (1 + 1e-9)
    count = 0
    for square in squares:
        count += square <= limit
    kept, count = np.empty((7, count)), 0
    for k in range(len(squares)):
        if squares[k] <= limit:
            for field in range(7):
                kept[field, count] = rays[field, k]
            count += 1
    return kept


@compiled
def _squared_distances(x: float, y: float, z: float, rays: np.ndarray, squares: np.ndarray) -> float:
    """Fills `squares`, and gives the least."""
    for k in range(len(squares)):
        dx, dy, dz = x - rays[0, k], y - rays[1, k], z - rays[2, k]
        along = min(max(dx * rays[3, k] + dy * rays[4, k] + dz * rays[5, k], 0.0), rays[6, k])
        squares[k] = (dx - along * rays[3, k]) ** 2 + (dy - along * rays[4, k]) ** 2 + (dz - along * rays[5, k]) ** 2
    least = np.inf
    for square in squares:
        least = min(least, square)
    return least


@compiled
def _length_within(x: float, y: float, z: float, rays: np.ndarray, radius: float) -> float:
    total = 0
    for k in range(rays.shape[1]):
        dx, dy, dz = x - rays[0, k], y - rays[1, k], z - rays[2, k]
        along = dx * rays[3, k] + dy * rays[4, k] + dz * rays[5, k]
        half_chord = np.sqrt(max(radius**2 - (dx * dx + dy * dy + dz * dz - along * along), 0.0))
        inside = min(along + half_chord, rays[6, k]) - max(along - half_chord, 0.0)
        total += int(max(inside, 0.0) * STEPS_IN_A_METRE)
    return total / STEPS_IN_A_METRE
