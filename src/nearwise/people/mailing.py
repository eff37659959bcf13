"""Picks for everyone in a history, a batch of people at a time, here or on a Dask cluster."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.catalog import Catalog
from nearwise.core.ids import Id
from nearwise.data.interactions import Interactions
from nearwise.people.described import describe_picks
from nearwise.people.recommender import Recommender, person_of

PEOPLE_AT_ONCE = 1_024
BATCHES_PER_THREAD = 2  # that a cluster holds at once, so that no worker waits for the next


class MailingConfig(NamedTuple):
    """What is the same for everyone."""

    settings: dict[str, Any]  # of each `Recommender`
    question: dict[str, Any]  # for `recommend_many`
    reactions: list[tuple[Id, float]]  # which come after each one's own rows


class MailedPick(NamedTuple):
    user: Id
    place: int
    item: Id
    title: str | None
    expected: float
    score: float


def picks_for_all(
    catalog: Catalog, history: Interactions, config: MailingConfig, client: Any = None
) -> Iterator[MailedPick]:
    """In the order of the users. With a Dask `client`, its workers need no file of ours."""
    if client is None:
        for batch in _batches(history):
            yield from _picks(catalog, batch, config)
        return
    shared = client.scatter([catalog, config], broadcast=True, hash=False)
    most, running = BATCHES_PER_THREAD * sum(client.nthreads().values()), deque[Any]()
    for batch in _batches(history):
        running.append(client.submit(_picks, shared[0], batch, shared[1], pure=False))
        if len(running) >= most:
            yield from running.popleft().result()
    while running:
        yield from running.popleft().result()


def _picks(catalog: Catalog, batch: Interactions, config: MailingConfig) -> list[MailedPick]:
    people = []
    for own in _batches(batch, 1):
        people.append(person := Recommender(catalog, **config.settings))
        person_of(person).add(own)
        person.update_many(config.reactions)
    found = Recommender.recommend_many(people, scores=True, **config.question)
    return [
        MailedPick(user, place, pick["item"], pick["title"], *_rounded(pick))
        for user, person, picks in zip(batch.user_ids.tolist(), people, found, strict=True)
        for place, pick in enumerate(describe_picks(person, picks, reasons=0), 1)
    ]


def _rounded(pick: dict[str, Any]) -> tuple[float, float]:
    return round(pick["mean"], 6), round(pick["score"], 6)


def _batches(history: Interactions, size: int | None = None) -> Iterator[Interactions]:
    """Of so many users. Each holds only the ids that its rows use, and keeps their order."""
    order, starts = np.argsort(history.users, kind="stable"), history.user_starts()
    size, count = size or PEOPLE_AT_ONCE, len(history.user_ids)
    for first in range(0, count, size):
        rows = history.take(order[starts[first] : starts[min(first + size, count)]])
        used, items = np.unique(rows.items, return_inverse=True)
        rows = replace(rows, user_ids=rows.user_ids[first : first + size], users=rows.users - first)
        yield replace(rows, item_ids=rows.item_ids[used], items=items)
