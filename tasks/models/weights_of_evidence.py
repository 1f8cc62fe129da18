"""Weights of evidence (Bonham-Carter 1994): a cell's score is the sum of the weights of its classes."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from deadzone.tasks.learners import contrasts
from deadzone.tasks.learners.frames import Coding, FrameClassifier, as_frame
from deadzone.tasks.learners.refit import FastPath
from deadzone.tasks.models.family import Family
from deadzone.tasks.validation.zones import Block


class WeightsOfEvidence(FrameClassifier):
    def fit(self, X: Any, y: Any) -> Self:
        frame, labels, _ = self._training_rows(X, y, None)
        self.coding_, self.totals_ = Coding.of(frame, standardize=False), (labels.sum(), (~labels).sum())
        layers = contrasts.layers_of(self.coding_.filled(frame), labels, self.coding_.is_category)
        self.layers_ = {name: contrasts.classes_of(layers, at) for at, name in enumerate(frame.columns)}
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The posterior logit less the prior one."""
        return self.coding_.mean_score(self._sums, self.coding_.codes(as_frame(X)))

    def table(self) -> pd.DataFrame:
        """A line for each class of each layer."""
        lines = []
        for at, (name, classes) in enumerate(self.layers_.items()):
            ends = classes[:-1, 0]
            if at in self.coding_.categories:
                titles = [*self.coding_.categories[at][ends.astype(int)], "all other units"]
            else:
                titles = [f"up to {ends[0]:.7g}", f"over {ends[0]:.7g}"] if len(ends) else ["any value"]
            for title, (_, inside, others) in zip(titles, classes, strict=True):
                own = contrasts.weight(inside, others, *self.totals_)
                gap, studentised = contrasts.contrast(inside, others, *self.totals_)
                lines.append((name, title, int(inside), int(others), own, own - gap, gap, studentised))
        counts, figures = ["positives", "negatives"], ["w_plus", "w_minus", "contrast", "studentised_contrast"]
        return pd.DataFrame(lines, columns=["layer", "class", *counts, *figures])

    def _probabilities(self, frame: pd.DataFrame) -> np.ndarray:
        return np.asarray(expit(self.decision_function(frame)))

    def _sums(self, values: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(values))
        for column, classes, coded in zip(values.T, self.layers_.values(), self.coding_.is_category, strict=True):
            own = classes[:, 0].searchsorted(column)
            own = np.where(classes[own, 0] == column, own, -1) if coded else own
            sums += np.array([contrasts.weight(inside, others, *self.totals_) for _, inside, others in classes])[own]
        return sums


class FastWeights(FastPath):
    """Each layer is sorted once, and a fold walks it past the excluded rows."""

    name = "fast weights of evidence"
    settings = frozenset[str]()
    takes_frames = True

    @classmethod
    def accepts_scaler(cls, estimator: Any) -> bool:
        return False

    @property
    def grain(self) -> int:
        return max(1, min(super().grain, 2**26 // self.X.size))

    def shortcut(self, block: Block) -> np.ndarray:
        values, layers = self._prepared
        return contrasts.margins(*block.arrays, values, self.y, layers)

    @cached_property
    def _prepared(self) -> tuple[np.ndarray, contrasts.Layers]:
        coding = Coding.of(self.X, standardize=False)
        values = np.ascontiguousarray(coding.filled(self.X))
        return values, contrasts.layers_of(values, self.y, coding.is_category)


FAMILIES = [
    Family(
        "weights-of-evidence",
        f"{__name__}.WeightsOfEvidence",
        takes_frames=True,
        balanced=True,
        is_additive=True,
        fast_path=FastWeights,
        table=("weights.csv", WeightsOfEvidence.table),
    )
]
