"""Exact distance to, and density of, segments on the ground.

Both rest on the triangle inequality: for cells within `reach` of a block's middle, a segment's distance
differs from the middle's by at most `reach`. So ever smaller blocks keep ever fewer candidates.
"""

import numpy as np

from deadzone.tasks.compiled import compiled, lean
from deadzone.tasks.evidence.areas import Areas
from deadzone.tasks.evidence.grid import Grid, Window

BLOCKS = (128, 32, 16)
NEAREST = -1.0


def distance(rays: np.ndarray, areas: Areas | None, grid: Grid, window: Window) -> np.ndarray:
    """Metres from each cell's centre to the nearest segment; 0 inside the `areas`."""
    metres = grid.ruler.metres(_sweep(_axes(grid, window), rays, NEAREST, False))
    return np.where(areas.cover(window), 0, metres) if areas and len(areas.values) else metres


def density(rays: np.ndarray, radius: float, grid: Grid, window: Window) -> np.ndarray:
    """Kilometres of line in each square kilometre of the circle around a cell's centre."""
    return _sweep(_axes(grid, window), rays, grid.ruler.chord(radius), False) * (1000 / (np.pi * radius**2))


def point_density(rays: np.ndarray, radius: float, grid: Grid, window: Window) -> np.ndarray:
    """Points, as rays of no length, in each square kilometre of the circle around a cell's centre."""
    return _sweep(_axes(grid, window), rays, grid.ruler.chord(radius), True) * (1e6 / (np.pi * radius**2))


def as_rays(ends: np.ndarray) -> np.ndarray:
    """Seven rows: each segment's start, its unit direction and its length."""
    start, stop = np.pad(ends, [(0, 0), (0, 0), (0, 3 - ends.shape[2])]).transpose(1, 2, 0)
    length = np.linalg.norm(stop - start, axis=0)
    direction = np.where(length > 0, (stop - start) / np.maximum(length, 1e-300), [[1], [0], [0]])
    return np.ascontiguousarray(np.vstack([start, direction, length]))


def _axes(grid: Grid, window: Window) -> np.ndarray:
    """The centres as [axis, row, column]. In a plane, one row and one column give them all."""
    rows, cols = window
    if grid.ruler.spherical:
        return np.ascontiguousarray(np.moveaxis(grid.points(window), 2, 0))
    axes = np.zeros((3, rows.stop - rows.start, cols.stop - cols.start))
    axes[0], axes[1] = grid.points((slice(0, 1), cols))[..., 0], grid.points((rows, slice(0, 1)))[..., 1]
    return axes


@compiled
def _sweep(axes: np.ndarray, rays: np.ndarray, radius: float, counts: bool) -> np.ndarray:
    _, height, width = axes.shape
    large, middle, small = BLOCKS
    out, cells = np.empty((height, width)), np.empty((4, small * small))
    rays = _candidates(axes, rays, radius)
    for top in range(0, height, large):
        for left in range(0, width, large):
            many = _candidates(axes[:, top : top + large, left : left + large], rays, radius)
            for upper in range(top, min(top + large, height), middle):
                for inner in range(left, min(left + large, width), middle):
                    some = _candidates(axes[:, upper : upper + middle, inner : inner + middle], many, radius)
                    for row in range(upper, min(upper + middle, height), small):
                        for col in range(inner, min(inner + middle, width), small):
                            block = axes[:, row : row + small, col : col + small]
                            _fill(block, _candidates(block, some, radius), radius, counts, cells, out[row:, col:])
    return out


@compiled
def _candidates(block: np.ndarray, rays: np.ndarray, radius: float) -> np.ndarray:
    _, height, width = block.shape
    (x, y, z), reach = block[:, height // 2, width // 2], 0.0
    for row in range(height):  # the farthest cell is on the rim
        for col in range(0, width, max(width - 1, 1) if 0 < row < height - 1 else 1):
            dx, dy, dz = block[0, row, col] - x, block[1, row, col] - y, block[2, row, col] - z
            reach = max(reach, dx * dx + dy * dy + dz * dz)
    squares, least = np.empty(rays.shape[1]), np.inf
    for k in range(len(squares)):
        squares[k] = _square(x, y, z, _ray(rays, k))
    for square in squares:
        least = min(least, square)
    limit = (np.sqrt(least) + 2 * np.sqrt(reach) if radius == NEAREST else radius + np.sqrt(reach)) ** 2 * (1 + 1e-9)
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


@lean
def _fill(block: np.ndarray, rays: np.ndarray, radius: float, counts: bool, cells: np.ndarray, out: np.ndarray) -> None:
    """The block's cells are laid in one line, so that each segment meets them all in SIMD."""
    (_, height, width), x, y, z, found = block.shape, cells[0], cells[1], cells[2], cells[3]
    for row in range(height):
        for col in range(width):
            at = row * width + col
            x[at], y[at], z[at] = block[0, row, col], block[1, row, col], block[2, row, col]
            found[at] = np.inf if radius == NEAREST else 0.0
    for k in range(rays.shape[1]):
        ray = _ray(rays, k)
        if radius == NEAREST:
            for at in range(height * width):
                found[at] = min(found[at], _square(x[at], y[at], z[at], ray))
        elif counts:
            for at in range(height * width):
                found[at] += _square(x[at], y[at], z[at], ray) <= radius * radius
        else:
            for at in range(height * width):
                found[at] += _length_within(x[at], y[at], z[at], ray, radius)
    for at in range(height * width if radius == NEAREST else 0):
        found[at] = np.sqrt(found[at])
    for row in range(height):
        for col in range(width):
            out[row, col] = found[row * width + col]


@lean
def _ray(rays: np.ndarray, k: int) -> tuple[float, ...]:
    return rays[0, k], rays[1, k], rays[2, k], rays[3, k], rays[4, k], rays[5, k], rays[6, k]


@lean
def _square(x: float, y: float, z: float, ray: tuple[float, ...]) -> float:
    dx, dy, dz = x - ray[0], y - ray[1], z - ray[2]
    along = min(max(dx * ray[3] + dy * ray[4] + dz * ray[5], 0.0), ray[6])
    return (dx - along * ray[3]) ** 2 + (dy - along * ray[4]) ** 2 + (dz - along * ray[5]) ** 2


@lean
def _length_within(x: float, y: float, z: float, ray: tuple[float, ...], radius: float) -> float:
    dx, dy, dz = x - ray[0], y - ray[1], z - ray[2]
    along = dx * ray[3] + dy * ray[4] + dz * ray[5]
    half_chord = np.sqrt(max(radius**2 - (dx * dx + dy * dy + dz * dz - along * along), 0.0))
    return max(min(along + half_chord, ray[6]) - max(along - half_chord, 0.0), 0.0)
