"""Reads and durable writes for an event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.service.database import engines
from nearwise.service.database.batches import Batcher, BatchWork, Result
from nearwise.service.database.engines import OUTAGES
from nearwise.service.refusals import Refusal, Unavailable

PATIENCE = 10  # seconds that a request waits for the database


class Database:
    def __init__(self, url: sa.URL) -> None:
        self.engine = engines.open_engine(url)
        try:
            engines.migrate(self.engine)
        except sa.exc.DBAPIError as error:
            self.engine.dispose()
            raise InputError(f"cannot open the database: {error.orig}") from None
        is_sqlite = self.engine.name == "sqlite"
        autocommit = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._reading = self.engine if is_sqlite else autocommit
        self._at_hand = self.engine.connect() if is_sqlite else None
        self._readers = ThreadPoolExecutor(engines.CONNECTIONS - 2)
        self._look_ups = Batcher(self._reading.connect)
        self._writes = Batcher(partial(engines.transaction, self.engine))

    async def read(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """work(connection, *arguments), in a thread."""
        loop = asyncio.get_running_loop()
        return await _patiently(loop.run_in_executor(self._readers, self._read, work, arguments))

    async def look_up(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """A short `read`."""
        return await self.look_up_in_batch(_each, (work, arguments))

    async def look_up_in_batch(self, work: BatchWork[Result], request: Any) -> Result:
        """SQLite's readers never wait for a lock, so need neither a thread nor a batch."""
        if self._at_hand is None:
            return await _patiently(self._look_ups.submit(work, request))
        try:
            return work(self._at_hand, [request])[0]
        except OUTAGES as error:
            raise _unavailable(error) from error

    async def write(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """work(connection, *arguments), in a transaction. Returns once that is durable."""
        return await self.write_in_batch(_each, (work, arguments))

    async def write_in_batch(self, work: BatchWork[Result], request: Any) -> Result:
        """The same for `work` that takes all the waiting requests at once."""
        return await _patiently(self._writes.submit(work, request))

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._look_ups.close()
        self._writes.close()
        if self._at_hand is not None:
            self._at_hand.close()
        self.engine.dispose()

    def _read(self, work: Callable[..., Result], arguments: tuple) -> Result:
        with self._reading.connect() as connection:
            return work(connection, *arguments)


def _each(connection: sa.Connection, calls: list[tuple[Callable, tuple]]) -> list[Any]:
    return [work(connection, *arguments) for work, arguments in calls]


async def _patiently(future: "asyncio.Future[Result]") -> Result:
    try:
        async with asyncio.timeout(PATIENCE):
            return await future
    except (*OUTAGES, TimeoutError) as error:
        raise _unavailable(error) from error


def _unavailable(error: Exception) -> Refusal:
    return Unavailable(f"the database is unavailable ({type(error).__name__}); try again")
