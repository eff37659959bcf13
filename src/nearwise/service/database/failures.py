"""Which errors are the database's own trouble, and which belong to one request."""

import sqlite3
from typing import Any

import sqlalchemy as sa

_OPERATIONAL = sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError
_COLLISIONS = "40001", "40P01"  # PostgreSQL's codes for a lost race and for a deadlock
_OF_THE_REQUEST = "54"  # its class of codes for a value that is too large or complex
_READ_ONLY = "25006"


def is_outage(error: BaseException) -> bool:
    """Whether any other request would have failed as well."""
    if isinstance(error, sa.exc.TimeoutError | TimeoutError):
        return True
    if not isinstance(error, _OPERATIONAL):
        return False
    state, code = _codes(error)
    return not (state.startswith(_OF_THE_REQUEST) or code == sqlite3.SQLITE_ERROR)


def is_worth_repeating(error: BaseException) -> bool:
    """Whether the transaction was undone for meeting another, or for its own connection's sake."""
    return _codes(error)[0] in _COLLISIONS or _is_read_only(error)


def drop_spoiled_connections(context: Any) -> None:
    """A connection made while the database was read-only stays so, even after it is not."""
    if _is_read_only(context.sqlalchemy_exception):
        context.is_disconnect = True


def _is_read_only(error: BaseException) -> bool:
    state, code = _codes(error)
    return state == _READ_ONLY or code == sqlite3.SQLITE_READONLY


def _codes(error: BaseException) -> tuple[str, int]:
    """PostgreSQL's state, and SQLite's primary code."""
    driver = getattr(error, "orig", None)
    return getattr(driver, "sqlstate", None) or "", getattr(driver, "sqlite_errorcode", 0) & 0xFF
