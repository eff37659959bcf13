"""The exact best items for many people at once.

The matrix product of people and items gives everyone an upper bound, with the prior's deviation for
the bonus. It is made a tile at a time and compared while still in registers, where BLAS would write
it out. Only items whose bound could win are scored exactly, by the single scan's kernel. That
covers rewards alone, and not what a history adds about choices.
"""

from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import bare_kernel, in_threads, part_of_kernel, slices, thread_count
from nearwise.core.lanes import LANES, at_least, load, multiply_add, splat
from nearwise.ranking.search.quantised import NO_LAYER, Layer
from nearwise.ranking.search.scan import EVERY_ITEM, ROUNDING, LinearQuery, Search, consider

STRETCH = 1_024  # items that a person can rule out at once
MOST_PEOPLE = 512  # their vectors stay in a core's cache


class BatchQuery(NamedTuple):
    theta: np.ndarray
    width: float
    gains: np.ndarray
    barred: np.ndarray  # sorted


class Batch(NamedTuple):
    """A row for each person. Ragged arrays are joined, with each person's start."""

    vectors: np.ndarray  # θ, then the weights of an item's deviation and of its prior mean
    gains: np.ndarray
    gain_starts: np.ndarray
    barred: np.ndarray
    barred_starts: np.ndarray
    scores: np.ndarray  # heaps, worst first
    best: np.ndarray


def best_for_each(
    rewards: Layer, queries: list[BatchQuery], count: int, positions: np.ndarray
) -> list[np.ndarray]:
    """What `best_items` gives for each query among these items."""
    count, size = min(count, len(positions)), min(MOST_PEOPLE, -(-len(queries) // thread_count()))

    def search(some: slice) -> list[np.ndarray]:
        return _search(rewards, queries[some], count, positions)

    return [found for part in in_threads(search, slices(len(queries), size)) for found in part]


def _search(
    rewards: Layer, queries: list[BatchQuery], count: int, positions: np.ndarray
) -> list[np.ndarray]:
    thetas, widths, gains, barred = zip(*queries, strict=True)
    size = len(queries)
    vectors = np.c_[np.array(thetas), widths, np.ones(size)].astype(np.float32)
    reaches = np.linalg.norm(vectors[:, :-2], axis=1) + vectors[:, -2]
    scores, best = np.full((size, count), -np.inf, np.float32), np.full((size, count), -1)
    caches = np.zeros(len(rewards.biases), np.float32), np.zeros(len(rewards.biases), np.uint16)
    items = rewards.biases, rewards.vectors, rewards.squared_lengths, *NO_LAYER[:2]
    batch = Batch(vectors, *_ragged(gains), *_ragged(barred), scores, best)
    scratch = np.empty(size, np.int64), np.zeros((vectors.shape[1], LANES), np.float32)
    _sweep(positions, (items, caches, EVERY_ITEM), batch, reaches, *scratch)
    return [own[own >= 0] for own in best]


def _ragged(arrays: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(arrays), np.cumsum([0, *map(len, arrays)])


@bare_kernel
def _sweep(
    positions: np.ndarray,
    catalog: Any,
    batch: Batch,
    reaches: np.ndarray,
    hopeful: np.ndarray,
    tile: np.ndarray,
) -> None:
    means, factors, variances = catalog[0][:3]
    scores, longest = batch.scores, max(reaches)
    for start in range(0, len(positions), STRETCH):
        stretch, top_mean, top_variance, count = positions[start : start + STRETCH], -np.inf, 0.0, 0
        for item in stretch:
            top_mean, top_variance = max(top_mean, means[item]), max(top_variance, variances[item])
        top_length = np.sqrt(top_variance)
        slack = np.float32(ROUNDING * (1 + top_length * longest))
        for person, reach in enumerate(reaches):
            hopeful[count] = person
            count += top_mean + top_length * reach + slack >= scores[person, 0]
        for first in range(0, len(stretch) if count else 0, LANES):
            items = stretch[first : first + LANES]
            for lane, item in enumerate(items):
                for j in range(factors.shape[1]):
                    tile[j, lane] = factors[item, j]
                tile[-2, lane], tile[-1, lane] = np.sqrt(variances[item]), means[item] + slack
            _offer_tile(tile, items, hopeful[:count], catalog, batch)


@part_of_kernel
def _offer_tile(
    tile: np.ndarray, items: np.ndarray, hopeful: np.ndarray, catalog: Any, batch: Batch
) -> None:
    """Two people share each load of the tile. A third one's sums would not fit AVX2's registers."""
    vectors, scores, last = batch.vectors, batch.scores, len(hopeful) - 1
    for at in range(0, len(hopeful), 2):
        one, other = hopeful[at], hopeful[min(at + 1, last)]
        a = b = splat(np.float32(0))
        for j in range(len(tile)):
            row = load(tile, j * LANES)
            a = multiply_add(splat(vectors[one, j]), row, a)
            b = multiply_add(splat(vectors[other, j]), row, b)
        mask, other_mask = at_least(a, splat(scores[one, 0])), at_least(b, splat(scores[other, 0]))
        if mask:
            _score_exactly(one, items, mask, catalog, batch)
        if other_mask and at < last:
            _score_exactly(other, items, other_mask, catalog, batch)


@part_of_kernel
def _score_exactly(person: int, items: np.ndarray, mask: int, catalog: Any, batch: Batch) -> None:
    arrays, (explained, applied), allowed = catalog
    vectors, gains, gain_starts, barred, barred_starts, scores, best = batch
    cache = gains[gain_starts[person] : gain_starts[person + 1]], explained, applied
    limits = barred[barred_starts[person] : barred_starts[person + 1]], allowed
    theta, zero, heap = vectors[person][:-2], np.float32(0), (scores[person], best[person])
    query = LinearQuery(np.float32(1), theta, vectors[person, -2], zero, theta[:0], zero)
    search = Search(query, np.float32(np.inf), *(arrays + cache + limits + heap))
    for lane, item in enumerate(items):
        if mask >> lane & 1:
            consider(search, item, zero)
            explained[item] = applied[item] = 0  # the next person starts afresh
