"""Reactions and events in the database. Every change first locks its person's row.

The lock keeps two writers from deadlocking on a person's keys, and makes the ids of a person's
records rise in the order of commits, so that a reader can go on from the last id that it saw.
"""

import json
import secrets
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from nearwise.core.errors import InputError
from nearwise.service.bodies import timestamp
from nearwise.service.database.keys import is_imported, key_of
from nearwise.service.database.schema import SECOND, interactions, now, people
from nearwise.service.refusals import Conflict


class HistoryVersion(NamedTuple):
    """Within an era a history only grows, so these two tell whether a copy is up to date."""

    era: int = 0  # drawn anew whenever something is removed
    size: int = 0


class Interaction(NamedTuple):
    """On its way in: an event if it has a kind, and otherwise a reaction."""

    person: str
    key: str
    item: str  # as JSON
    kind: str | None = None  # trimmed and in lower case
    reward: float | None = None
    time: int | None = None  # by default `at`, which a retry need not match
    value: float | None = None
    session: str | None = None
    at: int | None = None  # by default, when it is stored
    is_dated: bool = True  # if not, it is stored without a time

    @property
    def rated(self) -> bool:
        return self.kind is None

    def row(self, at: int) -> dict[str, Any]:
        """Its columns, if it is stored at this time."""
        row = self._asdict()
        row["rated"], row["at"] = self.rated, at if self.at is None else self.at
        if row.pop("is_dated") and self.time is None:
            row["time"] = row["at"]
        return row

    def is_retry_of(self, earlier: sa.Row) -> bool:
        return (
            (self.kind, self.reward) == (earlier.kind, earlier.reward)
            and (self.rated or self.time in (None, earlier.time))
            and (self.value in (None, earlier.value) or is_imported(self.key))
            and item_key(self.item) == item_key(earlier.item)
        )


def item_key(stored: str) -> str:
    """From JSON. A rebuild may have turned 7 into "7"."""
    return key_of(json.loads(stored))


def occurrence(one: Interaction | sa.Row) -> tuple:
    """The same for two reports of one thing, although a file may keep only whole seconds."""
    return item_key(one.item), one.kind, one.reward, one.time and one.time // SECOND


def append(
    connection: sa.Connection, requests: Sequence[Sequence[Interaction]], most: int | None = None
) -> list[int]:
    """How many of each request's records are new.

    A key that changes its meaning is refused, and so is a history that grows past `most`.
    """
    records = [one for request in requests for one in request]
    offered = Counter(one.person for one in records)
    owners = _grow(connection, offered)
    inserted = _insert(connection, records)
    added, repeats, maybe_imported = [0] * len(requests), [], defaultdict(list)
    for place, request in enumerate(requests):
        for one in request:
            if (name := (one.person, one.key, one.rated)) not in inserted:
                repeats.append(one)
                continue
            inserted.remove(name)
            added[place] += 1
            until = one.time and owners[one.person].imported_until
            if one.time and until and one.time < until + SECOND and not is_imported(one.key):
                maybe_imported[one.person].append(one)
    check_keys(connection, repeats)
    repeated = Counter(one.person for one in repeats)
    owners |= _grow(connection, {person: -count for person, count in repeated.items()})
    if most is not None and any(owners[person].size > most for person in offered - repeated):
        raise InputError(
            f"a person can have {most:,} reactions and events; take some back to make room"
        )
    for person, own in maybe_imported.items():
        _remove_imported_copies(connection, person, own)
    return added


def note_imported(connection: sa.Connection, records: Sequence[Interaction]) -> None:
    """After they are appended. Later rows need not then be compared with the imported ones."""
    dated = sorted((one.time, one.person) for one in records if one.time and is_imported(one.key))
    latest = {person: time for time, person in dated}
    if latest:
        until = sa.bindparam("until", type_=sa.BigInteger)
        is_behind = sa.func.coalesce(people.c.imported_until, 0) < until
        update = people.update().where(people.c.person == sa.bindparam("name"), is_behind)
        rows = [{"name": person, "until": time} for person, time in latest.items()]
        connection.execute(update.values(imported_until=until), rows)


