"""What changed between two runs: their inputs, their AUCs, and how the old map ranked the deposits found since."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.evidence.extent import cell_size
from deadzone.workflows.evidence.stack import STACK, Stack
from deadzone.workflows.prospectivity import decisions
from deadzone.workflows.prospectivity.validated import ValidatedRun
from deadzone.workflows.wording import counted, percent

SAME_PLACE = 1.5  # cells, within which a deposit was already known
PROBES = 20_000


@dataclass(frozen=True, eq=False)
class Seasons:
    old: StoredRun
    new: StoredRun

    @cached_property
    def stacks(self) -> tuple[Stack, Stack]:
        return Stack.open(self.old.path / STACK), Stack.open(self.new.path / STACK)

    @property
    def are_studies(self) -> bool:
        """Or else one is a projection of a study to other layers."""
        return self.old.samples is not None and self.new.samples is not None

    @cached_property
    def changes(self) -> pd.DataFrame:
        lines = [*self._layers(), *self._deposits(), *self._settings()]
        return pd.DataFrame(lines, columns=["what", "name", "change", "old", "new"])

    @cached_property
    def found_since(self) -> pd.DataFrame:
        """The cells of the new run's deposits that the old one did not know, with the `group` and `name` of each."""
        return self._unknown_to(self.new, self.old)

    @cached_property
    def aucs(self) -> pd.DataFrame | None:
        """The quoted figures of each model, near known deposits and on new ground."""
        runs = {"old": ValidatedRun(self.old), "new": ValidatedRun(self.new)}
        if not (self.are_studies and all(run.has_pairs for run in runs.values())):
            return None
        sides = []
        for side, run in runs.items():
            quoted = run.stored.assessment.get("quoted") or decisions.quoted(run, decisions.reach_of(run))
            figures = quoted[["auc", "ci_low", "ci_high"]].reset_coords(drop=True).to_dataframe(["model", "ground"])
            sides.append(figures.add_prefix(f"{side}_"))
        return pd.concat(sides, axis=1).dropna(how="all").reset_index()

    def _unknown_to(self, own: StoredRun, other: StoredRun) -> pd.DataFrame:
        if own.samples is None or not self.are_studies:
            return pd.DataFrame({"x": [], "y": [], "group": [], "name": []})
        grid, cells = self.stacks[1].grid, own.samples[own.samples["value"]].drop(columns="value")
        xy = cells[["x", "y"]].to_numpy()
        gaps = grid.ruler.gaps(np.reshape(other.known, (-1, 2)), xy)
        cells = cells.assign(name=[f"deposit {group}" for group in cells["group"]], gap=gaps)
        if own.deposits is not None:
            nearest = KDTree(own.deposits[["x", "y"]].to_numpy()).query(xy)[1]
            cells["name"] = own.deposits["name"].to_numpy()[nearest]
        return cells[cells.groupby("group")["gap"].transform("min") > SAME_PLACE * max(cell_size(grid))]

    def _layers(self) -> Iterator[tuple[str, ...]]:
        old, new = self.stacks
        rows, cols = new.random_cells(PROBES)
        there = old.cells(new.grid.xy(rows, cols))
        for name in dict.fromkeys([*old.names, *new.names]):
            if name not in old.names or name not in new.names:
                if self.are_studies:  # a prediction holds only the layers that its models need
                    yield "layer", name, "added" if name in new.names else "removed", "", ""
                continue
            before, after = _values(old, name, there), _values(new, name, (rows, cols))
            if share := np.mean((before != after) & ~(pd.isna(before) & pd.isna(after))):
                is_measured = old.layers[name].legend is None and new.layers[name].legend is None
                means = [f"mean {np.nanmean(values):.4g}" if is_measured else "" for values in (before, after)]
                yield "layer", name, f"changed on {percent(share)} of the ground", *means

    def _deposits(self) -> Iterator[tuple[str, ...]]:
        for change, cells in ("added", self.found_since), ("removed", self._unknown_to(self.old, self.new)):
            yield from (("deposit", name, change, "", "") for name in cells.groupby("group")["name"].first())
        if self.are_studies:
            before, after = (int((~run.column("value")).sum()) for run in (self.old, self.new))
            if before != after:
                yield "samples", "negatives", "changed", counted(before, "cell"), counted(after, "cell")

    def _settings(self) -> Iterator[tuple[str, ...]]:
        before, after = (dict(_flattened(run.settings, "")) for run in (self.old, self.new))
        for key in dict.fromkeys([*before, *after]):
            if before.get(key) != after.get(key):
                change = "added" if key not in before else "removed" if key not in after else "changed"
                yield "setting", key, change, before.get(key, ""), after.get(key, "")


def _values(stack: Stack, name: str, cells: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Each stack numbers named units for itself."""
    values, legend = stack.layers[name].chunks.at(*cells), stack.layers[name].legend
    return np.asarray(pd.Series(values).map(legend), object) if legend else values


def _flattened(value: Any, place: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = {str(item.get("name") or item.get("type") or number): item for number, item in enumerate(value, 1)}
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(item, f"{place}.{key}".lstrip("."))
    else:
        yield place, json.dumps(value, ensure_ascii=False)
