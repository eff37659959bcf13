"""Whatever is new in the log becomes counts, rates and the control group's sums.

A served page is counted at once, and again whenever it gains a click or an amount.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from nearwise.pages.delays import with_delays
from nearwise.pages.fading import Fading
from nearwise.service.database.schema import SECOND, amounts, counts, pages, rates, served, units
from nearwise.service.pages import control
from nearwise.service.pages.storage import allowance_store, cell_store, log_store
from nearwise.service.pages.storage.log_store import News
from nearwise.service.pages.storage.page_store import RATE_STEP, Page

UNADMITTED = -1  # the number of a served page that is past its person's allowance
_SUMS = "clicks", "impressions", "pages", "sales", "value"
_TOTALS = set(Page._fields) - {"id", "name", "definition", "edition", "lessons", "trial"}

_c = served.c
_IDS: Any = sa.bindparam("ids", expanding=True)
_IS_DUE = _c.due.is_not(None)
_DUE_PAGES = sa.select(pages.c.id, pages.c.name).where(
    sa.exists().where(_c.page == pages.c.id, _IS_DUE)
)
_LOCK = (
    pages.select().where(pages.c.id.in_(_IDS)).order_by(pages.c.id).with_for_update(key_share=True)
)
_DUE_ROWS = (
    sa.select(
        *(column for column in _c if column.name not in ("context", "expected")),
        (_c.context.is_not(None) | _c.expected.is_not(None)).label("is_trainable"),
    )
    .where(_c.page.in_(_IDS), _IS_DUE)
    .order_by(_c.page, _c.due)
    .limit(sa.bindparam("most"))
    .with_for_update(skip_locked=True)
)
_MARK = served.update().where(log_store.ONE)
_STORE = pages.update().where(pages.c.id == sa.bindparam("page_id"))


def due_pages(connection: sa.Connection) -> Sequence[Any]:
    """Their ids and names."""
    return connection.execute(_DUE_PAGES).all()


def count_due(connection: sa.Connection, ids: list[int]) -> list[bool]:
    """Count some of these pages' due rows, and say of each page whether more may be left.

    Marking and adding share a transaction, under the pages' locks, so nothing counts twice.
    """
    locked = {row.id: Page(*row) for row in connection.execute(_LOCK, {"ids": ids}).all()}
    due = connection.execute(_DUE_ROWS, {"ids": [*locked], "most": log_store.AT_ONCE}).all()
    by_page = defaultdict(list)
    for news in sorted(map(News.of, due), key=lambda one: one.at):
        by_page[news.row.page].append(news)
    writes: dict[sa.Table, list[dict[str, Any]]] = {
        table: [] for table in (counts, amounts, rates, units, served, pages)
    }
    for key, own in by_page.items():
        page = _count(connection, locked[key], own, writes)
        writes[pages].append({"page_id": key} | {name: getattr(page, name) for name in _TOTALS})
    for table, rows in writes.items():
        if rows:
            connection.execute(_statement(connection.dialect.name, table), rows)
    return [len(due) >= log_store.AT_ONCE and key >= max(by_page) for key in ids]


def _count(connection: sa.Connection, page: Page, news: list[News], writes: Any) -> Page:
    """The page with this news in its totals. What other tables gain goes into `writes`."""
    new = [one for one in news if one.is_new]
    admitted = allowance_store.admit(connection, page.id, [one.row for one in new])
    before, fading = page.counted - page.surplus, Fading(page.definition["half_life"], page.unfaded)
    number_of = {(row.at, row.nonce): before + at for at, row in enumerate(admitted, 1)}
    numbers = np.array(
        [
            number_of.get((one.at, one.row.nonce), UNADMITTED)
            if one.is_new
            else one.row.number or 0
            for one in news
        ]
    )
    share, after = fading.after(len(admitted))
    # A late outcome has faded as far as the impression that it came of.
    weights = fading.weights(numbers - before, len(admitted)) * (numbers != UNADMITTED)
    page = page._replace(revision=page.revision + 1, unfaded=int(after.unfaded))
    if share < 1:
        cell_store.fade(connection, page, share)
    teaching = [
        pair for pair in zip(news, weights.tolist(), strict=True) if pair[1] > cell_store.FADED_AWAY
    ]
    steps = _rates(page, news)
    groups, people = control.compared(connection, page, news)
    writes[counts] += cell_store.cell_gains(connection, page, teaching)
    writes[amounts] += cell_store.amount_gains(page, teaching)
    writes[rates] += steps
    writes[units] += people
    writes[served] += map(_mark, news, numbers.tolist())
    return page._replace(
        counted=page.counted + len(new),
        visits=page.visits + sum(bool(one.row.is_trainable or one.row.person) for one in new),
        impressions=page.impressions + sum(step["impressions"] for step in steps),
        clicks=page.clicks + sum(step["clicks"] for step in steps),
        value=page.value + sum(value for one in news for _, value in one.credited),
        groups=groups,
        surplus=page.surplus + len(new) - len(admitted),
        delays=_delays(page, [one for one, _ in teaching if one.clicks or one.amounts]),
    )


def _mark(news: News, number: int) -> dict[str, Any]:
    row = news.row
    teaches = row.is_trainable and number != UNADMITTED and (news.is_new or news.clicks)
    return {
        "page_id": row.page,
        "served_at": news.at,
        "its_nonce": row.nonce,
        "due": None,
        "number": number,
        "counted_clicks": row.clicks,
        "counted_amounts": len(row.amounts or ()),
        "untaught": True if teaches else row.untaught,
    }


def _delays(page: Page, news: list[News]) -> dict[str, list[int]] | None:
    histograms = dict(page.delays or {})
    arrivals = {
        "clicks": [one for one in news if one.clicks],
        "sales": [one for one in news if any(value > 0 for _, value in one.credited)],
    }
    for kind, own in arrivals.items():
        if own:
            delays = ((one.row.due - one.at) / SECOND for one in own)
            histograms[kind] = with_delays(histograms.get(kind), delays)
    return histograms or None


def _rates(page: Page, news: list[News]) -> list[dict[str, int]]:
    steps: dict[int, dict[str, int]] = {}
    for one in news:
        at = one.at - one.at % RATE_STEP
        step = steps.setdefault(at, {"page": page.id, "at": at, "clicks": 0, "impressions": 0})
        step["clicks"] += one.clicks.bit_count()
        step["impressions"] += one.is_new * (len(one.items) - one.items.count(None))
    return [*steps.values()]


@cache
def _statement(dialect: str, table: sa.Table) -> Any:
    """For a table of sums, an insert that adds to those of a row that is there already."""
    if table is served or table is pages:
        return _MARK if table is served else _STORE
    insert = (sqlite if dialect == "sqlite" else postgresql).insert(table)
    change: dict[str, Any] = {
        name: table.c[name] + insert.excluded[name] for name in _SUMS if name in table.c
    }
    if table is counts:
        change |= {name: insert.excluded[name] for name in ("revision", "recency", "recency_at")}
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=change)
