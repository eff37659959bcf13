"""Edges from a history: each item's regression on the items that are chosen with it most.

This is EASE (Steck 2019) on a sparse pattern, solved without forming any items × items matrix.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import in_threads, kernel, slices
from nearwise.core.prefetch import prefetch
from nearwise.models.edges import Edges, keep_highest
from nearwise.models.implicit import EASE_SCALE
from nearwise.models.sparse import per_entry, with_values


class EaseConfig(NamedTuple):
    edges_per_item: int = 125
    most_edges: int = 25_000_000  # so a large catalogue has fewer for each item
    most_per_user: int = 1_000  # a user costs the square of their number of likes
    heavy_users: float = 0.25  # a user weighs their number of likes to minus this power
    popular_targets: float = 0.4  # neighbours rank by shared fans / their own fans to this power
    ridge: float = 30.0  # an item's penalty is ridge + dropout × its fans
    dropout: float = 3.0
    steps: int = 3  # of conjugate gradients
    shares: int = 2  # of the users; fixed, so that sums do not depend on the number of cores


CONFIG = EaseConfig()


def fit_ease(likes: sp.csr_array, rate: np.ndarray, rng: np.random.Generator) -> Edges:
    """`likes` is users × items, from 0 to 1, and `rate` each item's mean."""
    likes, size = _thinned(likes, rng), likes.shape[1]
    sizes = likes.sum(axis=1)
    users = sizes.clip(1) ** -CONFIG.heavy_users
    users *= sizes.sum() / (users @ sizes or 1)
    likes = with_values(likes, likes.data * per_entry(likes, np.sqrt(users)))
    fans = np.bincount(likes.indices, likes.data**2, size).astype(np.float32)
    starts, targets, shared = _neighbours(likes, fans)
    weights = _regress(likes, (starts, targets), shared, fans)
    weights *= (EASE_SCALE / np.sqrt(rate, dtype=np.float32))[targets]
    return Edges(starts, targets, weights)


def strongest_edges(weights: sp.csr_array, most: int = 30) -> Edges:
    """Of a graph, each weight divided by the geometric mean of its ends' degrees."""
    degrees = weights.sum(axis=1)
    scale = sp.diags_array(np.where(degrees > 0, degrees, 1) ** -0.5)
    scaled = sp.csr_array(scale @ weights @ scale)
    order = np.lexsort((-scaled.data, per_entry(scaled, np.arange(scaled.shape[0]))))
    scaled.data[order[np.arange(scaled.nnz) - per_entry(scaled, scaled.indptr[:-1]) >= most]] = 0
    scaled.eliminate_zeros()
    return Edges.of(scaled * 10)  # so that one of ten neighbours gets a score of 1


def _thinned(likes: sp.csr_array, rng: np.random.Generator) -> sp.csr_array:
    chances = CONFIG.most_per_user / np.diff(likes.indptr).clip(1)
    if chances.min() >= 1:
        return likes
    kept = likes.copy()
    kept.data *= rng.random(kept.nnz, np.float32) < per_entry(kept, chances)
    kept.eliminate_zeros()
    return kept