def lock(connection: sa.Connection, *names: str) -> dict[str, int]:
    """These people until the commit. Returns how many records each has."""
    return {name: row.size for name, row in _grow(connection, dict.fromkeys(names, 0)).items()}


def remove(connection: sa.Connection, person: str, *conditions: Any) -> int:
    """Deletes the person's rows that meet these, and returns how many went."""
    size = lock(connection, person)[person]
    deletion = interactions.delete().where(interactions.c.person == person, *conditions)
    removed, own = connection.execute(deletion).rowcount, people.c.person == person
    if removed >= size:  # not even their name stays
        connection.execute(people.delete().where(own))
    elif removed:
        connection.execute(people.update().where(own).values(era=_new_era(), size=size - removed))
    return removed


def check_keys(connection: sa.Connection, records: Sequence[Interaction]) -> None:
    """Refuses a record whose key is stored with another meaning."""
    groups = defaultdict(list)
    for one in records:
        groups[one.person].append(one)
    for person, own in groups.items():
        earlier = with_keys(connection, person, {one.key for one in own})
        for one in own:
            if (row := earlier.get((one.key, one.rated))) and not one.is_retry_of(row):
                raise Conflict(f"the key {one.key!r} already stands for {_meaning(row)}")


def with_keys(connection: sa.Connection, person: str, keys: set[str]) -> dict[tuple, sa.Row]:
    """The person's rows that have these keys, by key and `rated`."""
    own = interactions.c.person == person, interactions.c.key.in_(keys)
    rows = connection.execute(interactions.select().where(*own)).all()
    return {(row.key, row.rated): row for row in rows}


def _meaning(row: sa.Row) -> str:
    if row.rated:
        return f"item {row.item}, reward {row.reward:g}"
    value = "" if row.value is None else f", value {row.value:g}"
    return f"item {row.item}, event {row.kind!r} at {timestamp(row.time or row.at)}{value}"


def _remove_imported_copies(connection: sa.Connection, person: str, new: list[Interaction]) -> None:
    """The posted row stays, because its key may come again."""
    times, columns = [one.time for one in new if one.time], interactions.c
    is_near = columns.time.between(min(times) - SECOND, max(times) + SECOND)
    near = connection.execute(interactions.select().where(columns.person == person, is_near))
    unmatched, copies = Counter(map(occurrence, new)), []
    for row in sorted(near, reverse=True):  # the last first, so that an import can number on
        if is_imported(row.key) and unmatched[occurrence(row)]:
            unmatched[occurrence(row)] -= 1
            copies.append(row.id)
    if copies:
        remove(connection, person, columns.id.in_(copies))


def _grow(connection: sa.Connection, amounts: Mapping[str, int]) -> dict[str, sa.Row]:
    """Locks these people until the commit, always in the same order. Returns their new rows."""
    rows = [
        {"person": person, "era": _new_era(), "size": amounts[person]} for person in sorted(amounts)
    ]
    found = connection.execute(_growth(connection.dialect.name), rows).all() if rows else []
    return {row.person: row for row in found}


def _insert(connection: sa.Connection, records: list[Interaction]) -> set[tuple]:
    """The person, key and `rated` of those that were new."""
    at = now()
    rows = [one.row(at) for one in records]
    found = connection.execute(_insertion(connection.dialect.name), rows).all() if rows else []
    return set(map(tuple, found))


@cache
def _growth(dialect: str) -> Any:
    insert = _upsert(dialect, people)
    grown = {"size": people.c.size + insert.excluded.size}
    update = insert.on_conflict_do_update(index_elements=["person"], set_=grown)
    return update.returning(people.c.person, people.c.size, people.c.imported_until)


@cache
def _insertion(dialect: str) -> Any:
    insert, columns = _upsert(dialect, interactions).on_conflict_do_nothing(), interactions.c
    return insert.returning(columns.person, columns.key, columns.rated)


def _upsert(dialect: str, table: sa.Table) -> Any:
    return (sqlite if dialect == "sqlite" else postgresql).insert(table)


def _new_era() -> int:
    return 2 + secrets.randbits(62)  # 0 is nobody's, and a migration gives 1
