"""People's reactions in the database."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.service.database.schema import reactions
from nearwise.service.people import person_store


class Stored(NamedTuple):
    person: str
    key: str
    item: str  # as JSON
    reward: float
    at: int | None = None  # by default, when it is stored

    @property
    def table(self) -> sa.Table:
        return reactions

    def row(self, at: int) -> dict[str, Any]:
        return self._asdict() | {"at": at if self.at is None else self.at}

    def differs_from(self, earlier: sa.Row) -> str | None:
        if person_store.is_same_item(self.item, earlier.item) and self.reward == earlier.reward:
            return None
        return f"item {earlier.item}, reward {earlier.reward:g}"


def add(connection: sa.Connection, requests: Sequence[Sequence[Stored]]) -> list[int]:
    """How many of each request's reactions are new. No history is too long for this."""
    return person_store.append(connection, requests)
