"""People's recommenders, with the recent ones in memory. The database alone says what they did."""

import asyncio
import json
import math
import time
import zlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from nearwise.catalog.catalog import Catalog, ids_of
from nearwise.data.interactions import NO_SESSION, RATING
from nearwise.people.recommender import Recommender, person_of
from nearwise.service.database.connection import Database
from nearwise.service.database.schema import SECOND
from nearwise.service.people import histories
from nearwise.service.people.interaction_store import HistoryVersion, Interaction

Result = TypeVar("Result")
LARGE = 1_000  # events; past these, a person's arithmetic is worth a thread
VISIT = 1_800  # seconds without an event, after which a visit is over
PROMPT = 86_400 * SECOND  # a record that is stored later than this comes from an old log


@dataclass(slots=True)
class CachedPerson:
    recommender: Recommender
    version: HistoryVersion
    last_id: int = 0  # the highest that it has learned
    kinds: dict[str, int] = field(default_factory=dict)  # the codes, by name
    sessions: dict[str, int] = field(default_factory=dict)
    last_seen: float = 0  # the time of their latest record that was stored promptly
    pause: float = 0  # since then, as the recommender was last told it
    asked: Any = None  # the question that `answer` is for
    answer: bytes = b""


class People:
    """Costs nothing to make, since every change of an item makes a new one."""

    def __init__(self, catalog: Catalog | None, strategy: str, most_bytes: int) -> None:
        self._catalog: Any = catalog
        self._strategy, self._most_bytes, self._bytes = strategy, most_bytes, 0
        self._entries: OrderedDict[str, tuple[CachedPerson, int]] = (
            OrderedDict()
        )  # with their sizes
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._position = lru_cache(2**16)(lambda stored: _position(catalog, stored))
        self._fixed_size = 0 if catalog is None else 6 * len(catalog) + 16 * catalog.rank**2 + 4_000

    def __len__(self) -> int:
        return len(self._entries)

    async def run(
        self, database: Database, person: str, work: Callable[[CachedPerson], Result], is_slow: bool
    ) -> Result:
        """One request at a time has a person, so that they can take only one thread."""
        held = self._entries.get(person)
        news = await database.look_up_in_batch(
            histories.updates, (person, held and held[0].version)
        )
        async with self._turns.setdefault(person, asyncio.Lock()):
            entry = self.forget(person)  # and not put back, if it is left half taught
            if entry is None or entry.version != news.version:
                entry = await self._caught_up(database, person, entry, news)
            try:
                _keep_time(entry)
                if is_slow or entry.version.size > LARGE:
                    result = await asyncio.to_thread(work, entry)
                else:
                    result = work(entry)
            except Exception:  # but not a cancellation, after which the thread may still have it
                self._keep(person, entry)
                raise
            self._keep(person, entry)
            return result

    def with_records(self, entry: CachedPerson, records: list[Interaction], at: int) -> Recommender:
        """A copy of the person, as if these had been stored at that time."""
        twin = replace(entry, recommender=entry.recommender.with_events([]))
        twin.kinds, twin.sessions = {**entry.kinds}, {**entry.sessions}
        person_of(twin.recommender).state.set_now(None)  # their pause is over
        rows = [
            (0, one.item, one.kind, one.reward, one.time or at, one.session, at) for one in records
        ]
        _teach(twin, [self._columns(twin, rows)] if rows else [])
        return twin.recommender

    def forget(self, person: str) -> CachedPerson | None:
        entry, size = self._entries.pop(person, (None, 0))
        self._bytes -= size
        return entry

    async def _caught_up(
        self,
        database: Database,
        person: str,
        entry: CachedPerson | None,
        news: histories.HistoryUpdate,
    ) -> CachedPerson:
        if entry is None or entry.version.era != news.version.era:
            seed = zlib.crc32(person.encode())  # every process gives a person the same picks
            fresh = Recommender(self._catalog, strategy=self._strategy, seed=seed, unknown="ignore")
            entry = CachedPerson(fresh, news.version)
        entry.version, entry.asked, entry.pause, pieces = news.version, None, 0, []
        person_of(entry.recommender).state.set_now(None)
        if news.rows is None:
            async for rows in histories.pieces(database, histories.AFTER, person, entry.last_id):
                pieces.append(self._columns(entry, rows))
        elif rows := [row for row in news.rows if row[0] > entry.last_id]:
            pieces.append(self._columns(entry, rows))
        if entry.version.size > LARGE:
            await asyncio.to_thread(_teach, entry, pieces)
        else:
            _teach(entry, pieces)
        return entry

    def _columns(self, entry: CachedPerson, rows: Sequence[Any]) -> tuple[np.ndarray, ...]:
        """As `Person.add_rows` takes them."""
        ids, items, kinds, rewards, times, sessions, stored = zip(*rows, strict=True)
        prompt = (one for one, at in zip(times, stored, strict=True) if one and at - one < PROMPT)
        entry.last_id, entry.last_seen = (
            ids[-1],
            max(entry.last_seen, max(prompt, default=0) / SECOND),
        )
        return (
            np.fromiter(map(self._position, items), np.int64, len(items)),
            _coded(kinds, entry.kinds, RATING),
            np.array(rewards, float),
            np.array(times, float) / SECOND,
            _coded(sessions, entry.sessions, NO_SESSION),
        )

    def _keep(self, person: str, entry: CachedPerson) -> None:
        if not entry.version.era and entry.last_id:
            return  # their first rows came after the version, which an erasure would leave as it is
        size = self._fixed_size + 200 * entry.version.size + len(entry.answer)  # roughly
        self._entries[person] = entry, size
        self._bytes += size
        while self._bytes > self._most_bytes:
            self.forget(next(iter(self._entries)))


def _keep_time(entry: CachedPerson) -> None:
    """Tells the recommender of the pause since a visit, or it would take that for still going on.

    The pause rises by doubling, so that kept answers last. It stops at half a half-life, so that
    the clock fades little.
    """
    state, away = person_of(entry.recommender).state, time.time() - entry.last_seen
    if not entry.last_seen or away < VISIT or state.model.ordered is None:
        return
    pause = min(VISIT * 2 ** int(math.log2(away / VISIT)), state.model.feedback.half_life / 2)
    if pause != entry.pause:
        entry.pause, entry.asked = pause, None
        state.set_now(None)
        if entry.last_seen <= state.present:  # or else it lies apart, and must not fade the rest
            state.set_now(max(state.present, entry.last_seen + pause))


def _position(catalog: Any, stored: str) -> int:
    found = ids_of(catalog).find(json.loads(stored))
    return -1 if found is None else found


def _coded(names: Sequence[str | None], codes: dict[str, int], blank: int) -> np.ndarray:
    return np.array([blank if one is None else codes.setdefault(one, len(codes)) for one in names])


def _teach(entry: CachedPerson, pieces: list[tuple[np.ndarray, ...]]) -> None:
    """In one step. Items that the catalogue lacks stay stored, and teach nothing."""
    if pieces:
        positions, *columns = map(np.concatenate, zip(*pieces, strict=True))
        is_known = positions >= 0
        known = (column[is_known] for column in columns)
        person_of(entry.recommender).add_rows(positions[is_known], [*entry.kinds], *known)
