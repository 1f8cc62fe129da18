"""A finished run as one value: all that the report, `predict` and `open_run` read back.

It lies in `state/` and `results.zarr`. The tables beside them are for people, who may change them.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.errors import InputError
from deadzone.storage.runs import RunFolder

STATE, RESULTS = "state/run.json", "results.zarr"
SHAPED = ("licences", "targets")
TABLES = ("samples", "features", "pool", "listing", "deposits", "licences", "targets", "explanations", "responses")


@dataclass(frozen=True, eq=False)
class StoredRun:
    path: Path
    kind: str  # "validation" of a table, "mapping", "regression", or a "prediction" of another area
    name: str = ""  # of the study file
    text: str = ""  # of the study, as it was written
    settings: dict[str, Any] = field(default_factory=dict)  # its keys
    inputs: list[str] = field(default_factory=list)  # file names
    seed: int = 0
    confidence: float = 0.95
    hold_out_groups: bool = True

    crs: str = "local"  # of the samples and the targets
    axes: list[str] = field(default_factory=lambda: ["x", "y"])  # the names of the coordinates
    target: str = ""  # the name of what is predicted
    # A row a sample: x, y and value (its class or number), and where the study has them its group, time and part.
    samples: pd.DataFrame | None = None
    features: pd.DataFrame | None = None  # of each sample, raw; categories have dtype `category`
    pool: pd.DataFrame | None = None  # the same of more negatives, for refits to draw from
    layers: list[str] = field(default_factory=list)  # the features that come from the stack
    logarithms: list[str] = field(default_factory=list)  # those of them that are log₁₀ of an assay
    partial: list[str] = field(default_factory=list)  # those of them that have gaps,
    complete: list[str] = field(default_factory=list)  # which are filled by these
    models: list[dict[str, Any]] = field(default_factory=list)  # as in [[models]], with the settings that were chosen
    known: list[list[float]] = field(default_factory=list)  # points all over the known deposits

    listing: pd.DataFrame | None = None  # what became of each occurrence
    deposits: pd.DataFrame | None = None  # x, y and name of each
    licences: pd.DataFrame | None = None
    maps: list[str] = field(default_factory=list)  # the models that have one
    targets: pd.DataFrame | None = None  # with their outlines in `geometry`
    rules: dict[str, Any] = field(default_factory=dict)  # by which they were cut
    explanations: pd.DataFrame | None = None
    responses: pd.DataFrame | None = None
    trust: dict[str, Any] = field(default_factory=dict)  # figures on where predictions can be believed
    assessment: dict[str, xr.Dataset] = field(default_factory=dict)  # what the results come to
    lead: str = ""  # the model that the findings speak of
    findings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def results(self) -> xr.Dataset:
        """Still on disk."""
        if not (self.path / RESULTS).exists():
            raise InputError(f"{self.path} has no {RESULTS}. Give the folder of a study that has run.")
        return xr.open_dataset(self.path / RESULTS, engine="zarr", cache=False)

    @property
    def leading_map(self) -> str:
        return self.lead if self.lead in self.maps else self.maps[0]

    def column(self, name: str) -> Any:
        """Of `samples`, or None."""
        return self.samples[name].to_numpy() if self.samples is not None and name in self.samples else None

    @property
    def coords(self) -> np.ndarray:
        return np.column_stack([self.column("x"), self.column("y")])

    def write(self, folder: RunFolder) -> None:
        state = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in ("path", *TABLES)}
        state["assessment"] = {name: dataset.to_dict() for name, dataset in self.assessment.items()}
        state["categories"] = {}  # Parquet forgets those that are numbers
        for name in TABLES:
            if (table := getattr(self, name)) is not None:
                state["categories"][name] = list(table.select_dtypes("category"))
                if name in SHAPED:
                    table = table.assign(geometry=[shape.wkb for shape in table["geometry"]])
                folder.write(f"state/{name}.parquet", table.to_parquet)
        folder.write(STATE, lambda draft: draft.write_text(json.dumps(state, default=str), "utf-8"))

    @classmethod
    def read(cls, folder: RunFolder) -> StoredRun:
        try:
            state = json.loads((folder.path / STATE).read_text("utf-8"))
            tables = {
                name: pd.read_parquet(folder.path / f"state/{name}.parquet").astype(dict.fromkeys(coded, "category"))
                for name, coded in state.pop("categories").items()
            }
        except (OSError, ValueError, KeyError):
            raise InputError(
                f"{folder.path / 'state'} is missing or damaged. Run the study again to restore it."
            ) from None
        for name in tables.keys() & SHAPED:
            import shapely

            tables[name]["geometry"] = shapely.from_wkb(tables[name]["geometry"].to_numpy(object))
        run = cls(folder.path, **state, **tables)
        return replace(run, assessment={name: xr.Dataset.from_dict(each) for name, each in state["assessment"].items()})
