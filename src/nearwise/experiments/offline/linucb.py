"""The LinUCB that `evaluate` compares with. It stays as it is when our own model changes."""

import numpy as np

from nearwise.core.compiling import in_threads, kernel, slices
from nearwise.core.vectors import dot
from nearwise.evaluation.replay import Newcomer
from nearwise.inference.gaussian import absorb, observe
from nearwise.models.prior import Prior


def play_linucb(prior: Prior, noise: float, width: float, newcomers: list[Newcomer]) -> np.ndarray:
    """Each newcomer's total reward under upper confidence bounds."""

    def total(newcomer: Newcomer) -> float:
        return _play(prior.mean, prior.factors, prior.own_variance, noise, width, *newcomer[:3])

    parts = in_threads(lambda part: [*map(total, newcomers[part])], slices(len(newcomers), 16))
    return np.concatenate(parts)


@kernel
def _play(
    prior_mean: np.ndarray,
    all_factors: np.ndarray,
    own_variance: np.ndarray,
    noise: float,
    width: float,
    items: np.ndarray,
    rewards: np.ndarray,
    picks: int,
) -> float:
    factors, means = all_factors[items], prior_mean[items]
    variances = np.array([dot(row, row) for row in factors])
    mean, root, total = np.zeros(factors.shape[1]), np.eye(factors.shape[1]), 0.0
    for _ in range(picks):
        pick = np.argmax(means + np.float32(width) * np.sqrt(variances))
        surplus, item = rewards[pick] - prior_mean[items[pick]], items[pick]
        gain, surprise = observe(mean, root, factors[pick], surplus, own_variance[item] + noise**2)
        absorb(factors, gain.astype(np.float32), np.float32(surprise), means, variances)
        means[pick] = -np.inf
        total += rewards[pick]
    return total
