"""A control group for picks: who gets a stranger's picks, and what each group goes on to do."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from nearwise.pages.allowance import allowance_of
from nearwise.pages.lift import value_totals
from nearwise.service.database.connection import Database
from nearwise.service.database.engines import upsert
from nearwise.service.database.schema import interactions, now, picks_members, picks_trials
from nearwise.service.pages.control import GROUPS, described_lift, is_in_share
from nearwise.service.people.earnings import sign_of
from nearwise.service.refusals import Conflict

MOST_REMEMBERED = 100_000  # people whom a process need not enrol again
_LATEST = picks_trials.select().order_by(picks_trials.c.id.desc()).limit(1)


class PicksControl:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._enrolled: set[str] = set()
        with database.engine.connect() as connection:
            self._trial = latest(connection)

    async def catch_up(self) -> None:
        if (trial := await self._database.look_up(latest)) != self._trial:
            self._trial, self._enrolled = trial, set()

    async def is_held_back(self, person: str) -> bool | None:
        """None without a control group. A person's first picks enrol them."""
        if (trial := self._trial) is None or trial.ended is not None:
            return None
        is_held, enrolled = is_in_share(f"picks\n{trial.id}\n{person}", trial.share), self._enrolled
        if person not in enrolled:
            row = {"person": person, "trial": trial.id, "held": is_held, "at": now()}
            await self._database.write_in_batch(_enrol, row)
            if len(enrolled) >= MOST_REMEMBERED:
                enrolled.clear()
            enrolled.add(person)
        return is_held


def latest(connection: sa.Connection) -> Any:
    return connection.execute(_LATEST).first()


def set_share(connection: sa.Connection, share: float | None) -> None:
    """Another share starts another comparison, and None ends the one under way."""
    trial, is_open = latest(connection), picks_trials.c.ended.is_(None)
    if trial is None or trial.ended is not None or trial.share != share:
        connection.execute(picks_trials.update().where(is_open).values(ended=now()))
        if share is not None:
            connection.execute(picks_members.delete())
            connection.execute(picks_trials.insert().values(share=share))


def describe_lift(connection: sa.Connection) -> dict[str, Any]:
    """Of all that each person did from their first picks to the comparison's end."""
    if (trial := latest(connection)) is None:
        raise Conflict("picks have no control group; give them one with PUT /v1/picks/control")
    m, i = picks_members.c, interactions.c
    since = (i.person == m.person) & i.time.between(m.at, trial.ended or 2**62)
    kinds = [*connection.scalars(sa.select(i.kind).where(i.value.is_not(None)).distinct())]
    sales, refunds = ([kind for kind in kinds if sign_of(kind) == sign] for sign in (1, -1))
    earned = sa.case((i.kind.in_(sales), i.value), (i.kind.in_(refunds), -sa.func.abs(i.value)))
    events, value = sa.func.count(i.id), sa.func.coalesce(sa.func.sum(earned), 0.0)
    each = sa.select(m.held, events.label("events"), value.label("value"))
    each = each.select_from(picks_members.outerjoin(interactions, since)).where(m.trial == trial.id)
    c = each.group_by(m.person, m.held).subquery().c
    busiest = sa.select(c.events).where(c.events > 0).order_by(c.events.desc())
    most = allowance_of(connection.scalars(busiest).all())
    bounded = sa.case((c.events > most, most), else_=c.events)
    sums = (sa.func.sum(term) for own in (bounded, c.value) for term in (own, own * own))
    rows = connection.execute(sa.select(c.held, sa.func.count(), *sums).group_by(c.held))
    found = {held: [*map(float, own)] for held, *own in rows}
    totals = [found.get(held, [0.0] * 5) for held in (False, True)]
    groups = [
        {"group": group, "people": int(people), "events": int(count), "value": total}
        for group, (people, count, _, total, _) in zip(GROUPS, totals, strict=True)
    ]
    by_events = [value_totals(*own[:3]) for own in totals]
    by_value = [value_totals(own[0], *own[3:]) for own in totals]
    return {
        "share": trial.share,
        "running": trial.ended is None,
        "groups": groups,
        "events": described_lift(by_events, "personal group", "events"),
        "value": described_lift(by_value, "personal group", "value"),
    }


def _enrol(connection: sa.Connection, rows: Sequence[dict[str, Any]]) -> list[None]:
    ordered = sorted(rows, key=lambda row: row["person"])
    connection.execute(upsert(connection, picks_members).on_conflict_do_nothing(), ordered)
    return [None] * len(rows)
