"""Picks for many users of one catalogue."""

from collections.abc import Sequence

import numpy as np

from nearwise.core.compiling import in_threads, slices
from nearwise.ranking import candidates, diversity, pipeline, rules
from nearwise.ranking.pipeline import Ranked, Source
from nearwise.ranking.query import Exploration, Filter, Query
from nearwise.ranking.search.batch import BatchQuery, best_for_each
from nearwise.ranking.user_state import UserState

USERS_AT_ONCE = 64
Calls = Sequence[tuple[UserState, Exploration]]


def recommend_many(calls: Calls, count: int, filter: Filter, diverse: bool) -> list[Ranked]:
    """What the pipeline gives each distinct user, on every core."""
    size = diversity.pool_sizes(count, has_history=False)[0] if diverse and count > 1 else count
    searches = _searched_together(calls, size, filter) or [candidates.from_scan] * len(calls)

    def finish(some: slice) -> list[Ranked]:
        return [
            pipeline.recommend(user, count, filter, exploration, diverse, search)
            for (user, exploration), search in zip(calls[some], searches[some], strict=True)
        ]

    return [
        found for part in in_threads(finish, slices(len(calls), USERS_AT_ONCE)) for found in part
    ]


def _searched_together(calls: Calls, count: int, filter: Filter) -> list[Source] | None:
    """Where rewards alone decide, a matrix product finds all but the neighbours of each history."""
    model = calls[0][0].model
    is_ruled = filter.caps or filter.boosts is not None
    if model.has_history or is_ruled or any(user.popularity != 1 for user, _ in calls):
        return None
    items = np.arange(len(model)) if filter.among is None else filter.among
    items, queries = rules.admitted(model, filter._replace(among=None), items), []
    for user, exploration in calls:
        query = Query.of(user, count, filter, exploration)
        linear, gains = candidates.linear_query(user, query), user.posterior.variances.gains
        barred = np.union1d(user.summary.totals["item"], _neighbours(user))
        queries.append(BatchQuery(linear.theta / linear.level, query.width, gains, barred))
    if not len(items) or not count:
        return None
    return [*map(_joining_neighbours, best_for_each(model.layers[0], queries, count, items))]


def _joining_neighbours(found: np.ndarray) -> Source:
    def search(user: UserState, query: Query) -> np.ndarray:
        among = rules.admitted(user.model, query.filter, np.union1d(found, _neighbours(user)))
        return candidates.from_scan(user, query._replace(filter=Filter(among)))

    return search


def _neighbours(user: UserState) -> np.ndarray:
    slots = user.summary.ease_scores[0]
    return slots[slots >= 0]
