"""The Gaussian posterior behind every linear and spectral policy, and behind `Recommender`.

Callers scale their features so that the prior is θ ~ N(0, I). The covariance is kept as a square
root and updated by Potter's formula, so rounding cannot make it indefinite.
"""

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.vectors import dot


class GaussianPosterior:
    """θ ~ N(mean, root · rootᵀ)."""

    def __init__(self, rank: int) -> None:
        self.mean = np.zeros(rank)
        self.root = np.eye(rank)

    def observe(self, features: np.ndarray, value: float, noise: float) -> tuple[np.ndarray, float]:
        """Condition on value ~ N(featuresᵀθ, noise), and return (gain, surprise).

        The mean moves by gain · surprise, and the covariance falls by gain · gainᵀ.
        """
        return observe(self.mean, self.root, features, value, noise)

    def sample(self, rng: np.random.Generator, width: float) -> np.ndarray:
        return self.mean + width * (self.root @ rng.standard_normal(len(self.mean)))

    def spread(self, features: np.ndarray) -> np.ndarray:
        """Rows whose inner products are the posterior covariances of these rows' values."""
        return features @ self.root


@kernel
def observe(
    mean: np.ndarray, root: np.ndarray, features: np.ndarray, value: float, noise: float
) -> tuple[np.ndarray, float]:
    rank = len(mean)
    spread, gain = np.empty(rank), np.empty(rank)
    spread_of(features, root, spread)
    value -= dot(features, mean)
    deviation = np.sqrt(dot(spread, spread) + noise)
    surprise = value / deviation
    for i in range(rank):
        row = root[i]
        gain[i] = dot(row, spread) / deviation
        mean[i] += gain[i] * surprise
        step = gain[i] / (deviation + np.sqrt(noise))
        for j in range(rank):
            row[j] -= step * spread[j]
    return gain, surprise


@part_of_kernel
def spread_of(features: np.ndarray, root: np.ndarray, out: np.ndarray) -> None:
    """out ← features · root."""
    for j in range(len(out)):
        out[j] = 0
    for i in range(len(root)):
        feature, row = features[i], root[i]
        for j in range(len(out)):
            out[j] += feature * row[j]


@kernel
def absorb(
    features: np.ndarray,
    gain: np.ndarray,
    surprise: float | np.floating,
    means: np.ndarray,
    variances: np.ndarray,
) -> None:
    """Carry one observation over to every arm's mean and variance, in one pass."""
    for arm in range(len(features)):
        shift = dot(features[arm], gain)
        means[arm] += shift * surprise
        variances[arm] = max(variances[arm] - shift * shift, 0)


@kernel
def cholesky(matrix: np.ndarray) -> np.ndarray:
    """L with L Lᵀ = matrix, from its lower half. At this size, LAPACK's threads only cost time."""
    lower = np.zeros_like(matrix)
    for j in range(len(matrix)):  # by columns, whose entries need not wait for each other
        row = lower[j, :j]
        lower[j, j] = pivot = np.sqrt(max(matrix[j, j] - dot(row, row), 1e-12))
        for i in range(j + 1, len(matrix)):
            lower[i, j] = (matrix[i, j] - dot(lower[i, :j], row)) / pivot
    return lower


@kernel
def from_information(precision: np.ndarray, pull: np.ndarray) -> tuple:
    """The mean, and a root of the covariance."""
    lower, rank = cholesky(precision), len(pull)
    root, mean, along = np.zeros((rank, rank)), np.zeros(rank), np.empty(rank)
    for j in range(rank):
        for i in range(j + 1):
            root[i, j] = ((i == j) - dot(lower[j, i:j], root[i, i:j])) / lower[j, j]
    spread_of(pull, root, along)
    for i in range(rank):
        mean[i] = dot(root[i], along)
    return mean, root


@kernel
def gains_of(root: np.ndarray) -> np.ndarray:
    """G with Gᵀ G = I − covariance: a square matrix that stands for all the gains so far."""
    explained = np.zeros_like(root)
    for i in range(len(root)):
        for j in range(i + 1):
            explained[i, j] = (i == j) * (1 + 1e-9) - dot(root[i], root[j])
    return cholesky(explained).T
