"""Which items get chosen together: popularity, a direction for each item, and edges."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.prefetch import prefetch
from nearwise.core.slots import EMPTY, new_slots, slot_of
from nearwise.core.vectors import place_in
from nearwise.ranking.linear import LinearRanker

EASE_SCALE = 2.0  # an edge holds its regression weight × this / √(its target's rate)
DISLIKE_WEIGHT = 1.5
NO_EASE_SCORES = np.full(2, EMPTY, np.int32), np.zeros(2, np.float32)


class Edges(NamedTuple):
    """Each item's strongest neighbours, ascending."""

    starts: np.ndarray  # (items + 1,) int64
    targets: np.ndarray  # int32
    weights: np.ndarray  # float32

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "Edges":
        matrix.sort_indices()
        targets = matrix.indices.astype(np.int32, copy=False)
        return cls(matrix.indptr.astype(np.int64), targets, matrix.data.astype("f4", copy=False))

    def matrix(self) -> sp.csr_array:
        starts = self.starts.astype(np.int32)  # or SciPy would widen the targets to match
        return sp.csr_array((self.weights, self.targets, starts), (len(starts) - 1,) * 2)

    def take(self, order: np.ndarray) -> "Edges":
        """The same graph with its items in another order."""
        rows = self.matrix()[order]
        rows.indices = np.argsort(order).astype(rows.indices.dtype)[rows.indices]
        rows.has_sorted_indices = False
        return Edges.of(rows)


@dataclass(frozen=True)
class ImplicitModel:
    """Without a history there are only edges: popularity is 0, and directions have no columns."""

    popularity: np.ndarray  # (items,) the log of the share of users who choose each
    embeddings: np.ndarray  # (items, rank), no longer than 1
    edges: Edges
    linear: LinearRanker

    def take(self, order: np.ndarray) -> "ImplicitModel":
        rows = {"popularity": self.popularity[order], "directions": self.embeddings[order]}
        return replace(self, edges=self.edges.take(order), **rows)


@kernel
def lean(totals: np.ndarray, popularity: np.ndarray, embeddings: np.ndarray, edges: Any) -> tuple:
    """Where a person's likes point, the votes for their neighbours, and each item's pull in those.

    The votes are slots and their values. A dislike pulls as hard as a like was expected.
    """
    starts, targets, weights = edges
    user_embedding, reach = np.zeros(embeddings.shape[1], np.float32), 0
    for row in totals:
        reach += starts[row.item + 1] - starts[row.item]
        direction, liking = embeddings[row.item], np.float32(row.liking)
        for j in range(len(user_embedding)):
            user_embedding[j] += liking * direction[j]
    slots = new_slots(reach, len(popularity))
    ease_scores, pulls = np.zeros(len(slots), np.float32), totals["liking"].astype(np.float32)
    _vote(totals["item"], pulls, starts, targets, weights, slots, ease_scores)
    against = np.zeros_like(pulls)
    for at, row in enumerate(totals):
        if row.disliking:
            rate = np.exp(popularity[row.item])
            expected = rate + ease_scores[slot_of(slots, row.item)] * np.sqrt(rate) / EASE_SCALE
            against[at] = -row.disliking * min(max(DISLIKE_WEIGHT * expected, 0.0), 1.0)
            pulls[at] += against[at]
    _vote(totals["item"], against, starts, targets, weights, slots, ease_scores)
    return user_embedding, slots, ease_scores, pulls


@part_of_kernel
def _vote(
    items: np.ndarray,
    pulls: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
    ease_scores: np.ndarray,
) -> None:
    size = len(starts) - 1
    for at, item in enumerate(items):
        pull = pulls[at]
        if pull:
            coming = items[min(at + 2, len(items) - 1)]
            prefetch(targets, starts[coming], starts[coming + 1])
            prefetch(weights, starts[coming], starts[coming + 1])
            for edge in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                target = np.uint32(targets[edge])
                if target < size:  # a large file's edges are not read when it is loaded
                    slot = target if len(slots) >= size else slot_of(slots, target)
                    slots[slot] = target
                    ease_scores[slot] += pull * weights[edge]


@kernel
def votes_for(items: np.ndarray, slots: np.ndarray, ease_scores: np.ndarray) -> np.ndarray:
    return np.array([ease_scores[slot_of(slots, item)] for item in items])


@kernel
def weights_towards(target: int, items: np.ndarray, edges: Any) -> np.ndarray:
    """The weight of each item's edge to `target`, or 0."""
    starts, targets, weights = edges
    found = np.zeros(len(items), np.float32)
    for at, item in enumerate(items):
        edge = starts[item] + place_in(targets[starts[item] : starts[item + 1]], target)
        if edge < starts[item + 1] and targets[edge] == target:
            found[at] = weights[edge]
    return found
