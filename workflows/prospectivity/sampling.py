"""The samples of a study from rasters: deposits and background, or a labelled table, with the layers' values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.prospectivity.background import Background, Seed
from deadzone.workflows.prospectivity.occurrences import SampledSites, SitesOnGrid
from deadzone.workflows.prospectivity.settings import MappingStudy
from deadzone.workflows.study.samples import MOST_CATEGORIES, LabelledSamples
from deadzone.workflows.wording import counted


@dataclass(frozen=True, eq=False)
class Sampling:
    study: MappingStudy
    path: Path  # of the study
    stack: Stack
    features: Sequence[str]
    sites: SitesOnGrid
    effort: SitesOnGrid | None
    absences: SitesOnGrid | None

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of samples.csv: x, y, label, group, and every layer's raw value."""
        return self._table(self.study.seed)

    @property
    def listing(self) -> pd.DataFrame:
        """What became of each row of the files."""
        return self._settled.listing

    @cached_property
    def samples(self) -> LabelledSamples:
        return self._labelled(self.table)

    def redrawn(self, draw: int) -> LabelledSamples:
        """The same deposits, with another background."""
        assert self._background is not None
        if draw == 1:
            self._background.refuse_equal_draws()
        return self._labelled(self._table((self.study.seed, draw)))

    @cached_property
    def pool(self) -> pd.DataFrame | None:
        """Further negatives, for the refits."""
        wanted = self._background and self.study.trust.spread_cells
        return self._values(self._background.pool(self.study.seed)) if self._background and wanted else None

    @property
    def notes(self) -> list[str]:
        section, positive = self.study.occurrences, self.table["label"] == 1
        others, statuses = int((~positive).sum()), self.listing["status"].value_counts()
        notes = [
            f"{self.table['group'][positive].nunique():,} deposits in {positive.sum():,} cells, and {others:,} "
            f"{'background cells' if section else 'absences'}. Of the {len(self.listing):,} rows in occurrences.csv, "
            f"{statuses.get('merged', 0):,} are merged and {statuses.get('left out', 0):,} left out."
        ]
        if section and others < section.background:
            notes.append(
                f"The background is every cell that can be drawn, fewer than the {section.background:,} asked."
            )
        return notes + (self._background.notes if self._background else [])

    @cached_property
    def _settled(self) -> SampledSites:
        return self.sites.settle(
            self.stack, [name for name in self.stack.mask.inputs if name not in self.stack.partial]
        )

    @cached_property
    def _cells(self) -> np.ndarray:
        """Of the sites, on this stack: `check` samples a coarser copy."""
        rows, cols = self.stack.cells(self.sites.grid.xy(*np.divmod(self._settled.cells, self.sites.grid.shape[1])))
        return np.asarray(rows * self.stack.grid.shape[1] + cols)

    @cached_property
    def _background(self) -> Background | None:
        if (section := self.study.occurrences) is None:
            return None
        return Background(section, self.stack, self._cells, self.sites.path, self.effort, self.absences)

    def _table(self, seed: Seed) -> pd.DataFrame:
        sites, settled, cells, groups = self.sites, self._settled, self._cells, self._settled.groups
        labels = np.ones(len(groups), dtype=bool) if sites.labels is None else sites.labels[settled.owners]
        if (deposits := len(np.unique(groups[labels]))) < 2 or (sites.labels is not None and labels.all()):
            causes = settled.listing["reason"][settled.listing["status"] != "used"].value_counts().head(3)
            raise InputError(
                f"{sites.path}: {counted(deposits, 'deposit')}{' and no absences' if deposits > 1 else ''} on valid "
                f"ground, too few to validate{''.join(f'; {count} x {cause}' for cause, count in causes.items())}. "
                "Add more, or widen the area."
            )
        if self._background:
            negatives = self._background.cells(seed)
            cells, labels = np.append(cells, negatives), np.append(labels, np.zeros(len(negatives), dtype=bool))
            groups = np.append(groups, groups.max() + 1 + pd.factorize(negatives)[0])  # a site's repeats are one group
        table = self._values(cells)
        table.insert(2, "label", labels.astype(int))
        table.insert(3, "group", groups)
        return table if sites.columns is None else table.join(sites.columns.iloc[settled.owners].reset_index(drop=True))

    def _values(self, cells: np.ndarray) -> pd.DataFrame:
        rows, cols = np.divmod(cells, self.stack.grid.shape[1])
        return pd.DataFrame(self.stack.grid.xy(rows, cols), columns=["x", "y"]).join(self.stack.at(rows, cols))

    def _labelled(self, table: pd.DataFrame) -> LabelledSamples:
        stack = self.stack
        for name in self.features:
            if table[name].dtype == "category" and (count := table[name].nunique()) > MOST_CATEGORIES:
                raise InputError(
                    f"Layer '{name}' has {count:,} categories among the samples, and the limit is {MOST_CATEGORIES:,}. "
                    "Merge its units, or take it out of `categorical` if it holds measurements."
                )
        samples = LabelledSamples(
            self.path,
            table.drop(columns=["label", "group"]),
            tuple(self.features),
            table["label"].to_numpy() == 1,
            table[["x", "y"]].to_numpy(),
            stack.grid.ruler,
            table["group"].to_numpy(),
            self.study.standardize,
            {name: layer.legend for name, layer in stack.layers.items() if layer.legend},
        )
        complete = [name for name in self.features if name in stack.names and name not in stack.partial]
        return samples.filled(stack.partial, complete)
