"""Reads and durable writes for an event loop. Writes that wait together share one commit."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from nearwise._errors import InputError
from nearwise.service import engines
from nearwise.service.refusals import Refusal, Unavailable

PATIENCE = 10  # seconds that a request waits for the database
LARGEST_GROUP = 256
OUTAGES = (
    sa.exc.OperationalError,
    sa.exc.InterfaceError,
    sa.exc.InternalError,
    sa.exc.TimeoutError,
)

Result = TypeVar("Result")
GroupWork = Callable[[sa.Connection, list[Any]], list[Result]]  # one result for each request


class _Write(NamedTuple):
    work: GroupWork
    request: Any
    future: asyncio.Future


class Database:
    def __init__(self, url: sa.URL) -> None:
        self.engine = engines.open_engine(url)
        try:
            engines.migrate(self.engine)
        except sa.exc.DBAPIError as error:
            self.engine.dispose()
            raise InputError(f"cannot open the database: {error.orig}") from None
        self._reading = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._at_hand = self.engine.connect() if self.engine.name == "sqlite" else None
        self._readers = ThreadPoolExecutor(engines.CONNECTIONS - 1)
        self._writer = ThreadPoolExecutor(1)
        self._waiting: deque[_Write] = deque()
        self._draining: asyncio.Task | None = None

    async def read(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """work(connection, *arguments), in a thread."""
        loop = asyncio.get_running_loop()
        return await _patiently(loop.run_in_executor(self._readers, self._read, work, arguments))

    async def look_up(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """A short `read`. SQLite's readers never wait for a lock, so need no thread."""
        if self._at_hand is None:
            return await self.read(work, *arguments)
        try:
            return work(self._at_hand, *arguments)
        except OUTAGES as error:
            raise _unavailable(error) from error

    async def write(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """work(connection, *arguments), in a transaction. Returns once that is durable."""
        return await self.write_in_group(_each, (work, arguments))

    async def write_in_group(self, work: GroupWork[Result], request: Any) -> Result:
        """The same for `work` that takes all the waiting requests at once."""
        future = asyncio.get_running_loop().create_future()
        self._waiting.append(_Write(work, request, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await _patiently(future)

    def close(self) -> None:
        for threads in self._readers, self._writer:
            threads.shutdown(cancel_futures=True)
        if self._at_hand is not None:
            self._at_hand.close()
        self.engine.dispose()

    def _read(self, work: Callable[..., Result], arguments: tuple) -> Result:
        with (self._reading if self._at_hand is None else self.engine).connect() as connection:
            return work(connection, *arguments)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), LARGEST_GROUP))]
            group = [write for write in taken if not write.future.done()]
            for write, outcome in await loop.run_in_executor(self._writer, self._commit, group):
                if write.future.done():  # it gave up waiting
                    continue
                if isinstance(outcome, Exception):
                    write.future.set_exception(outcome)
                else:
                    write.future.set_result(outcome)

    def _commit(self, group: list[_Write]) -> list[tuple[_Write, Any]]:
        """Each write with its result or error. One bad write does not fail the others."""
        outcomes: list[tuple[_Write, Any]] = []
        try:
            with engines.transaction(self.engine) as connection:
                # A fixed order of kinds keeps two processes from deadlocking on their row locks.
                for work in sorted({write.work for write in group}, key=lambda one: one.__name__):
                    own = [write for write in group if write.work is work]
                    outcomes += zip(
                        own, work(connection, [one.request for one in own]), strict=True
                    )
        except Exception as error:
            if len(group) < 2 or isinstance(error, OUTAGES):
                return [(write, error) for write in group]
            return self._commit(group[: len(group) // 2]) + self._commit(group[len(group) // 2 :])
        return outcomes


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
