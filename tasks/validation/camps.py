"""Camps: deposits that lie so close together that they teach one lesson, not several."""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

LINK = 0.2  # of the spacing that the deposits would have, were they spread evenly
CELLS_IN_A_LINK = 4
FEWEST_CAMPS = 3  # for an interval


def camps_of(deposits: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """A number for each deposit's camp. Both are `Ruler.points`, and `ground` shows how large the area is."""
    spreads = np.linalg.svd(ground - ground.mean(axis=0), compute_uv=False)[:2]
    area = 12 * spreads.prod() / len(ground)  # exact for a rectangle
    if not (link := LINK * np.sqrt(area / len(deposits))) > 0:
        return np.unique(deposits, axis=0, return_inverse=True)[1]
    # One point for each small cell, or a dense camp would have millions of links.
    _, first, cells = np.unique(deposits // (link / CELLS_IN_A_LINK), axis=0, return_index=True, return_inverse=True)
    links = KDTree(deposits[first]).query_pairs(link, output_type="ndarray")
    graph = coo_array((np.ones(len(links), bool), links.T), shape=(len(first),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1][cells])
