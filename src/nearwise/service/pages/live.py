"""Each process's models of the pages in use, fitted to the counts that all processes share."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearwise.catalog.catalog import Catalog
from nearwise.core.errors import InputError
from nearwise.pages.bandit import PageBandit, state_of
from nearwise.pages.pool import PagePool
from nearwise.service.database.connection import Database
from nearwise.service.pages import page_store
from nearwise.service.pages.page_store import Page
from nearwise.service.refusals import Conflict, NotFound

MOST_LIVE = 1_000
REST = 4  # times as long as a refit took, before the next, so that refits leave the core free


@dataclass
class LivePage:
    page: Page
    pool: PagePool
    rests_until: float
    used: bool = False


def fitted(definition: dict[str, Any], catalog: Catalog, counts: Sequence[Any] = ()) -> PageBandit:
    """Items that have left a page's list still tell of its slots, so stay in as retired."""
    slots, listed = definition["slots"], definition["items"]
    bandit = PageBandit(
        catalog if listed is None else listed, slots, examination=definition["examination"]
    )
    shown = {text: json.loads(text) for text in {row[0] for row in counts}}
    state = state_of(bandit)
    state.include(sorted(set(shown.values()), key=str))
    places = {text: state.ids.find(item) for text, item in shown.items()}
    cells: dict[int, np.ndarray] = {}
    for text, slot, clicks, impressions in counts:
        if (place := places[text]) is not None:
            cells.setdefault(place, np.zeros((len(slots), 2)))[slot] += clicks, impressions - clicks
    if cells:
        state.add_counts(np.array([*cells]), np.array([*cells.values()]).clip(0))
    return bandit


class Pages:
    def __init__(self, catalog: Catalog, database: Database) -> None:
        self._catalog, self._database = catalog, database
        self._live: dict[str, LivePage] = {}
        self._loading = asyncio.Lock()

    async def live(self, name: str) -> LivePage:
        if (found := self._live.get(name)) is None:
            async with self._loading:
                found = self._live.get(name) or await self._load(name)
        found.used = True
        return found

    async def bandit(self, name: str) -> tuple[Page, PageBandit]:
        page, counts = await self._database.read(page_store.with_counts, name)
        try:
            return page, await asyncio.to_thread(fitted, page.definition, self._catalog, counts)
        except InputError as error:
            raise Conflict(f"page {name!r} does not fit this catalogue: {error}") from error

    async def forget(self, name: str) -> None:
        async with self._loading:  # or a load under way would bring the old page back
            self._live.pop(name, None)

    async def refresh(self) -> None:
        """Pages in use get a new pool from the latest counts. Idle ones go if they changed."""
        revisions = await self._database.read(page_store.revisions)
        for name, live in list(self._live.items()):
            if live.used and time.monotonic() < live.rests_until:
                continue
            if live.used:
                async with self._loading:
                    try:
                        await self._load(name)
                    except (NotFound, Conflict):
                        self._live.pop(name, None)
            elif revisions.get(name) != (live.page.id, live.page.revision):
                self._live.pop(name, None)

    async def _load(self, name: str) -> LivePage:
        began = time.monotonic()
        page, bandit = await self.bandit(name)
        pool = await asyncio.to_thread(bandit.pool)
        rest = min(REST * (time.monotonic() - began), 30) if name in self._live else 0
        self._live.pop(name, None)
        live = self._live[name] = LivePage(page, pool, time.monotonic() + rest)
        if len(self._live) > MOST_LIVE:
            del self._live[next(iter(self._live))]
        return live
