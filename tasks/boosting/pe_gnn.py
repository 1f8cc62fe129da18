"""The baseline `pe-gnn`: the positional encoder graph network of Klemmer, Safir and Neill (2023)."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from deadzone.tasks.boosting.epochs import EpochRegressor, tensor
from deadzone.tasks.boosting.neighbours import Weights, local_moran, nearest, neighbour_count, search_tree
from deadzone.tasks.boosting.spatial_estimator import RowArrays

WAVELENGTHS = np.geomspace(4, 1e-3, 16)  # as shares of the samples' extent
HIDDEN = 32
DROPOUT = 0.1


class PEGNNRegressor(EpochRegressor):
    """Sinusoids of position and the features pass through two graph convolutions to two heads.

    One head predicts the target, and the other, with weight `moran_weight`, its local Moran's I. Each batch
    has its own graph. A new row is joined to its nearest training rows, so other new rows do not affect it.
    """

    def __init__(
        self,
        coords: Any = None,
        crs: Any = None,
        epochs: int = 1000,
        learning_rate: float = 0.001,
        moran_weight: float = 0.25,
        embedding_size: int = 64,
        n_neighbors: int | None = None,
        batch_size: int = 2048,
        coords_as_features: Any = True,
        random_state: int = 0,
    ) -> None:
        self.coords = coords
        self.crs = crs
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.moran_weight = moran_weight
        self.embedding_size = embedding_size
        self.n_neighbors = n_neighbors
        self.batch_size = batch_size
        self.coords_as_features = coords_as_features
        self.random_state = random_state

    def _build(self, rows: RowArrays, random: np.random.Generator) -> torch.nn.Module:
        self._count = neighbour_count(self.n_neighbors, min(len(rows), self.batch_size), usual=5)
        self._origin, self._extent = rows.points.min(axis=0), np.ptp(rows.points, axis=0).max() or 1.0
        self._tree = search_tree(rows.points)
        self._training = self._graph(rows)
        return _Network(self._training[0].shape[1], rows.features.shape[1], self.embedding_size, random)

    def _loss(self, batch: RowArrays, random: np.random.Generator) -> torch.Tensor:
        waves, inputs, neighbours, moran = self._training if len(batch) == self._tree.n else self._graph(batch)
        kept = tensor(random.random((2, len(batch), HIDDEN), dtype=np.float32) > DROPOUT) / (1 - DROPOUT)
        embedded = self.module_.embed(waves, inputs)
        first = _convolve(embedded, embedded, neighbours) * kept[0]
        mixed = self.module_.second(first)
        value, local = self.module_.heads(_convolve(mixed, mixed, neighbours) * kept[1]).T
        return functional.mse_loss(value, tensor(batch.y)) + self.moran_weight * functional.mse_loss(local, moran)

    def _forward(self, inputs: np.ndarray, points: np.ndarray) -> torch.Tensor:
        waves, features, neighbours, _ = self._training
        joined = torch.as_tensor(nearest(self._tree, points, self._count)[1])
        # Only the training rows within two steps are needed.
        near, joined = joined.unique(return_inverse=True)
        far, steps = torch.cat([near[:, None], neighbours[near]], dim=1).unique(return_inverse=True)
        known = self.module_.embed(waves[far], features[far])
        known_mixed = self.module_.second(_convolve(known[steps[:, 0]], known, steps[:, 1:]))
        new = self.module_.embed(self._waves(points), tensor(inputs))
        mixed = self.module_.second(_convolve(new, known[steps[:, 0]], joined))
        return self.module_.heads(_convolve(mixed, known_mixed, joined))[:, 0]

    def _graph(self, rows: RowArrays) -> tuple[torch.Tensor, ...]:
        weights = Weights.of(rows.points, self.ruler_, self._count)
        neighbours = torch.as_tensor(np.ascontiguousarray(weights.rows))
        return self._waves(rows.points), tensor(rows.features), neighbours, tensor(local_moran(rows.y, weights))

    def _waves(self, points: np.ndarray) -> torch.Tensor:
        phases = tensor(2 * np.pi * (points - self._origin)[:, :, None] / (self._extent * WAVELENGTHS)).flatten(1)
        return torch.cat([phases.sin(), phases.cos()], dim=1)


def _convolve(own: torch.Tensor, others: torch.Tensor, neighbours: torch.Tensor) -> torch.Tensor:
    """Every node has k neighbours and a loop, so the GCN's normalised sum is their mean."""
    return torch.relu((own + functional.embedding_bag(neighbours, others, mode="sum")) / (neighbours.shape[1] + 1))


class _Network(torch.nn.Module):
    def __init__(self, waves: int, features: int, embedding: int, random: np.random.Generator) -> None:
        super().__init__()
        linear = torch.nn.Linear
        self.encoder = torch.nn.Sequential(linear(waves, embedding), torch.nn.Tanh(), linear(embedding, embedding))
        self.first = linear(embedding + features, HIDDEN)
        self.second = linear(HIDDEN, HIDDEN)
        self.heads = linear(HIDDEN, 2)
        # From our own generator: torch's is shared with whatever else runs in the process.
        for layer in self.modules():
            if isinstance(layer, linear):
                bound = (6 / (layer.in_features + layer.out_features)) ** 0.5
                layer.weight.data = tensor(random.uniform(-bound, bound, layer.weight.shape))
                layer.bias.data.zero_()

    def embed(self, waves: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
        return self.first(torch.cat([self.encoder(waves), inputs], dim=1))
