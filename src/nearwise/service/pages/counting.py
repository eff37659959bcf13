"""Served pages whose wait is over become counts, rates and the control group's sums."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from nearwise.pages.fading import Fading
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import counts, now, pages, rates, served, units
from nearwise.service.pages import allowance_store, control, log_store
from nearwise.service.pages.page_store import RATE_STEP, Page

FADED_AWAY = 1e-9  # impressions
SMALLEST_SHARE = 1e-30  # PostgreSQL refuses to underflow
_TOTALS = (
    "revision",
    "unfaded",
    "counted",
    "visits",
    "impressions",
    "clicks",
    "groups",
    "surplus",
)

_c = served.c
_IDS: Any = sa.bindparam("ids", expanding=True)
_IS_DUE = _c.closes <= sa.bindparam("now")
_DUE_PAGES = sa.select(pages.c.id, pages.c.name).where(
    sa.exists().where(_c.page == pages.c.id, _IS_DUE)
)
_LOCK = (
    pages.select().where(pages.c.id.in_(_IDS)).order_by(pages.c.id).with_for_update(key_share=True)
)
_DUE_ROWS = (
    sa.select(*log_store.KEY.clauses)
    .where(_c.page.in_(_IDS), _IS_DUE)
    .order_by(_c.page, _c.closes)
    .limit(sa.bindparam("most"))
    .with_for_update(skip_locked=True)
)
_IS_TRAINABLE = _c.context.is_not(None) | _c.expected.is_not(None)
_CLOSE = (
    served.update()
    .where(log_store.KEY.in_(_DUE_ROWS))
    .values(closes=None, untaught=sa.case((_IS_TRAINABLE, sa.true())))
    .returning(
        *log_store.KEY.clauses, _c.shown, _c.clicks, _c.person, _c.trial, _c.held, _c.untaught
    )
)
_STORE = pages.update().where(pages.c.id == sa.bindparam("page_id"))


def due_pages(connection: sa.Connection) -> Sequence[Any]:
    """Their ids and names."""
    return connection.execute(_DUE_PAGES, {"now": now()}).all()


def count_due(connection: sa.Connection, ids: list[int]) -> list[bool]:
    """Count some of these pages' due rows, and say of each page whether more may be left.

    Marking and adding share a transaction, under the pages' locks, so no row counts twice.
    """
    locked = {row.id: Page(*row) for row in connection.execute(_LOCK, {"ids": ids}).all()}
    wanted = {"ids": [*locked], "now": now(), "most": log_store.AT_ONCE}
    closed = connection.execute(_CLOSE, wanted).all()
    by_page = defaultdict(list)
    for row in sorted(closed, key=lambda one: one.at):
        by_page[row.page].append(row)
    additions: dict[sa.Table, list[dict[str, Any]]] = {counts: [], rates: [], units: []}
    changes = []
    for key, rows in by_page.items():
        page = _count(connection, locked[key], rows, additions)
        changes.append({"page_id": key} | {name: getattr(page, name) for name in _TOTALS})
    for table, added in additions.items():
        if added:
            connection.execute(_addition(connection.dialect.name, table), added)
    if changes:
        connection.execute(_STORE, changes)
    return [len(closed) >= log_store.AT_ONCE and key >= max(by_page) for key in ids]


def _count(connection: sa.Connection, page: Page, rows: list[Any], additions: Any) -> Page:
    """The page with these rows in its totals. What other tables gain goes into `additions`."""
    fading = Fading(page.definition["half_life"], page.unfaded)
    teaching = allowance_store.admit(connection, page.id, rows)
    share, after = fading.after(len(teaching))
    weights = fading.weights(np.arange(1, len(teaching) + 1), len(teaching)).tolist()
    page = page._replace(revision=page.revision + 1, unfaded=int(after.unfaded))
    if share < 1:
        _fade(connection, page, max(share, SMALLEST_SHARE))
    steps = _rates(page, rows)
    groups, people = control.compared(connection, page, rows)
    additions[counts] += _cells(page, teaching, weights)
    additions[rates] += steps
    additions[units] += people
    return page._replace(
        counted=page.counted + len(rows),
        visits=page.visits + sum(bool(row.untaught or row.person) for row in rows),
        impressions=page.impressions + sum(step["impressions"] for step in steps),
        clicks=page.clicks + sum(step["clicks"] for step in steps),
        groups=groups,
        surplus=page.surplus + len(rows) - len(teaching),
    )


def _fade(connection: sa.Connection, page: Page, share: float) -> None:
    c = counts.c
    clicks = sa.case((c.clicks > FADED_AWAY, c.clicks * share), else_=0.0)
    faded = {"clicks": clicks, "impressions": c.impressions * share, "revision": page.revision}
    connection.execute(counts.update().where(c.page == page.id).values(faded))
    connection.execute(counts.delete().where(c.page == page.id, c.impressions < FADED_AWAY))


def _cells(page: Page, rows: list[Any], weights: list[float]) -> list[dict[str, Any]]:
    cells: dict[tuple[str, int], dict[str, Any]] = {}
    for row, weight in zip(rows, weights, strict=True):
        for slot, item in enumerate(row.shown[0] if weight > FADED_AWAY else ()):
            if item is None:
                continue
            if (cell := cells.get((str(item), slot))) is None:
                cell = cells[str(item), slot] = {
                    "page": page.id,
                    "digest": digest_of(item),
                    "slot": slot,
                    "item": json.dumps(item),
                    "clicks": 0.0,
                    "impressions": 0.0,
                    "revision": page.revision,
                }
            cell["clicks"] += weight * (row.clicks >> slot & 1)
            cell["impressions"] += weight
    return [*cells.values()]


def _rates(page: Page, rows: list[Any]) -> list[dict[str, int]]:
    steps: dict[int, dict[str, int]] = {}
    for row in rows:
        at, items = row.at - row.at % RATE_STEP, row.shown[0]
        step = steps.setdefault(at, {"page": page.id, "at": at, "clicks": 0, "impressions": 0})
        step["clicks"] += control.clicks_on(row)
        step["impressions"] += len(items) - items.count(None)
    return [*steps.values()]


@cache
def _addition(dialect: str, table: sa.Table) -> Any:
    """An insert that adds to the sums of a row that is there already."""
    insert = (sqlite if dialect == "sqlite" else postgresql).insert(table)
    sums = [name for name in ("clicks", "impressions", "pages") if name in table.c]
    change: dict[str, Any] = {name: table.c[name] + insert.excluded[name] for name in sums}
    if "revision" in table.c:
        change["revision"] = insert.excluded.revision
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=change)
