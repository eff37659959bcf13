"""Defining a page, serving it and taking its clicks, for the routes and the demo alike."""

import asyncio
import secrets
from collections.abc import Sequence
from functools import partial
from typing import Any

from nearwise.core.errors import InputError
from nearwise.service.database.schema import SECOND, now
from nearwise.service.pages import control, log_store, page_store, unclicked
from nearwise.service.pages.bodies import MOST_ITEMS_WITH_CONTEXT, PageDefinition, Visit
from nearwise.service.pages.definitions import Definition, retired_on, title_on, uses_catalog
from nearwise.service.pages.drawing import Drawn, draw, is_plain
from nearwise.service.pages.fitted import FittedPage
from nearwise.service.people.picks import with_person
from nearwise.service.refusals import NotFound
from nearwise.service.state import Service

ANYONE = Visit()
FEW_ITEMS = 200  # a pool drawn among more is worth a thread


async def define(service: Service, name: str, given: PageDefinition) -> Definition:
    definition = await service.database.write(page_store.define, name, given)
    service.pages.forget(name)
    return definition


async def serve(service: Service, name: str, visit: Visit = ANYONE) -> dict[str, Any]:
    person = None if visit.person is None else str(visit.person)
    while True:
        fitted, is_held, drawn = await _drawn(service, name, visit, person)
        page, at, nonce = fitted.page, now(), secrets.randbits(60)
        row = {
            "page": page.id,
            "at": at,
            "nonce": nonce,
            "shown": [drawn.items, drawn.propensities],
            "clicks": 0,
            "closes": at + int(page.definition["wait"] * SECOND),
            "person": person,
            "context": visit.context or None,
            "expected": drawn.expected,
            "trial": None if is_held is None else page.trial,
            "held": is_held,
        }
        if await service.database.write_in_batch(log_store.add_served, row):
            break
        service.pages.forget(name)  # another process deleted it, and may have made it anew
    filled = [slot for slot, item in enumerate(drawn.items) if item is not None]
    items: list[Any] = [drawn.items[slot] for slot in filled]
    return {
        "id": log_store.served_id(at, nonce),
        "slots": [page.definition["slots"][slot] for slot in filled],
        "items": items,
        "titles": [title_on(page.definition, service.loaded, item) for item in items],
        "propensities": [drawn.propensities[slot] for slot in filled],
    } | ({} if is_held is None else {"group": control.GROUPS[is_held]})


async def report(service: Service, name: str, served: str, slots: list[Any]) -> None:
    page = await service.database.look_up(page_store.find, name)
    bits = {str(label): 1 << at for at, label in enumerate(page.definition["slots"])}
    clicked = set(map(str, slots))
    for unknown in clicked - bits.keys():
        raise InputError(f"unknown slot {unknown!r}; the slots are {page.definition['slots']}")
    if len(served) != 30 or served.strip("0123456789abcdef"):
        raise NotFound(f"{served!r} is not the id of a served page")
    key = page.id, int(served[:15], 16), int(served[15:], 16)
    pressed = sum(bits[slot] for slot in clicked)
    clicks = log_store.ClickReport(*key, pressed, uses_catalog(page.definition))
    await service.database.write_in_batch(log_store.add_clicks, clicks)


async def _drawn(
    service: Service, name: str, visit: Visit, person: str | None
) -> tuple[FittedPage, bool | None, Drawn]:
    is_simple = person is None and is_plain(visit)
    fitted = await service.pages.fitted(name, may_lag=is_simple)
    earlier: Sequence[Any] = ()
    if person is not None and fitted.catalog is not None:
        page = fitted.page
        query = unclicked.VisitQuery(person, page.id, now() - int(page.definition["wait"] * SECOND))
        earlier = await service.database.look_up_in_batch(unclicked.recent_visits, query)
    while fitted.loaded is not service.loaded:
        definition = fitted.page.definition
        may_stand_in = is_simple and "control" not in definition
        if may_stand_in and (pool := fitted.pool_without(retired_on(definition, service.loaded))):
            return fitted, None, Drawn(*pool.serve())
        fitted = await service.pages.fitted(name)

    definition = fitted.page.definition
    is_held = control.is_held_back(fitted.page, person) if "control" in definition else None
    if is_simple and is_held is None and fitted.pool is not None:
        return fitted, None, Drawn(*fitted.pool.serve())
    if visit.context and len(definition["items"] or ()) > MOST_ITEMS_WITH_CONTEXT:
        raise InputError(f"context needs a list of at most {MOST_ITEMS_WITH_CONTEXT:,} items")
    work = partial(draw, fitted, visit, is_held, earlier=earlier)
    if person is not None and fitted.catalog is not None:
        is_slow = len(visit.among or ()) + len(visit.exclude or ()) > FEW_ITEMS
        return fitted, is_held, await with_person(service, person, work, is_slow=is_slow)
    if is_plain(visit) or (fitted.is_listed and len(definition["items"]) <= FEW_ITEMS):
        return fitted, is_held, work()
    return fitted, is_held, await asyncio.to_thread(work)
