"""Everyone's events and reactions as a few arrays, about 30 bytes for each row."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from nearwise.core.ids import Id
from nearwise.service.database.keys import digest_of, key_of
from nearwise.service.database.schema import SECOND, erasures, events, reactions

AT_ONCE = 20_000  # rows; one long read would keep SQLite from emptying its log
RATED = -1  # the kind of a row that has a reward
ROW = np.dtype(
    [
        ("person", "i4"),
        ("item", "i4"),
        ("kind", "i4"),
        ("reward", "f8"),
        ("time", "f8"),  # seconds since 1970, or −inf in a history file without times
        ("is_unseen", "?"),  # by the catalogue in service
    ]
)


class Seen(NamedTuple):
    """How far a catalogue has read: the highest ids, and the history file's last time."""

    events: int = 0
    reactions: int = 0
    history: float | None = None


class Traffic:
    """People, items and kinds are numbered in the order in which they are met."""

    def __init__(self, known_items: Sequence[Id]) -> None:
        self.items = [*known_items]
        self.kinds: dict[str, int] = {}
        self._item_codes = {key_of(item): code for code, item in enumerate(known_items)}
        self._people: dict[str, int] = {}
        self._pieces = [np.zeros(0, ROW)]

    @property
    def rows(self) -> np.ndarray:
        if len(self._pieces) > 1:
            self._pieces = [np.concatenate(self._pieces)]
        return self._pieces[0]

    def person_code(self, name: Id) -> int:
        return self._people.setdefault(key_of(name), len(self._people))

    def item_code(self, item: Id) -> int:
        code = self._item_codes.setdefault(key_of(item), len(self.items))
        if code == len(self.items):
            self.items.append(item)
        return code

    def kind_code(self, name: str) -> int:
        return self.kinds.setdefault(name, len(self.kinds))

    def add(self, **columns: Any) -> None:
        rows = np.zeros(len(columns["person"]), ROW)
        for name, values in ({"kind": RATED} | columns).items():
            rows[name] = values
        self._pieces.append(rows)

    def read_stored(self, engine: sa.Engine, seen: Seen, upto: Seen) -> None:
        item_code = cache(lambda stored: self.item_code(json.loads(stored)))
        for table, time, what, last_seen, last in (
            (events, events.c.happened, events.c.kind, seen.events, upto.events),
            (reactions, reactions.c.at, reactions.c.reward, seen.reactions, upto.reactions),
        ):
            for ids, people, items, times, values in _columns(engine, table, last, time, what):
                self.add(
                    person=[*map(self.person_code, people)],
                    item=[*map(item_code, items)],
                    time=np.array(times) / SECOND,
                    is_unseen=np.array(ids) > last_seen,
                    **(
                        {"kind": [*map(self.kind_code, values)]}
                        if table is events
                        else {"reward": values}
                    ),
                )

    def names(self) -> np.ndarray:
        """Each person's."""
        return np.array([*self._people], object)

    def drop_copies(self, count: int) -> None:
        """Of the first `count` rows, drop the dated events that also come after them."""
        rows = self.rows
        is_dated = (rows["kind"] != RATED) & np.isfinite(rows["time"])
        moments = [
            rows["time"][part][is_dated[part]].round() for part in (np.s_[:count], np.s_[count:])
        ]
        at = np.flatnonzero(is_dated & np.isin(rows["time"].round(), np.intersect1d(*moments)))
        if len(at):
            keys = np.column_stack(
                [rows[name][at].round() for name in ("person", "item", "kind", "time")]
            )
            groups, is_early = np.unique(keys, axis=0, return_inverse=True)[1].ravel(), at < count
            copies = at[is_early][np.isin(groups[is_early], groups[~is_early])]
            self._pieces = [np.delete(rows, copies)]

    def digests(self) -> np.ndarray:
        """Each person's, as erasures name them."""
        return np.fromiter(map(digest_of, self._people), "S32", len(self._people))

    def leave_out(self, is_erased: np.ndarray) -> None:
        """`is_erased` has an entry for each person."""
        if is_erased.any():
            self._pieces = [self.rows[~is_erased[self.rows["person"]]]]

    def worths(self, rows: np.ndarray, worth: Mapping[str, float], other: float = 0) -> np.ndarray:
        """Of each event, in likes. It is `other` for an unknown kind, and NaN for a reaction."""
        return np.array([*(worth.get(kind, other) for kind in self.kinds), math.nan])[rows["kind"]]


def last_ids(connection: sa.Connection) -> Seen:
    highest = (sa.select(sa.func.max(table.c.id)) for table in (events, reactions))
    return Seen(*(connection.scalar(query) or 0 for query in highest))


def erased_digests(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(erasures.c.person)))


def is_among(digests: np.ndarray, erased: set[str]) -> np.ndarray:
    return np.isin(digests, np.array([*erased], "S32"))


def _columns(engine: sa.Engine, table: sa.Table, last: int, *more: sa.Column) -> Iterator[list]:
    query, after = sa.select(table.c.id, table.c.person, table.c.item, *more), 0
    while True:
        piece = query.where(table.c.id > after, table.c.id <= last).order_by(table.c.id)
        with engine.connect() as connection:
            rows = connection.execute(piece.limit(AT_ONCE)).all()
        if not rows:
            return
        yield [*zip(*rows, strict=True)]
        after = rows[-1][0]
