"""Which errors are the database's own trouble, and which belong to one request."""

import sqlite3
from typing import Any

import sqlalchemy as sa

_OPERATIONAL = sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError
_COLLISIONS = "40001", "40P01"  # PostgreSQL's codes for a lost race and for a deadlock
_OF_THE_REQUEST = "54"  # its class of codes for a value that is too large or complex
_BUSY = sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED


def is_outage(error: BaseException) -> bool:
    """Whether any other request would have failed as well."""
    if isinstance(error, sa.exc.TimeoutError | TimeoutError):
        return True
    if not isinstance(error, _OPERATIONAL):
        return False
    state, code = _codes(error)
    return not (state.startswith(_OF_THE_REQUEST) or code == sqlite3.SQLITE_ERROR)


def is_collision(error: BaseException) -> bool:
    """Whether the transaction was undone for meeting another, and may simply be repeated."""
    return _codes(error)[0] in _COLLISIONS


def drop_spoiled_connections(context: Any) -> None:
    """A connection made while the database was read-only stays so, even after it is not."""
    error = context.sqlalchemy_exception
    if is_outage(error) and not is_collision(error) and _codes(error)[1] not in _BUSY:
        context.is_disconnect = True


def _codes(error: BaseException) -> tuple[str, int]:
    """PostgreSQL's state, and SQLite's primary code."""
    driver = getattr(error, "orig", None)
    return getattr(driver, "sqlstate", None) or "", getattr(driver, "sqlite_errorcode", 0) & 0xFF
