"""The exact best items under a posterior, without reading most of the factors.

Items lie in blocks. A block's bounding box can rule all of it out. Otherwise one-byte copies of its
factors give each item an upper bound, and only items that could still win are scored exactly.
"""

import heapq
from typing import NamedTuple

import numpy as np

from nearwise._compiled import kernel, slices
from nearwise._lanes import LANES, load, multiply_add, splat, store
from nearwise.inference._gaussian import dot
from nearwise.recommend.prior import Prior, squared_lengths

BLOCK = 4 * LANES
LEVELS = 127
ROUNDING = 2e-5  # bounds are loosened by this share, which covers float32's error


class Screen(NamedTuple):
    """A coarse copy of a prior: factors ≈ centre + step · code, to within half a step."""

    codes: np.ndarray  # (blocks, rank, BLOCK) int8
    centres: np.ndarray  # (blocks, rank)
    steps: np.ndarray  # (blocks, rank)
    top_means: np.ndarray  # (blocks,)
    top_lengths: np.ndarray  # (blocks,)
    variances: np.ndarray  # (items,) of factors · θ under the prior

    @classmethod
    def of(cls, prior: Prior) -> "Screen":
        size, rank = prior.factors.shape
        starts = np.arange(0, size, BLOCK)
        codes = np.zeros((len(starts), rank, BLOCK), np.int8)
        centres, steps = np.empty((2, len(starts), rank), np.float32)
        for block, rows in enumerate(slices(size, BLOCK)):
            part = prior.factors[rows]
            low, high = part.min(axis=0), part.max(axis=0)
            centres[block], steps[block] = (low + high) / 2, (high - low) / (2 * LEVELS) + 1e-30
            levels = np.rint((part - centres[block]) / steps[block]).clip(-LEVELS, LEVELS)
            codes[block, :, : len(part)] = levels.T
        variances = squared_lengths(prior.factors)
        tops = (np.maximum.reduceat(values, starts) for values in (prior.mean, np.sqrt(variances)))
        return cls(codes, centres, steps, *tops, variances)


class Variances:
    """One person's cache of how much of each item's variance their reactions have explained.

    An item catches up on the gains that it has missed only when it could win. Until then its
    stale variance is an upper bound, because variances only fall.
    """

    def __init__(self, size: int, rank: int) -> None:
        self._gains = np.empty((max(2 * rank, 64), rank), np.float32)
        self._count, self._size = 0, size
        self._cache: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, gain: np.ndarray) -> None:
        if self._count == len(self._gains):  # the same total in at most `rank` rows
            self._count, self._cache = len(gain), None
            self._gains[: len(gain)] = np.linalg.qr(self._gains.astype(np.float64), mode="r")
        self._gains[self._count] = gain
        self._count += 1

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gains, each item's explained variance, and how many gains that includes."""
        if self._cache is None:
            self._cache = np.zeros(self._size, np.float32), np.zeros(self._size, np.uint16)
        return self._gains[: self._count], *self._cache


@kernel
def best_items(
    means: np.ndarray,
    factors: np.ndarray,
    codes: np.ndarray,
    centres: np.ndarray,
    steps: np.ndarray,
    top_means: np.ndarray,
    top_lengths: np.ndarray,
    variances: np.ndarray,
    gains: np.ndarray,
    explained: np.ndarray,
    applied: np.ndarray,
    theta: np.ndarray,
    width: float,
    count: int,
    barred: np.ndarray,
    among: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    """The `count` best items by mean + width · deviation, their scores, and the blocks opened.

    `barred` is sorted. An empty `among` means every item. Ties go to the lower position.
    """
    theta32, width32 = theta.astype(np.float32), np.float32(width)
    lowest = np.float32(-np.inf)
    best = [(lowest, 1) for _ in range(count)]  # a heap of (score, −position), worst first

    def consider(item: int) -> None:
        row = factors[item]
        score = means[item] + dot(row, theta32)
        if width32 > 0:
            for gain in range(applied[item], len(gains)):
                shift = dot(row, gains[gain])
                explained[item] += shift * shift
            applied[item] = len(gains)
            score += width32 * np.sqrt(max(variances[item] - explained[item], np.float32(0)))
        if (score, -item) > best[0] and not _holds(barred, item):
            heapq.heapreplace(best, (score, -item))

    for item in among:
        consider(item)
    opened, length = 0, np.sqrt(dot(theta32, theta32))
    weights, bounds = np.empty_like(theta32), np.empty(BLOCK, np.float32)
    for block in range(0 if len(among) else len(codes)):
        most = top_lengths[block] * length
        bonus = top_lengths[block] * width32
        slack = np.float32(ROUNDING) * (abs(top_means[block]) + most + bonus)
        if top_means[block] + most + bonus + slack < best[0][0]:
            continue
        base, reach = dot(centres[block], theta32), np.float32(0)
        for j in range(len(weights)):
            weights[j] = steps[block, j] * theta32[j]
            reach += abs(weights[j])
        if top_means[block] + base + LEVELS * reach + bonus + slack < best[0][0]:
            continue
        opened += 1
        _decode(codes[block], weights, base + reach / np.float32(2) + slack, bounds)
        rows = slice(block * BLOCK, (block + 1) * BLOCK)
        if _add_rest(bounds, means[rows], variances[rows], explained[rows], width32, best[0][0]):
            for at in range(len(means[rows])):
                if bounds[at] >= best[0][0]:
                    consider(block * BLOCK + at)

    found = [entry for entry in sorted(best)[::-1] if entry[0] > lowest]
    return np.array([-entry[1] for entry in found]), np.array([entry[0] for entry in found]), opened


@kernel
def _holds(ordered: np.ndarray, value: int) -> bool:
    at = np.searchsorted(ordered, value)
    return at < len(ordered) and ordered[at] == value


@kernel
def _decode(codes: np.ndarray, weights: np.ndarray, base: float, out: np.ndarray) -> None:
    """out ← base + weights · codes."""
    a = b = c = d = splat(base)
    for j in range(len(weights)):
        weight, at = splat(weights[j]), j * BLOCK
        a = multiply_add(weight, load(codes, at), a)
        b = multiply_add(weight, load(codes, at + LANES), b)
        c = multiply_add(weight, load(codes, at + 2 * LANES), c)
        d = multiply_add(weight, load(codes, at + 3 * LANES), d)
    store(out, 0, a)
    store(out, LANES, b)
    store(out, 2 * LANES, c)
    store(out, 3 * LANES, d)


@kernel
def _add_rest(
    bounds: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    explained: np.ndarray,
    width: float,
    floor: float,
) -> int:
    """Add each item's prior mean and stale bonus to its bound; count those that reach `floor`."""
    reaching = 0
    for at in range(len(means)):
        bounds[at] += means[at] + width * np.sqrt(abs(variances[at] - explained[at]))
        reaching += bounds[at] >= floor
    return reaching
