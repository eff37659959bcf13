"""A question about picks, answered as JSON."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from pydantic_core import to_json

from nearwise.catalog.catalog import Catalog, ids_of
from nearwise.catalog.conditions import parse_where
from nearwise.people.described import describe_picks
from nearwise.people.person import Person
from nearwise.people.recommender import Recommender, moment_of, person_of
from nearwise.service.people.bodies import PickQuery, PickRequest
from nearwise.service.people.cache import CachedPerson
from nearwise.service.state import Service

Result = TypeVar("Result")
Question = PickQuery | PickRequest
FEW_EXPLAINED = 20  # picks with reasons; more are worth a thread
PAUSE = 0.002  # seconds after each of those, in which the event loop has the GIL to itself


async def with_person(
    service: Service, name: str, work: Callable[[Any], Result], *, is_slow: bool = False
) -> Result:
    """work(the person's up-to-date Recommender), or work(None) while there is no catalogue.

    The recommender is on `service.loaded` as it is at the call, and `work` must not teach it. It
    runs in a thread if the person is large or it `is_slow`.
    """
    loaded = service.loaded
    if loaded.catalog is None:
        return work(None)
    return await loaded.people.run(
        service.database, name, lambda entry: work(entry.recommender), is_slow
    )


async def picks_for(service: Service, person: str, wanted: Question) -> bytes:
    loaded = await service.knowing([*(wanted.among or ()), *(wanted.exclude or ())])
    if (catalog := loaded.catalog) is None:
        return to_json({"picks": []})

    def answer(entry: CachedPerson) -> bytes:
        """People look more often than they react, so the last plain answer is kept."""
        if wanted.among is not None or wanted.exclude or wanted.where:
            return _answer(catalog, entry.recommender, wanted)
        if vars(wanted) != entry.asked:
            entry.answer, entry.asked = _answer(catalog, entry.recommender, wanted), vars(wanted)
        return entry.answer

    return await loaded.people.run(service.database, person, answer, _is_slow(wanted))


def _is_slow(wanted: Question) -> bool:
    return wanted.reasons > 0 and wanted.count > FEW_EXPLAINED


def _answer(catalog: Catalog, recommender: Recommender, wanted: Question) -> bytes:
    person = person_of(recommender)
    with person.asking(moment_of(wanted.now), wanted.popularity):
        items = recommender.recommend(
            wanted.count,
            among=_known(catalog, wanted.among, "among"),
            exclude=_known(catalog, wanted.exclude, "exclude"),
            repeat=wanted.repeat,
            diverse=wanted.diverse,
            where=parse_where(wanted.where) if isinstance(wanted.where, list) else wanted.where,
        )
        if _is_slow(wanted):
            picks = []
            for item in items:
                picks += describe_picks(recommender, [item], wanted.reasons)
                time.sleep(PAUSE)
        else:
            picks = describe_picks(recommender, items, wanted.reasons)
        if wanted.reasons:
            _say_what_was_done(person, [why for pick in picks for why in pick["reasons"]])
    return to_json({"picks": picks})


def _known(catalog: Catalog, items: list[Any] | None, name: str) -> list[Any] | None:
    """In the catalogue's own type. An id that it lacks is refused."""
    if items:
        ids = ids_of(catalog)
        items = [*map(ids.resolve, items)]
        ids.positions(items, name)
    return items


def _say_what_was_done(person: Person, reasons: list[dict[str, Any]]) -> None:
    positions = person.catalog.items.ids.positions([why["item"] for why in reasons], "items")
    kinds = person.main_kinds(np.unique(positions))
    low, high = person.catalog.reward_range
    neutral = low + (high - low) * person.catalog.model.feedback.neutral
    for why, position in zip(reasons, positions.tolist(), strict=True):
        why["event"], why["liked"] = kinds.get(position), why["reward"] >= neutral
