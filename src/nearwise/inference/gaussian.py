"""The Gaussian posterior behind every linear and spectral policy, and behind `Recommender`.

Callers scale their features so that the prior is θ ~ N(0, I). The covariance is kept as a square
root and updated by Potter's formula, so rounding cannot make it indefinite.
"""

import numpy as np

from nearwise.core.compiling import bare_kernel, kernel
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


@bare_kernel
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
