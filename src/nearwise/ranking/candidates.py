"""The second stage: cheap sources propose items. Each takes the user and the query."""

from typing import NamedTuple

import numpy as np

from nearwise.core.slots import EMPTY
from nearwise.models.posterior import prior_variances
from nearwise.models.sequence import LONGEST
from nearwise.models.transitions import linked_items
from nearwise.ranking import rules
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import NOTHING, Query
from nearwise.ranking.search.scan import LinearQuery, best_items
from nearwise.ranking.user_state import UserState

FEW_ALLOWED = 32  # a filter that leaves under 1 item in this many is read as a list
NO_EASE_SCORES = np.full(2, EMPTY, np.int32), np.zeros(2, np.float32)
SLIGHT_WIDTH = 1.0  # posterior deviations


class CandidateConfig(NamedTuple):
    """How many items each source proposes to a network, if the call asks for fewer."""

    scanned: int = 50
    linked: int = 110
    two_steps: int = 60
    repeated: int = 100
    listed: int = 300  # a filter that leaves no more than this many has them all ranked


CONFIG = CandidateConfig()


def from_scan(user: UserState, query: Query) -> np.ndarray:
    """Of the items without events, the best under the linear weights, with exploration."""
    among, allowed = query.filter.among, rules.allowed_flags(user.model, query.filter)
    if among is None and query.filter.allowed is not None:
        is_few = np.count_nonzero(allowed) <= max(len(allowed) // FEW_ALLOWED, CONFIG.listed)
        among = np.flatnonzero(allowed) if is_few else None
    count = query.count
    if query.is_wide:
        is_short = among is not None and len(among) <= CONFIG.listed
        count = max(count, CONFIG.listed if is_short else CONFIG.scanned)
    linear, ease_scores = linear_query(user, query), user.summary.ease_scores
    is_exploring = query.draw is not None or query.width > SLIGHT_WIDTH
    if query.is_wide and not is_exploring:
        # These add little to a wide pool, and would double the scan's time. The transitions find
        # a short sequence's neighbours, and on likes the embeddings say what the posterior would.
        theta = linear.theta if user.model.is_rated else np.zeros_like(linear.theta)
        linear = linear._replace(theta=theta, width=0.0)
        if user.learned_ranker is user.model.ordered and len(user.summary.totals) <= LONGEST:
            ease_scores = NO_EASE_SCORES
    layers, linear = rules.boosted_scan(user.model.layers, linear, query.filter)
    shape = user.model.prior.factors.shape
    search = layers, user.posterior.variances if linear.width else prior_variances(*shape), linear
    return best_items(*search, ease_scores, count, query.barred, among, allowed)[0]


def from_transitions(user: UserState, query: Query) -> np.ndarray:
    """For a network: items without events that follow or go with the latest ones."""
    if not query.is_wide or user.model.transitions is None:
        return NOTHING
    allowed = rules.allowed_flags(user.model, query.filter)
    if (among := query.filter.among) is not None:
        listed = np.zeros(len(user.model), bool)
        listed[among] = allowed[among] if len(allowed) else True
        allowed = listed
    counts = max(query.count, CONFIG.linked), CONFIG.two_steps
    return linked_items(user.reached, query.barred, allowed, counts)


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


def compile_scan(model: ModelParameters) -> None:
    """Search once with the types that a person would, without the kernels that a person needs."""
    rank = model.prior.factors.shape[1]
    query = LinearQuery(0, np.zeros(rank), 0, 0, np.empty(0, np.float32), 0)
    variances = prior_variances(len(model), rank)
    best_items(model.layers, variances, query, NO_EASE_SCORES, 1, NOTHING, NOTHING)
