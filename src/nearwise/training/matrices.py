"""Interactions as a matrix of users by items."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from nearwise.data.interactions import LIKED, RATING, Interactions
from nearwise.models.sparse import with_values

FAINTEST = 1e-4  # of a like, so that an item whose events have faded keeps its place


def reward_matrix(history: Interactions) -> sp.csr_array:
    """Of likes or ratings, from 0 to 1. Repeats are averaged, and a stored 0 is a rating."""
    ends, ones = (history.users, history.items), np.ones(len(history), np.float32)
    counts = sp.csr_array((ones, ends), history.shape)
    if history.feedback != "ratings":
        return with_values(counts, ones[: counts.nnz])
    sums = sp.csr_array((history.unit_rewards.astype(np.float32), ends), history.shape)
    return with_values(sums, sums.data / counts.data)


def faded_likes(
    events: Interactions, kind_weights: Mapping[str, float], half_life: float
) -> sp.csr_array:
    """A user's events of one item add up, to one like at most."""
    fading = 0.5 ** ((events.times.max() - events.times) / half_life)
    likes = event_weights(events, kind_weights) * fading
    sums = sp.csr_array((likes, (events.users, events.items)), events.shape)
    return with_values(sums, sums.data.clip(FAINTEST, 1))


def event_weights(history: Interactions, kind_weights: Mapping[str, float]) -> np.ndarray:
    """The likes that each row is worth: 0 for a rating, and for a kind with no weight."""
    return np.array([*(kind_weights.get(kind, 0.0) for kind in history.kind_names), 0])[
        history.kinds
    ]


def of_one_feedback(history: Interactions, kind_weights: Mapping[str, float]) -> Interactions:
    """A site's traffic may mix ratings and events. Here all rows become what `feedback` says.

    Events that add up to a like or a dislike stand in for a rating that the user did not give.
    """
    if history.feedback == "events":
        return history.ratings_as_events()
    is_rated = history.kinds == RATING
    are_likes = not is_rated.any() and [*history.kind_names] == ["like"]
    if is_rated.all() if history.feedback == "ratings" else are_likes:
        return history
    pairs = history.users * np.int64(len(history.item_ids)) + history.items
    _, first, at = np.unique(pairs, return_index=True, return_inverse=True)
    counts, likes = np.bincount(at, is_rated), np.bincount(at, event_weights(history, kind_weights))
    stands_in = np.zeros(len(history), bool)
    stands_in[first] = (counts == 0) & (np.abs(likes) >= LIKED)
    if history.feedback == "ratings":
        rewards = np.where(is_rated, history.rewards, np.take(history.reward_range, likes[at] > 0))
        kinds = np.full_like(history.kinds, RATING)
        return replace(history, rewards=rewards, kinds=kinds).take(is_rated | stands_in)
    ratings = np.bincount(at, np.nan_to_num(history.unit_rewards) * is_rated) / counts.clip(1)
    is_liked = np.where(counts > 0, ratings >= LIKED, likes >= LIKED)
    liked = replace(history, kind_names=["like"], kinds=np.zeros_like(history.kinds))
    return liked.take(first[is_liked])
