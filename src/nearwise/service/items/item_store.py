"""What was said of each item through the service. It outlasts every catalogue."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.catalog.records import ItemRecord
from nearwise.core.ids import Id
from nearwise.service.database.engines import upsert
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import items, now

AT_ONCE = 1_000
LOCK = int.from_bytes(b"nw items")
_COLUMNS = items.c.item, items.c.title, items.c.features, items.c.retired, items.c.revision
_SINCE = (
    sa.select(*_COLUMNS)
    .where(items.c.revision > sa.bindparam("revision"))
    .order_by(items.c.revision)
    .limit(AT_ONCE)
)
_LATEST = sa.select(sa.func.coalesce(sa.func.max(items.c.revision), 0))


class StoredItem(NamedTuple):
    """An item, or a change to one, in which None leaves that field as it is."""

    item: Id
    title: str | None = None
    features: dict[str, Any] | None = None  # None if it was only ever retired
    retired: bool | None = None  # None until it is retired or brought back: the catalogue decides
    revision: int = 0

    def after(self, old: "StoredItem") -> "StoredItem":
        """Features that it does not name stay. A blank title takes the old one away."""
        title = old.title if self.title is None else self.title
        features = old.features if self.features is None else (old.features or {}) | self.features
        retired = old.retired if self.retired is None else self.retired
        return StoredItem(old.item, title or None, features, retired)


def put(connection: sa.Connection, changes: Sequence[StoredItem]) -> int:
    """Returns the latest revision. Writers take turns, so that revisions commit in order."""
    if connection.engine.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(LOCK)))
    revision, insert = latest(connection), upsert(connection, items)
    new = {
        name: insert.excluded[name] for name in ("title", "features", "retired", "revision", "at")
    }
    statement = insert.on_conflict_do_update(index_elements=["digest"], set_=new)
    for start in range(0, len(changes), AT_ONCE):
        rows = []
        for digest, one in _merged(connection, changes[start : start + AT_ONCE]).items():
            revision += 1
            row = one._asdict() | {"item": json.dumps(one.item), "digest": digest}
            rows.append(row | {"revision": revision, "at": now()})
        if rows:
            connection.execute(statement, rows)
    return revision


def latest(connection: sa.Connection) -> int:
    return connection.execute(_LATEST).scalar_one()


def since(connection: sa.Connection, revision: int) -> Iterator[StoredItem]:
    """Oldest change first. An item that changes meanwhile comes again."""
    while True:
        rows = connection.execute(_SINCE, {"revision": revision}).all()
        yield from map(_stored, rows)
        if len(rows) < AT_ONCE:
            return
        revision = rows[-1].revision


def changed(connection: sa.Connection, revision: int) -> list[StoredItem]:
    """Each item that changed after that revision, once."""
    found = {str(one.item): one for one in since(connection, revision)}
    return sorted(found.values(), key=lambda one: one.revision)


def everything(connection: sa.Connection) -> list[StoredItem]:
    return changed(connection, 0)


def described(stored: Iterable[StoredItem]) -> list[ItemRecord]:
    """For `records.features_table`, without the items that were only ever retired."""
    return [
        ItemRecord(one.item, one.title, one.features) for one in stored if one.features is not None
    ]


def _merged(connection: sa.Connection, changes: Sequence[StoredItem]) -> dict[str, StoredItem]:
    """By digest. Sending an item again as it is changes nothing, so costs no process any work."""
    digests = [digest_of(one.item) for one in changes]
    found = connection.execute(
        sa.select(items.c.digest, *_COLUMNS).where(items.c.digest.in_(digests))
    )
    before = {row[0]: _stored((*row[1:-1], 0)) for row in found}
    after = dict(before)
    for digest, one in zip(digests, changes, strict=True):
        after[digest] = one.after(after.get(digest, StoredItem(one.item)))
    return {digest: one for digest, one in after.items() if one != before.get(digest)}


def _stored(row: Sequence[Any]) -> StoredItem:
    return StoredItem(json.loads(row[0]), *row[1:])
