"""People's dated events in the database."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.service.bodies import timestamp
from nearwise.service.database.schema import events
from nearwise.service.people import person_store


class Stored(NamedTuple):
    person: str
    key: str
    item: str  # as JSON
    kind: str  # trimmed and in lower case
    happened: int | None = None  # by default `at`, which a retry need not match
    at: int | None = None  # by default, when it is stored

    @property
    def table(self) -> sa.Table:
        return events

    def row(self, at: int) -> dict[str, Any]:
        at = at if self.at is None else self.at
        return self._asdict() | {
            "happened": at if self.happened is None else self.happened,
            "at": at,
        }

    def differs_from(self, earlier: sa.Row) -> str | None:
        is_same_deed = self.kind == earlier.kind and self.happened in (None, earlier.happened)
        if is_same_deed and person_store.is_same_item(self.item, earlier.item):
            return None
        return f"item {earlier.item}, event {earlier.kind!r} at {timestamp(earlier.happened)}"


def add(connection: sa.Connection, requests: Sequence[Sequence[Stored]]) -> list[int]:
    """How many of each request's events are new. No history is too long for this."""
    return person_store.append(connection, requests)