def _arrays(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (
        matrix.indptr.astype(np.int64),
        matrix.indices.astype("i4", copy=False).view("u4"),
        matrix.data,
    )


def _neighbours(likes: sp.csr_array, fans: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each item's start, its neighbours, and the weight of the fans that they share."""
    size = len(fans)
    most = min(CONFIG.edges_per_item, max(CONFIG.most_edges // size, 10))
    shared = (
        _arrays(likes),
        _arrays(likes.T.tocsr()),
        fans.clip(1e-9) ** -CONFIG.popular_targets,
        most,
    )
    parts = in_threads(
        lambda rows: _strongest(rows.start, rows.stop, *shared), slices(size, size // 64 + 1)
    )
    counts, targets, weights = map(np.concatenate, zip(*parts, strict=True))
    return np.r_[0, np.cumsum(counts)], targets, weights


@kernel
def _strongest(
    first: int, last: int, by_user: tuple, by_item: tuple, discount: np.ndarray, most: int
) -> tuple:
    (user_starts, items, values), (item_starts, users, own_values) = by_user, by_item
    shared, met = np.zeros(len(discount), np.float32), np.empty(len(discount) + 1, np.uint32)
    counts, size = np.zeros(last - first, np.int64), (last - first) * most
    targets, weights, filled = np.empty(size, np.int32), np.empty(size, np.float32), 0
    scores, kept = np.empty(len(discount), np.float32), np.empty(most + 1, np.uint32)
    bits = scores.view(np.int32)  # positive floats are in the order of their bits
    for item in range(first, last):
        found, shared[item] = 0, 1  # so that it never meets itself
        for at in range(item_starts[item], item_starts[item + 1]):
            user, value, coming = users[at], own_values[at], users[min(at + 2, len(users) - 1)]
            prefetch(items, user_starts[coming], user_starts[coming + 1])
            prefetch(values, user_starts[coming], user_starts[coming + 1])
            for entry in range(np.uint64(user_starts[user]), np.uint64(user_starts[user + 1])):
                other = met[found] = items[entry]
                found += shared[other] == 0
                shared[other] += value * values[entry] + np.float32(1e-30)
        for at in range(found):
            scores[at] = shared[met[at]] * discount[met[at]]
        count = keep_highest(met[:found], bits[:found], most, kept)
        for target in kept[:count]:  # so few are sorted soonest by counting
            place = filled
            for at in range(count):
                place += kept[at] < target
            targets[place], weights[place] = target, shared[target]
        counts[item - first], shared[item] = count, 0
        filled += count
        for other in met[:found]:
            shared[other] = 0
    return counts, targets[:filled], weights[:filled]


def _regress(likes: sp.csr_array, pattern: tuple, shared: np.ndarray, fans: np.ndarray) -> Any:
    """Conjugate gradients on every target's regression at once. It uses up `shared`."""
    penalties = (CONFIG.ridge + CONFIG.dropout * fans).astype(np.float32)
    pattern, arrays = (pattern[0], pattern[1].view("u4")), _arrays(likes)
    cuts = np.searchsorted(likes.indptr, np.linspace(0, likes.nnz, CONFIG.shares + 1)).clip(
        0, len(likes.indptr) - 1
    )
    solution, direction = np.zeros_like(shared), np.zeros_like(shared)
    state, sizes = (solution, shared, direction), np.ones(len(fans))
    for _ in range(CONFIG.steps):
        sizes = _turn(pattern, state, 1 / (fans + penalties), sizes)
        images = in_threads(
            lambda at: _gram_times(cuts[at], cuts[at + 1], arrays, pattern, direction),
            range(CONFIG.shares),
        )
        for other in images[1:]:
            images[0] += other
        _step(pattern, state, images[0], penalties, sizes)
    return solution


@kernel
def _gram_times(first: int, last: int, likes: tuple, pattern: tuple, weights: np.ndarray) -> Any:
    """likesᵀ likes weights, at the pattern's entries only, over some of the users."""
    (user_starts, items, values), (starts, targets) = likes, pattern
    image, predicted = np.zeros_like(weights), np.zeros(len(starts) - 1, np.float32)
    for user in range(first, last):
        entries = range(user_starts[user], user_starts[user + 1])
        for at in entries:
            coming = items[min(at + 1, len(items) - 1)]
            prefetch(targets, starts[coming], starts[coming + 1])
            prefetch(weights, starts[coming], starts[coming + 1])
            prefetch(image, starts[coming], starts[coming + 1])
            item, value = items[at], values[at]
            for edge in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                predicted[targets[edge]] += value * weights[edge]
        for at in entries:
            item, value = items[at], values[at]
            for edge in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                image[edge] += value * predicted[targets[edge]]
        if len(entries) * 1_000 > len(predicted):
            predicted[:] = 0
            continue
        for at in entries:
            for edge in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                predicted[targets[edge]] = 0
    return image


@kernel
def _turn(pattern: tuple, state: tuple, scales: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Set the next direction. Returns each target's scaled, squared residual."""
    (starts, targets), (_, residual, direction) = pattern, state
    sizes = np.zeros(len(scales))
    for item, scale in enumerate(scales):
        for edge in range(starts[item], starts[item + 1]):
            sizes[targets[edge]] += scale * residual[edge] ** 2
    kept = (sizes / (before + 1e-60)).astype(np.float32)
    for item, scale in enumerate(scales):
        for edge in range(starts[item], starts[item + 1]):
            direction[edge] = scale * residual[edge] + kept[targets[edge]] * direction[edge]
    return sizes


@kernel
def _step(pattern: tuple, state: tuple, image: np.ndarray, penalties: Any, sizes: Any) -> None:
    (starts, targets), (solution, residual, direction) = pattern, state
    curvatures = np.zeros(len(sizes))
    for item, penalty in enumerate(penalties):
        for edge in range(starts[item], starts[item + 1]):
            image[edge] += penalty * direction[edge]
            curvatures[targets[edge]] += direction[edge] * image[edge]
    lengths = (sizes / (curvatures + 1e-60)).astype(np.float32)
    for edge, target in enumerate(targets):
        solution[edge] += lengths[target] * direction[edge]
        residual[edge] -= lengths[target] * image[edge]
