"""Named pages in the database, and what has been counted for them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.service.database.engines import upsert
from nearwise.service.database.schema import SECOND, counts, pages, rates, served
from nearwise.service.refusals import Conflict, NotFound

RATE_STEP = 10 * SECOND
RATE_POINTS = 60


class Page(NamedTuple):
    id: int
    name: str
    definition: dict[str, Any]
    revision: int
    unfaded: int


def define(connection: sa.Connection, name: str, definition: dict[str, Any]) -> None:
    """Create a page or change it. Counts are by slot, so the slots must stay."""
    new = upsert(connection, pages).values(name=name, definition=definition, revision=0, unfaded=0)
    connection.execute(new.on_conflict_do_nothing())
    page = find(connection, name, lock=True)
    if page.definition["slots"] != definition["slots"]:
        raise Conflict(f"page {name!r} has the slots {page.definition['slots']}, which must stay")
    change = pages.update().values(definition=definition, revision=page.revision + 1)
    connection.execute(change.where(pages.c.id == page.id))


def find(connection: sa.Connection, name: str, lock: bool = False) -> Page:
    query = pages.select().where(pages.c.name == name)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise NotFound(f"there is no page called {name!r}")
    return Page(*row)


def revisions(connection: sa.Connection) -> dict[str, tuple[int, int]]:
    """Each page's id and revision, by name."""
    query = sa.select(pages.c.name, pages.c.id, pages.c.revision)
    return {name: (key, revision) for name, key, revision in connection.execute(query)}


def with_counts(connection: sa.Connection, name: str) -> tuple[Page, Sequence[Any]]:
    """Also rows of (item as JSON, slot, clicks, impressions), at least as new as the revision."""
    page, c = find(connection, name), counts.c
    query = sa.select(c.item, c.slot, c.clicks, c.impressions).where(c.page == page.id)
    return page, connection.execute(query.order_by(c.item, c.slot)).all()


def click_rates(connection: sa.Connection, page: int) -> list[tuple[int, int, int]]:
    """(time, clicks, impressions), in at most RATE_POINTS equal steps."""
    c = rates.c
    span = connection.scalar(sa.select(sa.func.max(c.at) - sa.func.min(c.at)).where(c.page == page))
    step = ((span or 0) // (RATE_STEP * (RATE_POINTS - 1)) + 1) * RATE_STEP
    start = (c.at - c.at % step).label("start")
    query = sa.select(start, sa.func.sum(c.clicks), sa.func.sum(c.impressions)).where(
        c.page == page
    )
    rows = connection.execute(query.group_by("start").order_by("start"))
    return [(at, int(clicks), int(impressions)) for at, clicks, impressions in rows]


def remove(connection: sa.Connection, name: str) -> None:
    page = find(connection, name, lock=True)
    for table in served, counts, rates:
        connection.execute(table.delete().where(table.c.page == page.id))
    connection.execute(pages.delete().where(pages.c.id == page.id))
