"""People's reactions in the database."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.service.database.engines import upsert
from nearwise.service.database.schema import now, reactions
from nearwise.service.refusals import Conflict


class Stored(NamedTuple):
    person: str
    key: str
    item: str  # as JSON
    reward: float


_c = reactions.c
_OF_PERSON = sa.select().where(_c.person == sa.bindparam("person")).order_by(_c.id)
_REWARDS = _OF_PERSON.add_columns(_c.item, _c.reward)
_REWARDS_OF_MANY = (
    sa.select(_c.person, _c.item, _c.reward)
    .where(_c.person.in_(sa.bindparam("people")))
    .order_by(_c.id)
)
_EVERYTHING = _OF_PERSON.add_columns(_c.item, _c.reward, _c.key, _c.at)


def add(connection: sa.Connection, requests: list[list[Stored]]) -> list[int]:
    """How many of each request's reactions are new. A key that changes its meaning is refused."""
    at = now()
    rows = [{**one._asdict(), "at": at} for request in requests for one in request]
    insert = upsert(connection, reactions).on_conflict_do_nothing().returning(_c.person, _c.key)
    inserted = {*map(tuple, connection.execute(insert, rows))} if rows else set()
    added = []
    for request in requests:
        added.append(0)
        for one in request:
            if one[:2] in inserted:
                inserted.remove(one[:2])
                added[-1] += 1
            else:
                _check_repeat(connection, one)
    return added


def _check_repeat(connection: sa.Connection, one: Stored) -> None:
    earlier = sa.select(_c.item, _c.reward).where(_c.person == one.person, _c.key == one.key)
    for item, reward in connection.execute(earlier).all():
        if (item, reward) != one[2:]:
            raise Conflict(f"the key {one.key!r} already stands for item {item}, reward {reward:g}")


def rewards(connection: sa.Connection, people: list[str]) -> list[list[Any]]:
    """Each person's (item, reward) pairs, oldest first."""
    if len(people) == 1:  # SQLAlchemy rewrites a query with IN on every call
        return [[*map(tuple, connection.execute(_REWARDS, {"person": people[0]}).all())]]
    found: dict[str, list[Any]] = {person: [] for person in people}
    for person, item, reward in connection.execute(_REWARDS_OF_MANY, {"people": people}).all():
        found[person].append((item, reward))
    return [found[person] for person in people]


def history(connection: sa.Connection, person: str) -> Sequence[Any]:
    """(item, reward, key, time), oldest first."""
    return connection.execute(_EVERYTHING, {"person": person}).all()


def erase(connection: sa.Connection, person: str) -> int:
    return connection.execute(reactions.delete().where(_c.person == person)).rowcount
