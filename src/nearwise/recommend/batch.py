"""The exact best items for many people at once.

One matrix product per stretch of items gives everyone an upper bound, with the prior's deviation
for the bonus. Only items whose bound could win are scored exactly, by the single scan's kernel.
"""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nearwise._compiled import bare_kernel, in_threads, slices, thread_count
from nearwise.recommend.prior import Prior
from nearwise.recommend.scan import BLOCK, ROUNDING, Screen, consider

STRETCH, MOST_PEOPLE = 2_048, 512  # their product of bounds stays in the processor's cache
_LIMITING = threading.Lock()  # calls that overlapped would restore each other's limit on BLAS


class Query(NamedTuple):
    theta: np.ndarray
    width: float
    gains: np.ndarray
    barred: np.ndarray  # sorted


class Stretch(NamedTuple):
    items: np.ndarray
    top_mean: float
    top_length: float


def best_for_each(
    prior: Prior, screen: Screen, queries: list[Query], count: int, among: np.ndarray | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """What `best_items` gives for each query: positions and scores."""
    from threadpoolctl import threadpool_limits

    positions = np.arange(len(prior.mean)) if among is None else among
    count, size = min(count, len(positions)), min(MOST_PEOPLE, -(-len(queries) // thread_count()))
    stretches = _stretches(prior.mean, screen.variances, positions)

    def search(some: slice) -> list:
        return [*_search(prior, screen.variances, queries[some], count, stretches)]

    with _LIMITING, threadpool_limits(1, "blas"):  # each of our threads makes its own products
        return [found for part in in_threads(search, slices(len(queries), size)) for found in part]


def _stretches(means: np.ndarray, variances: np.ndarray, positions: np.ndarray) -> list[Stretch]:
    starts = np.arange(0, len(positions), STRETCH)
    top_means = np.maximum.reduceat(means[positions], starts)
    top_lengths = np.sqrt(np.maximum.reduceat(variances[positions], starts))
    return [*map(Stretch, np.split(positions, starts[1:]), top_means, top_lengths)]


def _search(
    prior: Prior, variances: np.ndarray, queries: list[Query], count: int, stretches: list[Stretch]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    thetas, widths, gains, barred = zip(*queries, strict=True)
    tastes, bonuses = np.array(thetas, np.float32), np.array(widths, np.float32)
    people = tastes, bonuses, *_ragged(gains), *_ragged(barred)
    reaches = np.linalg.norm(tastes, axis=1) + bonuses
    scores, best = (
        np.full((len(tastes), count), -np.inf, np.float32),
        np.full((len(tastes), count), -1),
    )
    caches = np.zeros(len(variances), np.float32), np.zeros(len(variances), np.uint16)
    for items, top_mean, top_length in stretches:
        most = top_length * reaches
        slack = ROUNDING * (1 + most)
        hopeful = np.flatnonzero(top_mean + most + slack >= scores[:, 0])
        if len(hopeful):
            rows = slice(items[0], items[-1] + 1) if items[-1] - items[0] < len(items) else items
            means, deviations = prior.mean[rows].copy(), np.sqrt(variances[rows])
            bounds = tastes[hopeful] @ prior.factors[rows].T, means, deviations, slack
            catalog = prior.mean, prior.factors, variances
            _refine(hopeful, items, bounds, catalog, caches, people, scores, best)
    for own_scores, own in zip(scores, best, strict=True):
        order = np.lexsort((own, -own_scores))[: np.count_nonzero(own >= 0)]
        yield own[order], own_scores[order]


def _ragged(arrays: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(arrays), np.cumsum([0, *map(len, arrays)])


@bare_kernel
def _refine(
    hopeful: np.ndarray,
    items: np.ndarray,
    bounds: Any,
    catalog: Any,
    caches: Any,
    people: Any,
    scores: np.ndarray,
    best: np.ndarray,
) -> None:
    products, means, deviations, slack = bounds
    thetas, widths, gains, gain_starts, barred, barred_starts = people
    explained, applied = caches
    for row, person in enumerate(hopeful):
        width, heap, tastes = widths[person], (scores[person], best[person]), products[row]
        own_gains = gains[gain_starts[person] : gain_starts[person + 1]]
        own_barred = barred[barred_starts[person] : barred_starts[person + 1]]
        state = catalog[0], catalog[1], catalog[2], own_gains, explained, applied
        for start in range(0, len(items), BLOCK):
            part, floor = slice(start, start + BLOCK), heap[0][0] - slack[person]
            if not _reaching(tastes[part], means[part], deviations[part], width, floor):
                continue
            for at in range(start, min(start + BLOCK, len(items))):
                if tastes[at] + means[at] + width * deviations[at] >= floor:
                    consider(items[at], state, thetas[person], width, own_barred, heap)
                    explained[items[at]] = applied[items[at]] = 0  # the next person starts afresh


@bare_kernel
def _reaching(
    tastes: np.ndarray, means: np.ndarray, deviations: np.ndarray, width: float, floor: float
) -> int:
    count = np.int32(0)
    for at in range(len(tastes)):
        count += np.int32(tastes[at] + means[at] + width * deviations[at] >= floor)
    return int(count)
