"""Defining a page, serving it and taking its clicks, for the routes and the demo alike."""

import asyncio
import json
import secrets
from collections.abc import Sequence
from functools import partial
from typing import Any

from nearwise.core.errors import InputError
from nearwise.service.database.schema import SECOND, now
from nearwise.service.pages import control, unclicked
from nearwise.service.pages.bodies import MOST_ITEMS_WITH_CONTEXT, PageDefinition, Visit
from nearwise.service.pages.definitions import Definition, retired_on, title_on, uses_catalog
from nearwise.service.pages.drawing import Drawn, draw, is_plain
from nearwise.service.pages.live import Fitted
from nearwise.service.pages.rules import PageRules
from nearwise.service.pages.storage import log_store, page_store
from nearwise.service.pages.variants import FittedVariants
from nearwise.service.people.picks import with_person
from nearwise.service.refusals import NotFound
from nearwise.service.state import Service

ANYONE = Visit()
FEW_ITEMS = 200  # a pool drawn among more is worth a thread


async def define(service: Service, name: str, given: PageDefinition) -> Definition:
    if given.rules is not None and given.rules.has_rules:
        await service.catch_up_items()  # another process may just have added the column
        proposed = {"items": given.items, "in_catalog": given.in_catalog}
        await asyncio.to_thread(PageRules.of, proposed, service.loaded, given.rules.checked_rules())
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
            "shown": [drawn.items, drawn.propensities, *([drawn.pinned] if drawn.pinned else [])],
            "clicks": 0,
            "due": at,
            "person": person,
            "context": visit.context or None,
            "expected": drawn.expected,
            "trial": None if is_held is None else page.trial,
            "held": is_held,
        }
        if person is not None and "parts" in page.definition:
            oldest = at - int(service.settings.retention_days * 86_400 * SECOND / 2)
            request = row, page.definition["parts"], oldest
            if row := await service.database.write_in_batch(log_store.add_assigned, request):
                at, nonce, drawn = row["at"], row["nonce"], Drawn(*row["shown"])
                break
        elif await service.database.write_in_batch(log_store.add_served, row):
            break
        service.pages.forget(name)  # another process deleted it, and may have made it anew
    filled = [slot for slot, item in enumerate(drawn.items) if item is not None]
    items: list[Any] = [drawn.items[slot] for slot in filled]
    variant = {}
    if parts := page.definition.get("parts"):
        chosen = json.loads(items[0])
        variant["variant"] = {part: chosen[part] for part in parts}
    return (
        variant
        | {
            "id": log_store.served_id(at, nonce),
            "slots": [page.definition["slots"][slot] for slot in filled],
            "items": items,
            "titles": [title_on(page.definition, service.loaded, item) for item in items],
            "propensities": [drawn.propensities[slot] for slot in filled],
        }
        | ({} if is_held is None else {"group": control.GROUPS[is_held]})
    )


async def report(
    service: Service,
    name: str,
    served: str,
    slots: list[Any] | None,
    values: Sequence[float | None] | None = None,
    key: str | None = None,
) -> None:
    """Clicks or conversions in `slots`, or in the only one. A refund is no click."""
    page = await service.database.look_up(page_store.find, name)
    labels = page.definition["slots"]
    if slots is None:
        if len(labels) > 1:
            raise InputError(f"name the slot that it came from; the slots are {labels}")
        slots = [*labels]
    if values is not None and len(values) != len(slots):
        raise InputError(f"{len(slots)} slots need {len(slots)} values, not {len(values)}")
    places = {str(label): at for at, label in enumerate(labels)}
    for unknown in set(map(str, slots)) - places.keys():
        raise InputError(f"unknown slot {unknown!r}; the slots are {labels}")
    if len(served) != 30 or served.strip("0123456789abcdef"):
        raise NotFound(f"{served!r} is not the id of a served page")
    outcomes = [(places[str(slot)], (values and values[at]) or 0) for at, slot in enumerate(slots)]
    clicks = log_store.ClickReport(
        page.id,
        int(served[:15], 16),
        int(served[15:], 16),
        sum({1 << slot for slot, value in outcomes if value >= 0}),
        uses_catalog(page.definition),
        "parts" in page.definition,
        tuple((slot, value) for slot, value in outcomes if value),
        key or "",
    )
    await service.database.write_in_batch(log_store.add_clicks, clicks)


def _variant(
    fitted: FittedVariants, visit: Visit, person: str | None
) -> tuple[Fitted, bool | None, Drawn]:
    if not is_plain(visit):
        raise InputError("a visit to a test of variants takes only a person")
    has_control = "control" in fitted.page.definition
    is_held = control.is_held_back(fitted.page, person) if has_control else None
    key, propensity = fitted.draw(is_held)
    return fitted, is_held, Drawn([key], [propensity])


async def _drawn(
    service: Service, name: str, visit: Visit, person: str | None
) -> tuple[Fitted, bool | None, Drawn]:
    is_simple = person is None and is_plain(visit)
    fitted = await service.pages.fitted(name, may_lag=is_simple)
    if isinstance(fitted, FittedVariants):
        return _variant(fitted, visit, person)
    earlier: Sequence[Any] = ()
    if person is not None and fitted.catalog is not None:
        page = fitted.page
        query = unclicked.VisitQuery(person, page.id, now() - fitted.evidence.horizon)
        earlier = await service.database.look_up_in_batch(unclicked.recent_visits, query)
    while fitted.loaded is not service.loaded:
        definition = fitted.page.definition
        may_stand_in = is_simple and "control" not in definition and "rules" not in definition
        if may_stand_in and (pool := fitted.pool_without(retired_on(definition, service.loaded))):
            return fitted, None, Drawn(*pool.serve())
        fitted = await service.pages.fitted(name)
        if isinstance(fitted, FittedVariants):
            return _variant(fitted, visit, person)

    definition = fitted.page.definition
    is_held = control.is_held_back(fitted.page, person) if "control" in definition else None
    has_rules = "rules" in definition
    if is_simple and is_held is None and not has_rules and fitted.pool is not None:
        return fitted, None, Drawn(*fitted.pool.serve())
    if visit.context and len(definition["items"] or ()) > MOST_ITEMS_WITH_CONTEXT:
        raise InputError(f"context needs a list of at most {MOST_ITEMS_WITH_CONTEXT:,} items")
    work = partial(draw, fitted, visit, is_held, earlier=earlier)
    if person is not None and fitted.catalog is not None:
        is_slow = len(visit.among or ()) + len(visit.exclude or ()) > FEW_ITEMS
        return fitted, is_held, await with_person(service, person, work, is_slow=is_slow)
    is_short = fitted.is_listed and len(definition["items"]) <= FEW_ITEMS
    if not has_rules and (is_plain(visit) or (is_short and not visit.has_rules)):
        return fitted, is_held, work()
    return fitted, is_held, await asyncio.to_thread(work)
