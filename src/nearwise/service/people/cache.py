"""Picks for people, with the recent ones in memory. The database alone says what they did."""

import json
import zlib
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from pydantic_core import to_json

from nearwise.catalog.catalog import Catalog, ids_of
from nearwise.people.described import describe_picks
from nearwise.people.recommender import Recommender, person_of
from nearwise.service.bodies import PickRequest

Rows = list[tuple[str, float]]  # (item as JSON, reward)


@dataclass(slots=True)
class _Entry:
    recommender: Recommender
    rows: Rows = field(default_factory=list)
    asked: tuple[int, int] | None = None  # the count and reasons that `answer` is for
    answer: bytes = b""


class People:
    def __init__(self, catalog: Catalog, strategy: str, most_bytes: int) -> None:
        self._catalog, self._strategy, self._most_bytes = catalog, strategy, most_bytes
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._fixed_size = 6 * len(catalog) + 16 * catalog.rank**2 + 4_000
        self._bytes, ids = 0, ids_of(catalog)
        self._position = lru_cache(2**16)(lambda text: ids.find(json.loads(text)))

    def __len__(self) -> int:
        return len(self._entries)

    def picks(self, person: str, rows: Rows, wanted: PickRequest) -> bytes:
        """As JSON. People look more often than they react, so the last plain answer is kept."""
        entry = self._caught_up(person, rows)
        try:
            if wanted.among is not None or wanted.exclude:
                return self._answer(entry.recommender, wanted)
            if (asked := (wanted.count, wanted.reasons)) != entry.asked:
                entry.answer, entry.asked = self._answer(entry.recommender, wanted), asked
            return entry.answer
        finally:
            self._keep(person, entry)

    def forget(self, person: str) -> _Entry | None:
        entry = self._entries.pop(person, None)
        self._bytes -= self._size(entry) if entry else 0
        return entry

    def _caught_up(self, person: str, rows: Rows) -> _Entry:
        """Reactions to items that have left the catalogue stay stored, and teach nothing."""
        entry = self.forget(person)
        if entry is not None and entry.rows == rows:
            return entry
        if entry is None or entry.rows != rows[: len(entry.rows)]:
            seed = zlib.crc32(person.encode())  # every process gives a person the same picks
            entry = _Entry(Recommender(self._catalog, strategy=self._strategy, seed=seed))
        low, high = self._catalog.reward_range
        new = [
            (position, min(max(reward, low), high))
            for stored, reward in rows[len(entry.rows) :]
            if (position := self._position(stored)) is not None
        ]
        positions, rewards = np.array(new).reshape(-1, 2).T
        person_of(entry.recommender).react_to_many(positions, rewards)
        return _Entry(entry.recommender, rows)

    def _answer(self, recommender: Recommender, wanted: PickRequest) -> bytes:
        resolve = ids_of(self._catalog).resolve
        among, exclude = (ids and [*map(resolve, ids)] for ids in (wanted.among, wanted.exclude))
        items = recommender.recommend(wanted.count, among=among, exclude=exclude)
        return to_json({"picks": describe_picks(recommender, items, wanted.reasons)})

    def _keep(self, person: str, entry: _Entry) -> None:
        self._entries[person] = entry
        self._bytes += self._size(entry)
        while self._bytes > self._most_bytes:
            self.forget(next(iter(self._entries)))

    def _size(self, entry: _Entry) -> int:
        return self._fixed_size + 400 * len(entry.rows) + len(entry.answer)  # roughly
