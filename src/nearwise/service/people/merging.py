"""At login, what an anonymous visitor did becomes part of a person's history."""

import secrets

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import (
    interactions,
    now,
    removals,
    served,
)
from nearwise.service.pages.storage import amount_store
from nearwise.service.people import bodies, erasing, interaction_store
from nearwise.service.people.interaction_store import Interaction, item_key


def merge(connection: sa.Connection, person: str, visitor: str) -> int:
    """How many records the person gained. The visitor is left with none, so a retry adds nothing.

    It is no erasure of the visitor, since each of those starts a running refit anew.
    """
    if visitor == person:
        return 0
    _hand_over_pages(connection, person, visitor)  # first, since a click locks in this order too
    if interaction_store.lock(connection, person, visitor)[visitor] > bodies.MOST_MERGED:
        raise InputError(f"a visitor can bring at most {bodies.MOST_MERGED:,} reactions and events")
    theirs = interactions.select().where(interactions.c.person == visitor).order_by("id")
    rows = connection.execute(theirs).all()
    records = erasing.not_deleted(connection, [_as_record_of(person, row) for row in rows])
    records = _with_free_keys(connection, person, records)
    (added,) = interaction_store.append(connection, [records], bodies.MOST_RECORDS)
    interaction_store.note_imported(connection, records)
    interaction_store.remove(connection, visitor)
    if not added:
        interaction_store.remove(connection, person, sa.false())  # or the lock would leave a name
    # Or else an import or a history file would bring the visitor's rows back, to count twice.
    if moved := {(digest_of(item_key(row.item)), row.rated) for row in rows}:
        named = {"person": digest_of(visitor), "at": now()}
        noted = [named | {"item": item, "rated": rated} for item, rated in sorted(moved)]
        erasing.note(connection, removals, noted)
    return added


def _hand_over_pages(connection: sa.Connection, person: str, visitor: str) -> None:
    """Those of a comparison become anonymous, since the two names may be in different groups."""
    theirs = served.update().where(served.c.person == visitor, served.c.trial.is_(None))
    connection.execute(theirs.values(person=person))
    amount_store.hand_over(connection, person, visitor)
    erasing.forget_visits(connection, visitor)


def _as_record_of(person: str, row: sa.Row) -> Interaction:
    """As it was sent: a time that the service gave it is not one that a repeat must match."""
    time, is_dated = None if row.time == row.at else row.time, row.time is not None
    columns = row.key, row.item, row.kind, row.reward, time, row.value, row.session, row.at
    return Interaction(person, *columns, is_dated)


def _with_free_keys(
    connection: sa.Connection, person: str, records: list[Interaction]
) -> list[Interaction]:
    """Keys are unique only for one name, so one that the person used otherwise is replaced."""
    stored = interaction_store.with_keys(connection, person, {one.key for one in records})
    return [
        one._replace(key=secrets.token_hex(12))
        if (row := stored.get((one.key, one.rated))) and not one.is_retry_of(row)
        else one
        for one in records
    ]
