"""Filters as they are typed, on a command line or in an address."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from nearwise.core.errors import InputError


def parse_where(conditions: Iterable[str], name: str = "where") -> dict[str, Any] | None:
    """The library's `where`, from COLUMN=VALUE, COLUMN=A|B and COLUMN=LOW..HIGH."""
    where: dict[str, Any] = {}
    for typed in conditions:
        column, equals, value = typed.partition("=")
        if not equals or not value:
            raise InputError(f"{name} takes COLUMN=VALUE, such as price=0..10, not {typed!r}")
        if column in where:
            raise InputError(f"{name} names {column!r} twice; give A|B or LOW..HIGH instead")
        where[column] = _wanted(value)
    return where or None


def _wanted(typed: str) -> Any:
    low, dots, high = typed.partition("..")
    if dots and (low or high):
        with suppress(ValueError):  # then the dots are part of a category's name
            return tuple(float(end) if end else None for end in (low, high))
    return typed.split("|")
