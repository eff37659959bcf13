"""Recommenders for the people seen lately. The database alone says what their reactions are."""

import json
import zlib
from collections import OrderedDict
from functools import lru_cache
from typing import NamedTuple

from nearwise.recommend.catalog import Catalog
from nearwise.recommend.recommender import Recommender

Rows = list[tuple[str, float]]  # (item as JSON, reward)


class _Entry(NamedTuple):
    rows: Rows
    recommender: Recommender
    size: int  # in bytes, roughly


class People:
    def __init__(self, catalog: Catalog, strategy: str, most_bytes: int) -> None:
        self.catalog, self._strategy, self._most_bytes = catalog, strategy, most_bytes
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._fixed_size = 6 * len(catalog) + 16 * catalog.rank**2 + 4_000
        self._bytes, ids = 0, catalog._ids
        self._position = lru_cache(2**16)(lambda text: ids.index.get(ids.parse(json.loads(text))))

    def __len__(self) -> int:
        return len(self._entries)

    def recommender(self, person: str, rows: Rows) -> Recommender:
        """Reactions to items that have left the catalogue stay stored, and teach nothing."""
        entry = self.forget(person)
        if entry is None or entry.rows != rows[: len(entry.rows)]:
            seed = zlib.crc32(person.encode())  # every process gives a person the same picks
            entry = _Entry([], Recommender(self.catalog, strategy=self._strategy, seed=seed), 0)
        low, high = self.catalog.reward_range
        for stored, reward in rows[len(entry.rows) :]:
            if (position := self._position(stored)) is not None:
                entry.recommender._record(position, min(max(reward, low), high))
        self._entries[person] = _Entry(rows, entry.recommender, self._fixed_size + 400 * len(rows))
        self._bytes += self._entries[person].size
        while self._bytes > self._most_bytes:
            self.forget(next(iter(self._entries)))
        return entry.recommender

    def forget(self, person: str) -> _Entry | None:
        entry = self._entries.pop(person, None)
        self._bytes -= entry.size if entry else 0
        return entry
