"""Targets that one can visit, cut from the top of a map.

One map's peaks are partly the luck of its background. So places are chosen and ranked by their strength: how much top
ground lies within a target's radius, on average over the map and its refits. The outlines are the map's own.
"""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from deadzone.tasks.evidence.grid import Grid
from deadzone.tasks.mapping.target_rules import Rules
from deadzone.tasks.mapping.top_cells import TopCells, outline, pieces_of

COLUMNS = {"id": str, "status": str, "rank": int, "strength": float, "area_km2": float, "cells": int} | dict.fromkeys(
    ["peak_score", "peak_percentile", "mean_percentile", "x", "y", "peak_x", "peak_y", "deposit_distance_m"], float
)
STABILITY = ["rank_low", "rank_high", "in_top_ten"]
PROBES_IN_A_RADIUS = 3
MOST_PROBES = 15_000
FEWEST_RIVALS = 100  # among which a target is ranked in each refit
LEADING = 10
ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Candidates:
    """The ground that targets may come from. `wide` reaches below the `floor`, where the refits may disagree."""

    wide: TopCells
    is_top: np.ndarray
    floor: float  # the percentile at the edge of the top
    grid: Grid
    known: np.ndarray  # points all over the known deposits
    rules: Rules

    @property
    def probes(self) -> np.ndarray:
        """The cells at which refits are asked: one for each small block."""
        return np.asarray(self.wide.cells[self._blocks[0]])

    def targets(self, refits: np.ndarray, count: int) -> pd.DataFrame:
        """The best `count` new ones, and the top ground at known deposits. `refits` has percentiles at the probes."""
        lines = [*self._new(refits, count), *self._known()] if len(self.wide) else []
        return pd.DataFrame(lines, columns=[*COLUMNS, *STABILITY, "geometry", "members"]).astype(COLUMNS)

    def has_room_for(self, count: int) -> bool:
        """Whether the map alone gives so many new targets."""
        if not len(self.wide):
            return False
        strengths = self._strengths(np.empty((0, len(self.probes))))
        return len(list(self._cut(self._probe_tree, strengths[:, 0], count))) == count

    def _strengths(self, refits: np.ndarray) -> np.ndarray:
        """[probe, the map and then each refit]"""
        excess = (np.vstack([self.wide.percentiles[self._blocks[0]], refits]) - self.floor).clip(0) / (100 - self.floor)
        return np.asarray(self._surroundings @ excess.T)

    def _new(self, refits: np.ndarray, count: int) -> Iterator[dict[str, Any]]:
        tree, strengths = self._probe_tree, self._strengths(refits)
        found = dict(self._cut(tree, strengths.mean(axis=1), max(count, FEWEST_RIVALS)))
        rivals = self._rivals(tree, strengths[:, 1:].max(axis=1, initial=0), list(found))
        ranks = (-strengths[rivals, 1:]).argsort(axis=0, kind="stable").argsort(axis=0) + 1
        for rank, (probe, members) in enumerate(list(found.items())[:count], 1):
            line = self._describe(members) | {"status": "new", "rank": rank, "strength": strengths[probe].mean()}
            if len(refits) > 1:
                low, high = np.quantile(ranks[rank - 1], [0.1, 0.9], method="nearest")
                line |= dict(zip(STABILITY, [low, high, np.mean(ranks[rank - 1] <= LEADING)], strict=True))
            yield line | {"deposit_distance_m": self._gaps[members].min()}

    def _cut(self, probes: KDTree, strengths: np.ndarray, count: int) -> Iterator[tuple[int, np.ndarray]]:
        """From the strongest place down, each beyond the spacing of those before."""
        free, reach = self.is_top & ~self._is_near, self.grid.ruler.chord(self.rules.radius)
        spacing, own = self.grid.ruler.chord(self.rules.spacing), np.flatnonzero(free)
        tree, is_open = KDTree(self._points[own], balanced_tree=False), ~self._is_near[self._blocks[0]]
        is_open &= tree.query(probes.data, distance_upper_bound=reach)[0] <= reach
        for probe in np.argsort(-strengths, kind="stable"):
            if not (is_open[probe] and count):
                continue
            near = own[tree.query_ball_point(probes.data[probe], reach, return_sorted=True)]
            if len(members := self._richest_piece(near[free[near]])):
                peak, count = self._points[members[self.wide.scores[members].argmax()]], count - 1
                free[members] = free[own[tree.query_ball_point(peak, spacing)]] = False
                is_open[probes.query_ball_point(probes.data[probe], max(spacing, reach))] = False
                yield probe, members

    def _rivals(self, probes: KDTree, strengths: np.ndarray, targets: list[int]) -> list[int]:
        """The targets, and then the other places that some refit finds strong."""
        rivals: list[int] = []
        is_open = ~self._is_near[self._blocks[0]] & (strengths > 0)
        for turn, probe in enumerate([*targets, *np.argsort(-strengths, kind="stable")]):
            if turn < len(targets) or (is_open[probe] and len(rivals) < len(targets) + FEWEST_RIVALS):
                rivals.append(probe)
                reach = self.grid.ruler.chord(max(self.rules.spacing, self.rules.radius))
                is_open[probes.query_ball_point(probes.data[probe], reach)] = False
        return rivals

    def _richest_piece(self, near: np.ndarray) -> np.ndarray:
        """Of the best of these cells that the largest area has room for; none if it is too small."""
        if self._areas[near].sum() < self.rules.min_area * (1 - ROUNDING):
            return near[:0]
        best = near[np.argsort(-self.wide.scores[near], kind="stable")]
        if not len(near := np.sort(best[np.cumsum(self._areas[best]) <= self.rules.max_area * (1 + ROUNDING)])):
            return near
        pieces = pieces_of(self.wide.cells[near], self.grid.shape[1])
        members = near[pieces == np.bincount(pieces, self.wide.percentiles[near] - self.floor + 1).argmax()]
        return members if self._areas[members].sum() >= self.rules.min_area * (1 - ROUNDING) else near[:0]

    def _known(self) -> Iterator[dict[str, Any]]:
        if not len(near := np.flatnonzero(self.is_top & self._is_near)):
            return
        pieces = pieces_of(self.wide.cells[near], self.grid.shape[1])
        members = np.split(near[np.argsort(pieces, kind="stable")], np.cumsum(np.bincount(pieces))[:-1])
        held = [members[piece] for piece in np.unique(pieces[self._holds_deposit[near]])]
        for rank, own in enumerate(sorted(held, key=lambda own: -self.wide.scores[own].max()), 1):
            yield self._describe(own) | {"status": "known", "rank": rank, "deposit_distance_m": 0.0}

    def _describe(self, members: np.ndarray) -> dict[str, Any]:
        target, areas = self.wide[members], self._areas[members]
        rows, cols = np.divmod(target.cells, self.grid.shape[1])
        xy, peak = self.grid.xy(rows, cols), target.scores.argmax()
        x, y = np.average(xy, axis=0, weights=areas)
        return {
            "id": target_id(*xy[peak]),
            "area_km2": areas.sum() / 1e6,
            "cells": len(rows),
            "peak_score": target.scores[peak],
            "peak_percentile": target.percentiles[peak],
            "mean_percentile": target.percentiles.mean(dtype=float),
            "x": x,
            "y": y,
            "peak_x": xy[peak, 0],
            "peak_y": xy[peak, 1],
            "geometry": outline(rows, cols, self.grid),
            "members": target.cells,
        }

    @cached_property
    def _blocks(self) -> tuple[np.ndarray, np.ndarray]:
        """The middle member of each of the richest, and its area."""
        if not len(self.wide):
            return np.empty(0, np.int64), np.empty(0)
        side = max(round(self.rules.radius / np.sqrt(self._areas.max()) / PROBES_IN_A_RADIUS), 1)
        rows, cols = np.divmod(self.wide.cells, self.grid.shape[1])
        blocks = np.unique((rows // side * self.grid.shape[1] + cols // side) * 2 + self._is_near, return_inverse=True)[
            1
        ]
        off_centre = np.abs(2 * (rows % side) - side + 1) + np.abs(2 * (cols % side) - side + 1)
        sizes = np.bincount(blocks)
        middles = np.lexsort([off_centre, blocks])[np.cumsum(sizes) - sizes]
        richness = np.bincount(blocks, self.wide.percentiles - self.wide.percentiles.min())
        kept = np.sort(np.argsort(-richness, kind="stable")[:MOST_PROBES])
        return middles[kept], np.bincount(blocks, self._areas)[kept]

    @cached_property
    def _probe_tree(self) -> KDTree:
        return KDTree(self._points[self._blocks[0]])

    @cached_property
    def _surroundings(self) -> csr_array:
        """The part of a full target that each probe's block is, within the radius of each other probe."""
        (probes, areas), tree = self._blocks, self._probe_tree
        pairs = tree.sparse_distance_matrix(tree, self.grid.ruler.chord(self.rules.radius), output_type="ndarray")
        weights = (areas * ~self._is_near[probes] / self.rules.max_area)[pairs["j"]]
        return csr_array((weights, (pairs["i"], pairs["j"])), shape=(len(probes),) * 2)

    @cached_property
    def _xy(self) -> np.ndarray:
        return self.grid.xy(*np.divmod(self.wide.cells, self.grid.shape[1]))

    @cached_property
    def _points(self) -> np.ndarray:
        return self.grid.ruler.points(self._xy)

    @cached_property
    def _areas(self) -> np.ndarray:
        return self.grid.row_areas(self.wide.cells // self.grid.shape[1])

    @cached_property
    def _gaps(self) -> np.ndarray:
        return self.grid.ruler.gaps(self.known, self._xy) if len(self.known) else np.full(len(self.wide), np.nan)

    @cached_property
    def _holds_deposit(self) -> np.ndarray:
        rows, cols = self.grid.cells(self.known)
        return np.isin(self.wide.cells, (rows * self.grid.shape[1] + cols)[self.grid.holds(rows, cols)])

    @cached_property
    def _is_near(self) -> np.ndarray:
        return np.asarray((self._gaps <= self.rules.deposit_buffer) | self._holds_deposit)


def target_id(x: float, y: float) -> str:
    """A name that follows from the place of a peak alone."""
    return "T" + base64.b32encode(hashlib.sha256(f"{x:.7f} {y:.7f}".encode()).digest()).decode()[:6]
