"""Each model fitted again to other samples, as a job that ranks the same cells every time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.tasks.encoding import Encoding
from deadzone.tasks.gaps import Gaps
from deadzone.tasks.learners.scoring import seeded_anew
from deadzone.tasks.mapping.stability import Resampling, percentiles_among
from deadzone.tasks.models.routes import fit_scorer
from deadzone.workflows.engine.jobs import Job
from deadzone.workflows.evidence.scoring import Predictor, in_parts

METHOD = 2


@dataclass(frozen=True)
class Refitting:
    """Fits when it is called, and so on a worker. Samples that the model refuses give no scores."""

    estimator: Any
    encoding: Encoding
    features: pd.DataFrame
    labels: np.ndarray
    resampling: Resampling
    gaps: Gaps = field(default_factory=Gaps)

    def predictors(self, name: str) -> list[Predictor]:
        key = content_key(
            METHOD, self.estimator, self.encoding.scales, self.features, self.labels, vars(self.resampling)
        )
        columns, refits = self.gaps.needs(self.encoding.names), range(self.resampling.refits)
        return [Predictor(name, content_key(key, refit), columns, partial(self._scores, refit)) for refit in refits]

    def _scores(self, refit: int, columns: dict[str, np.ndarray]) -> np.ndarray:
        rows = self.resampling.rows(self.labels, refit)
        try:
            scorer = fit_scorer(
                seeded_anew(self.estimator, refit), self.encoding, self.features.iloc[rows], self.labels[rows]
            )
        except ValueError:
            return np.full(len(next(iter(columns.values()))), np.nan)
        return in_parts(partial(self.gaps.mean_score, scorer), columns)


@dataclass(frozen=True)
class Ranking:
    """`cells` begins with the ground, which has these `areas`. The rest are ranked against it."""

    refits: Sequence[Predictor]
    cells: dict[str, np.ndarray]
    areas: np.ndarray

    def job(self) -> Job:
        key = content_key([refit.key for refit in self.refits], self.cells, self.areas)
        return Job(key=key, name=f"model '{self.refits[0].name}'", size=len(self.refits), work=self, unit="refit")

    def __call__(self, start: int, stop: int) -> bytes:
        return b"".join(self._percentiles(refit).tobytes() for refit in self.refits[start:stop])

    def percentiles(self, journal: Journal) -> Iterator[np.ndarray]:
        """Of each refit that could be fitted."""
        count = len(next(iter(self.cells.values())))
        blocks = (np.frombuffer(payload, np.float32) for _, _, payload in journal.blocks(self.job().key))
        return (fit for block in blocks for fit in block.reshape(-1, count) if not np.isnan(fit[0]))

    def _percentiles(self, refit: Predictor) -> np.ndarray:
        scores = refit.function({name: self.cells[name] for name in refit.columns})
        whole = np.isfinite(scores).all()
        return percentiles_among(scores, self.areas) if whole else np.full(len(scores), np.nan, np.float32)
