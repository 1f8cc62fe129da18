"""A stored prospectivity run, by the names that its assessment and its report use."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.models.family import Family
from deadzone.tasks.models.registry import family_named
from deadzone.workflows.wording import Subject


@dataclass(frozen=True, eq=False)
class ValidatedRun:
    stored: StoredRun

    @cached_property
    def dataset(self) -> xr.Dataset:
        """The results, without those of each fold."""
        return self.stored.results.drop_vars(["outcome", "loo_score", "kfold_score"], errors="ignore").load()

    def say(self, text: str) -> str:
        return Subject.of(self.stored.settings.get("subject")).say(text)

    @property
    def has_pairs(self) -> bool:
        return "outcome" in self.stored.results

    @property
    def mapped(self) -> str:
        """What the distances to the known deposits are of."""
        return "ground" if self.stored.kind == "mapping" else "negatives"

    @property
    def anchor(self) -> str:
        """What new ground is far from."""
        return "sample" if self.mapped == "ground" and self.searched == "negatives" else "known deposit"

    @property
    def searched(self) -> str:
        """What a deposit outranks a share of."""
        if (occurrences := self.stored.settings.get("occurrences")) is None:
            return "negatives"
        if occurrences.get("effort"):
            return "explored sites"
        if occurrences.get("absences"):
            return "background and absences"
        return "weighted background" if occurrences.get("background_weight") else "ground"

    @property
    def leaks_groups(self) -> bool:
        """Whether the other samples of a held-out deposit were trained on."""
        return not self.stored.hold_out_groups and bool(self.deposits["samples"].max() > 1)

    @property
    def models(self) -> list[str]:
        return list(self.dataset["model"].values.tolist())

    @property
    def families(self) -> dict[str, Family]:
        return {model["name"]: family_named(model["type"]) for model in self.stored.models}

    @property
    def learns(self) -> np.ndarray:
        return np.array([name not in self.families or self.families[name].learns for name in self.models])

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
        return np.asarray(self.stored.results["outcome"].variable[model, radius].values, dtype=float)
