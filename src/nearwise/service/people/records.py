"""Reactions and events as they are sent, checked and made ready to store."""

import asyncio
import json
import secrets
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from nearwise.catalog.catalog import Catalog, ids_of
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import Id
from nearwise.service.database.keys import key_of
from nearwise.service.database.schema import SECOND, now
from nearwise.service.pages.storage import amount_store
from nearwise.service.people import bodies, erasing, interaction_store
from nearwise.service.people.earnings import sign_of
from nearwise.service.people.interaction_store import Interaction, item_key

USUAL_KIND = "like"
EARLIEST = 315_532_800 * SECOND  # 1980; before it lie zeros, counters and times in a wrong unit
MOST_AHEAD = 86_400 * SECOND  # allows for a local time that was sent without its zone
AT_ONCE = 50  # records that are checked before other requests get a turn


async def records_of(
    catalog: Catalog | None, person: str, sent: Sequence[bodies.Reaction | bodies.Event]
) -> list[Interaction]:
    checked = []
    for one in sent:
        checked.append(record_of(catalog, person, one))
        if len(checked) % AT_ONCE == 0:
            await asyncio.sleep(0)
    return checked


def record_of(
    catalog: Catalog | None, person: str, sent: bodies.Reaction | bodies.Event
) -> Interaction:
    key, time = sent.key or secrets.token_hex(12), _time(sent.time)
    session = None if sent.session is None else key_of(sent.session)
    if isinstance(sent, bodies.Reaction) and sent.reward is not None:
        if sent.event is not None:
            raise InputError("give a reward or an event, not both")
        if sent.value is not None:
            raise InputError("a value goes with an event, and not with a reward")
        item = _rated(catalog, sent.item, sent.reward)
        return Interaction(person, key, json.dumps(item), None, sent.reward, time, None, session)
    if isinstance(sent, bodies.Reaction) and sent.event is None:
        raise InputError(f"item {sent.item!r} needs a reward, or else an event")
    if not (kind := (sent.event or USUAL_KIND).strip().lower()) or not key_of(sent.item).strip():
        raise InputError("an event's item and kind cannot be blank")
    item = sent.item if catalog is None else ids_of(catalog).resolve(sent.item)
    value = -abs(sent.value) if sent.value and sign_of(kind) < 0 else sent.value
    return Interaction(person, key, json.dumps(item), kind, None, time, value, session)


def add(connection: sa.Connection, requests: Sequence[Sequence[Interaction]]) -> list[int]:
    # First, since a click too locks its served page before its person.
    amount_store.credit_events(connection, [one for request in requests for one in request])
    return interaction_store.append(connection, requests, bodies.MOST_RECORDS)


def replace(connection: sa.Connection, new: Interaction) -> int:
    """How many reactions gave way. A person who is past the limit may still change their mind."""
    replaced = erasing.take_back(connection, new.person, item_key(new.item), with_events=False)
    interaction_store.append(connection, [[new]], None if replaced else bodies.MOST_RECORDS)
    return replaced


def _rated(catalog: Catalog | None, item: Id, reward: float) -> Id:
    if catalog is None:
        raise InputError(f"unknown item {item!r}; add it first, or send an event")
    ids = ids_of(catalog)
    item = ids.at(ids.position(ids.resolve(item)))
    checks.number(f"the reward for item {item!r}", reward, *catalog.reward_range)
    return item


def _time(sent: Any) -> int | None:
    if sent is None:
        return None
    from nearwise.data.io.times import moment

    time = round(moment("time", sent) * SECOND)
    if not EARLIEST <= time <= now() + MOST_AHEAD:
        raise InputError(
            f"time must lie between 1980 and a day from now, not {sent!r}; a number counts seconds "
            "or milliseconds since 1970, and without a time it is the present"
        )
    return time
