"""Keeps SQLite's writes and checkpoints apart, among all threads and processes.

Before 3.51.3, commits can be lost if they overlap (the WAL-reset bug, sqlite.org/wal.html). The
database's own lock does not prevent that: a commit's automatic checkpoint runs once it is given up,
and any other goes ahead without it if it is busy. Mended versions take turns too, since another
process may have an older one.

The turn is the write lock of a second, empty database. That works wherever SQLite does, ends with
a killed process, and costs far less than opening a lock file for each write.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa


@contextmanager
def turn_to_write(connection: sa.Connection, seconds: float) -> Iterator[None]:
    """After waiting so many seconds, it fails as a busy database does."""
    try:
        if (lock := connection.info.get(__name__)) is None:
            path = Path(connection.engine.url.database or "").resolve()
            lock = connection.info[__name__] = _open_lock(f"{path}-lock", seconds)
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.Error as error:
        raise sa.exc.DBAPIError.instance(None, None, error, sqlite3.Error) from error
    try:
        yield
    finally:
        if connection.invalidated:  # which has left the lock to us
            lock.close()
        else:
            lock.rollback()


def _open_lock(path: str, seconds: float) -> sqlite3.Connection:
    if Path(path).exists() and not os.access(path, os.W_OK):  # SQLite would go on without a lock
        raise sqlite3.OperationalError(f"{path} is read-only")
    lock = sqlite3.connect(path, seconds, isolation_level=None, check_same_thread=False)
    lock.execute("PRAGMA journal_mode = MEMORY")
    return lock


def close_lock(_: Any, record: Any) -> None:
    """For when a connection is closed. A turn that is under way closes its lock itself."""
    if (lock := record.info.pop(__name__, None)) and not lock.in_transaction:
        lock.close()
