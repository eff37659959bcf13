"""What reactions and events share: a row for each person, which every change locks first.

The lock keeps two writers from deadlocking on a person's keys, and makes the ids of a person's
records rise in the order of commits, so that a reader can go on from the last id that it saw.
"""

import json
import secrets
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from nearwise.core.errors import InputError
from nearwise.service.database.keys import key_of
from nearwise.service.database.schema import now, people
from nearwise.service.refusals import Conflict


class Stamp(NamedTuple):
    """Within an era a history only grows, so these two tell whether a copy is up to date."""

    era: int = 0  # drawn anew whenever something is removed
    size: int = 0


class Record(Protocol):
    """A reaction or an event on its way in."""

    @property
    def person(self) -> str: ...

    @property
    def key(self) -> str: ...

    @property
    def table(self) -> sa.Table: ...

    def row(self, at: int) -> dict[str, Any]:
        """Its columns, if it is stored at this time."""

    def differs_from(self, earlier: sa.Row) -> str | None:
        """What the stored row says, unless this is a retry of it."""


def append(
    connection: sa.Connection, requests: Sequence[Sequence[Record]], most: int | None = None
) -> list[int]:
    """How many of each request's records are new.

    A key that changes its meaning is refused, and so is a history that grows past `most`.
    """
    records = [one for request in requests for one in request]
    offered = Counter(one.person for one in records)
    sizes = grow(connection, offered)
    inserted = _insert(connection, records)
    added, repeats = [0] * len(requests), []
    for place, request in enumerate(requests):
        for one in request:
            if (name := (one.table.name, one.person, one.key)) in inserted:
                inserted.remove(name)
                added[place] += 1
            else:
                repeats.append(one)
    check_keys(connection, repeats)
    repeated = Counter(one.person for one in repeats)
    sizes |= grow(connection, {person: -count for person, count in repeated.items()})
    if most is not None and any(sizes[person] > most for person in offered - repeated):
        raise InputError(
            f"a person can have {most:,} reactions and events; take some back to make room"
        )
    return added


def grow(connection: sa.Connection, amounts: Mapping[str, int]) -> dict[str, int]:
    """Locks these people until the commit, always in the same order. Returns their new sizes."""
    rows = [
        {"person": person, "era": _new_era(), "size": amounts[person]} for person in sorted(amounts)
    ]
    found = connection.execute(_growth(connection.dialect.name), rows).all() if rows else []
    return dict(map(tuple, found))


def remove(connection: sa.Connection, person: str, *deletions: sa.Delete) -> int:
    """Runs deletions of this person's records, and returns how many went."""
    size = grow(connection, {person: 0})[person]
    removed = sum(connection.execute(deletion).rowcount for deletion in deletions)
    own = people.c.person == person
    if removed >= size:  # not even their name stays
        connection.execute(people.delete().where(own))
    elif removed:
        connection.execute(people.update().where(own).values(era=_new_era(), size=size - removed))
    return removed


def check_keys(connection: sa.Connection, records: Sequence[Record]) -> None:
    """Refuses a record whose key is stored with another meaning."""
    groups = defaultdict(list)
    for one in records:
        groups[one.table, one.person].append(one)
    for (table, person), own in groups.items():
        keys = {one.key for one in own}
        stored = table.select().where(table.c.person == person, table.c.key.in_(keys))
        earlier = {row.key: row for row in connection.execute(stored).all()}
        for one in own:
            if one.key in earlier and (meaning := one.differs_from(earlier[one.key])):
                raise Conflict(f"the key {one.key!r} already stands for {meaning}")


def is_same_item(first: str, second: str) -> bool:
    """Both are JSON. A rebuild may have turned 7 into "7"."""
    return key_of(json.loads(first)) == key_of(json.loads(second))


def _insert(connection: sa.Connection, records: list[Record]) -> set[tuple[str, str, str]]:
    """The table, person and key of those that were new."""
    at, rows = now(), defaultdict(list)
    for one in records:
        rows[one.table].append(one.row(at))
    return {
        (table.name, person, key)
        for table, own in rows.items()
        for person, key in connection.execute(_insertion(connection.dialect.name, table), own).all()
    }


@cache
def _growth(dialect: str) -> Any:
    insert = _upsert(dialect, people)
    grown = {"size": people.c.size + insert.excluded.size}
    update = insert.on_conflict_do_update(index_elements=["person"], set_=grown)
    return update.returning(people.c.person, people.c.size)


@cache
def _insertion(dialect: str, table: sa.Table) -> Any:
    return _upsert(dialect, table).on_conflict_do_nothing().returning(table.c.person, table.c.key)


def _upsert(dialect: str, table: sa.Table) -> Any:
    return (sqlite if dialect == "sqlite" else postgresql).insert(table)


def _new_era() -> int:
    return 2 + secrets.randbits(62)  # 0 is nobody's, and a migration gives 1
