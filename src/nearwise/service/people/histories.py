"""Reading people's records, never more than a piece at a time."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.service.database.connection import Database
from nearwise.service.database.engines import from_sqlite
from nearwise.service.database.schema import events, people, reactions
from nearwise.service.people.person_store import Stamp

PIECE = 500  # rows, which cost about as much as a few requests for picks


class News(NamedTuple):
    """The rows are the whole history, or None if that is long or the asker has it already."""

    stamp: Stamp
    reactions: Sequence[Any] | None = None  # (id, item, reward)
    events: Sequence[Any] | None = None  # (id, item, kind, happened)


def _after(table: sa.Table, *columns: str) -> sa.Select:
    own = table.c.person == sa.bindparam("person"), table.c.id > sa.bindparam("after")
    chosen = sa.select(table.c.id, table.c.item, *(table.c[name] for name in columns))
    return chosen.where(*own).order_by(table.c.id).limit(sa.bindparam("count"))


REACTIONS, EVENTS = _after(reactions, "reward"), _after(events, "kind", "happened")
LISTED_REACTIONS = _after(reactions, "reward", "key", "at")
LISTED_EVENTS = _after(events, "kind", "key", "happened")


class _OfPeople:
    """Rows by person: from PostgreSQL in one trip, and from SQLite straight through its driver."""

    def __init__(self, table: sa.Table, *columns: str) -> None:
        query = sa.select(*(table.c[name] for name in columns)).order_by(*table.primary_key)
        person, names = table.c.person, sa.bindparam("people", type_=sa.ARRAY(sa.Text))
        self._of_one = str(query.where(person == sa.bindparam("person")))
        self._of_many = query.add_columns(person).where(person == sa.any_(names))

    def read(self, connection: sa.Connection, names: set[str]) -> dict[str, list]:
        if connection.dialect.name == "sqlite":
            return {one: from_sqlite(connection, self._of_one, {"person": one}) for one in names}
        found: dict[str, list] = {name: [] for name in names}
        for row in connection.execute(self._of_many, {"people": [*names]}).all() if names else ():
            found[row[-1]].append(row[:-1])
        return found


_STAMPS = _OfPeople(people, "era", "size")
_REACTIONS = _OfPeople(reactions, "id", "item", "reward")
_EVENTS = _OfPeople(events, "id", "item", "kind", "happened")


def news(connection: sa.Connection, askers: list[tuple[str, Stamp | None]]) -> list[News]:
    """For each person and the stamp of the asker's copy. Rows may be newer than their stamp."""
    found = _STAMPS.read(connection, {person for person, _ in askers})
    stamps = {person: Stamp(*rows[0]) if rows else Stamp() for person, rows in found.items()}
    short = {name for name, held in askers if held != stamps[name] and stamps[name].size <= PIECE}
    rated, done = _REACTIONS.read(connection, short), _EVENTS.read(connection, short)
    return [News(stamps[name], rated.get(name), done.get(name)) for name, _ in askers]


async def pieces(
    database: Database, query: sa.Select, person: str, after: int = 0, most: int | None = None
) -> AsyncIterator[Sequence[Any]]:
    """The person's rows with a higher id than `after`, oldest first.

    Other requests run between pieces. A thread would not let them, as it would hold the GIL.
    """
    while count := PIECE if most is None else min(PIECE, most):
        bound = {"person": person, "after": after, "count": count}
        if rows := await database.look_up(_all_rows, query, bound):
            yield rows
        if len(rows) < count:
            return
        after, most = rows[-1][0], most and most - count
        await asyncio.sleep(0)


def _all_rows(connection: sa.Connection, query: sa.Select, bound: dict[str, Any]) -> Sequence[Any]:
    return connection.execute(query, bound).all()
