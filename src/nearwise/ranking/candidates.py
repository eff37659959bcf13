"""The second stage: cheap sources propose items. Each takes the user and the query."""

import numpy as np

from nearwise.core.slots import EMPTY
from nearwise.models.posterior import Variances
from nearwise.ranking import rules
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import NOTHING, Query
from nearwise.ranking.search.scan import LinearQuery, best_items
from nearwise.ranking.user_state import UserState

FEW_ALLOWED = 32  # a filter that leaves under 1 item in this many is read as a list


def from_scan(user: UserState, query: Query) -> np.ndarray:
    """Of the items without events, the exact best under the linear weights, with exploration."""
    among, allowed = query.filter.among, rules.allowed_flags(user.model, query.filter)
    is_filtered = among is None and query.filter.allowed is not None
    if is_filtered and np.count_nonzero(allowed) * FEW_ALLOWED < len(allowed):
        among = np.flatnonzero(allowed)
    search = user.model.layers, user.posterior.variances, linear_query(user, query)
    limits = barred(user, query), among, allowed
    return best_items(*search, user.summary.ease_scores, query.count, *limits)[0]


def from_history(user: UserState, query: Query) -> np.ndarray:
    """Items with events: those that were only shown and, if repeats are allowed, the others."""
    totals = user.summary.totals
    if not query.filter.repeat and totals["is_had"].all():
        return NOTHING
    items = totals["item"] if query.filter.repeat else totals["item"][~totals["is_had"]]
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
