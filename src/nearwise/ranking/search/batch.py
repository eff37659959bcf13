"""The exact best items for many people at once.

The matrix product of people and items gives everyone an upper bound, with the prior's deviation for
the bonus. It is made a tile at a time and compared while still in registers, where BLAS would write
it out. Only items whose bound could win are scored exactly, by the single scan's kernel. That
covers rewards alone, and not what a history adds about choices.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import bare_kernel, in_threads, part_of_kernel, slices, thread_count
from nearwise.core.lanes import LANES, at_least, load, multiply_add, splat
from nearwise.models.prior import Prior
from nearwise.ranking.search.quantised import NO_LAYER, QuantisedIndex
from nearwise.ranking.search.scan import EVERY_ITEM, ROUNDING, consider

STRETCH = 1_024  # items that a person can rule out at once
MOST_PEOPLE = 512  # their tastes stay in a core's cache


class Query(NamedTuple):
    theta: np.ndarray
    width: float
    gains: np.ndarray
    barred: np.ndarray  # sorted


class People(NamedTuple):
    """A row for each person. Ragged arrays are joined, with each person's start."""

    aims: np.ndarray  # tastes, then the weights of an item's deviation and of its prior mean
    gains: np.ndarray
    gain_starts: np.ndarray
    barred: np.ndarray
    barred_starts: np.ndarray
    scores: np.ndarray  # heaps, worst first
    best: np.ndarray


def best_for_each(
    prior: Prior,
    factor_index: QuantisedIndex,
    queries: list[Query],
    count: int,
    positions: np.ndarray,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """What `best_items` gives for each query among these items: positions and scores."""
    count, size = min(count, len(positions)), min(MOST_PEOPLE, -(-len(queries) // thread_count()))

    def search(some: slice) -> list:
        return [*_search(prior, factor_index.variances, queries[some], count, positions)]

    return [found for part in in_threads(search, slices(len(queries), size)) for found in part]


def _search(
    prior: Prior, variances: np.ndarray, queries: list[Query], count: int, positions: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    thetas, widths, gains, barred = zip(*queries, strict=True)
    size = len(queries)
    aims = np.c_[np.array(thetas), widths, np.ones(size)].astype(np.float32)
    reaches = np.linalg.norm(aims[:, :-2], axis=1) + aims[:, -2]
    scores, best = np.full((size, count), -np.inf, np.float32), np.full((size, count), -1)
    caches = np.zeros(len(variances), np.float32), np.zeros(len(variances), np.uint16)
    catalog = prior.mean, prior.factors, variances, *caches, NO_LAYER[:2], EVERY_ITEM
    people = People(aims, *_ragged(gains), *_ragged(barred), scores, best)
    scratch = np.empty(size, np.int64), np.zeros((aims.shape[1], LANES), np.float32)
    _sweep(positions, catalog, people, reaches, *scratch)
    for own_scores, own in zip(scores, best, strict=True):
        order = np.lexsort((own, -own_scores))[: np.count_nonzero(own >= 0)]
        yield own[order], own_scores[order]


def _ragged(arrays: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(arrays), np.cumsum([0, *map(len, arrays)])


@bare_kernel
def _sweep(
    positions: np.ndarray,
    catalog: Any,
    people: People,
    reaches: np.ndarray,
    hopeful: np.ndarray,
    tile: np.ndarray,
) -> None:
    means, factors, variances = catalog[:3]
    scores, longest = people.scores, max(reaches)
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
            _offer_tile(tile, items, hopeful[:count], catalog, people)


@part_of_kernel
def _offer_tile(
    tile: np.ndarray, items: np.ndarray, hopeful: np.ndarray, catalog: Any, people: People
) -> None:
    """Two people share each load of the tile. A third one's sums would not fit AVX2's registers."""
    aims, scores, last = people.aims, people.scores, len(hopeful) - 1
    for at in range(0, len(hopeful), 2):
        one, other = hopeful[at], hopeful[min(at + 1, last)]
        a = b = splat(np.float32(0))
        for j in range(len(tile)):
            row = load(tile, j * LANES)
            a = multiply_add(splat(aims[one, j]), row, a)
            b = multiply_add(splat(aims[other, j]), row, b)
        mask, other_mask = at_least(a, splat(scores[one, 0])), at_least(b, splat(scores[other, 0]))
        if mask:
            _score_exactly(one, items, mask, catalog, people)
        if other_mask and at < last:
            _score_exactly(other, items, other_mask, catalog, people)


@part_of_kernel
def _score_exactly(person: int, items: np.ndarray, mask: int, catalog: Any, people: People) -> None:
    means, factors, variances, explained, applied, (log_popularities, embeddings), allowed = catalog
    aims, gains, gain_starts, barred, barred_starts, scores, best = people
    own_gains = gains[gain_starts[person] : gain_starts[person + 1]]
    own_barred = barred[barred_starts[person] : barred_starts[person + 1]]
    state = means, factors, variances, own_gains, explained, applied, log_popularities, embeddings
    theta, heap, zero = aims[person][:-2], (scores[person], best[person]), np.float32(0)
    query = np.float32(1), theta, zero, aims[person, -2], zero, theta[:0]
    for lane, item in enumerate(items):
        if mask >> lane & 1:
            consider(item, zero, state, query, (own_barred, allowed), heap)
            explained[item] = applied[item] = 0  # the next person starts afresh
