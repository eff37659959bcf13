"""The exact best items for a person, without reading most of the factors.

Items lie in blocks. A block's bounding box can rule all of it out. Otherwise one-byte copies of its
factors give each item an upper bound, and only items that could still win are scored exactly. Items
with votes are scored first or, if there are very many, have their votes added to their bounds.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import bare_kernel, kernel, part_of_kernel
from nearwise.core.slots import EMPTY, slot_of
from nearwise.core.vectors import dot, place_in
from nearwise.ranking.search.quantised import BLOCK, LEVELS, decode, weigh

ROUNDING = 2e-5  # bounds are loosened by this share, which covers float32's error
WORTH_DECODING = 6  # fewer hopeful items than this in a block are scored sooner one by one
EVERY_ITEM = np.empty(0, np.bool_)
_NO_POSITIONS = np.empty(0, np.int64)


class LinearQuery(NamedTuple):
    """An item's score is the sum of these, each times the item's:"""

    level: float  # prior mean,
    theta: np.ndarray  # factors,
    width: float  # posterior deviation,
    popularity: float  # log of popularity,
    user_embedding: np.ndarray  # direction,
    ease_scores: float  # and asinh of votes.


class Variances:
    """One person's cache of how much of each item's variance their reactions have explained.

    An item catches up on the gains that it has missed only when it could win. Until then its
    stale variance is an upper bound, because variances only fall.
    """

    def __init__(self, size: int, rank: int) -> None:
        self._gains, self._size = np.empty((0, rank), np.float32), size
        self._cache: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, gains: np.ndarray) -> None:
        self._gains = np.concatenate([self._gains, gains])
        if len(self._gains) > max(2 * gains.shape[1], 64):  # the same total in `rank` rows
            self.restart(np.asarray(np.linalg.qr(self._gains.astype(np.float64), mode="r")))

    def restart(self, gains: np.ndarray) -> None:
        self._gains, self._cache = np.ascontiguousarray(gains, np.float32), None

    def gains(self) -> np.ndarray:
        return self._gains

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gains, each item's explained variance, and how many gains that includes."""
        if self._cache is None:
            self._cache = np.zeros(self._size, np.float32), np.zeros(self._size, np.uint16)
        return self._gains, *self._cache


def best_items(
    layers: tuple[tuple, tuple],
    variances: Variances,
    query: LinearQuery,
    ease_scores: tuple[np.ndarray, np.ndarray],
    count: int,
    barred: np.ndarray,
    among: np.ndarray | None = None,
    allowed: np.ndarray = EVERY_ITEM,
) -> tuple[np.ndarray, np.ndarray, int]:
    """The `count` best items, their scores, and the number of blocks opened.

    `barred` is sorted, and `among` holds no repeats. Ties go to the lower position.
    """
    scalars = np.array([query.level, query.width, query.popularity, query.ease_scores], np.float32)
    return _best_items(
        *layers,
        variances.arrays(),
        (query.theta.astype(np.float32), query.user_embedding, scalars),
        ease_scores,
        min(count, len(layers[0][0])),
        (barred, allowed),
        _NO_POSITIONS if among is None else among,
        among is None,
    )


@kernel
def _best_items(
    rewards: Any,
    implicit: Any,
    cache: Any,
    vectors: Any,
    ease_scores: Any,
    count: int,
    limits: Any,
    among: np.ndarray,
    is_whole: bool,
) -> tuple[np.ndarray, np.ndarray, int]:
    theta, user_embedding, (level, width, popularity, weight) = vectors
    best = np.full(count, -np.inf, np.float32), np.full(count, -1)  # a heap, worst first
    items = (
        rewards[0],
        rewards[1],
        rewards[7],
        cache[0],
        cache[1],
        cache[2],
        implicit[0],
        implicit[1],
    )
    query = level, theta, np.sqrt(dot(theta, theta)), width, popularity, user_embedding
    opened = 0
    if is_whole:
        is_dense = len(ease_scores[0]) >= len(rewards[0])  # then each item's slot is its position
        if not is_dense:
            _consider_neighbours(
                ease_scores, np.empty_like(ease_scores[0]), weight, items, query, limits, best
            )
        scratch = (
            np.empty(max(len(theta), len(user_embedding)), np.float32),
            np.empty((3, BLOCK), "f4"),
        )
        ease = *ease_scores, weight, is_dense
        opened = _scan(rewards, implicit, items, query, limits, ease, best, *scratch)
    else:
        _consider_all(among, ease_scores, weight, items, query, limits, best)
    scores, positions = best
    for last in range(count - 1, -1, -1):  # heapsort: the worst moves to the end
        score, item = scores[last], positions[last]
        scores[last], positions[last] = scores[0], positions[0]
        count -= positions[last] < 0
        if last:
            _replace_worst(scores[:last], positions[:last], score, item)
    return positions[:count], scores[:count], opened


