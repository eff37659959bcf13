"""Picks for one user: user state → candidates → features → ranker → rules."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearwise.ranking import candidates, diversity, ranker, rules
from nearwise.ranking.query import Exploration, Filter, Query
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
    if count <= 1 or not diverse:
        return _ranked(user, query, search)
    for size in diversity.pool_sizes(count, user.model.has_history):
        items, scores = _ranked(user, query._replace(count=size), search)
        rows, is_enough = rules.diversified(user, query, items, scores)
        if is_enough or len(items) < size:
            break
        search = candidates.from_scan
    return Ranked(items[rows], scores[rows])


def pool(user: UserState, query: Query, search: Source = candidates.from_scan) -> np.ndarray:
    """What all the sources propose, each item once."""
    sources = search, candidates.from_transitions, candidates.from_history
    items = np.concatenate([source(user, query) for source in sources])
    return np.unique(items) if query.is_wide else items


def _ranked(user: UserState, query: Query, search: Source) -> Ranked:
    items = pool(user, query, search)
    scores = ranker.score(user, query, items)
    order = np.lexsort((items, -scores))[: query.count]
    return Ranked(items[order], scores[order])
