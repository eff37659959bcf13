"""Taking back what a person did with one item, or everything."""

import json
from collections.abc import Mapping
from contextlib import suppress

import sqlalchemy as sa

from nearwise.service.database.connection import Database
from nearwise.service.database.engines import empty_log, upsert
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import erasures, events, now, reactions
from nearwise.service.pages import log_store
from nearwise.service.people import person_store
from nearwise.service.refit import ledger

AT_ONCE = 1_000  # rows of each table, so that other people's writes need not wait long


def take_back(connection: sa.Connection, person: str, item: str, *tables: sa.Table) -> int:
    """The person's rows about an item, whether its id was stored as a number or as text."""
    spellings = [json.dumps(item)]
    with suppress(ValueError):
        spellings += [item] if str(int(item)) == item else []
    deletions = (
        table.delete().where(table.c.person == person, table.c.item.in_(spellings))
        for table in tables
    )
    return person_store.remove(connection, person, *deletions)


def erase(connection: sa.Connection, person: str) -> int:
    """How many records went. If fewer than `AT_ONCE` did, nothing is left of the person."""
    log_store.forget_person(connection, person)  # first, since a click locks in this order too
    deletions = _some(reactions, person), _some(events, person)
    removed = person_store.remove(connection, person, *deletions)
    ledger.forget_person(connection, person)
    note(connection, {digest_of(person): now()})
    return removed


def note(connection: sa.Connection, times: Mapping[str, int]) -> None:
    """Keeps the latest time at which each digest's person was erased."""
    insert = upsert(connection, erasures)
    later = {"set_": {"at": insert.excluded.at}, "where": erasures.c.at < insert.excluded.at}
    rows = [{"person": digest, "at": at} for digest, at in times.items()]
    connection.execute(insert.on_conflict_do_update(index_elements=["person"], **later), rows)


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


def _some(table: sa.Table, person: str) -> sa.Delete:
    oldest = sa.select(table.c.id).where(table.c.person == person).order_by(table.c.id)
    return table.delete().where(table.c.id.in_(oldest.limit(AT_ONCE)))
