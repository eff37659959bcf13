"""The implicit-feedback model, of which items get chosen: popularity, embeddings and EASE."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.prefetch import prefetch
from nearwise.core.slots import new_slots, slot_of
from nearwise.models.edges import Edges

EASE_SCALE = 2.0  # an edge holds its regression weight × this / √(its target's rate)
DISLIKE_WEIGHT = 1.5  # times the chance that a like had


@dataclass(frozen=True)
class ImplicitModel:
    popularity: np.ndarray  # (items,) the log of the share of users who choose each
    embeddings: np.ndarray  # (items, rank), no longer than 1
    edges: Edges

    @classmethod
    def without_history(cls, edges: Edges) -> "ImplicitModel":
        size = len(edges.starts) - 1
        return cls(np.zeros(size, np.float32), np.zeros((size, 0), np.float32), edges)

    def take(self, order: np.ndarray) -> "ImplicitModel":
        return ImplicitModel(self.popularity[order], self.embeddings[order], self.edges.take(order))


@kernel
def fold_in_user(totals: np.ndarray, popularity: np.ndarray, embeddings: Any, edges: Any) -> tuple:
    """The sum of the liked items' embeddings, their neighbours' EASE scores, and history weights.

    The scores are a hash table of items, and its values. A history weight is 1 for a like, and a
    dislike weighs the other way, as much as a like was expected.
    """
    starts = edges[0]
    embedding, reach = np.zeros(embeddings.shape[1], np.float32), 0
    likes, dislikes = np.zeros(len(totals), np.float32), np.zeros(len(totals), np.float32)
    for at, row in enumerate(totals):
        reach += starts[row.item + 1] - starts[row.item]
        own, likes[at] = embeddings[row.item], row.liking
        for j in range(len(embedding)):
            embedding[j] += likes[at] * own[j]
    slots = new_slots(reach, len(popularity))
    scores = np.zeros(len(slots), np.float32)
    _add_edges(totals["item"], likes, edges, slots, scores)
    for at, row in enumerate(totals):
        if row.disliking:
            rate = np.exp(popularity[row.item])
            expected = rate + scores[slot_of(slots, row.item)] * np.sqrt(rate) / EASE_SCALE
            dislikes[at] = -row.disliking * min(max(DISLIKE_WEIGHT * expected, 0.0), 1.0)
            likes[at] += dislikes[at]
    _add_edges(totals["item"], dislikes, edges, slots, scores)
    return embedding, (slots, scores), likes


@part_of_kernel
def _add_edges(items: Any, history_weights: Any, edges: Any, slots: Any, scores: Any) -> None:
    starts, targets, weights = edges
    size = len(starts) - 1
    for at, item in enumerate(items):
        weight = history_weights[at]
        if weight:
            coming = items[min(at + 2, len(items) - 1)]
            prefetch(targets, starts[coming], starts[coming + 1])
            prefetch(weights, starts[coming], starts[coming + 1])
            for edge in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                target = np.uint32(targets[edge])
                if target < size:
                    slot = target if len(slots) >= size else slot_of(slots, target)
                    slots[slot] = target
                    scores[slot] += weight * weights[edge]
