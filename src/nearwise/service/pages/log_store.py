"""The log of served pages: each waits for its clicks, is counted once, and later expires."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import now, pages, rates, served, units
from nearwise.service.pages.page_store import RATE_STEP
from nearwise.service.people.interaction_store import Interaction, append
from nearwise.service.refusals import NotFound, TooLate

AT_ONCE = 2_000  # rows; no transaction keeps the others waiting for long
CLICK = "click"  # the kind of event that a person's click becomes

_c = served.c
KEY = sa.tuple_(_c.page, _c.at, _c.nonce)
ONE = (
    (_c.page == sa.bindparam("page_id"))
    & (_c.at == sa.bindparam("served_at"))
    & (_c.nonce == sa.bindparam("its_nonce"))
)
_ADD = served.insert()
_CLICK = (
    served.update()
    .where(ONE, _c.closes > sa.bindparam("now"))
    .values(clicks=_c.clicks.bitwise_or(sa.bindparam("bits")))
    .returning(_c.person, _c.shown)
)
_KEEP_PAGES = (  # from being deleted until the commit; they can still be counted meanwhile
    sa.select(pages.c.id)
    .where(pages.c.id.in_(sa.bindparam("ids", expanding=True)))
    .with_for_update(read=True, key_share=True)
)


class ClickReport(NamedTuple):
    page: int
    at: int
    nonce: int
    bits: int
    teaches_person: bool


def served_id(at: int, nonce: int) -> str:
    return f"{at:015x}{nonce:015x}"


def add_served(connection: sa.Connection, rows: list[dict[str, Any]]) -> list[bool]:
    """Whether each was stored. It is not if its page has been deleted."""
    present = set(connection.scalars(_KEEP_PAGES, {"ids": [*{row["page"] for row in rows}]}).all())
    if present:
        connection.execute(_ADD, [row for row in rows if row["page"] in present])
    return [row["page"] in present for row in rows]


def add_clicks(connection: sa.Connection, reports: list[ClickReport]) -> list[Exception | None]:
    """Clicks are a set, so repeats change nothing. Rows are locked in one order by everyone."""
    outcomes: dict[ClickReport, Exception | None] = {}
    events: list[Interaction] = []
    for report in sorted(reports):
        key = {"page_id": report.page, "served_at": report.at, "its_nonce": report.nonce}
        row = connection.execute(_CLICK, key | {"now": now(), "bits": report.bits}).first()
        outcomes[report] = _why_not(connection, key, report.bits) if row is None else None
        if row is not None and row.person is not None and report.teaches_person:
            events += _events(report, row.person, row.shown[0])
    if events:
        append(connection, [events])
    return [outcomes[report] for report in reports]


def _why_not(connection: sa.Connection, key: dict[str, int], bits: int) -> Exception | None:
    clicks = connection.scalar(sa.select(_c.clicks).where(ONE), key)
    if clicks is None:
        return NotFound("this page served nothing with that id, or its log entry has expired")
    return TooLate("the wait for this page's clicks is over") if bits & ~clicks else None


def _events(report: ClickReport, person: str, items: list[Any]) -> list[Interaction]:
    """The key names the impression, so a repeated report adds nothing."""
    name = served_id(report.at, report.nonce)
    return [
        Interaction(person, f"{name}-{slot}", json.dumps(item), CLICK)
        for slot, item in enumerate(items)
        if report.bits >> slot & 1 and item is not None
    ]


def waiting(connection: sa.Connection, page: int) -> int:
    query = sa.select(sa.func.count()).where(_c.page == page, _c.closes.is_not(None))
    return connection.execute(query).scalar_one()


def counted_after(connection: sa.Connection, key: tuple[int, int, int]) -> Sequence[Any]:
    """The next rows of a page's log, after this (page, time, nonce)."""
    query = served.select().where(
        _c.page == key[0], sa.tuple_(_c.at, _c.nonce) > key[1:], _c.closes.is_(None)
    )
    return connection.execute(query.order_by(_c.at, _c.nonce).limit(AT_ONCE)).all()


def forget_person(connection: sa.Connection, person: str) -> None:
    """Their pages stay, as anonymous ones, and so do the sums that they are part of."""
    blank = dict.fromkeys(("person", "context", "expected", "untaught"))
    connection.execute(served.update().where(_c.person == person).values(blank))
    theirs = units.c.page.in_(sa.select(pages.c.id)) & (units.c.person == digest_of(person))
    connection.execute(units.delete().where(theirs))


def expiring(connection: sa.Connection, before: int) -> Sequence[Any]:
    """The id and name of each page that has something to `expire`."""
    rows = sa.exists().where(_c.page == pages.c.id, _c.at < before)
    steps = sa.exists().where(rates.c.page == pages.c.id, rates.c.at < before - RATE_STEP)
    return connection.execute(sa.select(pages.c.id, pages.c.name).where(rows | steps)).all()


def expire(connection: sa.Connection, page: int, before: int) -> bool:
    """Delete some counted rows from before a time, and say if more may be left. The counts stay."""
    connection.execute(rates.delete().where(rates.c.page == page, rates.c.at < before - RATE_STEP))
    old = sa.select(*KEY.clauses).where(_c.page == page, _c.at < before, _c.closes.is_(None))
    old = old.limit(AT_ONCE).with_for_update(skip_locked=True)
    return connection.execute(served.delete().where(KEY.in_(old))).rowcount >= AT_ONCE
