"""Which of a person's items moved a pick's score."""

import math

import numpy as np

from nearwise.core.vectors import highest
from nearwise.models.edges import weights_towards
from nearwise.models.sequence import RECENT, SESSION
from nearwise.ranking import ranker
from nearwise.ranking.query import Exploration, Filter, Query, linear_weights
from nearwise.ranking.user_state import UserState

SPARE_SUSPECTS = 2
Effects = tuple[np.ndarray, np.ndarray]


def strongest_effects(
    user: UserState, items: np.ndarray, count: int, width: float
) -> list[Effects]:
    """For each distinct item, rows of the user's totals and how far each moved it, largest first.

    With a history, that is the score less the score without the row's events, among the rows with
    most to do with the item. `width` is that of the exploration in the score.
    """
    totals, found = user.summary.totals, []
    is_measured = user.model.has_history and (user.popularity or not user.model.is_rated)
    effects = np.array([_linear_effects(user, item) for item in items.tolist()])
    if is_measured and effects.size:
        links = np.abs(effects) + _sequence_links(user, items)
        suspects = [highest(own, count + SPARE_SUSPECTS) for own in links]
        scores, effects = _scores(user, items, width), np.zeros_like(effects)
        for row in np.unique(suspects).tolist():
            without = user.with_events(user.events[user.events["item"] != totals["item"][row]])
            is_suspect = [row in own for own in suspects]
            moves = scores - _scores(without, items, width, user)
            effects[is_suspect, row] = moves[is_suspect]
    for own in effects:
        rows = highest(np.abs(own), count)
        rows = rows[np.abs(own[rows]) > 1e-6]
        found.append((rows, own[rows]))
    return found


def _scores(
    user: UserState, items: np.ndarray, width: float, whole: UserState | None = None
) -> np.ndarray:
    """Items that the `whole` user has had can only have been picked as repeats."""
    is_had = np.isin(items, (whole or user).summary.totals["item"])
    scores = np.empty(len(items))
    for repeat in {*is_had.tolist()}:
        query = Query.of(user, len(items), Filter(repeat=repeat), Exploration(width))
        scores[is_had == repeat] = ranker.score(user, query, items[is_had == repeat])
    return scores


def _sequence_links(user: UserState, items: np.ndarray) -> np.ndarray:
    """(items, totals): roughly what the latest events add through the transitions."""
    seen, transitions = user.summary.totals["item"], user.model.transitions
    links = 1.0 * (items[:, None] == seen)
    if transitions is None or user.learned_ranker is None:
        return links
    recent, views, _ = user.sequence
    order = np.argsort(seen)
    rows = order[np.searchsorted(seen, recent, sorter=order)]
    weights = views[:, RECENT] + views[:, SESSION]
    np.add.at(links.T, rows, weights[:, None] * transitions.closeness(recent, items))
    return links


def _linear_effects(user: UserState, item: int) -> np.ndarray:
    """Each total's part in the linear score, beyond its part in the average item's."""
    model, summary, weights = user.model, user.summary, linear_weights(user)
    seen, direction = summary.totals["item"], model.prior.factors[item] - model.index.centre
    effects = weights.reward * user.posterior.effects(direction, summary.totals)
    if weights.affinity and summary.embedding_length:
        alike = model.implicit.embeddings[seen] @ model.implicit.embeddings[item]
        effects += weights.affinity / summary.embedding_length * summary.totals["liking"] * alike
    if weights.ease:
        towards = weights_towards(item, np.ascontiguousarray(seen), tuple(model.implicit.edges))
        parts = summary.history_weights * towards
        total = float(parts.sum())
        effects += weights.ease * (math.asinh(total) / total if total else 1) * parts
    return effects
