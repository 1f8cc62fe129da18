"""Connected areas of high scores, ranked. Only the top cells are held, never the whole map."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from deadzone.tasks.evidence.grid import Grid

COLUMNS = {
    "status": str,
    "rank": int,
    "area_km2": float,
    "cells": int,
    "peak_score": float,
    "peak_percentile": float,
    "mean_percentile": float,
    "x": float,
    "y": float,
    "peak_x": float,
    "peak_y": float,
    "deposit_distance_m": float,
    "geometry": object,
    "members": object,  # its cells
}


@dataclass(frozen=True)
class TopCells:
    cells: np.ndarray  # row x width + column, rising
    scores: np.ndarray
    percentiles: np.ndarray


def rank_targets(top: TopCells, grid: Grid, known: np.ndarray, count: int) -> pd.DataFrame:
    """Every area that holds one of the `known` points, and the best `count` new ones: by peak, then by size."""
    if not len(top.cells):
        return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    areas, (rows, cols) = _areas(top.cells, grid.shape[1]), np.divmod(top.cells, grid.shape[1])
    sizes = np.bincount(areas, grid.row_areas(rows))
    peaks = np.full(len(sizes), -np.inf, top.scores.dtype)
    np.maximum.at(peaks, areas, top.scores)
    known_rows, known_cols = grid.cells(known)
    held = np.isin(top.cells, (known_rows * grid.shape[1] + known_cols)[grid.holds(known_rows, known_cols)])
    holds_deposit, order = np.bincount(areas, held) > 0, np.lexsort((-sizes, -peaks))
    members, starts = np.argsort(areas, kind="stable"), np.append(0, np.cumsum(np.bincount(areas)))
    chosen = {"new": order[~holds_deposit[order]][:count], "known": order[holds_deposit[order]]}
    gaps, measured = np.where(holds_deposit[areas], 0, np.nan), np.isin(areas, chosen["new"])
    if len(known):
        gaps[measured] = grid.ruler.gaps(known, grid.xy(rows[measured], cols[measured]))
    targets = [
        {"status": status, "rank": rank, "area_km2": sizes[area] / 1e6, "deposit_distance_m": gaps[own].min()}
        | _describe(TopCells(top.cells[own], top.scores[own], top.percentiles[own]), grid)
        for status, ranked in chosen.items()
        for rank, area in enumerate(ranked, 1)
        for own in [members[starts[area] : starts[area + 1]]]
    ]
    return pd.DataFrame(targets, columns=list(COLUMNS)).astype(COLUMNS)


def _describe(target: TopCells, grid: Grid) -> dict[str, Any]:
    rows, cols = np.divmod(target.cells, grid.shape[1])
    xy, peak = grid.xy(rows, cols), target.scores.argmax()
    x, y = np.average(xy, axis=0, weights=grid.row_areas(rows))
    return {
        "cells": len(rows),
        "peak_score": target.scores[peak],
        "peak_percentile": target.percentiles[peak],
        "mean_percentile": target.percentiles.mean(dtype=float),
        "x": x,
        "y": y,
        "peak_x": xy[peak, 0],
        "peak_y": xy[peak, 1],
        "geometry": _outline(rows, cols, grid),
        "members": target.cells,
    }


def _areas(cells: np.ndarray, width: int) -> np.ndarray:
    """A number for each cell's area. Runs of cells along a row are joined where they touch, at a corner too."""
    spaced = cells + cells // width  # a gap between rows keeps a run from wrapping
    begins = np.append(True, np.diff(spaced) > 1)
    firsts, lasts = spaced[begins], spaced[np.append(begins[1:], True)]
    start = np.searchsorted(lasts, firsts + width)
    counts = np.searchsorted(firsts, lasts + width + 2, "right") - start
    above = np.repeat(np.arange(len(firsts)), counts)
    below = np.repeat(start - np.cumsum(counts) + counts, counts) + np.arange(len(above))
    graph = coo_array((np.ones(len(above), bool), (above, below)), shape=(len(firsts),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1][np.cumsum(begins) - 1])


def _outline(rows: np.ndarray, cols: np.ndarray, grid: Grid) -> shapely.MultiPolygon:
    from rasterio.features import shapes

    window = slice(rows.min(), rows.max() + 1), slice(cols.min(), cols.max() + 1)
    inside = np.zeros((np.ptp(rows) + 1, np.ptp(cols) + 1), np.uint8)
    inside[rows - rows.min(), cols - cols.min()] = 1
    found = shapes(inside, inside, connectivity=4, transform=grid.transform_of(window))
    return shapely.MultiPolygon([shapely.geometry.shape(polygon) for polygon, _ in found])
