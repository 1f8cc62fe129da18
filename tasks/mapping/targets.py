"""Connected areas of high scores, ranked. Only the top cells are held, never the whole map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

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
    targets = []
    if len(top.cells):
        areas = _areas(top.cells, grid.shape[1])
        rows, cols = np.divmod(top.cells, grid.shape[1])
        sizes = np.bincount(areas, grid.row_areas(rows))
        peaks = np.full(len(sizes), -np.inf, top.scores.dtype)
        np.maximum.at(peaks, areas, top.scores)
        known_rows, known_cols = grid.cells(known)
        held = np.isin(top.cells, (known_rows * grid.shape[1] + known_cols)[grid.holds(known_rows, known_cols)])
        holds_deposit = np.bincount(areas, held) > 0
        order, members = np.lexsort((-sizes, -peaks)), np.argsort(areas, kind="stable")
        starts = np.append(0, np.cumsum(np.bincount(areas)))
        deposits = KDTree(grid.ground.points(known)) if len(known) else None
        for status, chosen in ("new", order[~holds_deposit[order]][:count]), ("known", order[holds_deposit[order]]):
            for rank, area in enumerate(chosen, 1):
                own = members[starts[area] : starts[area + 1]]
                xy = grid.xy(rows[own], cols[own])
                chord = (
                    0.0
                    if status == "known"
                    else deposits.query(grid.ground.points(xy))[0].min()
                    if deposits
                    else np.nan
                )
                peak = top.scores[own].argmax()
                targets.append(
                    (
                        *(status, rank, sizes[area] / 1e6, len(own)),
                        *(top.scores[own[peak]], top.percentiles[own[peak]], top.percentiles[own].mean(dtype=float)),
                        *np.average(xy, axis=0, weights=grid.row_areas(rows[own])),
                        *xy[peak],
                        float(grid.ground.metres(chord)),
                        _outline(rows[own], cols[own], grid),
                        top.cells[own],
                    )
                )
    return pd.DataFrame(targets, columns=list(COLUMNS)).astype(COLUMNS)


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
