"""Users held out of a history, replayed as newcomers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import in_threads, kernel, slices
from nearwise.core.vectors import dot
from nearwise.inference.gaussian import absorb, observe
from nearwise.taste.prior import Prior

FOLDS = 5


class Newcomer(NamedTuple):
    items: np.ndarray  # on offer
    rewards: np.ndarray
    picks: int


def split_users(
    history: sp.csr_array, least: int, most: int, rng: np.random.Generator
) -> Iterator[tuple[sp.csr_array, sp.csr_array]]:
    """Yield (the rest, held-out users) until up to `most` users with `least` entries have been.

    No split holds out more than a fifth of all users.
    """
    users = history.shape[0]
    able = rng.permutation(np.flatnonzero(np.diff(history.indptr) >= least))[:most]
    size = max(min(users // FOLDS, -(-len(able) // 2)), 1) if users < 20 * most else most
    for part in slices(len(able), max(size, -(-len(able) // FOLDS))):
        yield history[np.setdiff1d(np.arange(users), able[part])], history[able[part]]


def entries(matrix: sp.csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each row's columns and values."""
    cuts = matrix.indptr[1:-1]
    return zip(np.split(matrix.indices, cuts), np.split(matrix.data, cuts), strict=True)


def replay(prior: Prior, noise: float, width: float, newcomers: list[Newcomer]) -> np.ndarray:
    """Each newcomer's total reward under upper confidence bounds, as `Recommender` would pick."""

    def total(newcomer: Newcomer) -> float:
        return _replay(prior.mean, prior.factors, prior.own_variance, noise, width, *newcomer)

    parts = in_threads(lambda part: [*map(total, newcomers[part])], slices(len(newcomers), 16))
    return np.concatenate(parts)


@kernel
def _replay(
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
