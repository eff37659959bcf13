"""The exact best items under a linear query, without reading most of the factors.

Items lie in blocks. A block's bounding box can rule all of it out. Otherwise one-byte copies of its
factors give each item an upper bound, and only items that could still win are scored exactly. Items
with EASE scores go first or, if there are many, have those scores added to their bounds.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import bare_kernel, kernel, part_of_kernel
from nearwise.core.slots import EMPTY, slot_of
from nearwise.core.vectors import dot, place_in
from nearwise.models.posterior import Variances
from nearwise.ranking.search.quantised import BLOCK, LEVELS, Layer, decode, weigh

ROUNDING = 2e-5  # bounds are loosened by this share, which covers float32's error
WORTH_DECODING = 6  # fewer hopeful items than this in a block are scored sooner one by one
MANY_NEIGHBOURS = 8  # EASE scores join the bounds if their table has a slot for 1 item in this many
EVERY_ITEM = np.empty(0, np.bool_)
_NO_POSITIONS = np.empty(0, np.int64)


class LinearQuery(NamedTuple):
    """An item's score is the sum of these, each times the item's:"""

    level: Any  # prior mean,
    theta: np.ndarray  # factors,
    width: Any  # posterior deviation,
    popularity: Any  # log popularity,
    embedding: np.ndarray  # embedding,
    ease: Any  # and asinh of its EASE score.


class Search(NamedTuple):
    """All that scoring one item exactly needs, and the heap of the best so far, worst first."""

    query: LinearQuery
    theta_length: Any
    means: np.ndarray
    factors: np.ndarray
    variances: np.ndarray
    popularity: np.ndarray
    embeddings: np.ndarray
    gains: np.ndarray  # these three are the `Variances`
    explained: np.ndarray
    applied: np.ndarray
    barred: np.ndarray
    allowed: np.ndarray
    scores: np.ndarray
    best: np.ndarray


def best_items(
    layers: tuple[Layer, Layer],
    variances: Variances,
    query: LinearQuery,
    ease_scores: tuple[np.ndarray, np.ndarray],
    count: int,
    barred: np.ndarray,
    among: np.ndarray | None = None,
    allowed: np.ndarray = EVERY_ITEM,
) -> tuple[np.ndarray, int]:
    """The `count` best items in any order, and the number of blocks opened.

    `barred` is sorted, and `among` holds no repeats. Ties go to the lower position.
    """
    if not count:
        return _NO_POSITIONS, 0
    scalars = np.array([query.level, query.width, query.popularity, query.ease], np.float32)
    return _best_items(
        tuple(layers[0]),  # Numba takes plain tuples sooner
        tuple(layers[1]),
        variances.arrays(),
        (query.theta.astype(np.float32), query.embedding, scalars),
        ease_scores,
        min(count, len(layers[0].biases)),
        (barred, allowed),
        _NO_POSITIONS if among is None else among,
        among is None,
    )


@kernel
def _best_items(
    reward_arrays: Any,
    choice_arrays: Any,
    cache: Any,
    vectors: Any,
    ease_scores: Any,
    count: int,
    limits: Any,
    among: np.ndarray,
    is_whole: bool,
) -> tuple[np.ndarray, int]:
    rewards, choices, opened = Layer(*reward_arrays), Layer(*choice_arrays), 0
    theta, embedding, (level, width, popularity, ease) = vectors
    query = LinearQuery(level, theta, width, popularity, embedding, ease)
    heap = np.full(count, -np.inf, np.float32), np.full(count, -1)
    items: Any = rewards.biases, rewards.vectors, rewards.squared_lengths, *choice_arrays[:2]
    search = Search(query, np.sqrt(dot(theta, theta)), *(items + cache + limits + heap))
    slots, values = ease_scores
    if is_whole:
        size, by_item = len(rewards.biases), values
        if len(slots) * MANY_NEIGHBOURS < size or len(slots) < BLOCK:
            _consider_neighbours(search, slots, values, np.empty_like(slots))
            by_item = values[:0]
        elif len(slots) < size:
            by_item = np.zeros(size + 1, np.float32)  # the last place takes the EMPTY slots
            for at, item in enumerate(slots):
                by_item[item] = values[at]
        weights = np.empty(max(len(theta), len(embedding)), np.float32)
        scratch = np.empty((3, BLOCK), np.float32)
        opened = _scan(search, rewards, choices, (slots, by_item[:size]), weights, scratch)
    _consider_all(search, among, slots, values)
    found = 0
    for item in search.best:
        search.best[found] = item
        found += item >= 0
    return search.best[:found], opened


@part_of_kernel
def _scan(
    search: Search, rewards: Layer, choices: Layer, ease_scores: Any, weights: Any, scratch: Any
) -> int:
    (level, theta, width, popularity, embedding, ease), (slots, values) = search.query, ease_scores
    chosen, rewarded, bounds = scratch[0], scratch[1], scratch[2]
    opened, zero, length = 0, np.float32(0), search.theta_length
    embedding_length, has_choices = np.sqrt(dot(embedding, embedding)), len(choices.biases) > 0
    is_dense = len(values) > 0  # they are by item, or else the neighbours have had their turn
    for block in range(len(rewards.codes)):
        # The most that each term can give any item of the block.
        rows, longest = slice(block * BLOCK, (block + 1) * BLOCK), rewards.top_lengths[block]
        base, reward, bonus = level * rewards.top_biases[block], longest * length, longest * width
        popular = popularity * choices.top_biases[block] if has_choices else zero
        affinity = embedding_length * choices.top_lengths[block] if has_choices else zero
        unscored, linked = values[rows], zero
        for value in unscored:
            linked = max(linked, value)
        linked = ease * np.arcsinh(linked) if linked else zero
        size = abs(base) + reward + bonus + abs(popular) + affinity + linked
        slack = np.float32(ROUNDING) * size
        floor = search.scores[0] - slack
        if base + reward + bonus + popular + affinity + linked < floor:
            continue
        own, hopeful = (search.means[rows], search.variances[rows], search.explained[rows]), BLOCK
        chosen[:] = 0
        if affinity:
            centre, reach = weigh(choices.centres[block], choices.steps[block], embedding, weights)
            decode(choices.codes[block], weights[: len(embedding)], centre + reach / 2, chosen)
        for at in range(len(unscored)):
            chosen[at] += ease * _above_asinh(max(unscored[at], zero))
        if has_choices:
            for at, bias in enumerate(choices.biases[rows]):
                chosen[at] += popularity * bias
                rewarded[at] = length * np.sqrt(own[1][at])
            hopeful = _add_rest(bounds, chosen, rewarded, own, level, width, floor)
        if hopeful >= WORTH_DECODING and (length or not has_choices):
            centre, reach = weigh(rewards.centres[block], rewards.steps[block], theta, weights)
            if not has_choices and base + centre + LEVELS * reach + bonus + linked < floor:
                continue
            decode(rewards.codes[block], weights[: len(theta)], centre + reach / 2, rewarded)
            hopeful = _add_rest(bounds, chosen, rewarded, own, level, width, floor)
        opened += 1
        for at in range(len(own[0]) if hopeful else 0):
            item = block * BLOCK + at
            if bounds[at] + slack >= search.scores[0]:
                if is_dense:
                    consider(search, item, ease * np.arcsinh(values[item]))
                elif slots[slot_of(slots, item)] == EMPTY:
                    consider(search, item, zero)
    return opened


@part_of_kernel
def _above_asinh(count: Any) -> Any:
    """16 sinh(asinh(count) / 16): a close bound, from roots, which vectorise as logs do not."""
    one = np.float32(1)
    root = np.sqrt(np.sqrt(np.sqrt(np.sqrt(count + np.sqrt(one + count * count)))))
    return np.float32(8) * (root - one / root) + np.float32(ROUNDING)


@part_of_kernel
def _consider_neighbours(search: Search, slots: Any, values: Any, filled: np.ndarray) -> None:
    """Those with high EASE scores go first, so that the rest are soon ruled out."""
    level, _, width, popularity, embedding, ease = search.query
    affinity, high, size = np.sqrt(dot(embedding, embedding)) * np.float32(1.001), 0.0, 0
    for at, item in enumerate(slots):  # with no branch, since the processor could not foresee it
        filled[size] = at
        size += item != EMPTY
    for at in filled[:size]:
        high = max(high, values[at] / 3)
    for first in (True, False):
        for at in filled[:size]:
            if (values[at] >= high) == first:
                item = slots[at]
                most = (search.theta_length + width) * np.sqrt(search.variances[item]) + affinity
                most += level * search.means[item]
                most += popularity * search.popularity[item] if len(search.popularity) else 0
                if most + ease * max(values[at], 0) + ROUNDING * abs(most) >= search.scores[0]:
                    consider(search, item, ease * np.arcsinh(values[at]))


@part_of_kernel
def _consider_all(search: Search, items: np.ndarray, slots: Any, values: Any) -> None:
    for item in items:
        value = values[slot_of(slots, item)]
        consider(search, item, search.query.ease * np.arcsinh(value) if value else value)


@partial(bare_kernel, inline="always")
def consider(search: Search, item: int, boost: Any) -> None:
    """Score one item exactly, and keep it if it beats the worst of the best."""
    if not len(search.allowed) or search.allowed[item]:
        wide: Any = np.int64(item)  # one type from every caller, so the callees compile once
        score = _score(search, wide, np.float32(boost))
        if (score, -item) > (search.scores[0], -search.best[0]):
            at = place_in(search.barred, item)
            if at == len(search.barred) or search.barred[at] != item:
                replace_worst(search.scores, search.best, score, wide)


@part_of_kernel
def _score(search: Search, item: int, boost: Any) -> Any:
    """The item's score, or −∞ as soon as that is sure not to win."""
    level, theta, width, popularity, embedding, _ = search.query
    row, variance, floor = search.factors[item], search.variances[item], search.scores[0]
    score, lost = level * search.means[item] + boost, np.float32(-np.inf)
    if len(search.popularity):
        score += popularity * search.popularity[item] + dot(search.embeddings[item], embedding)
        if score + (search.theta_length + width) * np.sqrt(variance) * np.float32(1.001) < floor:
            return lost
    if search.theta_length:
        score += dot(row, theta)
    if width > 0:
        if score + width * np.sqrt(abs(variance - search.explained[item])) < floor:
            return lost
        for gain in range(search.applied[item], len(search.gains)):
            shift = dot(row, search.gains[gain])
            search.explained[item] += shift * shift
        search.applied[item] = len(search.gains)
        score += width * np.sqrt(max(variance - search.explained[item], np.float32(0)))
    return score


@part_of_kernel
def replace_worst(scores: np.ndarray, positions: np.ndarray, score: float, item: int) -> None:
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
