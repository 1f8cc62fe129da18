"""The lines along which the units of a geology map meet."""

import numpy as np
import shapely

from deadzone.tasks.evidence.shapes import polygons_of

EDGES_IN_A_RUN = 100  # keeps each overlay small


def contacts(shapes: np.ndarray, units: np.ndarray, tolerance: float) -> np.ndarray:
    """Where polygons of different units meet, across gaps and overlaps within `tolerance`.

    In a tidy map two outlines have the very same edges, so only the other edges need an overlay.
    """
    rings = [
        shapely.get_rings(polygons_of(shapely.disjoint_subset_union_all(polygons_of(shapes[units == unit]))))
        for unit in np.unique(units)
    ]
    ring_units = np.repeat(np.arange(len(rings)), list(map(len, rings)))
    xy, owners = shapely.get_coordinates(np.concatenate([shapes[:0], *rings]), return_index=True)
    edges = np.flatnonzero((owners[1:] == owners[:-1]) & (xy[1:] != xy[:-1]).any(axis=1))  # by their first vertex
    if not len(edges):
        return shapes[:0]
    copies = _copies(xy[edges], xy[edges + 1])
    begins = np.append(True, (np.diff(edges) > 1) | (np.diff(copies) != 0)) | (edges % EDGES_IN_A_RUN == 0)
    ends, numbers = np.append(begins[1:], True), np.cumsum(begins) - 1
    vertices, members = np.append(edges, edges[ends] + 1), np.append(numbers, numbers[ends])
    order = np.argsort(members, kind="stable")
    runs = shapely.linestrings(xy[vertices[order]], indices=members[order])
    loose, run_units = np.flatnonzero(copies[begins] == 0), ring_units[owners[edges[begins]]]
    one, other = shapely.STRtree(runs).query(runs[loose], predicate="dwithin", distance=tolerance)
    later = run_units[loose[one]] < run_units[other]
    near, places = np.unique(other[later], return_inverse=True)
    across = shapely.intersection(runs[loose[one[later]]], shapely.buffer(runs[near], tolerance, quad_segs=2)[places])
    return np.concatenate([runs[copies[begins] == 1], across[~shapely.is_empty(across)]])


def _copies(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """0 for an edge that occurs once, in either direction; else 1 for its first copy, and 2 for the others."""
    ends = np.sort(np.hstack([starts, stops]).view(complex), axis=1)
    order = np.lexsort(ends.view(float).T)
    same = (ends[order[1:]] == ends[order[:-1]]).all(axis=1)
    copies = np.zeros(len(ends), np.int8)
    copies[order[:-1][same]] = 1
    copies[order[1:][same]] = 2
    return copies
