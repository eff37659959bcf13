"""Picks for one user: user state → candidates → features → ranker → rules."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearwise.core.ids import distinct
from nearwise.ranking import candidates, diversity, ranker, rules
from nearwise.ranking.query import NOTHING, Exploration, Filter, Query
from nearwise.ranking.user_state import UserState

Source = Callable[[UserState, Query], np.ndarray]


class Ranked(NamedTuple):
    """Best first."""

    items: np.ndarray
    scores: np.ndarray


def rank(user: UserState, count: int, filter: Filter, exploration: Exploration) -> Ranked:
    """The best items by score alone."""
    return _ranked(user, Query.of(user, count, filter, exploration), candidates.from_scan)


def recommend(
    user: UserState,
    count: int,
    filter: Filter,
    exploration: Exploration,
    diverse: bool,
    search: Source = candidates.from_scan,
) -> Ranked:
    """The best items under the rules. A batch has searched already, and passes its own `search`."""
    query = Query.of(user, count, filter, exploration)
    if count <= 1:
        return _ranked(user, query, search)
    if not filter.caps:
        return _varied(user, query, search) if diverse else _ranked(user, query, search)

    def best(size: int, remaining: Filter) -> Ranked:
        further = query._replace(count=size, filter=remaining)
        return _varied(user, further, search) if diverse else _ranked(user, further, search)

    return Ranked(*rules.capped(best, query.count, filter))


def pool(user: UserState, query: Query, search: Source = candidates.from_scan) -> np.ndarray:
    """What all the sources propose, each item once."""
    sources = search, candidates.from_transitions, candidates.from_history, _from_boosts
    items = np.concatenate([source(user, query) for source in sources])
    return distinct(items) if query.is_wide else items  # only wide sources overlap


def scored(user: UserState, query: Query, items: np.ndarray) -> np.ndarray:
    if query.filter.boosts is not None or query.filter.caps:  # then any of them may be picked
        query = query._replace(count=len(items))
    return rules.boosted(query.filter, items, ranker.score(user, query, items))


def _from_boosts(user: UserState, query: Query) -> np.ndarray:
    """The scan sees every boost but those of the person's own items, of which few are proposed."""
    if (boosts := query.filter.boosts) is None or not (query.is_wide and query.filter.repeat):
        return NOTHING
    own = rules.admitted(user.model, query.filter, user.summary.totals["item"])
    return own[np.argsort(-boosts[own], kind="stable")[: candidates.CONFIG.repeated]]


def _varied(user: UserState, query: Query, search: Source) -> Ranked:
    sizes = diversity.pool_sizes(query.count, user.model.has_history)
    if query.filter.caps and sizes[0] > query.count:
        sizes.insert(0, query.count)  # which has its spare items already
    for size in sizes:
        items, scores = _ranked(user, query._replace(count=size), search)
        rows, is_enough = rules.diversified(user, query, items, scores)
        if is_enough or len(items) < size:
            break
        search = candidates.from_scan
    return Ranked(items[rows], scores[rows])


def _ranked(user: UserState, query: Query, search: Source) -> Ranked:
    items = pool(user, query, search)
    scores = scored(user, query, items)
    order = np.lexsort((items, -scores))
    if query.filter.caps and query.is_wide:  # the rest of the pool often saves a further search
        order = order[rules.surplus_last(query.filter, items[order], query.count)]
    return Ranked(items[order[: query.count]], scores[order[: query.count]])
