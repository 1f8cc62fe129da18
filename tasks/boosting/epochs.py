"""What the paper's two baselines share: standardised input, and training that keeps its best epoch."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from deadzone.errors import InputError
from deadzone.tasks.boosting.spatial_estimator import RowArrays, SpatialRegressor
from deadzone.tasks.encoding import Encoding

ROWS_PREDICTED_AT_ONCE = 4096


class EpochRegressor(SpatialRegressor):
    """A torch model, trained by Adam. With an `eval_set` it ends as it was at `best_iteration_`."""

    epochs: int
    learning_rate: float
    batch_size: int
    random_state: int

    def check_settings(self) -> None:
        if not isinstance(self.epochs, Integral) or self.epochs < 1:
            raise InputError(f"epochs is {self.epochs!r}. Give a whole number of 1 or more.")

    def fit(self, X: Any, y: Any, eval_set: Any = None) -> Self:
        self.check_settings()
        rows = self._training_rows(X, y, None)
        self._offset, spread = rows.target_scale()
        self._scale = spread or 1.0
        self._encoding = Encoding.of(self._frame(rows.features), standardize=True)
        rows = RowArrays(self._inputs(rows.features), rows.points, (rows.y - self._offset) / self._scale, rows.weight)
        watched = [(self._new_rows(X), np.asarray(y)) for X, y in eval_set or []]
        random = np.random.default_rng(self.random_state)
        with _one_thread():
            self.module_: Any = self._build(rows, random)
            optimiser = torch.optim.Adam(self.module_.parameters(), lr=self.learning_rate)
            lowest, best, self.best_iteration_ = np.inf, None, self.epochs
            for epoch in range(1, self.epochs + 1):
                self.module_.train()
                for batch in np.array_split(random.permutation(len(rows)), max(len(rows) // self.batch_size, 1)):
                    optimiser.zero_grad()
                    self._loss(rows[np.sort(batch)], random).backward()
                    optimiser.step()
                if watched and (error := np.mean((self._predict(*watched[-1][0]) - watched[-1][1]) ** 2)) < lowest:
                    lowest, best, self.best_iteration_ = error, copy.deepcopy(self.module_.state_dict()), epoch
            if best is not None:
                self.module_.load_state_dict(best)
        return self

    def predict(self, X: Any) -> np.ndarray:
        with _one_thread():
            return self._predict(*self._new_rows(X))

    def _predict(self, features: np.ndarray, points: np.ndarray) -> np.ndarray:
        self.module_.eval()
        with torch.no_grad():
            parts = [slice(top, top + ROWS_PREDICTED_AT_ONCE) for top in range(0, len(points), ROWS_PREDICTED_AT_ONCE)]
            scaled = torch.cat([self._forward(self._inputs(features[part]), points[part]) for part in parts])
        return scaled.double().numpy() * self._scale + self._offset

    def _frame(self, features: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(features).astype(dict.fromkeys(np.flatnonzero(self._is_category), "category"))

    def _inputs(self, features: np.ndarray) -> np.ndarray:
        """Standardised numbers, with the mean where one is missing, and an indicator for each category."""
        return np.nan_to_num(self._encoding.matrix(dict(enumerate(features.T))))

    def _build(self, rows: RowArrays, random: np.random.Generator) -> torch.nn.Module:
        raise NotImplementedError

    def _loss(self, batch: RowArrays, random: np.random.Generator) -> torch.Tensor:
        raise NotImplementedError

    def _forward(self, inputs: np.ndarray, points: np.ndarray) -> torch.Tensor:
        raise NotImplementedError


def tensor(values: np.ndarray) -> torch.Tensor:
    return torch.as_tensor(values, dtype=torch.float32)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Sums then have one order, and one answer."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
