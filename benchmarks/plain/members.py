"""The ensemble's recipe, on scikit-learn's own members."""

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge


class Members(ClassifierMixin, BaseEstimator):
    def __init__(self, n_jobs=None):
        self.n_jobs = n_jobs

    def fit(self, X, y):
        positives, self.kernel_ = int(y.sum()), Matern(1.5 * np.sqrt(X.shape[1]), nu=1.5)
        forest = RandomForestClassifier(200, class_weight="balanced", max_samples=2 * positives, n_jobs=self.n_jobs)
        self.forest_, self.landmarks_ = forest.fit(X, y), np.asarray(X)[y == 0][:128].clip(-4, 4)
        self.whitening_ = np.linalg.inv(np.linalg.cholesky(self.kernel_(self.landmarks_) + 1e-9 * np.eye(128))).T
        weights = np.where(y == 1, 1, positives / (len(y) - positives))
        self.ridge_ = Ridge(0.5).fit(self._features(X), 2 * y - 1, weights)
        return self

    def predict_proba(self, X):
        chances = (self.forest_.predict_proba(X)[:, 1] + expit(2 * self.ridge_.predict(self._features(X)))) / 2
        return np.column_stack([1 - chances, chances])

    def _features(self, X):
        return self.kernel_(np.clip(X, -4, 4), self.landmarks_) @ self.whitening_
