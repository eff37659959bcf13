"""Reading people's records, never more than a piece at a time."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.service.database.connection import Database
from nearwise.service.database.engines import from_sqlite
from nearwise.service.database.schema import interactions, people
from nearwise.service.people.interaction_store import HistoryVersion

PIECE = 500  # rows, which cost about as much as a few requests for picks


class HistoryUpdate(NamedTuple):
    version: HistoryVersion
    rows: Sequence[Any] | None  # the whole history, unless that is long or the asker has it already


_COLUMNS = "id", "item", "kind", "reward", "time", "session", "at"
_c = interactions.c
AFTER = (
    sa.select(*_c[_COLUMNS])
    .where(_c.person == sa.bindparam("person"), _c.id > sa.bindparam("after"))
    .order_by(_c.id)
    .limit(sa.bindparam("count"))
)
_LISTED = AFTER.add_columns(_c.value, _c.key)
LISTED = {"reactions": _LISTED.where(_c.rated), "events": _LISTED.where(~_c.rated)}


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


_VERSIONS, _ROWS = _OfPeople(people, "era", "size"), _OfPeople(interactions, *_COLUMNS)


def updates(
    connection: sa.Connection, askers: list[tuple[str, HistoryVersion | None]]
) -> list[HistoryUpdate]:
    """For each person and the version of the asker's copy. Rows may be newer than their version."""
    found = _VERSIONS.read(connection, {person for person, _ in askers})
    latest = {name: HistoryVersion(*rows[0] if rows else ()) for name, rows in found.items()}
    short = {name for name, held in askers if held != latest[name] and latest[name].size <= PIECE}
    rows = _ROWS.read(connection, short)
    return [HistoryUpdate(latest[name], rows.get(name)) for name, _ in askers]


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