@part_of_kernel
def _scan(
    rewards: Any,
    implicit: Any,
    items: Any,
    query: Any,
    limits: Any,
    ease: Any,
    best: Any,
    weights: np.ndarray,
    scratch: np.ndarray,
) -> int:
    means, _, codes, centres, steps, top_means, top_lengths, variances = rewards
    (
        log_popularities,
        _,
        embedding_codes,
        embedding_centres,
        embedding_steps,
        top_popularities,
        top_embeddings,
        _,
    ) = implicit
    level, theta, length, width, popularity, user_embedding = query
    chosen, rewarded, bounds = scratch[0], scratch[1], scratch[2]
    opened, scores, explained, zero = 0, best[0], items[4], np.float32(0)
    embedding_length = np.sqrt(dot(user_embedding, user_embedding))
    slots, counts, weight, is_dense = ease
    for block in range(len(codes)):
        rows = slice(block * BLOCK, (block + 1) * BLOCK)
        most, bonus = top_lengths[block] * length, top_lengths[block] * width
        base, log_popularity, affinity, ease_score = level * top_means[block], zero, zero, zero
        if len(log_popularities):
            log_popularity, affinity = (
                popularity * top_popularities[block],
                embedding_length * top_embeddings[block],
            )
        unscored = counts[rows] if is_dense else counts[:0]
        for count in unscored:
            ease_score = max(ease_score, count)
        ease_score = weight * np.arcsinh(ease_score) if ease_score else zero
        slack = np.float32(ROUNDING) * (
            abs(base) + most + bonus + abs(log_popularity) + affinity + ease_score
        )
        floor = scores[0] - slack
        if base + most + bonus + log_popularity + affinity + ease_score < floor:
            continue
        own, hopeful = (means[rows], variances[rows], explained[rows]), BLOCK
        chosen[:] = 0
        if affinity:
            centre, reach = weigh(
                embedding_centres[block], embedding_steps[block], user_embedding, weights
            )
            decode(
                embedding_codes[block], weights[: len(user_embedding)], centre + reach / 2, chosen
            )
        for at in range(len(unscored)):
            chosen[at] += weight * _above_asinh(max(unscored[at], zero))
        if len(log_popularities):
            for at, log_popularity in enumerate(log_popularities[rows]):
                chosen[at] += popularity * log_popularity
                rewarded[at] = length * np.sqrt(own[1][at])
            hopeful = _add_rest(bounds, chosen, rewarded, own, level, width, floor)
        if hopeful >= WORTH_DECODING:
            centre, reach = weigh(centres[block], steps[block], theta, weights)
            if (
                not len(log_popularities)
                and base + centre + LEVELS * reach + bonus + ease_score < floor
            ):
                continue
            decode(codes[block], weights[: len(theta)], centre + reach / 2, rewarded)
            hopeful = _add_rest(bounds, chosen, rewarded, own, level, width, floor)
        opened += 1
        for at in range(len(own[0]) if hopeful else 0):
            item = block * BLOCK + at
            if bounds[at] + slack >= scores[0]:
                slot = slot_of(slots, item)
                if is_dense or slots[slot] == EMPTY:
                    consider(item, weight * np.arcsinh(counts[slot]), items, query, limits, best)
    return opened


