"""From a map's tiles to the ground that its targets may come from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import shapely

from deadzone.errors import InputError
from deadzone.storage.rasters.store import Layer
from deadzone.tasks.evidence.areas import Areas
from deadzone.tasks.evidence.distribution import Distribution
from deadzone.tasks.evidence.extent import describe_bounds
from deadzone.tasks.evidence.grid import Grid, crs_label
from deadzone.tasks.mapping.target_rules import Rules
from deadzone.tasks.mapping.targets import LEADING, Candidates
from deadzone.tasks.mapping.top_cells import TopCells
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.evidence.windows import TILE
from deadzone.workflows.prospectivity.settings import Targets
from deadzone.workflows.study.vectors import Selection

SPARE = 2  # targets, since the refits cut them a little otherwise
WIDER = 3  # times the top, within which the refits are asked
TOPS, LICENSED_TOPS = (2.0, 4.0, 8.0), (2.0, 4.0, 8.0, 16.0, 25.0)  # tried in turn, until one holds ten targets


@dataclass(frozen=True, eq=False)
class TargetGround:
    stack: Stack
    settings: Targets
    within: Selection | None
    known: np.ndarray  # points all over the known deposits
    deposits: int

    def check(self) -> None:
        cell = float(np.max(self.stack.grid.row_areas(slice(None))))
        for name in "min_area", "max_area":
            if 0 < (area := getattr(self.settings, name) or 0) < (cell if name == "max_area" else min(cell, 100)):
                raise InputError(
                    f"targets.{name} is {area:,g} m², less than one cell of {cell:,.0f} m². Plain numbers are square "
                    f'metres: for square kilometres, write "{area:g} km2".'
                )
        if self.within and not self._licensed_cells:
            shapes, grid = shapely.total_bounds(self.licences), self.stack.grid
            raise InputError(
                f"{self.within.table.path}: no valid ground lies within it. In {crs_label(grid.crs)} it covers "
                f"{describe_bounds(tuple(shapes))}, and the grid {describe_bounds(grid.bounds)}. Check its crs."
            )

    @cached_property
    def licences(self) -> np.ndarray:
        """In the grid's CRS."""
        if self.within is None:
            return np.empty(0, dtype=object)
        shapes = self.within.on(self.stack.grid)
        if not (are_areas := shapely.get_dimensions(shapes) == 2).any():
            raise InputError(f"{self.within.table.path} holds no polygon. Give the licences as areas.")
        return np.asarray(shapes[are_areas])

    @cached_property
    def rules(self) -> Rules:
        cell = float(np.median(self.stack.grid.row_areas(slice(None))))
        given = self.settings.model_dump(include=set(Rules.__annotations__), exclude_none=True)
        return Rules.of(self.stack.mask.cells * cell, self.deposits, cell, given)

    def candidates(self, scores: Layer, spread: Distribution) -> tuple[Candidates, float]:
        """With the percentage of the ground that is their top. `spread` is that of all scores."""
        grid, own, tops = self.stack.grid, spread, LICENSED_TOPS if self.within else TOPS
        if self.within:
            own = Distribution.of(grid, grid.windows(*TILE), partial(self._read, scores), self._licensed_cells)
        for top in [self.settings.top] if "top" in self.settings.model_fields_set else tops:
            found = self._candidates(scores, spread, own, top)
            if found.has_room_for(min(LEADING + SPARE, self.settings.count)):
                break
        return found, top

    def _candidates(self, scores: Layer, spread: Distribution, own: Distribution, top: float) -> Candidates:
        grid, parts, least = self.stack.grid, [], 100 - min(WIDER * top, 50)
        lowest = own.knots[max(int(np.searchsorted(own.percentiles(own.knots), least)) - 1, 0)]
        for rows, cols in grid.windows(*TILE):
            values = self._read(scores, rows, cols)
            down, across = np.divmod(np.flatnonzero(values > lowest), values.shape[1])
            parts.append([(down + rows.start) * grid.shape[1] + across + cols.start, values[down, across]])
        cells, high = map(np.concatenate, zip(*parts, strict=True))
        wide = TopCells(cells, high, spread.percentiles(high))[np.argsort(cells)]
        is_top = (wide.percentiles if own is spread else own.percentiles(wide.scores)) >= 100 - top
        edge = spread.percentiles(own.quantiles(np.array([1 - top / 100])))[0]
        floor = 100 - top if own is spread else min(float(edge), 100 - top / 10) - top / 100
        return Candidates(wide, is_top, floor, grid, self.known, self.rules)

    def _read(self, layer: Layer, rows: slice, cols: slice) -> np.ndarray:
        values = layer.chunks.read(rows, cols)
        return values if self.within is None else np.where(self._areas.cover((rows, cols)), values, np.nan)

    @cached_property
    def _areas(self) -> Areas:
        return Areas.of(self.licences, self.stack.grid)

    @cached_property
    def _licensed_cells(self) -> int:
        grid: Grid = self.stack.grid
        return sum(int((self._read(self.stack.mask, *window) > 0).sum()) for window in grid.windows(*TILE))
