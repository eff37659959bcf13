"""What one process holds, and the upkeep that it does between requests."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable

from fastapi import Request

from nearwise.core.ids import Id
from nearwise.service.database.connection import Database
from nearwise.service.items.catalog_sync import CatalogSync
from nearwise.service.loaded import Loaded
from nearwise.service.pages.live import LivePages
from nearwise.service.pages.upkeep import PageUpkeep
from nearwise.service.people.control import PicksControl
from nearwise.service.people.erasing import Eraser
from nearwise.service.refit.schedule import Schedule
from nearwise.service.settings import ServiceSettings

log = logging.getLogger("nearwise")
UPKEEP_SECONDS = 1.0


class Service:
    def __init__(self, settings: ServiceSettings, database: Database) -> None:
        self.settings, self.database, self.health = settings, database, database.health
        self.items = CatalogSync(settings, database)
        self.pages = LivePages(database, lambda: self.loaded)
        self.page_upkeep = PageUpkeep(database, self.pages, settings.retention_days)
        self.picks_control = PicksControl(database)
        self.eraser = Eraser(database)
        self.refits = Schedule(settings, database)

    @property
    def loaded(self) -> Loaded:
        return self.items.loaded

    def jobs(self) -> dict[str, Callable[[], Awaitable[object]]]:
        """The upkeep, by the names that the log uses."""
        return {
            "refitting": self.refits.refit_if_due,
            "loading the catalogue": self.items.swap_base,
            "loading changed items": self.catch_up_items,
            "loading the control group for picks": self.picks_control.catch_up,
            "counting served pages": self.page_upkeep.count,
            "learning from served pages": self.page_upkeep.learn,
            "expiring the pages' logs": self.page_upkeep.expire,
            "emptying the write-ahead log": self.eraser.empty_log,
            "checking the database": self.database.check_if_failing,
        }

    async def keep_up(self) -> None:
        """Each job has a loop of its own, so that a slow or failing one holds up no other."""
        await asyncio.gather(*(self._repeat(name, job) for name, job in self.jobs().items()))

    async def upkeep(self) -> None:
        """One round of every job, in order."""
        for job in self.jobs().values():
            await job()

    async def _repeat(self, name: str, job: Callable[[], Awaitable[object]]) -> None:
        while True:
            await asyncio.sleep(UPKEEP_SECONDS)
            try:
                await job()
            except Exception as error:
                self.health.fail(name, error)
            else:
                self.health.recover(name)

    async def catch_up_items(self) -> None:
        """Serve every change of items that is committed by now."""
        await self.items.catch_up()

    async def knowing(self, items: Iterable[Id]) -> Loaded:
        """Caught up if it lacks one of them, which another process may just have added."""
        if not all(map(self.loaded.__contains__, items)):
            await self.catch_up_items()
        return self.loaded


def service_of(request: Request) -> Service:
    return request.app.state.service
