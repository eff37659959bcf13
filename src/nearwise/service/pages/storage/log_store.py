"""The log of served pages: each takes clicks and amounts until it expires."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import credits, now, pages, rates, served, units
from nearwise.service.pages.storage import amount_store
from nearwise.service.pages.storage.page_store import RATE_STEP
from nearwise.service.people.interaction_store import Interaction, append
from nearwise.service.refusals import NotFound

AT_ONCE = 2_000  # rows; no transaction keeps the others waiting for long
CLICK = "click"  # the kind of event that a person's click becomes

_c = served.c
KEY = sa.tuple_(_c.page, _c.at, _c.nonce)
ONE = (
    (_c.page == sa.bindparam("page_id"))
    & (_c.at == sa.bindparam("served_at"))
    & (_c.nonce == sa.bindparam("its_nonce"))
)
_WITH_BITS = _c.clicks.bitwise_or(sa.bindparam("bits"))
_ADD = served.insert()
_CLICK = (
    served.update()
    .where(ONE)
    .values(
        clicks=_WITH_BITS, due=sa.case((_c.clicks != _WITH_BITS, sa.bindparam("now")), else_=_c.due)
    )
    .returning(_c.person, _c.shown, _c.amounts)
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
    is_test: bool = False  # of variants
    amounts: tuple[tuple[int, float], ...] = ()  # slots and their values
    key: str = ""


class News(NamedTuple):
    """What a row of the log has gained since it was last counted."""

    row: Any
    at: int
    items: list[Any]
    is_new: bool
    clicks: int  # a bit for each slot
    amounts: list[list[Any]]

    @classmethod
    def of(cls, row: Any) -> "News":
        items, counted = row.shown[0], row.counted_clicks
        clicks = _on_filled(row.clicks & ~(counted or 0), items)
        amounts = (row.amounts or [])[row.counted_amounts or 0 :]
        return cls(row, row.at, items, counted is None, clicks, amounts)

    @property
    def credited(self) -> list[list[Any]]:
        return [pair for pair in self.amounts if pair[0] is not None]

    @property
    def counted_amounts(self) -> list[list[Any]]:
        return (self.row.amounts or [])[: self.row.counted_amounts or 0]

    def before(self) -> tuple[int, int, float]:
        """The pages, clicks and value that the row was counted with."""
        if self.is_new:
            return 0, 0, 0.0
        clicks = _on_filled(self.row.counted_clicks, self.items).bit_count()
        return 1, clicks, sum(value for _, value in self.counted_amounts)


def _on_filled(clicks: int, items: list[Any]) -> int:
    """An empty slot cannot be clicked."""
    if None not in items:
        return clicks
    return clicks & sum(1 << slot for slot, item in enumerate(items) if item is not None)


def served_id(at: int, nonce: int) -> str:
    return f"{at:015x}{nonce:015x}"


def add_served(connection: sa.Connection, rows: list[dict[str, Any]]) -> list[bool]:
    """Whether each was stored. It is not if its page has been deleted."""
    present = set(connection.scalars(_KEEP_PAGES, {"ids": [*{row["page"] for row in rows}]}).all())
    if present:
        connection.execute(_ADD, [row for row in rows if row["page"] in present])
    return [row["page"] in present for row in rows]


def add_assigned(
    connection: sa.Connection, requests: list[tuple[dict[str, Any], Any, int]]
) -> list[Any]:
    """For (a row, a test's parts, a time): the row that stands for its person, or None if gone.

    A person keeps their variant, and is one trial however often they return. But a row from before
    that time would soon expire, and could then take no sale, so they get a new one.
    """
    if connection.dialect.name == "postgresql":  # or two processes could both give them their first
        for lock in sorted({int(digest_of(row["person"])[:15], 16) for row, *_ in requests}):
            connection.execute(
                sa.select(sa.func.pg_advisory_xact_lock(sa.cast(lock, sa.BigInteger)))
            )
    standing: list[dict[str, Any] | None] = []
    for row, parts, oldest in requests:
        own = served.select().where(_c.person == row["person"], _c.page == row["page"])
        last = connection.execute(own.order_by(_c.at.desc()).limit(1)).first()
        if last is not None and bool(last.held) == bool(row["held"]):
            is_live = all(one in parts[part] for part, one in json.loads(last.shown[0][0]).items())
            if last.trial == row["trial"] and (is_live or last.held) and last.at >= oldest:
                standing.append(last._asdict())
                continue
            if is_live and not last.held:
                row = row | {"shown": last.shown}
        standing.append(row if add_served(connection, [row])[0] else None)
    return standing


def add_clicks(connection: sa.Connection, reports: list[ClickReport]) -> list[Exception | None]:
    """Clicks are a set, so repeats change nothing. Rows are locked in one order by everyone."""
    outcomes: dict[ClickReport, Exception | None] = {}
    events: list[Interaction] = []
    for report in sorted(reports):
        key = {"page_id": report.page, "served_at": report.at, "its_nonce": report.nonce}
        row = connection.execute(_CLICK, key | {"now": now(), "bits": report.bits}).first()
        if row is None:
            outcomes[report] = NotFound("this page served nothing with that id, or it has expired")
            continue
        outcomes[report] = None
        for slot, value in report.amounts:
            if row.shown[0][slot] is None:
                raise InputError("that slot was empty, so it cannot have a value")
            place = amount_store.Place(report.page, report.at, report.nonce, slot)
            amount_store.credit_report(
                connection, place, row, value, report.key or None, report.is_test
            )
        if row.person is not None and report.teaches_person:
            events += _events(report, row.person, row.shown[0])
    if events:
        append(connection, [events])
    return [outcomes[report] for report in reports]


def _events(report: ClickReport, person: str, items: list[Any]) -> list[Interaction]:
    """The key names the impression, so a repeated report adds nothing."""
    name = served_id(report.at, report.nonce)
    return [
        Interaction(person, f"{name}-{slot}", json.dumps(item), CLICK)
        for slot, item in enumerate(items)
        if report.bits >> slot & 1 and item is not None
    ]


def waiting(connection: sa.Connection, page: int) -> int:
    query = sa.select(sa.func.count()).where(
        _c.page == page, _c.due.is_not(None), _c.counted_clicks.is_(None)
    )
    return connection.execute(query).scalar_one()


def counted_after(connection: sa.Connection, key: tuple[int, int, int]) -> Sequence[Any]:
    """The next rows of a page's log, after this (page, time, nonce)."""
    query = served.select().where(
        _c.page == key[0], sa.tuple_(_c.at, _c.nonce) > key[1:], _c.counted_clicks.is_not(None)
    )
    return connection.execute(query.order_by(_c.at, _c.nonce).limit(AT_ONCE)).all()


def latest(connection: sa.Connection, page: int, count: int) -> Sequence[Any]:
    """The newest rows of a page's log first, counted or not."""
    query = sa.select(_c.shown, _c.clicks, _c.person, _c.context, _c.held).where(_c.page == page)
    return connection.execute(query.order_by(_c.at.desc()).limit(count)).all()


def forget_person(connection: sa.Connection, person: str) -> None:
    """Their pages stay, as anonymous ones, and so do the sums that they are part of."""
    blank = dict.fromkeys(("person", "context", "expected", "untaught"))
    connection.execute(served.update().where(_c.person == person).values(blank))
    theirs = units.c.page.in_(sa.select(pages.c.id)) & (units.c.person == digest_of(person))
    connection.execute(units.delete().where(theirs))
    amount_store.forget_person(connection, person)


def expiring(connection: sa.Connection, before: int) -> Sequence[Any]:
    """The id and name of each page that has something to `expire`."""
    rows = sa.exists().where(_c.page == pages.c.id, _c.at < before)
    steps = sa.exists().where(rates.c.page == pages.c.id, rates.c.at < before - RATE_STEP)
    return connection.execute(sa.select(pages.c.id, pages.c.name).where(rows | steps)).all()


def expire(connection: sa.Connection, page: int, before: int) -> bool:
    """Delete some counted rows from before a time, and say if more may be left. The counts stay."""
    connection.execute(rates.delete().where(rates.c.page == page, rates.c.at < before - RATE_STEP))
    old = sa.select(*KEY.clauses).where(_c.page == page, _c.at < before, _c.due.is_(None))
    old = old.limit(AT_ONCE).with_for_update(skip_locked=True)
    return connection.execute(served.delete().where(KEY.in_(old))).rowcount >= AT_ONCE


def expire_credits(connection: sa.Connection, before: int) -> bool:
    old = sa.select(credits.c.key).where(credits.c.stored < before).limit(AT_ONCE)
    return connection.execute(credits.delete().where(credits.c.key.in_(old))).rowcount >= AT_ONCE
