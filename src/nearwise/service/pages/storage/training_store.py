"""Counted visits that a page's models of context and people have yet to learn from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.service.database.engines import upsert
from nearwise.service.database.schema import pages, served, taught
from nearwise.service.pages.storage import log_store, page_store
from nearwise.service.pages.storage.page_store import Page

MOST_REVISED = 10_000  # of a page's latest rows

_c = served.c
_IS_UNTAUGHT = _c.untaught.is_not(None)
_PAGES = sa.select(pages.c.name).where(sa.exists().where(_c.page == pages.c.id, _IS_UNTAUGHT))
_NEXT = (
    sa.select(_c.at, _c.nonce, _c.shown, _c.clicks, _c.context, _c.expected, _c.taught_clicks)
    .where(_c.page == sa.bindparam("page"), _IS_UNTAUGHT, _c.at <= sa.bindparam("before"))
    .order_by(_c.at)
    .limit(sa.bindparam("most"))
)
_DONE = (
    served.update()
    .where(log_store.ONE)
    .values(  # a click may have come meanwhile
        taught_clicks=sa.bindparam("taught"),
        untaught=sa.case((_c.clicks != sa.bindparam("taught"), sa.true())),
    )
)


class TrainingBatch(NamedTuple):
    page: Page
    state: bytes | None
    rows: Sequence[Any]
    earlier: Sequence[Any] = ()


def untaught_pages(connection: sa.Connection) -> Sequence[str]:
    return connection.scalars(_PAGES).all()


def next_batch(connection: sa.Connection, name: str, before: int) -> TrainingBatch:
    """Of the visits from `before`, since later ones may well be clicked yet.

    The page is read first, so `store` notices any change to what is read after it.
    """
    page = page_store.find(connection, name)
    rows = connection.execute(
        _NEXT, {"page": page.id, "before": before, "most": log_store.AT_ONCE}
    ).all()
    return TrainingBatch(page, page_store.visitors_state(connection, page.id), rows)


def with_earlier(connection: sa.Connection, batch: TrainingBatch) -> TrainingBatch:
    """With the contexts of the latest rows that were taught already, to be learned again."""
    c, page = served.c, batch.page.id
    taught_rows = served.select().where(c.page == page, c.taught_clicks.is_not(None))
    latest = taught_rows.order_by(c.at.desc()).limit(MOST_REVISED).subquery().c
    blanks = sa.null().label("expected"), sa.null().label("taught_clicks")
    query = sa.select(latest.shown, latest.taught_clicks.label("clicks"), latest.context, *blanks)
    rows = connection.execute(query.where(latest.context.is_not(None)).order_by(latest.at)).all()
    return batch._replace(earlier=rows)


def store(connection: sa.Connection, batch: TrainingBatch, state: bytes) -> None:
    """The new state and its rows' marks go in together, unless another process came first."""
    page, c = batch.page, pages.c
    is_unchanged = (c.id == page.id) & (c.lessons == page.lessons) & (c.edition == page.edition)
    if connection.execute(
        pages.update().where(is_unchanged).values(lessons=c.lessons + 1)
    ).rowcount:
        new = upsert(connection, taught).values(page=page.id, state=state)
        again = {"index_elements": ["page"], "set_": {"state": new.excluded.state}}
        connection.execute(new.on_conflict_do_update(**again))
        keys = [
            {"page_id": page.id, "served_at": row.at, "its_nonce": row.nonce, "taught": row.clicks}
            for row in batch.rows
        ]
        connection.execute(_DONE, keys)
