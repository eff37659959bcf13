"""The history file's rows and the stored ones, as one record."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from nearwise.core.ids import Id
from nearwise.data.interactions import NO_SESSION, RATING, Interactions
from nearwise.service.database.keys import digest_of, key_of
from nearwise.service.database.schema import SECOND, erasures, interactions, removals

AT_ONCE = 20_000  # rows; one long read would keep SQLite from emptying its log
_COLUMNS = "users", "items", "kinds", "rewards", "times", "values", "sessions"


class Watermark(NamedTuple):
    """How far a catalogue has read: the highest stored id, and the history file's last time."""

    last_id: int = 0
    history: float | None = None


class TrainingData(NamedTuple):
    rows: Interactions  # the served items come first, so that an item's code is its position
    is_stored: np.ndarray
    is_unseen: np.ndarray  # by the catalogue in service

    def take(self, kept: np.ndarray) -> "TrainingData":
        if kept.all():
            return self
        return TrainingData(self.rows.take(kept), self.is_stored[kept], self.is_unseen[kept])


class _Coder:
    """Numbers people, items and kinds in the order in which they are met."""

    def __init__(self, known_items: Sequence[Id]) -> None:
        self.items = [*known_items]
        self.people: dict[str, int] = {}
        self.kinds: dict[str, int] = {}
        self._item_codes = {key_of(item): code for code, item in enumerate(known_items)}

    def person(self, name: Id) -> int:
        return self.people.setdefault(key_of(name), len(self.people))

    def item(self, item: Id) -> int:
        code = self._item_codes.setdefault(key_of(item), len(self.items))
        if code == len(self.items):
            self.items.append(item)
        return code

    def kind(self, name: str | None) -> int:
        return RATING if name is None else self.kinds.setdefault(name, len(self.kinds))

    def piece(self, **columns: Any) -> Interactions:
        """Rows in these codes, whose names are added once all are known."""
        return Interactions.of("events", np.zeros(0), np.zeros(0), **columns)

    def recoded(self, rows: Interactions) -> Interactions:
        return replace(
            rows,
            users=_codes(map(self.person, rows.user_ids.tolist()))[rows.users],
            items=_codes(map(self.item, rows.item_ids.tolist()))[rows.items],
            kinds=_codes(map(self.kind, [*rows.kind_names, None]))[rows.kinds],
        )


def read(
    engine: sa.Engine,
    known_items: Sequence[Id],
    history: Interactions | None,
    seen: Watermark,
    upto: int,
) -> TrainingData:
    """With the stored rows up to the id `upto`. What the rows are taken for is left open."""
    coder = _Coder(known_items)
    given = coder.recoded(history) if history else coder.piece(items=[])
    pieces, unseen = [given], [given.times > (seen.history or -np.inf)]
    item_code = cache(lambda stored: coder.item(json.loads(stored)))
    sessions: dict[str, int] = {}
    first_session = given.sessions.max(initial=NO_SESSION) + 1
    for ids, people, items, kinds, rewards, times, values, names in _columns(engine, upto):
        piece = coder.piece(
            users=[*map(coder.person, people)],
            items=[*map(item_code, items)],
            kinds=[*map(coder.kind, kinds)],
            rewards=rewards,
            times=np.array(times, float) / SECOND,
            values=values,
            sessions=[
                sessions.setdefault(name, first_session + len(sessions)) if name else NO_SESSION
                for name in names
            ],
        )
        pieces.append(piece)
        unseen.append(np.array(ids) > seen.last_id)
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(one, name) for one in pieces]) for name in _COLUMNS
    }
    user_ids, item_ids = np.array([*coder.people], object), np.array(coder.items, object)
    rows = Interactions.of("events", user_ids, item_ids, [*coder.kinds], **columns)
    data = TrainingData(rows, np.arange(len(rows)) >= len(given), np.concatenate(unseen))
    return data.take(~(_copies(data) | _taken_back(engine, data))) if history else data


def last_id(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(interactions.c.id))) or 0


def erased_digests(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(erasures.c.person)))


def _copies(data: TrainingData) -> np.ndarray:
    """The history's rows that are stored too. A stored rating of an item replaces the history's."""
    rows, is_stored = data.rows, data.is_stored
    pairs = rows.users * np.int64(len(rows.item_ids)) + rows.items
    at = np.flatnonzero(np.isin(pairs, np.intersect1d(pairs[is_stored], pairs[~is_stored])))
    seconds = np.where(rows.kinds[at] == RATING, 0, np.nan_to_num(rows.times[at]) // 1)
    keys = np.column_stack([pairs[at], rows.kinds[at], seconds.astype(np.int64)])
    groups, is_copy = (
        np.unique(keys, axis=0, return_inverse=True)[1].ravel(),
        np.zeros_like(is_stored),
    )
    is_copy[at] = ~is_stored[at] & np.isin(groups, groups[is_stored[at]])
    return is_copy


def _taken_back(engine: sa.Engine, data: TrainingData) -> np.ndarray:
    """The history's rows that their person has since removed."""
    rows, removed = data.rows, defaultdict[str, dict](dict)
    with engine.connect() as connection:
        for one in connection.execute(removals.select()):
            removed[one.person][one.item, one.rated] = one.at / SECOND
    is_removed = np.zeros(len(rows), bool)
    own = [removed.get(digest_of(name), {}) for name in rows.user_ids] if removed else []
    has_some = np.isin(rows.users, [user for user, some in enumerate(own) if some])
    for at in np.flatnonzero(has_some & ~data.is_stored):
        name = digest_of(rows.item_ids[rows.items[at]]), rows.kinds[at] == RATING
        if (when := own[rows.users[at]].get(name)) is not None:
            is_removed[at] = not rows.times[at] > when
    return is_removed


def _codes(codes: Iterable[int]) -> np.ndarray:
    return np.fromiter(codes, np.int32)


def _columns(engine: sa.Engine, last: int) -> Iterator[list]:
    names = "id", "person", "item", "kind", "reward", "time", "value", "session"
    ids, after = interactions.c.id, 0
    while True:
        piece = sa.select(*interactions.c[names]).where(ids > after, ids <= last).order_by(ids)
        with engine.connect() as connection:
            rows = connection.execute(piece.limit(AT_ONCE)).all()
        if not rows:
            return
        yield [*zip(*rows, strict=True)]
        after = rows[-1][0]
