"""Picks for many people of one catalogue."""

import numpy as np

from nearwise.core.compiling import in_threads, slices
from nearwise.people.person import Person
from nearwise.ranking import diversity as variety
from nearwise.ranking.query import Offer
from nearwise.ranking.search.batch import best_for_each


def best_for_all(people: list[Person], count: int, offer: Offer, diverse: bool) -> list[list[int]]:
    """By matrix products where rewards alone decide, and otherwise one by one on every core."""
    known, distinct = people[0].catalog.known, [*dict.fromkeys(people)]
    queries = (
        [] if known.has_history else [one.model.query(offer, one.exploration()) for one in distinct]
    )
    pools: list = [None] * len(distinct)
    items = np.arange(len(known.prior.mean)) if offer.among is None else offer.among
    for allowed in offer.allowed, known.index.allowed:
        items = items[allowed[items]] if allowed is not None and len(allowed) else items
    if queries and all(queries) and len(items):
        size = variety.pool_sizes(count, diverse)[0]
        pools = best_for_each(
            known.prior, known.index.screen, [*filter(None, queries)], size, items
        )

    def finish(some: slice) -> list[list[int]]:
        return [
            one.model.best(count, offer, one.exploration(), diverse, pool)
            for one, pool in zip(distinct[some], pools[some], strict=True)
        ]

    picks = [found for part in in_threads(finish, slices(len(distinct), 64)) for found in part]
    return [*map(dict(zip(distinct, picks, strict=True)).__getitem__, people)]
