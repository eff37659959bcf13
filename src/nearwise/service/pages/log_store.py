"""The log of served pages: each waits for its clicks, is counted once, and later expires."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from nearwise.pages.fading import Fading
from nearwise.service.database.engines import upsert
from nearwise.service.database.schema import counts, now, pages, rates, served
from nearwise.service.pages.page_store import RATE_STEP, Page
from nearwise.service.refusals import NotFound, TooLate

AT_ONCE = 2_000  # rows; no transaction keeps the others waiting for long
FADED_AWAY = 1e-9  # impressions
SMALLEST_SHARE = 1e-30  # PostgreSQL refuses to underflow

_c = served.c
_KEY = sa.tuple_(_c.page, _c.at, _c.nonce)
_ONE = (
    (_c.page == sa.bindparam("page_id"))
    & (_c.at == sa.bindparam("served_at"))
    & (_c.nonce == sa.bindparam("its_nonce"))
)
_CLICK = (
    served.update()
    .where(_ONE, _c.closes > sa.bindparam("now"))
    .values(clicks=_c.clicks.bitwise_or(sa.bindparam("bits")))
)


class Report(NamedTuple):
    page: int
    at: int
    nonce: int
    bits: int


def add_served(connection: sa.Connection, rows: list[dict[str, Any]]) -> list[None]:
    connection.execute(served.insert(), rows)
    return [None] * len(rows)


def add_clicks(connection: sa.Connection, reports: list[Report]) -> list[Exception | None]:
    """Clicks are a set, so repeats change nothing. Rows are locked in one order by everyone."""
    outcomes = {report: _add_click(connection, report) for report in sorted(reports)}
    return [outcomes[report] for report in reports]


def _add_click(connection: sa.Connection, report: Report) -> Exception | None:
    key = {"page_id": report.page, "served_at": report.at, "its_nonce": report.nonce}
    if connection.execute(_CLICK, key | {"now": now(), "bits": report.bits}).rowcount:
        return None
    clicks = connection.scalar(sa.select(_c.clicks).where(_ONE), key)
    if clicks is None:
        return NotFound("this page served nothing with that id, or its log entry has expired")
    return TooLate("the wait for this page's clicks is over") if report.bits & ~clicks else None


def due_pages(connection: sa.Connection) -> Sequence[int]:
    waiting = sa.exists().where(_c.page == pages.c.id, _c.closes <= now())
    return connection.scalars(sa.select(pages.c.id).where(waiting)).all()


def count_due(connection: sa.Connection, page_id: int) -> int:
    """Move some rows whose wait is over into the counts; returns how many.

    Marking and adding share a transaction, under the page's lock, so no row counts twice.
    """
    row = connection.execute(pages.select().where(pages.c.id == page_id).with_for_update()).first()
    if row is None:
        return 0
    due = sa.select(*_KEY.clauses).where(_c.page == page_id, _c.closes <= now())
    due = due.order_by(_c.closes).limit(AT_ONCE).with_for_update(skip_locked=True)
    mark = served.update().where(_KEY.in_(due)).values(closes=None)
    closed = connection.execute(mark.returning(_c.at, _c.shown, _c.clicks)).all()
    if closed:
        page = Page(*row)
        fading = Fading(page.definition["half_life"], page.unfaded)
        _age(connection, page, *fading.after(len(closed)))
        weights = fading.weights(np.arange(1, len(closed) + 1), len(closed)).tolist()
        _tally(connection, page_id, sorted(closed, key=lambda one: one.at), weights)
    return len(closed)


def _age(connection: sa.Connection, page: Page, share: float, fading: Fading) -> None:
    if share < 1:
        c, share = counts.c, max(share, SMALLEST_SHARE)
        faded = counts.update().where(c.page == page.id)
        clicks = sa.case((c.clicks > FADED_AWAY, c.clicks * share), else_=0.0)
        connection.execute(faded.values(clicks=clicks, impressions=c.impressions * share))
        connection.execute(counts.delete().where(c.page == page.id, c.impressions < FADED_AWAY))
    change = pages.update().values(revision=page.revision + 1, unfaded=int(fading.unfaded))
    connection.execute(change.where(pages.c.id == page.id))


def _tally(
    connection: sa.Connection, page: int, closed: Sequence[Any], weights: list[float]
) -> None:
    cells: dict[tuple, float] = defaultdict(float)
    times: dict[tuple, float] = defaultdict(int)
    for (at, (items, _), bits), weight in zip(closed, weights, strict=True):
        for slot, item in enumerate(items if weight > FADED_AWAY else ()):
            cells[item, slot, bits >> slot & 1] += weight
        times[at - at % RATE_STEP, 1] += bits.bit_count()
        times[at - at % RATE_STEP, 0] += len(items) - bits.bit_count()
    by_cell = defaultdict(
        float, {(json.dumps(item), *rest): n for (item, *rest), n in cells.items()}
    )
    for table, tallies in (counts, by_cell), (rates, times):
        rows = [
            (page, *key, tallies[*key, 1], tallies[*key, 0] + tallies[*key, 1])
            for key in {key[:-1] for key in tallies}
        ]
        insert = upsert(connection, table)
        sums = {name: table.c[name] + insert.excluded[name] for name in ("clicks", "impressions")}
        connection.execute(
            insert.on_conflict_do_update(index_elements=table.primary_key, set_=sums),
            [dict(zip(table.c.keys(), row, strict=True)) for row in rows],
        )


def counted_after(connection: sa.Connection, key: tuple[int, int, int]) -> Sequence[Any]:
    """The next (time, nonce, shown, clicks) of a page's log, after this (page, time, nonce)."""
    query = sa.select(_c.at, _c.nonce, _c.shown, _c.clicks).where(
        _c.page == key[0], sa.tuple_(_c.at, _c.nonce) > key[1:], _c.closes.is_(None)
    )
    return connection.execute(query.order_by(_c.at, _c.nonce).limit(AT_ONCE)).all()


def expire(connection: sa.Connection, page: int, before: int) -> int:
    """Delete some counted rows from before a time; returns how many. The counts stay."""
    connection.execute(rates.delete().where(rates.c.page == page, rates.c.at < before - RATE_STEP))
    old = sa.select(*_KEY.clauses).where(_c.page == page, _c.at < before, _c.closes.is_(None))
    old = old.limit(AT_ONCE).with_for_update(skip_locked=True)
    return connection.execute(served.delete().where(_KEY.in_(old))).rowcount
