"""What follows what, and what goes together: a directed graph of items and two spectra of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.prefetch import prefetch
from nearwise.core.slots import EMPTY, new_slots, slot_of
from nearwise.core.vectors import overwritten
from nearwise.models.edges import keep_highest
from nearwise.models.sequence import RECENT, SESSION, VIEWS

# An edge from a to b has a weight for each of these: b directly after a, soon after it, soon
# before it, and in one basket with it.
NEXT, AFTER, BEFORE, TOGETHER = range(CHANNELS := 4)
# An item's embeddings: in the undirected graph, and as a directed edge's source and target.
NEAR, SOURCE, TARGET = range(3)
# Its statistics: log popularity ever, lately and very lately, log age, the share of repeats, and
# its stage: how late in users' histories it comes, compared with its neighbours.
STAGE, STATISTICS = 5, 6
ROOT_UNIT, EMBEDDING_UNIT = 4_096, 127  # what a stored weight's root, and a length, of 1 are
EDGES_READ, FEWEST_READ = 3_000, 24  # a history's items share so many edges, by their weights
STEPPING_STONES = 24  # the items from which a second step is taken


@dataclass(frozen=True)
class TransitionModel:
    """An item's strongest edges come first. One without history has none, and only zeros."""

    starts: np.ndarray  # (items + 1,) int64
    targets: np.ndarray  # int32; loading does not read them, so kernels never index by them
    roots: np.ndarray  # (edges, CHANNELS) uint16: the square roots of the weights
    embeddings: np.ndarray  # (items, 3, rank) int8
    statistics: np.ndarray  # (items, STATISTICS) float32

    def __post_init__(self) -> None:
        for array in vars(self).values():
            array.flags.writeable = False  # gives built and loaded arrays one Numba type

    @property
    def edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.targets, self.roots

    def take(self, order: np.ndarray) -> "TransitionModel":
        """With its items in another order."""
        counts = np.diff(self.starts)[order]
        starts = np.r_[0, counts.cumsum()]
        rows = np.repeat(self.starts[order] - starts[:-1], counts) + np.arange(starts[-1])
        targets = np.argsort(order).astype(np.int32).take(self.targets[rows], mode="clip")
        own = self.embeddings[order], self.statistics[order]
        return TransitionModel(starts, targets, self.roots[rows], *own)

    def grown(self, size: int) -> "TransitionModel":
        """With new items after the others."""
        if size == len(self.statistics):
            return self
        starts = np.pad(self.starts, (0, size + 1 - len(self.starts)), "edge")
        own = (overwritten(old, size, slice(0), 0) for old in (self.embeddings, self.statistics))
        return TransitionModel(starts, self.targets, self.roots, *own)

    def edges_from(self, item: int) -> tuple[np.ndarray, np.ndarray]:
        """The item's targets, and their weights in each channel."""
        own = slice(*self.starts[item : item + 2])
        targets = self.targets[own].astype(np.int64)
        is_valid = (targets >= 0) & (targets < len(self.statistics))
        return targets[is_valid], (self.roots[own][is_valid] / ROOT_UNIT) ** 2

    def closeness(self, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
        """(sources, items): the root of each edge's weight, and a little for like embeddings."""
        near = self.embeddings[sources, NEAR] / EMBEDDING_UNIT
        found = (near @ self.embeddings[items, NEAR].T / EMBEDDING_UNIT).clip(0) ** 2 / 4
        for row, source in zip(found, sources.tolist(), strict=True):
            targets, weights = self.edges_from(source)
            row += np.sqrt((items[:, None] == targets) @ weights.sum(axis=1))
        return found


@kernel
def walks(history: np.ndarray, weights: np.ndarray, had: np.ndarray, edges: Any) -> tuple:
    """A `_walk` from the history, and a second from the heaviest new items that it reached."""
    first = _walk(history, weights, edges)
    count: Any = np.int64(STEPPING_STONES)  # a literal would compile `_heaviest` a second time
    stones = _heaviest(first, had, had[:0], np.empty(0, np.bool_), count)
    shares, total = np.empty(len(stones), np.float32), np.float32(0)
    for item in stones:
        total += weight_of(first, item)
    for at, item in enumerate(stones):
        shares[at] = weight_of(first, item) / (2 * total)
    return first, _walk(stones, shares, edges)


@part_of_kernel
def weight_of(reached: Any, item: int) -> Any:
    slots, sums, _ = reached
    return sums[slot_of(slots, item)]


@kernel
def _walk(history: np.ndarray, weights: np.ndarray, edges: Any) -> tuple:
    """One step along the edges from some items, whose weights add up to 1.

    Returns a hash table of the items reached, its weights, and the slots that are in use.
    """
    (starts, targets, roots), reach = edges, 0
    for at, item in enumerate(history):
        _prefetch_edges(edges, item, _share_of_edges(weights[at]))
        reach += min(starts[item + 1] - starts[item], _share_of_edges(weights[at]))
    size = len(starts) - 1
    slots = new_slots(4 * reach, size)  # mostly empty, so that look-ups seldom collide
    sums, met, found = np.zeros(len(slots), np.float32), np.empty(reach + 1, np.uint32), 0
    for at, item in enumerate(history):
        for edge in _strongest(starts, item, _share_of_edges(weights[at])):
            target = np.uint32(targets[edge])
            if target < size:
                slot = met[found] = target if len(slots) >= size else slot_of(slots, target)
                found += slots[slot] == EMPTY
                slots[slot] = target
                sums[slot] += weights[at] * _weight(roots, edge)
    return slots, sums, met[:found]


@kernel
def linked_items(reached: Any, barred: np.ndarray, allowed: np.ndarray, counts: Any) -> np.ndarray:
    """So many of the heaviest items of each of the `walks`.

    `allowed` has a flag for each item, or else no flags.
    """
    first = _heaviest(reached[0], barred, barred[:0], allowed, counts[0])
    further = _heaviest(reached[1], barred, first, allowed, counts[1])
    items = np.empty(len(first) + len(further), np.int64)
    for at in range(len(items)):
        items[at] = first[at] if at < len(first) else further[at - len(first)]
    return items


@kernel
def _heaviest(reached: Any, barred: Any, taken: Any, allowed: Any, count: int) -> np.ndarray:
    slots, sums, met = reached
    is_out = np.zeros(len(slots), np.bool_)
    for some in barred, taken:
        for item in some:
            is_out[slot_of(slots, item)] = True
    scores, items, left = np.empty(len(met), np.float32), np.empty(len(met), np.int64), 0
    for slot in met:
        items[left], scores[left] = slots[slot], sums[slot]
        left += not is_out[slot] and (not len(allowed) or allowed[slots[slot]])
    kept = np.empty(count + 1, np.int64)
    return kept[: keep_highest(items[:left], scores[:left].view(np.int32), count, kept)]


@part_of_kernel
def _prefetch_edges(edges: Any, item: int, most: int) -> None:
    starts, targets, roots = edges
    end = min(starts[item + 1], starts[item] + most)
    prefetch(targets, starts[item], end)
    prefetch(roots, CHANNELS * starts[item], CHANNELS * end)


@part_of_kernel
def _share_of_edges(weight: Any) -> int:
    return max(int(EDGES_READ * weight), FEWEST_READ) if weight > 0 else FEWEST_READ


@part_of_kernel
def _strongest(starts: np.ndarray, item: int, most: int) -> range:
    return range(np.uint64(starts[item]), np.uint64(min(starts[item + 1], starts[item] + most)))


@part_of_kernel
def _weight(roots: np.ndarray, edge: Any) -> Any:
    total = np.float32(0)
    for channel in range(CHANNELS):
        total += np.float32(roots[edge, channel]) ** 2
    return total * np.float32(1 / ROOT_UNIT**2)


@part_of_kernel
def add_edge_weights(history: Any, views: Any, edges: Any, lookup: Any, out: np.ndarray) -> None:
    """For each candidate, add up each channel's weights under each view, and count its edges.

    `lookup` is a hash table of the candidates, with their rows in `out`.
    """
    (starts, targets, roots), (slots, rows) = edges, lookup
    scale, is_dense = np.float32(1 / ROOT_UNIT**2), len(slots) >= len(starts) - 1
    for at, item in enumerate(history):
        most = _share_of_edges((views[at, RECENT] + views[at, SESSION]) / 2)
        for edge in _strongest(starts, item, most):
            target = np.uint32(targets[edge])
            slot = target & np.uint32(len(slots) - 1) if is_dense else slot_of(slots, target)
            if slots[slot] != EMPTY:
                row = rows[slot]
                for channel in range(CHANNELS):
                    weight = scale * np.float32(roots[edge, channel]) ** 2
                    for view in range(VIEWS):
                        out[row, channel * VIEWS + view] += weight * views[at, view]
                out[row, CHANNELS * VIEWS] += views[at, SESSION]
