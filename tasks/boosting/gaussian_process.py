"""The baseline `gpr`: a sparse variational Gaussian process."""

from __future__ import annotations

from typing import Any

import gpytorch
import numpy as np
import torch

from deadzone.tasks.boosting.epochs import EpochRegressor, tensor
from deadzone.tasks.boosting.spatial_estimator import RowArrays


class GPRegressor(EpochRegressor):
    """A Matérn 3/2 covariance with one length for each feature, through `n_inducing` learnt points."""

    def __init__(
        self,
        coords: Any = None,
        crs: Any = None,
        epochs: int = 250,
        learning_rate: float = 0.01,
        n_inducing: int = 256,
        batch_size: int = 1024,
        coords_as_features: Any = True,
        random_state: int = 0,
    ) -> None:
        self.coords = coords
        self.crs = crs
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.n_inducing = n_inducing
        self.batch_size = batch_size
        self.coords_as_features = coords_as_features
        self.random_state = random_state

    def _build(self, rows: RowArrays, random: np.random.Generator) -> torch.nn.Module:
        self._size = len(rows)
        return _Process(tensor(random.permutation(np.unique(rows.features, axis=0))[: self.n_inducing]))

    def _loss(self, batch: RowArrays, random: np.random.Generator) -> torch.Tensor:
        bound = gpytorch.mlls.VariationalELBO(self.module_.noise, self.module_, num_data=self._size)
        return -bound(self.module_(tensor(batch.features)), tensor(batch.y))

    def _forward(self, inputs: np.ndarray, points: np.ndarray) -> torch.Tensor:
        return self.module_(tensor(inputs)).mean


class _Process(gpytorch.models.ApproximateGP):
    def __init__(self, inducing: torch.Tensor) -> None:
        values = gpytorch.variational.CholeskyVariationalDistribution(len(inducing), mean_init_std=0)
        super().__init__(gpytorch.variational.VariationalStrategy(self, inducing, values))
        self.level = gpytorch.means.ConstantMean()
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel(1.5, ard_num_dims=inducing.shape[1]))
        self.kernel.base_kernel.lengthscale = inducing.shape[1] ** 0.5  # about the distance between two rows
        self.noise = gpytorch.likelihoods.GaussianLikelihood()

    def forward(self, inputs: torch.Tensor) -> Any:
        return gpytorch.distributions.MultivariateNormal(self.level(inputs), self.kernel(inputs))
