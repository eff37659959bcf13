"""Sales and refunds: each is credited to one served page, and only once."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.service.database.engines import upsert
from nearwise.service.database.keys import digest_of, key_of
from nearwise.service.database.schema import SECOND, credits, now, pages, served
from nearwise.service.pages.definitions import uses_catalog
from nearwise.service.people.earnings import sign_of
from nearwise.service.people.interaction_store import Interaction, item_key, with_keys
from nearwise.service.refusals import Conflict

USUAL_WINDOW = 7 * 86_400  # seconds
MOST_VISITS = 1_000  # of a person's latest, among which a purchase's page is sought
MOST_AMOUNTS = 1_000  # on one served page

_c = served.c
_VISITS = (
    sa.select(_c.page, _c.at, _c.nonce, _c.shown, _c.clicks, _c.trial)
    .where(_c.person == sa.bindparam("person"), _c.at <= sa.bindparam("until"))
    .order_by(_c.at.desc())
    .limit(MOST_VISITS)
)


class Place(NamedTuple):
    """A slot of a served page. Without a slot, an amount counts only towards the page's lift."""

    page: int
    at: int
    nonce: int
    slot: int | None


def credit_report(
    connection: sa.Connection, place: Place, row: Any, value: float, key: str | None, is_test: bool
) -> None:
    """An amount that was reported with the id of the served page, whose `row` this is.

    A person's key is one purchase wherever it is reported, except that each test of variants
    counts it for itself. Without a key, the same amount in the same slot is a repeat.
    """
    assert place.slot is not None
    if len(row.amounts or ()) >= MOST_AMOUNTS:
        raise InputError(f"a served page can have {MOST_AMOUNTS:,} amounts")
    item = key_of(row.shown[0][place.slot])
    owner = None if is_test else _owner(connection, place, row)
    name = _name(None, [*place, value if key is None else key], value)
    if owner is not None and key is not None:
        # The place is claimed too, since the person may be erased before a retry.
        if not _claim(connection, name, None, item, value, place):
            _check_repeat(_credit_of(connection, name), value, key)
            return
        name = _name(owner, [key], value)
        if (earlier := _credit_of(connection, name)) and earlier.page is None:
            # Its event found no page, and has counted in the lifts already.
            _check_repeat(earlier, value, key)
            own = credits.c.key == name, credits.c.page.is_(None)
            if connection.execute(credits.update().where(*own).values(place._asdict())).rowcount:
                _append(connection, place, value)
                _append(connection, place._replace(slot=None), -value)
            return
    if not _claim(connection, name, owner, item, value, place):
        _check_repeat(earlier := _credit_of(connection, name), value, key)
        if earlier.item != digest_of(item):
            raise Conflict(f"the key {key!r} stands for another item; give each line its own")
        return
    _append(connection, place, value)
    if row.person is not None and not is_test:
        _add_to_lifts(connection, *_visits(connection, row.person, now()), place, value)


def credit_events(connection: sa.Connection, events: Sequence[Interaction]) -> None:
    """The new sales and refunds: a retry must not find a page that was served since.

    A refund goes where the person's latest purchase of the item went.
    """
    for event in events:
        person, key, value = event.person, event.key, event.value
        if not (value and event.kind and sign_of(event.kind)):
            continue
        if (key, False) not in with_keys(connection, person, {key}):
            item, time, owner = item_key(event.item), event.time or now(), digest_of(person)
            visits, shown_on = _visits(connection, person, time)
            if value > 0:
                place = _source(visits, shown_on, item, time)
            else:
                place = _latest_purchase(connection, person, item)
            name = _name(owner, [key], value)
            if (visits or place) and _claim(connection, name, owner, item, value, place):
                if place is not None:
                    _append(connection, place, value)
                _add_to_lifts(connection, visits, shown_on, place, value)


def hand_over(connection: sa.Connection, person: str, visitor: str) -> None:
    """At a merge, so that the visitor's keys still count once, and refunds find their sales.

    Pages of a comparison become anonymous, so a row without an amount says whose they are.
    """
    c, new, old = credits.c, digest_of(person), digest_of(visitor)
    for name in connection.scalars(sa.select(c.key).where(c.person == old)).all():
        moved = name.replace(old, new)
        change = {"key": name if _credit_of(connection, moved) else moved, "person": new}
        connection.execute(credits.update().where(c.key == name).values(change))
    compared = _c.person == visitor, _c.trial.is_not(None)
    for page in connection.execute(sa.select(_c.page, _c.at, _c.nonce).where(*compared)).all():
        _claim(connection, _name(None, [*page], 0), new, "", 0.0, None)


