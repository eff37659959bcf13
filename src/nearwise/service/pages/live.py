"""Each process's models of the pages in use, fitted to the counts that all processes share."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from nearwise.service.database.connection import Database
from nearwise.service.loaded import Loaded
from nearwise.service.pages.fitted import FittedPage
from nearwise.service.pages.storage import page_store
from nearwise.service.pages.storage.page_store import Learned, Version
from nearwise.service.pages.variants import FittedVariants

Fitted = FittedPage | FittedVariants
Result = TypeVar("Result")
MOST_LIVE = 1_000
PATIENCE = 0.25  # seconds that a plain page waits for new items, if it has an older fit to serve
REST = 60  # times as long as learning took, so that all pages together leave the core free
CREDIT = 10.0  # seconds of rest that may be put off
LONGEST_REST = 4.0  # for one step, or loading a kernel would stop a new page from learning


def fit(learned: Learned, loaded: Loaded) -> Fitted:
    return (FittedVariants if "parts" in learned.page.definition else FittedPage)(learned, loaded)


@dataclass
class LivePage:
    fitted: Fitted
    used: bool = False
    since: float = field(default_factory=time.monotonic)


class LivePages:
    def __init__(self, database: Database, loaded: Callable[[], Loaded]) -> None:
        self._database, self._loaded = database, loaded
        self._live: dict[str, LivePage] = {}
        self._loading: dict[str, asyncio.Task[Fitted]] = {}
        self._rests_until = 0.0

    @property
    def is_rested(self) -> bool:
        return not REST or self._rests_until <= time.monotonic() + CREDIT

    async def fitted(self, name: str, may_lag: bool = False) -> Fitted:
        """For the items served now or, if that takes long and it `may_lag`, for earlier ones."""
        live = self._live.get(name)
        if live is not None:
            live.used = True
            if live.fitted.loaded is self._loaded():
                return live.fitted
        loading = self._load(name)
        if live is not None and may_lag:
            await asyncio.wait([loading], timeout=PATIENCE)
            if not loading.done():
                return live.fitted
        return await asyncio.shield(loading)

    def fitted_at(self, name: str) -> float:
        return self._live[name].since if name in self._live else 0.0

    def forget(self, name: str) -> None:
        self._live.pop(name, None)
        self._loading.pop(name, None)  # or a load under way would bring the old page back

    def outdated(self, versions: dict[str, Version]) -> list[str]:
        """Drops the pages that were redefined, and names those in use that have news."""
        names = []
        for name, live in list(self._live.items()):
            page, version = live.fitted.page, versions.get(name)
            if version is None or (version.id, version.edition) != (page.id, page.edition):
                self.forget(name)
            elif live.used and (version.revision, version.lessons) != (page.revision, page.lessons):
                names.append(name)
        return names

    async def refresh(self, name: str) -> None:
        if (live := self._live.get(name)) is None:
            return
        old = live.fitted
        news = await self._database.read(page_store.learned, name, old.page)
        if (news.page.id, news.page.edition) != (old.page.id, old.page.edition):
            self.forget(name)
            return
        new: Any = await self.learning(old.with_news, news)
        if self._live.get(name) is live:
            self._keep(name, LivePage(new))

    async def learning(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """work(*arguments) in a thread, with its time taken from the share that learning has."""

        def timed() -> tuple[Result, float]:
            began = time.thread_time()
            return work(*arguments), time.thread_time() - began

        result, seconds = await asyncio.to_thread(timed)
        rest = min(REST * seconds, LONGEST_REST)
        self._rests_until = max(self._rests_until, time.monotonic()) + rest
        return result

    def _load(self, name: str) -> "asyncio.Task[Fitted]":
        """Requests for one page share a load, and wait for no other page's."""

        def finish(task: "asyncio.Task[Fitted]") -> None:
            has_fit = not task.cancelled() and task.exception() is None
            if self._loading.get(name) is task:
                del self._loading[name]
                if has_fit:
                    self._keep(name, LivePage(task.result(), used=True))

        if name not in self._loading:
            self._loading[name] = asyncio.create_task(self._fit(name))
            self._loading[name].add_done_callback(finish)
        return self._loading[name]

    async def _fit(self, name: str) -> Fitted:
        if (live := self._live.get(name)) is not None and live.fitted.is_listed:
            return await asyncio.to_thread(live.fitted.with_items, self._loaded())
        learned = await self._database.read(page_store.learned, name)
        return await asyncio.to_thread(fit, learned, self._loaded())

    def _keep(self, name: str, live: LivePage) -> None:
        self._live.pop(name, None)
        self._live[name] = live
        if len(self._live) > MOST_LIVE:
            del self._live[next(iter(self._live))]