@part_of_kernel
def _above_asinh(count: Any) -> Any:
    """16 sinh(asinh(count) / 16): a close bound, from roots, which vectorise as logs do not."""
    one = np.float32(1)
    root = np.sqrt(np.sqrt(np.sqrt(np.sqrt(count + np.sqrt(one + count * count)))))
    return np.float32(8) * (root - one / root) + np.float32(ROUNDING)


@part_of_kernel
def _consider_neighbours(
    ease_scores: Any,
    filled: np.ndarray,
    weight: Any,
    items: Any,
    query: Any,
    limits: Any,
    best: Any,
) -> None:
    """Those with the most votes go first, so that the rest are soon ruled out."""
    slots, counts = ease_scores
    means, _, variances, _, _, _, log_popularities, _ = items
    level, _, length, width, popularity, user_embedding = query
    affinity, many, size = np.sqrt(dot(user_embedding, user_embedding)) * np.float32(1.001), 0.0, 0
    for at, item in enumerate(slots):  # with no branch, since the processor could not foresee it
        filled[size] = at
        size += item != EMPTY
    for at in filled[:size]:
        many = max(many, counts[at] / 3)
    for first in (True, False):
        for at in filled[:size]:
            if (counts[at] >= many) == first:
                item = slots[at]
                most = level * means[item] + (length + width) * np.sqrt(variances[item]) + affinity
                most += popularity * log_popularities[item] if len(log_popularities) else 0
                if most + weight * max(counts[at], 0) + ROUNDING * abs(most) >= best[0][0]:
                    consider(item, weight * np.arcsinh(counts[at]), items, query, limits, best)


@part_of_kernel
def _consider_all(
    among: np.ndarray, ease_scores: Any, weight: Any, items: Any, query: Any, limits: Any, best: Any
) -> None:
    slots, counts = ease_scores
    for item in among:
        count = counts[slot_of(slots, item)]
        consider(item, weight * np.arcsinh(count) if count else count, items, query, limits, best)


@partial(bare_kernel, inline="always")
def consider(item: int, boost: Any, items: Any, query: Any, limits: Any, best: Any) -> None:
    """Score one item exactly, and keep it if it beats the worst of the best."""
    (barred, allowed), (scores, positions) = limits, best
    if not len(allowed) or allowed[item]:
        wide: Any = np.int64(item)  # one type from every caller, so the callees compile once
        score = _score(wide, np.float32(boost), items, query, scores[0])
        if (score, -item) > (scores[0], -positions[0]):
            at = place_in(barred, item)
            if at == len(barred) or barred[at] != item:
                _replace_worst(scores, positions, score, wide)


@part_of_kernel
def _score(item: int, boost: Any, items: Any, query: Any, floor: Any) -> Any:
    """The item's score, or −∞ as soon as that is sure to be below `floor`."""
    means, factors, variances, gains, explained, applied, log_popularities, embeddings = items
    level, theta, length, width, popularity, user_embedding = query
    score, row, lost = level * means[item] + boost, factors[item], np.float32(-np.inf)
    if len(log_popularities):
        score += popularity * log_popularities[item] + dot(embeddings[item], user_embedding)
        if score + (length + width) * np.sqrt(variances[item]) * np.float32(1.001) < floor:
            return lost
    score += dot(row, theta)
    if width > 0:
        if score + width * np.sqrt(abs(variances[item] - explained[item])) < floor:
            return lost
        for gain in range(applied[item], len(gains)):
            shift = dot(row, gains[gain])
            explained[item] += shift * shift
        applied[item] = len(gains)
        score += width * np.sqrt(max(variances[item] - explained[item], np.float32(0)))
    return score


@part_of_kernel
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


@part_of_kernel
def _add_rest(
    bounds: Any, chosen: Any, rewarded: Any, own: Any, level: Any, width: Any, floor: Any
) -> int:
    """Bounds from both parts, the prior mean and the stale bonus. Counts those reaching `floor`."""
    (means, variances, explained), reaching = own, 0
    for at in range(len(means)):
        bonus = width * np.sqrt(abs(variances[at] - explained[at]))
        bounds[at] = chosen[at] + rewarded[at] + level * means[at] + bonus
        reaching += bounds[at] >= floor
    return reaching
