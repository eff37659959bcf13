"""One person's posterior over rewards, by position and on a scale of 0 to 1."""

from functools import lru_cache
from typing import Any

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.lanes import LANES, load, multiply_add, splat, store
from nearwise.core.prefetch import prefetch
from nearwise.core.vectors import dot
from nearwise.inference.gaussian import (
    GaussianPosterior,
    from_information,
    gains_of,
    observe,
    spread_of,
)
from nearwise.models.feedback import row_of
from nearwise.models.prior import Prior

MOST_STEPS = 24  # more events than this at once are learned sooner from scratch
CHUNK = 32  # rows, which stay in the nearest cache


class Variances:
    """One person's cache of how much of each item's variance their reactions have explained.

    An item catches up on the gains that it has missed only when it could win. Until then its
    stale variance is an upper bound, because variances only fall.
    """

    def __init__(self, size: int, gains: np.ndarray) -> None:
        self.gains, self._size = np.ascontiguousarray(gains, np.float32), size
        self._cache: tuple[np.ndarray, np.ndarray] | None = None

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gains, each item's explained variance, and how many gains that includes."""
        if self._cache is None:
            self._cache = np.zeros(self._size, np.float32), np.zeros(self._size, np.uint16)
        return self.gains, *self._cache


@lru_cache(maxsize=4)
def prior_variances(size: int, rank: int) -> Variances:
    """With no gains to catch up on, it never changes, so scans that do not explore share it."""
    return Variances(size, np.empty((0, rank)))


class UserPosterior(GaussianPosterior):
    """θ given each item's `ITEM_TOTAL`, with the cache of variances that the scan keeps."""

    def __init__(self, prior: Prior) -> None:
        size, rank = prior.factors.shape
        super().__init__(rank)
        self._prior = prior
        self._variances: Variances | None = Variances(size, np.empty((0, rank), np.float32))

    @property
    def variances(self) -> Variances:
        if self._variances is None:
            self._variances = Variances(len(self._prior.mean), gains_of(self.root))
        return self._variances

    def advance(self, steps: np.ndarray) -> bool:
        """Learn from each `STEP` in turn, unless one of them takes evidence away."""
        gains, count = _advance(steps, self._prior.factors, self.mean, self.root)
        if count > 0 and (kept := self._variances) is not None:
            kept.gains = np.concatenate([kept.gains, gains[:count]])
            if len(kept.gains) > max(2 * len(self.mean), 64):  # `gains_of` needs fewer rows
                self._variances = None
        return count >= 0

    def refit(self, totals: np.ndarray) -> None:
        information = _information(totals, self._prior.mean, self._prior.factors)
        (self.mean, self.root), self._variances = from_information(*information), None

    def deviations(self, items: np.ndarray, totals: np.ndarray, index: Any) -> np.ndarray:
        return _deviations(items, totals, index, self._prior.arrays, self.root)

    def add_bonus(
        self,
        scores: np.ndarray,
        items: np.ndarray,
        totals: np.ndarray,
        index: Any,
        weight: float,
        width: float,
        draw: np.ndarray | None,
        count: int,
    ) -> None:
        """Add `weight` × (`width` deviations, or a `draw` of θ) to any that may be in the top."""
        floor = np.partition(scores, -count)[-count] if 0 < 4 * count < len(scores) else -np.inf
        exploration = weight, float(width), self.mean[:0] if draw is None else draw
        _add_bonus(scores, items, totals, index, self._prior.arrays, self.root, exploration, floor)

    def effects(self, direction: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """What each total added to direction · θ."""
        reach = (self.root @ (direction @ self.root)).astype(np.float32)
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
            scale, surplus = np.sqrt(row.precision), row.precision * (row.reward - means[row.item])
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
            dot(factors[row.item], reach) * row.precision * (row.reward - means[row.item])
            for row in totals
        ]
    )


@kernel
def _deviations(items: np.ndarray, totals: Any, index: Any, prior: Any, root: Any) -> np.ndarray:
    found, scratch = np.empty(len(items)), np.empty(len(root))
    for at, item in enumerate(items):
        row = row_of(index, item)
        precision = totals[row].precision if row >= 0 else 0.0
        found[at] = _deviation(item, precision, prior, root, scratch)
    return found


@kernel
def _add_bonus(
    scores: Any, items: Any, totals: Any, index: Any, prior: Any, root: Any, way: Any, floor: float
) -> None:
    """An untried item's own term is not explored, since it teaches nothing about other items.

    One that was shown in vain gets no bonus, since that has been tried.
    """
    (_, factors, own_variances), (weight, width, draw), scratch = prior, way, np.empty(len(root))
    for at, item in enumerate(items):
        own, variance = factors[item], own_variances[item]
        if width and scores[at] + weight * width * np.sqrt(dot(own, own) + variance) < floor:
            continue
        row, bonus = row_of(index, item), dot(own, draw)
        if row < 0 and width:
            spread_of(own, root, scratch)
            bonus = width * np.sqrt(dot(scratch, scratch))
        elif row >= 0 and not totals[row].is_had:
            bonus *= totals[row].overlooked
        elif width:
            bonus = width * _deviation(item, totals[row].precision, prior, root, scratch)
        elif row >= 0:
            bonus *= 1 - variance * totals[row].precision
        scores[at] += weight * bonus


@part_of_kernel
def _deviation(item: int, precision: float, prior: Any, root: Any, scratch: Any) -> float:
    """An item's own term takes the share own variance × precision of what θ leaves unexplained."""
    _, factors, own_variances = prior
    left = max(1 - own_variances[item] * precision, 0.0)
    spread_of(factors[item], root, scratch)
    return np.sqrt(left**2 * dot(scratch, scratch) + left * own_variances[item])
