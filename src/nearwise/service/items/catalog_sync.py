"""Keeps what a process serves in step with the stored items and the base catalogue."""

import asyncio
import logging
import time
from functools import cache

from nearwise.catalog.catalog import Catalog
from nearwise.catalog.data import CatalogData
from nearwise.people.described import describe_picks
from nearwise.people.recommender import Recommender
from nearwise.service.database.connection import Database
from nearwise.service.items import bases, item_store
from nearwise.service.items.item_store import StoredItem
from nearwise.service.items.live_catalog import LiveCatalog
from nearwise.service.loaded import Loaded
from nearwise.service.people.cache import People
from nearwise.service.refit import catalog_store
from nearwise.service.settings import ServiceSettings

log = logging.getLogger("nearwise")
REST = 20  # times as long as a build from the items took, before a few changes earn the next
MANY = 0.25  # changes, as a share of the items, that earn it at once


class CatalogSync:
    def __init__(self, settings: ServiceSettings, database: Database) -> None:
        self._settings, self._database, self._turn = settings, database, asyncio.Lock()
        self._file, self._rests_until = bases.File().reread(settings.catalog), 0.0
        with database.engine.connect() as connection:
            refit = catalog_store.live_id(connection, self._file.checksum)
            stored = item_store.everything(connection)
        self._source = refit, self._file.base
        self._serve(self._built(refit, stored))
        if self.live.data is None:
            _rehearse_day_one(settings.strategy)

    @property
    def refit(self) -> int | None:
        """The one whose catalogue is served."""
        return self._source[0]

    async def catch_up(self) -> None:
        """Serve every change that is committed by now. Those who wait together share the work."""
        revision = await self._database.look_up(item_store.latest)
        if revision > self.live.revision:
            async with self._turn:
                if revision > self.live.revision:
                    await self._advance(self.live)

    async def swap_base(self) -> None:
        """The new base is prepared on the side, while changes go on reaching the old one."""
        if bases.stamp_of(path := self._settings.catalog) != self._file.stamp:
            self._file = await asyncio.to_thread(self._file.reread, path)
        refit = await self._database.read(catalog_store.live_id, self._file.checksum)
        is_new = (source := (refit, self._file.base)) != self._source
        if is_new or self._is_worth_building():
            began, stored = time.monotonic(), [*self.live.stored.values()]
            live = await asyncio.to_thread(self._built, refit, stored)
            self._rests_until = time.monotonic() + REST * (time.monotonic() - began)
            async with self._turn:
                await self._advance(live)
            self._source = source
            if is_new:
                log.info("loaded a new catalogue of %d items", len(self.loaded.catalog or ()))

    def _is_worth_building(self) -> bool:
        """A base that was built from the items knows no word or category that came after."""
        live = self.live
        if not live.is_own or not live.edits:
            return False
        return live.edits >= MANY * len(live.stored) or time.monotonic() >= self._rests_until

    def _built(self, refit: int | None, stored: list[StoredItem]) -> LiveCatalog:
        base = self._file.base if refit is None else bases.refitted(self._database.engine, refit)
        live = LiveCatalog.on(base, sorted(stored, key=lambda one: one.revision))
        _rehearse(live.data, self._settings.strategy)
        return live

    async def _advance(self, live: LiveCatalog) -> None:
        changes = await self._database.read(item_store.changed, live.revision)
        self._serve(await asyncio.to_thread(live.after, changes))

    def _serve(self, live: LiveCatalog) -> None:
        catalog = None if live.data is None else Catalog(live.data)
        settings = self._settings
        people = People(catalog, settings.strategy, int(settings.cache_megabytes * 1e6))
        self.live, self.loaded = live, Loaded(catalog, live.retired, people)


def _rehearse(data: CatalogData | None, strategy: str) -> None:
    """Compile the kernels and index the ids before anyone is waiting."""
    if data is not None:
        person = Recommender(Catalog(data), strategy=strategy)
        for item in person.recommend(2):
            person.update(item, data.reward_range[1])
            describe_picks(person, person.recommend(2, scores=True))


@cache
def _rehearse_day_one(strategy: str) -> None:
    titles = enumerate(("green tea", "black tea", "black mug"), 1)
    stored = [StoredItem(item, title, {}, revision=item) for item, title in titles]
    _rehearse(LiveCatalog.on(None, stored).data, strategy)
