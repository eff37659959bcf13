"""Picks for many people of one catalogue."""

import numpy as np

from nearwise.core.compiling import in_threads, slices
from nearwise.people.person import Person
from nearwise.ranking import diversity as variety
from nearwise.ranking.query import Filter
from nearwise.ranking.search.batch import best_for_each


def best_for_all(people: list[Person], count: int, offer: Filter, diverse: bool) -> list[list[int]]:
    """By matrix products where rewards alone decide, and otherwise one by one on every core."""
    model, distinct = people[0].catalog.model, [*dict.fromkeys(people)]
    queries = (
        [] if model.has_history else [one.state.query(offer, one.exploration()) for one in distinct]
    )
    pools: list = [None] * len(distinct)
    items = np.arange(len(model.prior.mean)) if offer.among is None else offer.among
    for allowed in offer.allowed, model.index.allowed:
        items = items[allowed[items]] if allowed is not None and len(allowed) else items
    if queries and all(queries) and len(items):
        size = variety.pool_sizes(count, diverse)[0]
        pools = best_for_each(
            model.prior, model.index.factor_index, [*filter(None, queries)], size, items
        )

    def finish(some: slice) -> list[list[int]]:
        return [
            one.state.best(count, offer, one.exploration(), diverse, pool)
            for one, pool in zip(distinct[some], pools[some], strict=True)
        ]

    picks = [found for part in in_threads(finish, slices(len(distinct), 64)) for found in part]
    return [*map(dict(zip(distinct, picks, strict=True)).__getitem__, people)]
