"""What pages need between requests. One page's trouble is reported, and stops no other."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from nearwise.service.database.connection import Database
from nearwise.service.database.schema import SECOND, now
from nearwise.service.pages.fitted import FittedPage
from nearwise.service.pages.live import LivePages
from nearwise.service.pages.storage import counting, log_store, page_store, training_store
from nearwise.service.pages.visitor_models import VisitorModels
from nearwise.service.refusals import NotFound, Unavailable

EXPIRY_SECONDS = 60.0
MOST_BATCHES = 25  # of the log, per page and round


class PageUpkeep:
    def __init__(self, database: Database, pages: LivePages, retention_days: float) -> None:
        self._database, self._pages, self._retention_days = database, pages, retention_days
        self.next_expiry = 0.0
        self._failing: dict[str, str] = {}  # the page of each trouble

    async def count(self) -> None:
        """The pages share a transaction, which the batcher splits if one of them fails it."""
        due = await self._database.read(counting.due_pages)
        write = self._database.write_in_batch
        await asyncio.gather(
            *(self._apart("counting", name, write, counting.count_due, key) for key, name in due)
        )

    async def learn(self) -> None:
        """Teaching and refitting take turns, for as long as learning's share of the core lasts."""
        versions = await self._database.read(page_store.revisions)
        outdated = self._pages.outdated(versions)
        for trouble, name in list(self._failing.items()):
            if name not in versions:
                self._recover(trouble)
        if not self._pages.is_rested:
            return
        untaught = await self._database.read(training_store.untaught_pages)
        for name in sorted({*untaught, *outdated}, key=self._pages.fitted_at):
            if not self._pages.is_rested:
                break
            if name in untaught:
                await self._apart("teaching", name, self._teach, name)
            await self._apart("refitting", name, self._pages.refresh, name)

    async def expire(self) -> None:
        if time.monotonic() < self.next_expiry:
            return
        before = now() - int(self._retention_days * 86_400 * SECOND)
        write = self._database.write
        unfinished = [
            await self._apart("expiring", name, write, log_store.expire, key, before)
            for key, name in await self._database.read(log_store.expiring, before)
        ]
        if not await write(log_store.expire_credits, before) and not any(unfinished):
            self.next_expiry = time.monotonic() + EXPIRY_SECONDS

    async def _apart(
        self, doing: str, name: str, step: Callable[..., Awaitable[Any]], *arguments: Any
    ) -> bool:
        """Repeats a step for as long as it says that more is left, and says if some still is."""
        trouble, is_unfinished = f"{doing} page {name!r}", False
        try:
            for _ in range(MOST_BATCHES):
                if not (is_unfinished := bool(await step(*arguments))):
                    break
        except NotFound:
            self._pages.forget(name)
        except Unavailable:  # the database's trouble, not this page's
            raise
        except Exception as error:
            self._failing[trouble] = name
            self._database.health.fail(trouble, error)
            return False
        self._recover(trouble)
        return is_unfinished

    def _recover(self, trouble: str) -> None:
        if self._failing.pop(trouble, None) is not None:
            self._database.health.recover(trouble)

    async def _teach(self, name: str) -> bool:
        """The arithmetic is done outside the transaction, so that no write waits for it."""
        fitted = await self._pages.fitted(name)
        if not isinstance(fitted, FittedPage):  # the name has just passed to a test of variants
            return False
        before = now() - fitted.evidence.horizon
        batch = await self._database.read(training_store.next_batch, name, before)
        page = batch.page
        if batch.rows and (page.id, page.edition) == (fitted.page.id, fitted.page.edition):
            state = await self._taught(fitted, batch)
            await self._database.write(training_store.store, batch, state)
        return len(batch.rows) >= log_store.AT_ONCE

    async def _taught(self, fitted: FittedPage, batch: training_store.TrainingBatch) -> bytes:
        if fitted.state is None:
            return batch.state or b""
        learning, page = self._pages.learning, batch.page
        visitor_models = await learning(VisitorModels, fitted.state, fitted.catalog, batch.state)
        if visitor_models.has_lost_context:
            batch = await self._database.read(training_store.with_earlier, batch)
        rows = [*batch.earlier, *batch.rows]
        teaching = page.counted - page.surplus
        return await learning(visitor_models.learn, rows, teaching, page.definition["half_life"])
