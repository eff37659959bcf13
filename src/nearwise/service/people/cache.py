"""People's recommenders, with the recent ones in memory. The database alone says what they did."""

import asyncio
import json
import zlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from nearwise.catalog.catalog import Catalog, ids_of
from nearwise.people.recommender import Recommender, person_of
from nearwise.service.database.connection import Database
from nearwise.service.database.schema import SECOND
from nearwise.service.people import histories
from nearwise.service.people.person_store import Stamp

if TYPE_CHECKING:
    from nearwise.service.state import Service

Result = TypeVar("Result")
LARGE = 1_000  # events; past these, a person's arithmetic is worth a thread


@dataclass(slots=True)
class Entry:
    recommender: Recommender
    stamp: Stamp
    last_reaction: int = 0  # the highest ids that it has learned
    last_event: int = 0
    asked: Any = None  # the question that `answer` is for
    answer: bytes = b""


@dataclass(slots=True)
class _Lesson:
    """Rows as arrays, a piece at a time, so that they are learned in one step."""

    reactions: list[tuple[np.ndarray, ...]] = field(default_factory=list)
    events: list[tuple[np.ndarray, ...]] = field(default_factory=list)
    kinds: dict[str, int] = field(default_factory=dict)


async def with_person(
    service: "Service", name: str, work: Callable[[Any], Result], *, is_slow: bool = False
) -> Result:
    """work(the person's up-to-date Recommender), or work(None) while there is no catalogue.

    The recommender is on `service.loaded` as it is at the call, and `work` must not teach it. It
    runs in a thread if the person is large or it `is_slow`.
    """
    loaded = service.loaded
    if loaded.catalog is None:
        return work(None)
    return await loaded.people.run(
        service.database, name, lambda entry: work(entry.recommender), is_slow
    )


class People:
    """Costs nothing to make, since every change of an item makes a new one."""

    def __init__(self, catalog: Catalog | None, strategy: str, most_bytes: int) -> None:
        self._catalog: Any = catalog
        self._strategy, self._most_bytes, self._bytes = strategy, most_bytes, 0
        self._entries: OrderedDict[str, tuple[Entry, int]] = OrderedDict()  # with their sizes
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._position = lru_cache(2**16)(lambda stored: _position(catalog, stored))
        self._fixed_size = 0 if catalog is None else 6 * len(catalog) + 16 * catalog.rank**2 + 4_000

    def __len__(self) -> int:
        return len(self._entries)

    async def run(
        self, database: Database, person: str, work: Callable[[Entry], Result], is_slow: bool
    ) -> Result:
        """One request at a time has a person, so that they can take only one thread."""
        held = self._entries.get(person)
        news = await database.look_up_in_batch(histories.news, (person, held and held[0].stamp))
        async with self._turns.setdefault(person, asyncio.Lock()):
            entry = self.forget(person)  # and not put back, if it is left half taught
            if entry is None or entry.stamp != news.stamp:
                entry = await self._caught_up(database, person, entry, news)
            try:
                if is_slow or entry.stamp.size > LARGE:
                    result = await asyncio.to_thread(work, entry)
                else:
                    result = work(entry)
            except Exception:  # but not a cancellation, after which the thread may still have it
                self._keep(person, entry)
                raise
            self._keep(person, entry)
            return result

    def forget(self, person: str) -> Entry | None:
        entry, size = self._entries.pop(person, (None, 0))
        self._bytes -= size
        return entry

    async def _caught_up(
        self, database: Database, person: str, entry: Entry | None, news: histories.News
    ) -> Entry:
        if entry is None or entry.stamp.era != news.stamp.era:
            seed = zlib.crc32(person.encode())  # every process gives a person the same picks
            fresh = Recommender(self._catalog, strategy=self._strategy, seed=seed, unknown="ignore")
            entry = Entry(fresh, news.stamp)
        entry.stamp, entry.asked, lesson = news.stamp, None, _Lesson()
        if news.reactions is None or news.events is None:
            after = entry.last_reaction
            async for rows in histories.pieces(database, histories.REACTIONS, person, after):
                self._note_reactions(entry, lesson, rows)
            after = entry.last_event
            async for rows in histories.pieces(database, histories.EVENTS, person, after):
                self._note_events(entry, lesson, rows)
        else:
            self._note_reactions(entry, lesson, _newer(news.reactions, entry.last_reaction))
            self._note_events(entry, lesson, _newer(news.events, entry.last_event))
        if entry.stamp.size > LARGE:
            await asyncio.to_thread(_teach, entry.recommender, lesson)
        else:
            _teach(entry.recommender, lesson)
        return entry

    def _note_reactions(self, entry: Entry, lesson: _Lesson, rows: Sequence[Any]) -> None:
        if rows:
            ids, items, rewards = zip(*rows, strict=True)
            entry.last_reaction = ids[-1]
            lesson.reactions.append((self._positions(items), np.array(rewards)))

    def _note_events(self, entry: Entry, lesson: _Lesson, rows: Sequence[Any]) -> None:
        if rows:
            ids, items, kinds, times = zip(*rows, strict=True)
            entry.last_event = ids[-1]
            codes = [lesson.kinds.setdefault(kind, len(lesson.kinds)) for kind in kinds]
            lesson.events.append((self._positions(items), np.array(codes), np.array(times)))

    def _positions(self, items: Sequence[str]) -> np.ndarray:
        return np.fromiter(map(self._position, items), np.int64, len(items))

    def _keep(self, person: str, entry: Entry) -> None:
        if not entry.stamp.era and (entry.last_reaction or entry.last_event):
            return  # their first rows came after the stamp, which an erasure would leave as it is
        size = self._fixed_size + 200 * entry.stamp.size + len(entry.answer)  # roughly
        self._entries[person] = entry, size
        self._bytes += size
        while self._bytes > self._most_bytes:
            self.forget(next(iter(self._entries)))


def _position(catalog: Any, stored: str) -> int:
    found = ids_of(catalog).find(json.loads(stored))
    return -1 if found is None else found


def _newer(rows: Sequence[Any], last: int) -> Sequence[Any]:
    return [row for row in rows if row[0] > last] if last else rows


def _teach(recommender: Recommender, lesson: _Lesson) -> None:
    person = person_of(recommender)
    if lesson.reactions:
        positions, rewards = _known(lesson.reactions)
        low, high = person.catalog.reward_range
        person.add_reactions(positions, np.minimum(np.maximum(rewards, low), high))
    if lesson.events:
        positions, kinds, times = _known(lesson.events)
        person.add_rows(positions, [*lesson.kinds], kinds, times[:0], times / SECOND)


def _known(pieces: list[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """Columns, without the items that the catalogue lacks. Those stay stored, and teach nothing."""
    columns = [*map(np.concatenate, zip(*pieces, strict=True))]
    is_known = columns[0] >= 0
    return [column[is_known] for column in columns]
