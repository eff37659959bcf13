"""Named pages in the database, and what has been counted for them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.service.database.engines import upsert
from nearwise.service.database.schema import (
    SECOND,
    allowances,
    amounts,
    counts,
    now,
    pages,
    rates,
    served,
    taught,
    units,
)
from nearwise.service.pages.bodies import PageDefinition
from nearwise.service.pages.definitions import Definition, revised
from nearwise.service.refusals import NotFound

RATE_STEP = 10 * SECOND
RATE_POINTS = 60

_NAMED = pages.select().where(pages.c.name == sa.bindparam("name"))
_VERSIONS = sa.select(pages.c.name, pages.c.id, pages.c.edition, pages.c.revision, pages.c.lessons)
_COUNTS = sa.select(
    *counts.c["item", "slot", "clicks", "impressions", "recency", "recency_at"]
).where(counts.c.page == sa.bindparam("page"), counts.c.revision > sa.bindparam("after"))
_AMOUNTS = sa.select(*amounts.c["item", "band", "sales", "value"]).where(
    amounts.c.page == sa.bindparam("page")
)
_TAUGHT = sa.select(taught.c.state).where(taught.c.page == sa.bindparam("page"))


class Page(NamedTuple):
    """A row of `schema.pages`."""

    id: int
    name: str
    definition: Definition
    revision: int
    unfaded: int
    edition: int
    lessons: int
    trial: int
    counted: int
    visits: int
    impressions: int
    clicks: int
    groups: dict[str, list[float]] | None
    surplus: int
    value: float
    delays: dict[str, list[int]] | None


class Version(NamedTuple):
    id: int
    edition: int
    revision: int
    lessons: int


class Learned(NamedTuple):
    """Counts and state are at least as new as the page says."""

    page: Page
    counts: Sequence[Any]  # rows of (item as JSON, slot, clicks, impressions, recency, its time)
    amounts: Sequence[Any]  # if value is the goal, all rows of (item as JSON, band, sales, value)
    visitors: bytes | None
    at: int


def define(connection: sa.Connection, name: str, given: PageDefinition) -> Definition:
    """Create a page or change it. Another control group starts another comparison."""
    blank = upsert(connection, pages).values(name=name, definition={}, revision=0, unfaded=0)
    connection.execute(blank.on_conflict_do_nothing())
    page = find(connection, name, lock=True)
    definition = revised(name, page.definition or None, given)
    change = {"definition": definition, "edition": page.edition + 1}
    if definition.get("control") not in (None, page.definition.get("control")):
        change |= {"trial": page.trial + 1, "groups": None}
        connection.execute(units.delete().where(units.c.page == page.id))
    connection.execute(pages.update().where(pages.c.id == page.id).values(change))
    return definition


def find(connection: sa.Connection, name: str, lock: bool = False) -> Page:
    row = connection.execute(_NAMED.with_for_update() if lock else _NAMED, {"name": name}).first()
    if row is None:
        raise NotFound(f"there is no page called {name!r}")
    return Page(*row)


def revisions(connection: sa.Connection) -> dict[str, Version]:
    return {name: Version(*rest) for name, *rest in connection.execute(_VERSIONS).all()}


def learned(connection: sa.Connection, name: str, known: Page | None = None) -> Learned:
    """Everything, or only what has changed since the page was as `known`."""
    page = find(connection, name)
    after = -1 if known is None else known.revision
    rows = connection.execute(_COUNTS, {"page": page.id, "after": after}).all()
    is_taught = page.lessons != (0 if known is None else known.lessons)
    is_value = page.definition.get("goal") == "value"
    sums = connection.execute(_AMOUNTS, {"page": page.id}).all() if is_value else ()
    return Learned(
        page, rows, sums, visitors_state(connection, page.id) if is_taught else None, now()
    )


def visitors_state(connection: sa.Connection, page: int) -> bytes | None:
    return connection.scalar(_TAUGHT, {"page": page})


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
    for table in served, counts, amounts, rates, units, taught, allowances:
        connection.execute(table.delete().where(table.c.page == page.id))
    connection.execute(pages.delete().where(pages.c.id == page.id))
