"""The second stage: cheap sources propose items. Each takes the user and the query."""

from typing import NamedTuple

import numpy as np

from nearwise.core.slots import EMPTY
from nearwise.models.posterior import Variances
from nearwise.models.transitions import strongest_reached, walk
from nearwise.ranking import rules
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import NOTHING, Query
from nearwise.ranking.search.scan import LinearQuery, best_items
from nearwise.ranking.user_state import UserState

FEW_ALLOWED = 32  # a filter that leaves under 1 item in this many is read as a list


class CandidateConfig(NamedTuple):
    """How many items each source proposes to a network, if the call asks for fewer."""

    scanned: int = 50
    linked: int = 110
    two_steps: int = 60
    stepping_stones: int = 24  # the linked items from which that second step is taken
    repeated: int = 100


CONFIG = CandidateConfig()


def from_scan(user: UserState, query: Query) -> np.ndarray:
    """Of the items without events, the exact best under the linear weights, with exploration."""
    among, allowed = query.filter.among, rules.allowed_flags(user.model, query.filter)
    is_filtered = among is None and query.filter.allowed is not None
    if is_filtered and np.count_nonzero(allowed) * FEW_ALLOWED < len(allowed):
        among = np.flatnonzero(allowed)
    count = query.count if not query.is_wide else max(query.count, CONFIG.scanned)
    layers, linear = rules.boosted_scan(user.model.layers, linear_query(user, query), query.filter)
    search = layers, user.posterior.variances, linear
    return best_items(
        *search, user.summary.ease_scores, count, barred(user, query), among, allowed
    )[0]


def from_transitions(user: UserState, query: Query) -> np.ndarray:
    """For a network: items without events that follow or go with the latest ones."""
    if not query.is_wide or user.model.transitions is None:
        return NOTHING
    allowed = rules.allowed_flags(user.model, query.filter)
    if (among := query.filter.among) is not None:
        listed = np.zeros(len(user.model), bool)
        listed[among] = allowed[among] if len(allowed) else True
        allowed = listed
    excluded, lookup = np.sort(query.filter.excluded), user.summary.lookup
    count = max(query.count, CONFIG.linked)
    items, weights = strongest_reached(user.reached, lookup, (excluded, allowed), count)
    seeds = np.argsort(-weights, kind="stable")[: CONFIG.stepping_stones]
    further = walk(items[seeds], weights[seeds], user.model.transitions.edges)
    limits = np.sort(np.concatenate([excluded, items])), allowed
    return np.concatenate([items, strongest_reached(further, lookup, limits, CONFIG.two_steps)[0]])


def from_history(user: UserState, query: Query) -> np.ndarray:
    """Items with events: those that were only shown and, if repeats are allowed, the others."""
    totals = user.summary.totals
    if not query.filter.repeat:
        if totals["is_had"].all():
            return NOTHING
        return rules.admitted(user.model, query.filter, totals["item"][~totals["is_had"]])
    items, count = totals["item"], max(query.count, CONFIG.repeated)
    if query.is_wide and len(items) > count:
        strengths = totals["events"] + totals["rewards"]
        items = items[np.lexsort((items, -totals["latest"], -strengths))]
        latest = user.sequence[0][: count // 4]
        items = np.concatenate([latest, items[~np.isin(items, latest)]])
        return rules.admitted(user.model, query.filter, items)[: count + len(latest)]
    return rules.admitted(user.model, query.filter, items)


def linear_query(user: UserState, query: Query) -> LinearQuery:
    weights, theta = query.weights, user.posterior.mean
    return LinearQuery(
        level=weights.reward + query.prior_weight,
        theta=weights.reward * (theta if query.draw is None else theta + query.draw),
        width=weights.reward * query.width,
        popularity=weights.popularity,
        embedding=user.summary.embedding * np.float32(weights.affinity),
        ease=weights.ease,
    )


def barred(user: UserState, query: Query) -> np.ndarray:
    """What a search must pass over, ascending."""
    seen, excluded = user.summary.totals["item"], query.filter.excluded
    return np.sort(np.concatenate([seen, excluded]) if len(excluded) else seen)


def compile_scan(model: ModelParameters) -> None:
    """Search once with the types that a person would, without the kernels that a person needs."""
    rank, no_ease = model.prior.factors.shape[1], (np.full(2, EMPTY, "i4"), np.zeros(2, "f4"))
    query = LinearQuery(0, np.zeros(rank), 0, 0, np.empty(0, np.float32), 0)
    best_items(model.layers, Variances(len(model), rank), query, no_ease, 1, NOTHING, NOTHING)