def forget_person(connection: sa.Connection, person: str) -> None:
    theirs = credits.c.person == (owner := digest_of(person))
    connection.execute(credits.delete().where(theirs, credits.c.key.startswith(owner)))
    connection.execute(credits.update().where(theirs).values(person=None))


def _owner(connection: sa.Connection, place: Place, row: Any) -> str | None:
    """The digest of the person who was served this page."""
    if row.person is not None:
        return digest_of(row.person)
    handed_over = _credit_of(connection, _name(None, [*place[:3]], 0))
    return handed_over and handed_over.person


def _visits(connection: sa.Connection, person: str, time: int) -> tuple[Sequence[Any], Any]:
    """The latest first, and their pages. An event's time may have lost its fraction of a second."""
    visits = connection.execute(_VISITS, {"person": person, "until": time + SECOND}).all()
    query = sa.select(pages.c.id, pages.c.definition, pages.c.trial)
    found = connection.execute(query.where(pages.c.id.in_({row.page for row in visits})))
    shown_on = {page.id: page for page in found if "parts" not in page.definition}
    return [row for row in visits if row.page in shown_on], shown_on


def _source(visits: Sequence[Any], shown_on: Any, item: str, time: int) -> Place | None:
    """The latest click on the item within its page's window, or else the latest sight of it."""
    sight = None
    for row in visits:
        definition = shown_on[row.page].definition
        if (
            uses_catalog(definition)
            and time - row.at <= definition.get("window", USUAL_WINDOW) * SECOND
        ):
            for slot, shown in enumerate(row.shown[0]):
                if shown is not None and key_of(shown) == item:
                    place = Place(row.page, row.at, row.nonce, slot)
                    if row.clicks >> slot & 1:
                        return place
                    sight = sight or place
    return sight


def _latest_purchase(connection: sa.Connection, person: str, item: str) -> Place | None:
    c = credits.c
    own = c.person == digest_of(person), c.item == digest_of(item), c.value > 0
    query = sa.select(*c[Place._fields]).where(*own).order_by(c.stored.desc()).limit(1)
    row = connection.execute(query).first()
    return None if row is None or row.page is None else Place(*row)


def _add_to_lifts(
    connection: sa.Connection,
    visits: Sequence[Any],
    shown_on: Any,
    place: Place | None,
    value: float,
) -> None:
    """A lift counts all that a person spends, or a page would gain by showing what sells anyway."""
    latest: dict[int, Any] = {}
    for row in visits:
        page = shown_on[row.page]
        if "control" in page.definition and row.trial == page.trial:
            latest.setdefault(row.page, row)
            if place is not None and tuple(row[:3]) == place[:3]:
                latest[row.page] = None
    for row in filter(None, latest.values()):
        _append(connection, Place(row.page, row.at, row.nonce, None), value)


def _append(connection: sa.Connection, place: Place, value: float) -> None:
    """A sale counts as a click too."""
    own = _c.page == place.page, _c.at == place.at, _c.nonce == place.nonce
    query = sa.select(_c.amounts, _c.clicks).where(*own).with_for_update()
    if (row := connection.execute(query).first()) is not None:
        clicks = row.clicks | (0 if place.slot is None else (value > 0) << place.slot)
        amounts = [*(row.amounts or ()), [place.slot, value]]
        connection.execute(
            served.update().where(*own).values(amounts=amounts, clicks=clicks, due=now())
        )


def _name(owner: str | None, parts: list[Any], value: float) -> str:
    """A credit's key. An order's own may be used again for its refund."""
    return (owner or "") + digest_of(json.dumps([*parts, value > 0]))


def _claim(
    connection: sa.Connection,
    name: str,
    owner: str | None,
    item: str,
    value: float,
    place: Place | None,
) -> bool:
    """Whether it is new."""
    row = {"key": name, "person": owner, "item": digest_of(item), "value": value, "stored": now()}
    insert = upsert(connection, credits).values(row | (place._asdict() if place else {}))
    added = connection.execute(insert.on_conflict_do_nothing().returning(credits.c.key))
    return added.first() is not None


def _credit_of(connection: sa.Connection, name: str) -> Any:
    return connection.execute(credits.select().where(credits.c.key == name)).first()


def _check_repeat(earlier: Any, value: float, key: str | None) -> None:
    if earlier.value != value:
        raise Conflict(f"the key {key!r} already stands for the value {earlier.value:g}")
