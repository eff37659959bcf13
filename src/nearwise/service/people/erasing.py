"""Taking back what a person did with one item, or everything.

Each leaves digests behind, so that no import or history file brings the rows back.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from nearwise.service.database.connection import Database
from nearwise.service.database.engines import empty_log, upsert
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import erasures, interactions, now, picks_members, removals
from nearwise.service.pages.storage import log_store
from nearwise.service.people import interaction_store
from nearwise.service.people.interaction_store import Interaction, item_key
from nearwise.service.refit import ledger

AT_ONCE = 1_000  # rows, so that other people's writes need not wait long
Deletions = Mapping[tuple, int]  # when, by the primary key in `erasures` or in `removals`


def take_back(connection: sa.Connection, person: str, item: str, with_events: bool = True) -> int:
    """The person's rows about an item, whether its id was stored as a number or as text."""
    spellings, rated = [json.dumps(item)], [True, False] if with_events else [True]
    with suppress(ValueError):
        spellings += [item] if str(int(item)) == item else []
    which = interactions.c.item.in_(spellings), interactions.c.rated.in_(rated)
    removed = interaction_store.remove(connection, person, *which)
    if removed or with_events:  # a rating that replaces none outdates a file's by its time
        names = {"person": digest_of(person), "item": digest_of(item), "at": now()}
        note(connection, removals, [names | {"rated": one} for one in rated])
    return removed


def erase(connection: sa.Connection, person: str) -> int:
    """How many records went. If fewer than `AT_ONCE` did, nothing is left of the person."""
    forget_visits(connection, person)  # first, since a click locks in this order too
    oldest = sa.select(interactions.c.id).where(interactions.c.person == person).order_by("id")
    is_oldest = interactions.c.id.in_(oldest.limit(AT_ONCE))
    removed = interaction_store.remove(connection, person, is_oldest)
    note_erased(connection, person, now())
    return removed


def forget_visits(connection: sa.Connection, person: str) -> None:
    log_store.forget_person(connection, person)
    connection.execute(picks_members.delete().where(picks_members.c.person == person))


def note_erased(connection: sa.Connection, person: str, at: int) -> None:
    """Noting waits for a refit that is ending, so its warnings are there to be cleaned."""
    digest = digest_of(person)
    note(connection, erasures, [{"person": digest, "at": at}])
    connection.execute(removals.delete().where(removals.c.person == digest, removals.c.at <= at))
    ledger.forget_person(connection, person)


def note(connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    """In `erasures` or `removals`, which keep the latest time of each."""
    insert = upsert(connection, table)
    later = {"set_": {"at": insert.excluded.at}, "where": table.c.at < insert.excluded.at}
    connection.execute(
        insert.on_conflict_do_update(index_elements=table.primary_key, **later), rows
    )


def deletions_of(connection: sa.Connection, digests: set[str]) -> Deletions:
    queries = (table.select().where(table.c.person.in_(digests)) for table in (erasures, removals))
    return {tuple(row[:-1]): row.at for query in queries for row in connection.execute(query)}


def deleted_at(deletions: Deletions, one: Interaction | sa.Row) -> int:
    """When its person was last erased or took back its item, or else −1."""
    person, item = digest_of(one.person), digest_of(item_key(one.item))
    return max(deletions.get((person,), -1), deletions.get((person, item, one.rated), -1))


def not_deleted(connection: sa.Connection, records: list[Interaction]) -> list[Interaction]:
    """What someone did afterwards is theirs again. A row without a time is taken as old."""
    found = deletions_of(connection, {*map(digest_of, {one.person for one in records})})
    return [
        one for one in records if not found or (one.at or one.time or 0) > deleted_at(found, one)
    ]


class Eraser:
    """SQLite overwrites what is deleted, but its write-ahead log holds the pages as they were."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._is_log_stale = True  # the last process may have ended before it emptied the log

    async def erase(self, person: str) -> int:
        total, removed = 0, AT_ONCE
        while removed >= AT_ONCE:
            removed = await self._database.write(erase, person)
            total += removed
            self._is_log_stale = True
        await self.empty_log()
        return total

    async def empty_log(self) -> None:
        """A long reader, such as a backup, prevents this. Upkeep then tries until it is done."""
        if self._is_log_stale and self._database.engine.name == "sqlite":
            self._is_log_stale, is_empty = False, False
            try:
                is_empty = await self._database.read(empty_log)
            finally:
                self._is_log_stale |= not is_empty
