"""Scores and chances of a few given items, with the terms that their own events give them."""

from typing import Any

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.core.slots import slot_of
from nearwise.core.vectors import dot, place_in
from nearwise.models.feedback import ITEM_TOTAL
from nearwise.models.implicit import EASE_SCALE

SIGNALS = 6


def tallies_of(items: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """A row for each item, empty where there are no events."""
    order = np.argsort(items)
    return _tallies_of(items[order], order, totals)


@kernel
def _tallies_of(ascending: np.ndarray, order: np.ndarray, totals: np.ndarray) -> np.ndarray:
    found = np.zeros(len(order), ITEM_TOTAL)
    for at, item in enumerate(ascending):
        found[order[at]].item, found[order[at]].overlooked = item, 1.0
    for row in range(len(totals)):
        at = place_in(ascending, totals[row].item)
        while at < len(order) and ascending[at] == totals[row].item:
            found[order[at]] = totals[row]
            at += 1
    return found


@kernel
def signals_of(
    rows: np.ndarray,
    prior: Any,
    implicit: Any,
    theta: np.ndarray,
    user_embedding: np.ndarray,
    ease_scores: Any,
) -> np.ndarray:
    """What each of the `Weights` multiplies, for each `TALLY`.

    A miss leaves only the chance that it was overlooked, of all that spoke for the item.
    """
    (means, factors, own_variances), (log_popularities, embeddings), (slots, counts) = (
        prior,
        implicit,
        ease_scores,
    )
    signals = np.zeros((len(rows), SIGNALS))
    for at in range(len(rows)):
        row, item, own = rows[at], rows[at].item, signals[at]
        shared = means[item] + dot(factors[item], theta)
        own[3] = np.arcsinh(counts[slot_of(slots, item)])
        if len(log_popularities):
            own[1], own[2] = log_popularities[item], dot(embeddings[item], user_embedding)
        if row.is_had:
            own[0] = shared + own_variances[item] * row.precision * (row.value - shared)
            strength = row.liking if row.reactions else row.event_weight
            own[4] = np.sign(strength - row.disliking)
            own[5] = np.arcsinh(4 * max(strength, 0.0)) - 4 * row.disliking
        else:
            own[0] = min(shared, shared * row.overlooked)
            own[1] += np.log(max(row.overlooked, 1e-3))
            own[3] = min(own[3], own[3] * row.overlooked)
    return signals


@kernel
def like_chances(rows: np.ndarray, signals: np.ndarray, prior: Any) -> np.ndarray:
    """The expected reward, with votes closing some of the gap to 1 that the spectrum leaves."""
    (means, _, own_variances), chances = prior, np.empty(len(rows))
    for at in range(len(rows)):
        row, mean = rows[at], signals[at, 0]
        left = min(max(1 - mean, 0.0), 1.0) * (
            1 - own_variances[row.item] * row.precision * row.is_had
        )
        chances[at] = mean + left * signals[at, 3] * np.sqrt(means[row.item]) / EASE_SCALE
    return chances
