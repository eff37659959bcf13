"""Reads and durable writes for an event loop."""

import asyncio
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.service.database import engines
from nearwise.service.database.batches import Batcher, BatchWork, Result
from nearwise.service.database.failures import is_outage
from nearwise.service.database.schema import probe
from nearwise.service.health import Health
from nearwise.service.refusals import Refusal, Unavailable

PATIENCE = 10  # seconds that a request waits for the database
WRITING = "writing to the database"
PADDING = 2**18  # bytes of room that must be there before failed writes count as working again


class Database:
    def __init__(self, url: sa.URL) -> None:
        self.engine, self.health = engines.open_engine(url), Health()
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
        except sa.exc.SQLAlchemyError as error:
            self._at_hand.rollback()  # which lets it connect anew
            if is_outage(error):
                raise _unavailable(error) from error
            raise

    async def write(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """work(connection, *arguments), in a transaction. Returns once that is durable."""
        return await self.write_in_batch(_each, (work, arguments))

    async def write_in_batch(self, work: BatchWork[Result], request: Any) -> Result:
        """The same for `work` that takes all the waiting requests at once."""
        try:
            return await _patiently(self._writes.submit(work, request))
        except Unavailable as error:
            self.health.fail(WRITING, error)
            raise

    async def check(self) -> None:
        """Raises unless a write works. On a full disk a small one may, so that is no recovery."""
        is_failing = WRITING in self.health.troubles
        await self.write_in_batch(_probe, PADDING * is_failing)
        if is_failing:
            self.health.recover(WRITING)

    async def check_if_failing(self) -> None:
        if WRITING in self.health.troubles:
            with suppress(Unavailable):
                await self.check()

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


def _probe(connection: sa.Connection, sizes: list[int]) -> list[None]:
    key = secrets.randbits(62)
    connection.execute(probe.insert(), {"id": key, "padding": secrets.token_bytes(max(sizes))})
    connection.execute(probe.delete().where(probe.c.id == key))
    return [None] * len(sizes)


async def _patiently(future: "asyncio.Future[Result]") -> Result:
    try:
        async with asyncio.timeout(PATIENCE):
            return await future
    except Exception as error:
        if is_outage(error):
            raise _unavailable(error) from error
        raise


def _unavailable(error: Exception) -> Refusal:
    return Unavailable(f"the database is unavailable ({type(error).__name__}); try again")
