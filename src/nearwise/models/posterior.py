"""One person's posterior over rewards, by position and on a scale of 0 to 1."""

from typing import Any

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.lanes import LANES, load, multiply_add, splat, store
from nearwise.core.prefetch import prefetch
from nearwise.core.vectors import dot
from nearwise.inference.gaussian import GaussianPosterior, from_information, observe, spread_of
from nearwise.models.prior import Prior
from nearwise.ranking.search.scan import Variances

MOST_STEPS = 24  # more events than this at once are learned sooner from scratch
CHUNK = 32  # rows, which stay in the nearest cache


class UserPosterior:
    """θ given each item's `TALLY`, with the cache of variances that the scan keeps."""

    def __init__(self, prior: Prior) -> None:
        self._prior = prior
        self.variances = Variances(*prior.factors.shape)
        self.posterior = GaussianPosterior(prior.factors.shape[1])

    def advance(self, steps: np.ndarray) -> bool:
        """Learn from each `STEP` in turn, unless one of them takes evidence away."""
        mean, root = self.posterior.mean, self.posterior.root
        gains, count = _advance(steps, self._prior.factors, mean, root)
        if count > 0:
            self.variances.add(gains[:count])
        return count >= 0

    def refit(self, totals: np.ndarray) -> None:
        information = _information(totals, self._prior.mean, self._prior.factors)
        self.posterior.mean, self.posterior.root, gains = from_information(*information)
        self.variances.restart(gains)

    def deviations(self, totals: np.ndarray) -> np.ndarray:
        return _deviations(
            totals, self._prior.factors, self._prior.own_variance, self.posterior.root
        )

    def effects(self, direction: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """What each tally added to direction · θ."""
        root = self.posterior.root
        reach = (root @ (direction @ root)).astype(np.float32)
        return _effects(totals, self._prior.mean, self._prior.factors, reach)


@kernel
def _advance(steps: np.ndarray, factors: np.ndarray, mean: np.ndarray, root: np.ndarray) -> tuple:
    gains, count = np.empty((len(steps), len(mean)), np.float32), 0
    for step in steps:
        if step.precision < 0 or (step.precision == 0 and step.pull != 0):
            return gains, -1
    for step in steps:
        if step.precision > 1e-200:
            value, noise = step.pull / step.precision, 1 / step.precision
            gain = observe(mean, root, factors[step.item], value, noise)[0]
            for j in range(len(gain)):
                gains[count, j] = gain[j]
            count += 1
    return gains, count


@kernel
def _information(totals: np.ndarray, means: np.ndarray, factors: np.ndarray) -> tuple:
    """The lower half of θ's precision, and its precision times its mean."""
    rank = factors.shape[1]
    width = -(-rank // LANES) * LANES
    total, pull, rows = np.zeros((width, width)), np.zeros(rank), np.zeros((CHUNK, width))
    for first in range(0, len(totals), CHUNK):
        chunk = totals[first : first + CHUNK]
        for row in chunk:
            prefetch(factors, row.item * rank, (row.item + 1) * rank)
        for at, row in enumerate(chunk):
            scale, surplus = np.sqrt(row.precision), row.precision * (row.value - means[row.item])
            own, scaled = factors[row.item], rows[at]
            for j in range(rank):
                scaled[j] = scale * own[j]
                pull[j] += surplus * own[j]
        _add_products(rows[: len(chunk)], rank, total)
    precision = np.zeros((rank, rank))
    for i in range(rank):
        for j in range(i + 1):
            precision[i, j] = total[i, j] + (i == j)
    return precision, pull


@part_of_kernel
def _add_products(rows: np.ndarray, rank: int, total: np.ndarray) -> None:
    """total += rowsᵀ rows, on the lower half at least."""
    width = len(total)
    for i in range(rank):
        for j in range(0, i + 1, LANES):
            sums = load(total, i * width + j)
            for at in range(len(rows)):
                sums = multiply_add(splat(rows[at, i]), load(rows, at * width + j), sums)
            store(total, i * width + j, sums)


@kernel
def _effects(totals: np.ndarray, means: np.ndarray, factors: np.ndarray, reach: Any) -> np.ndarray:
    return np.array(
        [
            dot(factors[row.item], reach) * row.precision * (row.value - means[row.item])
            for row in totals
        ]
    )


@kernel
def _deviations(totals: np.ndarray, factors: Any, own_variances: Any, root: Any) -> np.ndarray:
    """An item's own term takes the share own variance × precision of what θ leaves unexplained."""
    found, spread = np.empty(len(totals)), np.empty(len(root))
    for at in range(len(totals)):
        item = totals[at].item
        left = max(1 - own_variances[item] * totals[at].precision, 0.0)
        spread_of(factors[item], root, spread)
        found[at] = np.sqrt(left**2 * dot(spread, spread) + left * own_variances[item])
    return found
