"""The negatives of a study of occurrences: barren holes, and cells drawn from explored sites and all ground."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from deadzone.errors import InputError, first_few
from deadzone.tasks.evidence.grid import Window
from deadzone.tasks.mapping.background import EFFORT_SHARE, draw_background
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.evidence.windows import TILE
from deadzone.workflows.prospectivity.occurrences import SitesOnGrid
from deadzone.workflows.prospectivity.settings import Occurrences
from deadzone.workflows.wording import counted

FEWEST_SITES = 10
POOL, LARGEST_POOL = 10, 100_000  # backgrounds, and cells
Seed = int | tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Background:
    section: Occurrences
    stack: Stack
    deposits: np.ndarray  # cells
    source: Path  # of the deposits
    effort: SitesOnGrid | None
    absences: SitesOnGrid | None

    def cells(self, seed: Seed) -> np.ndarray:
        """The barren cells, and then those that are drawn."""
        return np.append(self.barren, self._drawn(seed, self.section.background))

    def pool(self, seed: int) -> np.ndarray:
        """Many backgrounds in one, for refits to draw from, with the barren cells in their usual share."""
        count = self.section.background
        drawn = self._drawn((seed, 0, 0, 1), max(min(POOL * count, LARGEST_POOL), count))
        return np.append(np.tile(self.barren, max(round(len(drawn) / count), 1)), drawn)

    def refuse_equal_draws(self) -> None:
        if (count := len(self._drawn(0, self.section.background + 1))) <= self.section.background:
            raise InputError(
                f"{self.source}: the background takes all {count:,} cells that can be drawn, so every "
                "draw would be the same. Lower occurrences.background, or remove `draws`."
            )

    @cached_property
    def barren(self) -> np.ndarray:
        return (
            np.setdiff1d(self.absences.valid_cells(self.stack), self.deposits) if self.absences else self.deposits[:0]
        )

    @property
    def notes(self) -> list[str]:
        if self.absences is None:
            return []
        grid, name = self.absences.grid, self.absences.path.name
        rows, cols = self.stack.cells(grid.xy(*np.divmod(self.absences.cells, grid.shape[1])))
        clashing = np.unique(self.absences.owners[np.isin(rows * self.stack.grid.shape[1] + cols, self.deposits)])
        notes = [f"Among the negatives are {counted(len(self.barren), 'cell')} with absences from {name}."]
        if len(clashing):
            named = first_few([self.absences.row_names[row] for row in clashing])
            notes.append(
                f"{name}: absences in the cell of a known deposit are left out, and the deposit kept: {named}."
            )
        return notes

    def _drawn(self, seed: Seed, count: int) -> np.ndarray:
        """Where the sites of effort are too few for their share, each is taken several times."""
        looked_at, stack = self.deposits[:0], self.stack
        if self.effort:
            looked_at = np.resize(np.random.default_rng(seed).permutation(self._sites), int(EFFORT_SHARE * count))
        taken = np.concatenate([self.deposits, self.barren, looked_at])
        others = draw_background(
            stack.grid, stack.grid.windows(*TILE), self._weights, taken, count - len(looked_at), seed
        )
        if not len(cells := np.append(looked_at, others)):
            raise InputError(
                f"{self.source}: no valid ground is left for the background. Give smaller deposits or a wider area."
            )
        return cells

    def _weights(self, window: Window) -> np.ndarray:
        valid = self.stack.mask.chunks.read(*window)
        if (name := self.section.background_weight) is None:
            return valid
        if (layer := self.stack.layers[name]).lowest < 0:
            raise InputError(
                f"background_weight: '{name}' goes down to {layer.lowest:g}, and weights are 0 or more. "
                'Pass it through op = "fuzzy" first.'
            )
        return np.asarray(valid * np.nan_to_num(layer.chunks.read(*window)))

    @cached_property
    def _sites(self) -> np.ndarray:
        assert self.effort is not None
        if len(cells := np.setdiff1d(self.effort.valid_cells(self.stack), self.deposits)) < FEWEST_SITES:
            raise InputError(
                f"{self.effort.path}: as effort, it has {counted(len(cells), 'site')} on valid ground apart from the "
                f"deposits, and needs {FEWEST_SITES}. Give all the places where people looked, or remove `effort`."
            )
        return cells
