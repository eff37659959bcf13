"""Item-to-item recommenders to measure against, in bounded memory."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from nearwise.core.compiling import slices
from nearwise.data.interactions import Interactions

Scorer = Callable[[sp.csr_array], np.ndarray]  # (people, items) likes to (people, offer) scores

MOST_OFFERED = 50_000
MOST_EASED = 3_000  # EASE inverts a dense matrix with this many rows
MOST_PATHS = 2_000  # a walk passes through this many users for each person
RIDGES = (30, 200, 1_000)
REACH = 10  # events after another, with which it forms a rule
# The powers by which a walk discounts a popular start, a busy user and a popular end.
WALKS = {
    "cosine neighbours": (0.5, 0, 0.5),
    **{
        f"RP3β, α {alpha:g}, β {beta:g}": (alpha, alpha, beta)
        for alpha in (0.5, 1)
        for beta in (0, 0.25, 0.5)
    },
}


def most_liked(popularity: np.ndarray) -> np.ndarray:
    """The items that a baseline may offer, most popular first."""
    return np.argsort(-popularity, kind="stable")[:MOST_OFFERED]


def item_to_item(likes: sp.csr_array, offer: np.ndarray) -> Iterator[tuple[str, Scorer]]:
    """Each setting's name and scorer. `likes` is users by items, and `offer` is `most_liked`."""
    by_item, offered = likes.T.tocsr(), likes[:, offer]
    fans, sizes = likes.sum(axis=0).clip(1), likes.sum(axis=1).clip(1)
    for name, (start, through, end) in WALKS.items():
        discounts = fans**-start, sizes**-through, fans[offer] ** -end
        yield name, partial(_walk, by_item, offered, discounts)
    gram = _gram(offered[:, :MOST_EASED])
    for ridge in RIDGES:
        yield f"EASE, λ {ridge}", partial(_weigh, _ease(gram, ridge), offer)


def sequence_rules(events: Interactions, offer: np.ndarray) -> Iterator[tuple[str, Scorer]]:
    """What followed each item, counting less with each step (Ludewig and Jannach, 2018).

    The events are in order. Those of one moment follow each other.
    """
    users, items, times, size = events.users, events.items, events.times, len(events.item_ids)
    follows = sp.csr_array((size, size), dtype=np.float32)
    for gap in range(1, REACH + 1):
        first = np.flatnonzero((users[gap:] == users[:-gap]) & (items[gap:] != items[:-gap]))
        tied = first[times[first] == times[first + gap]]
        ends = items[np.r_[first, tied + gap]], items[np.r_[first + gap, tied]]
        follows += sp.csr_array((np.full(len(ends[0]), 1 / gap, np.float32), ends), (size, size))
    counts = np.bincount(items, minlength=size).clip(1).astype(np.float32)
    for power in 0, 0.25, 0.5:
        rules = follows.multiply(counts[:, None] ** -0.5).multiply(counts**-power).tocsr()[:, offer]
        yield f"sequence rules, β {power:g}", partial(_follow, rules)


def _follow(rules: sp.csr_array, people: sp.csr_array) -> np.ndarray:
    return (people @ rules).toarray()


def _walk(
    by_item: sp.csr_array,
    offered: sp.csr_array,
    discounts: tuple[np.ndarray, np.ndarray, np.ndarray],
    people: sp.csr_array,
) -> np.ndarray:
    """Item to user to item (Paudel et al., 2016), without forming the matrix of all item pairs."""
    start, through, end = discounts
    reached = people.multiply(start).tocsr() @ by_item
    reached.data *= through[reached.indices]
    for row in np.split(reached.data, reached.indptr[1:-1]):
        if len(row) > MOST_PATHS:
            row[np.argpartition(row, -MOST_PATHS)[:-MOST_PATHS]] = 0
    reached.eliminate_zeros()
    return (reached @ offered).toarray() * end


def _gram(likes: sp.csr_array) -> np.ndarray:
    by_item = likes.T.tocsr()  # in parts, since a full sparse product is larger than a dense one
    return np.vstack([(by_item[rows] @ likes).toarray() for rows in slices(likes.shape[1], 512)])


def _ease(gram: np.ndarray, ridge: float) -> np.ndarray:
    """Each item regressed on all the others (Steck, 2019)."""
    ridged = gram.astype(np.float32)
    ridged.flat[:: len(gram) + 1] += ridge
    weights = scipy.linalg.inv(ridged, overwrite_a=True, check_finite=False)
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return np.ascontiguousarray(weights)


def _weigh(weights: np.ndarray, offer: np.ndarray, people: sp.csr_array) -> np.ndarray:
    scores = np.zeros((people.shape[0], len(offer)), np.float32)
    scores[:, : len(weights)] = people[:, offer[: len(weights)]] @ weights
    return scores
