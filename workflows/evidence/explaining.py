"""Why a map scores as it does, for either kind of study: contributions at some cells, and response curves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.tasks.mapping import shapley
from deadzone.workflows.engine.jobs import Job
from deadzone.workflows.evidence.scoring import Predictor, in_parts
from deadzone.workflows.evidence.stack import Stack

METHOD = 1
GROUND_CELLS = 20_000
CELLS_RANKED = 4000  # of those, to pick the reference from
CLOSE, ROUGH, FOR_CURVES = 256, 24, 96  # reference cells
CURVE_SHARES = np.r_[0.01, 0.025, np.arange(1, 20) / 20, 0.975, 0.99]
MOST_UNITS = 20  # in a response: the commonest


@dataclass(frozen=True)
class GroundSample:
    """Random valid cells, each as likely as its area."""

    columns: dict[str, np.ndarray]
    legends: dict[str, dict[int, str]]  # of the layers of categories

    @classmethod
    def of(cls, stack: Stack, names: list[str]) -> GroundSample:
        random = np.random.default_rng(0)
        rows, cols = stack.random_cells(GROUND_CELLS)
        areas = stack.grid.row_areas(rows)
        kept = random.permutation(np.flatnonzero(random.random(len(rows)) * areas.max() <= areas))
        legends = {name: layer.legend for name, layer in stack.layers.items() if layer.legend is not None}
        return cls(stack.columns(rows[kept], cols[kept], names), legends)

    def known(self, name: str) -> np.ndarray:
        return self.columns[name][~np.isnan(self.columns[name])]

    def percentiles(self, name: str, values: np.ndarray) -> np.ndarray:
        """Ties count half. Categories have none."""
        ordered = np.sort(self.known(name))
        shares = 50 * (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / max(len(ordered), 1)
        return np.where(np.isnan(values) | (name in self.legends), np.nan, shares.round(1))

    def as_text(self, name: str, values: np.ndarray) -> list[str]:
        """A unit's name or code, or a number; nothing for a gap."""
        if (legend := self.legends.get(name)) is None:
            return ["" if np.isnan(value) else f"{value:.7g}" for value in values]
        return ["" if np.isnan(code) else legend.get(int(code), str(int(code))) for code in values]

    def steps(self, name: str) -> np.ndarray:
        """The values at which a layer's response is taken."""
        if name not in self.legends and len(known := self.known(name)):
            return np.unique(np.quantile(known, CURVE_SHARES, method="nearest"))
        codes, counts = np.unique(self.known(name), return_counts=True)
        return np.asarray(codes[np.argsort(-counts, kind="stable")[:MOST_UNITS]])


@dataclass(frozen=True, eq=False)
class Explainer:
    predictor: Predictor
    ground: GroundSample
    mean: float  # of the map

    def contributions_job(self, cells: Mapping[str, np.ndarray], closely: int) -> Job:
        """The first cells are explained `closely`, and the others against fewer reference cells."""
        cells = {name: cells[name] for name in self.predictor.columns}
        size, work = len(cells[self.predictor.columns[0]]), partial(self._contributions, cells, closely)
        grain = size if self.predictor.is_additive else 1
        return Job(key=self._key(cells, closely), name=self._name, size=size, work=work, unit="step", grain=grain)

    @property
    def responses_job(self) -> Job:
        size = len(self.predictor.columns)
        return Job(key=self._key("responses"), name=self._name, size=size, work=self._responses, unit="step")

    def contributions(self, job: Job, journal: Journal) -> np.ndarray:
        """[cell, layer]"""
        return _numbers(job, journal).reshape(-1, len(self.predictor.columns))

    def responses(self, journal: Journal) -> pd.DataFrame:
        lines = [
            (self.predictor.name, name, value)
            for name in self.predictor.columns
            for value in self.ground.as_text(name, self.ground.steps(name))
        ]
        table = pd.DataFrame(lines, columns=["model", "layer", "value"])
        effects, is_category = _numbers(self.responses_job, journal), table["layer"].isin(self.ground.legends)
        return table.assign(effect=effects, is_category=is_category)

    @property
    def _name(self) -> str:
        return f"the reasons of model '{self.predictor.name}'"

    def _key(self, *parts: Any) -> str:
        return content_key(METHOD, self.predictor.key, self._columns, self.mean, parts)

    def _contributions(self, cells: dict[str, np.ndarray], closely: int, start: int, stop: int) -> bytes:
        if self.predictor.is_additive:
            some = {name: values[start:stop] for name, values in cells.items()}
            return shapley.additive_contributions(self._score, some, self._columns, self.mean).astype("<f8").tobytes()
        found = [
            shapley.contributions(
                self._score,
                {name: values[at] for name, values in cells.items()},
                self._references[CLOSE if at < closely else ROUGH],
            )
            for at in range(start, stop)
        ]
        return np.array(found, "<f8").tobytes()

    def _responses(self, start: int, stop: int) -> bytes:
        steps = {name: self.ground.steps(name) for name in self.predictor.columns[start:stop]}
        reference = self._references[FOR_CURVES]
        found = [
            shapley.response(self._score, name, values, reference) for name, values in steps.items() if len(values)
        ]
        return b"".join(each.astype("<f8").tobytes() for each in found)

    def _score(self, columns: dict[str, np.ndarray]) -> np.ndarray:
        return in_parts(self.predictor.function, columns)

    @property
    def _columns(self) -> dict[str, np.ndarray]:
        return {name: self.ground.columns[name] for name in self.predictor.columns}

    @cached_property
    def _references(self) -> dict[int, shapley.Reference]:
        some = {name: values[:CELLS_RANKED] for name, values in self._columns.items()}
        scores, measured = self._score(some), [name for name in some if name not in self.ground.legends]
        return {
            size: shapley.Reference.of(some, scores, self.mean, measured, size) for size in (CLOSE, ROUGH, FOR_CURVES)
        }


def _numbers(job: Job, journal: Journal) -> np.ndarray:
    return np.frombuffer(b"".join(payload for _, _, payload in journal.blocks(job.key)), "<f8")
