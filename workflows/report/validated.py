"""A prospectivity run, read back from its folder."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.storage.runs import RunFolder
from deadzone.tasks.decisions.autocorrelation import Autocorrelation
from deadzone.tasks.decisions.rates import fitted_outcomes, search_shares
from deadzone.tasks.decisions.reach import Reach
from deadzone.tasks.geodesy import Ground

if TYPE_CHECKING:
    from deadzone.workflows.mapping.stack import Stack

PLACES = 50_000  # about as many cells stand for the mapped ground


@dataclass(frozen=True, eq=False)
class ValidatedRun:
    dataset: xr.Dataset  # results.zarr, without the outcomes
    outcomes: xr.DataArray | None  # by model, radius and pair, still on disk
    ground: Ground
    reach: Reach
    mapped: str  # what `reach` is of: "ground" or "negatives"
    searched: str  # what a deposit outranks a share of: "ground", "weighted background" or "negatives"

    @classmethod
    def read(cls, folder: RunFolder) -> ValidatedRun:
        stored = xr.open_dataset(folder.path / "results.zarr", engine="zarr", cache=False)
        dataset = stored.drop_vars(["outcome", "loo_score", "kfold_score"], errors="ignore").load()
        coords, labels = np.column_stack([dataset["x"], dataset["y"]]), dataset["label"].values
        if folder.manifest.kind == "validation":
            ground = Ground.at(coords, dataset.attrs["crs"] or None)
            reach = Reach.of(coords[~labels], coords[labels], ground)
            return cls(dataset, stored.get("outcome"), ground, reach, "negatives", "negatives")
        from deadzone.workflows.mapping.record import read_record

        record = read_record(folder)
        grid, section, (rows, cols) = record.stack.grid, record.study.occurrences, _spread_cells(record.stack)
        reach = Reach.of(grid.xy(rows, cols), coords[labels], grid.ground, grid.row_areas(rows))
        searched = "negatives" if section is None else "weighted background" if section.background_weight else "ground"
        return cls(dataset, stored.get("outcome"), grid.ground, reach, "ground", searched)

    @property
    def models(self) -> list[str]:
        return list(self.dataset["model"].values.tolist())

    @property
    def baseline(self) -> str | None:
        return next(iter(self.dataset["model"].values[self.dataset["baseline"].values].tolist()), None)

    @property
    def radii(self) -> np.ndarray:
        return self.dataset["radius"].values

    @property
    def labels(self) -> np.ndarray:
        return self.dataset["label"].values

    @cached_property
    def coords(self) -> np.ndarray:
        return np.column_stack([self.dataset["x"], self.dataset["y"]])

    @cached_property
    def complete(self) -> np.ndarray:
        """By model and radius, whether leave-pair-out scored every pair."""
        return self.dataset["pairs_skipped"].sel(scheme="lpo").values == 0

    @cached_property
    def deposits(self) -> pd.DataFrame:
        """A line for each group of positives: its first row among the samples, that row's place, and its size."""
        rows = np.flatnonzero(self.labels)
        _, first, sizes = np.unique(self.dataset["group"].values[rows], return_index=True, return_counts=True)
        x, y = self.coords[rows[first]].T
        return pd.DataFrame({"row": rows[first], "x": x, "y": y, "samples": sizes})

    def outcome(self, model: int, radius: int) -> np.ndarray:
        assert self.outcomes is not None
        return np.asarray(self.outcomes.variable[model, radius].values, dtype=float)

    @cached_property
    def shares(self) -> np.ndarray:
        """By model, radius and deposit: how much must be searched to find it when it is held out."""
        owners, shape = self._deposit_of(self.dataset["positive"].values), self.complete.shape
        found = [search_shares(self.outcome(*at), owners, len(self.deposits)) for at in np.ndindex(shape)]
        return np.reshape(found, (*shape, -1))

    @cached_property
    def fitted_shares(self) -> np.ndarray:
        """By model and deposit: the same, for a model that was trained on the deposit."""
        owners = self._deposit_of(np.flatnonzero(self.labels))
        fitted = (fitted_outcomes(scores, self.labels) for scores in self.dataset["fitted_score"].values)
        return np.array([search_shares(outcomes, owners, len(self.deposits)) for outcomes in fitted])

    @cached_property
    def autocorrelation(self) -> Autocorrelation:
        """Among the negatives, which are spread over the ground as deposits are not."""
        points = self.ground.points(self.coords[~self.labels])
        return Autocorrelation.of(points, self.ground, self.dataset["evidence"].values[~self.labels])

    def _deposit_of(self, rows: np.ndarray) -> np.ndarray:
        groups = self.dataset["group"].values
        return np.searchsorted(np.unique(groups[self.labels]), groups[rows])


def _spread_cells(stack: Stack) -> np.ndarray:
    """The rows and columns of a seeded random sample of the valid cells, or of all where they are few."""
    from deadzone.workflows.mapping.windows import TILE

    generator, share, found = np.random.default_rng(0), min(PLACES / stack.mask.cells, 1), []
    for rows, cols in stack.grid.windows(*TILE):
        valid = stack.mask.chunks.read(rows, cols)
        cells = np.flatnonzero(valid)
        down, across = np.divmod(generator.choice(cells, generator.binomial(len(cells), share), False), valid.shape[1])
        found.append([down + rows.start, across + cols.start])
    return np.concatenate(found, axis=1)
