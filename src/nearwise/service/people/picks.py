"""A question about picks, answered as JSON."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from pydantic_core import to_json

from nearwise.catalog.catalog import Catalog, ids_of
from nearwise.people.described import describe_picks, describe_reranked
from nearwise.people.person import Person
from nearwise.people.recommender import Recommender, moment_of, person_of
from nearwise.service.database.schema import SECOND, now
from nearwise.service.loaded import Loaded
from nearwise.service.pages.control import GROUPS
from nearwise.service.people.bodies import PickQuery, PickRequest, RerankRequest
from nearwise.service.people.cache import CachedPerson
from nearwise.service.people.interaction_store import Interaction
from nearwise.service.people.records import records_of
from nearwise.service.state import Service

Result = TypeVar("Result")
Question = PickQuery | PickRequest
STRANGER = ""  # nobody can have this name, so it has no history
FEW_ITEMS = 200  # to rerank or sent along; more are worth a thread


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
    is_held = None if person == STRANGER else await service.picks_control.is_held_back(person)
    if is_held is None:
        return await _picks_for(service, person, wanted)
    answer = await _picks_for(service, STRANGER if is_held else person, wanted)
    return answer[:-1] + f',"group":"{GROUPS[is_held]}"}}'.encode()


async def _picks_for(service: Service, person: str, wanted: Question) -> bytes:
    loaded, sent = await _prepared(service, wanted, *(wanted.among or ()), *(wanted.exclude or ()))
    if (catalog := loaded.catalog) is None:
        return to_json({"picks": []})

    def answer(entry: CachedPerson) -> bytes:
        """People look more often than they react, so the last plain answer is kept."""
        if wanted.among is not None or wanted.exclude or wanted.has_rules or wanted.basket or sent:
            return _answer(catalog, _recommender(loaded, entry, wanted, sent), wanted)
        if vars(wanted) != entry.asked:
            entry.answer, entry.asked = _answer(catalog, entry.recommender, wanted), vars(wanted)
        return entry.answer

    is_slow = wanted.reasons > 0 or len(sent) + len(wanted.basket or ()) > FEW_ITEMS
    return await loaded.people.run(service.database, person, answer, is_slow)


async def reranked_for(service: Service, person: str, wanted: RerankRequest) -> bytes:
    loaded, sent = await _prepared(service, wanted, *wanted.items)
    if loaded.catalog is None:
        unranked = [{"item": item, "title": None, "score": None} for item in wanted.items]
        return to_json({"items": unranked})

    def answer(entry: CachedPerson) -> bytes:
        recommender = _recommender(loaded, entry, wanted, sent)
        rules: dict[str, Any] = {"boost": wanted.boost, "at_most": wanted.at_most}
        ranked = recommender.rerank(wanted.items, now=wanted.now, scores=True, **rules)
        return to_json({"items": describe_reranked(recommender, ranked)})

    is_slow = len(wanted.items) + len(sent) + len(wanted.basket or ()) > FEW_ITEMS
    return await loaded.people.run(service.database, person, answer, is_slow)


async def _prepared(
    service: Service, wanted: Question | RerankRequest, *items: Any
) -> tuple[Loaded, list[Interaction]]:
    """What is served, with all items that the request names, and the records that it brings."""
    sent: list[Any] = []
    if not isinstance(wanted, PickQuery):
        sent = [*(wanted.reactions or ()), *(wanted.events or ())]
    loaded = await service.knowing([*items, *(wanted.basket or ()), *(one.item for one in sent)])
    return loaded, await records_of(loaded.catalog, STRANGER, sent)


def _recommender(
    loaded: Loaded, entry: CachedPerson, wanted: Question | RerankRequest, sent: list[Interaction]
) -> Recommender:
    """The person or, if the request brings anything, a copy who has also done that."""
    if not sent and not wanted.basket:
        return entry.recommender
    present = moment_of(wanted.now)
    at = now() if present is None else round(present * SECOND)
    twin = loaded.people.with_records(entry, sent, at)
    ids = person_of(twin).catalog.items.ids
    return twin.with_events([*map(ids.resolve, wanted.basket)]) if wanted.basket else twin


def _answer(catalog: Catalog, recommender: Recommender, wanted: Question) -> bytes:
    person = person_of(recommender)
    with person.asking(moment_of(wanted.now), wanted.popularity):
        found = recommender.recommend(
            wanted.count,
            among=_known(catalog, wanted.among, "among"),
            exclude=_known(catalog, wanted.exclude, "exclude"),
            repeat=wanted.repeat,
            diverse=wanted.diverse,
            now=wanted.now,
            scores=True,
            **wanted.rule_keywords(catalog),
        )
        picks = describe_picks(recommender, found, wanted.reasons)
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
