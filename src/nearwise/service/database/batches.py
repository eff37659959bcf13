"""Requests that wait together share one trip to the database."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from nearwise.service.database.failures import is_outage, is_worth_repeating

MOST_AT_ONCE = 256
TRIES = 4

Result = TypeVar("Result")
BatchWork = Callable[[sa.Connection, list[Any]], list[Result]]  # one result for each request


class _Job(NamedTuple):
    work: BatchWork
    request: Any
    future: asyncio.Future


class Batcher:
    """A request never joins a batch that has begun, so it sees all that was committed before it."""

    def __init__(self, connect: Callable[[], AbstractContextManager[sa.Connection]]) -> None:
        self._connect, self._thread = connect, ThreadPoolExecutor(1)
        self._waiting: deque[_Job] = deque()
        self._draining: asyncio.Task | None = None

    def submit(self, work: BatchWork[Result], request: Any) -> "asyncio.Future[Result]":
        future = asyncio.get_running_loop().create_future()
        self._waiting.append(_Job(work, request, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return future

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), MOST_AT_ONCE))]
            batch = [job for job in taken if not job.future.done()]
            for job, outcome in await loop.run_in_executor(self._thread, self._run, batch):
                if job.future.done():  # it gave up waiting
                    continue
                if isinstance(outcome, Exception):
                    job.future.set_exception(outcome)
                else:
                    job.future.set_result(outcome)

    def _run(self, batch: list[_Job], tries: int = TRIES) -> list[tuple[_Job, Any]]:
        """Each job with its result or error. One bad job does not fail the others."""
        outcomes: list[tuple[_Job, Any]] = []
        try:
            with self._connect() as connection:
                # A fixed order of kinds keeps two processes from deadlocking on their row locks.
                for work in sorted({job.work for job in batch}, key=lambda one: one.__name__):
                    own = [job for job in batch if job.work is work]
                    results = work(connection, [job.request for job in own])
                    outcomes += zip(own, results, strict=True)
        except Exception as error:
            if is_worth_repeating(error) and tries > 1:
                return self._run(batch, tries - 1)
            if len(batch) < 2 or is_outage(error):
                return [(job, error) for job in batch]
            return self._run(batch[: len(batch) // 2]) + self._run(batch[len(batch) // 2 :])
        return outcomes
