"""The exact best items under a posterior, without reading most of the factors.

Items lie in blocks. A block's bounding box can rule all of it out. Otherwise one-byte copies of its
factors give each item an upper bound, and only items that could still win are scored exactly.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import bare_kernel, kernel, slices
from nearwise.core.lanes import LANES, load, multiply_add, splat, store
from nearwise.core.vectors import dot, squared_lengths
from nearwise.taste.prior import Prior

BLOCK = 4 * LANES
LEVELS = 127
ROUNDING = 2e-5  # bounds are loosened by this share, which covers float32's error
_EVERY_ITEM = np.empty(0, np.int64)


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
        top_lengths = np.sqrt(np.maximum.reduceat(variances, starts))
        top_means = np.maximum.reduceat(prior.mean, starts)
        return cls(codes, centres, steps, top_means, top_lengths, variances)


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

    def gains(self) -> np.ndarray:
        return self._gains[: self._count]

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gains, each item's explained variance, and how many gains that includes."""
        if self._cache is None:
            self._cache = np.zeros(self._size, np.float32), np.zeros(self._size, np.uint16)
        return self.gains(), *self._cache


def best_items(
    prior: Prior,
    screen: Screen,
    variances: Variances,
    theta: np.ndarray,
    width: float,
    count: int,
    barred: np.ndarray,
    among: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray, int]:
    """The `count` best items by mean + width · deviation, their scores, and the blocks opened.

    `barred` is sorted, and `among` holds no repeats. Ties go to the lower position.
    """
    return _best_items(
        (prior.mean, prior.factors, screen.variances, *variances.arrays()),
        tuple(screen),
        theta.astype(np.float32),
        np.float32(width),
        min(count, len(prior.mean)),
        barred,
        _EVERY_ITEM if among is None else among,
    )


@kernel
def _best_items(
    items: Any,
    screen: Any,
    theta: np.ndarray,
    width: Any,
    count: int,
    barred: np.ndarray,
    among: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    best = np.full(count, -np.inf, np.float32), np.full(count, -1)  # a heap, worst first
    opened = 0
    scratch = np.empty_like(theta), np.empty(BLOCK, np.float32)
    if len(among):
        _consider_all(among, items, theta, width, barred, best)
    else:
        opened = _scan(items, screen, theta, width, barred, best, *scratch)
    scores, positions = best
    order = np.argsort(positions)
    order = order[np.argsort(-scores[order], kind="mergesort")][: np.sum(positions >= 0)]
    return positions[order], scores[order], opened


@bare_kernel
def _scan(
    items: Any,
    screen: Any,
    theta: np.ndarray,
    width: float,
    barred: np.ndarray,
    best: Any,
    weights: np.ndarray,
    bounds: np.ndarray,
) -> int:
    means, _, variances, _, explained, _ = items
    codes, centres, steps, top_means, top_lengths, _ = screen
    opened, length, scores = 0, np.sqrt(dot(theta, theta)), best[0]
    for block in range(len(codes)):
        most, bonus = top_lengths[block] * length, top_lengths[block] * width
        slack = np.float32(ROUNDING) * (abs(top_means[block]) + most + bonus)
        if top_means[block] + most + bonus + slack < scores[0]:
            continue
        base, reach = dot(centres[block], theta), np.float32(0)
        for j in range(len(weights)):
            weights[j] = steps[block, j] * theta[j]
            reach += abs(weights[j])
        if top_means[block] + base + LEVELS * reach + bonus + slack < scores[0]:
            continue
        opened += 1
        decode(codes[block], weights, base + reach / np.float32(2) + slack, bounds)
        rows = slice(block * BLOCK, (block + 1) * BLOCK)
        if _add_rest(bounds, means[rows], variances[rows], explained[rows], width, scores[0]):
            for at in range(len(means[rows])):
                if bounds[at] >= scores[0]:
                    consider(block * BLOCK + at, items, theta, width, barred, best)
    return opened


@bare_kernel
def _consider_all(
    among: np.ndarray, items: Any, theta: np.ndarray, width: float, barred: np.ndarray, best: Any
) -> None:
    for item in among:
        consider(item, items, theta, width, barred, best)


@partial(bare_kernel, inline="always")
def consider(
    item: int, items: Any, theta: np.ndarray, width: float, barred: np.ndarray, best: Any
) -> None:
    """Score one item exactly, and keep it if it beats the worst of the best."""
    means, factors, variances, gains, explained, applied = items
    row = factors[item]
    score = means[item] + dot(row, theta)
    if width > 0:
        for gain in range(applied[item], len(gains)):
            shift = dot(row, gains[gain])
            explained[item] += shift * shift
        applied[item] = len(gains)
        score += width * np.sqrt(max(variances[item] - explained[item], np.float32(0)))
    scores, positions = best
    if (score, -item) > (scores[0], -positions[0]):
        at = np.searchsorted(barred, item)
        if at == len(barred) or barred[at] != item:
            _replace_worst(scores, positions, score, item)


@bare_kernel
def _replace_worst(scores: np.ndarray, positions: np.ndarray, score: float, item: int) -> None:
    at = 0
    while 2 * at + 1 < len(scores):
        child, other = 2 * at + 1, min(2 * at + 2, len(scores) - 1)
        if (scores[other], -positions[other]) < (scores[child], -positions[child]):
            child = other
        if (score, -item) < (scores[child], -positions[child]):
            break
        scores[at], positions[at], at = scores[child], positions[child], child
    scores[at], positions[at] = score, item


@bare_kernel
def decode(codes: np.ndarray, weights: np.ndarray, base: Any, out: np.ndarray) -> None:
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


@bare_kernel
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
