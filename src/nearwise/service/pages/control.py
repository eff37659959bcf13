"""A page's control group: who is in it, the running sums of both groups, and their verdict."""

import hashlib
import random
from collections import defaultdict
from typing import Any

import numpy as np
import sqlalchemy as sa

from nearwise.pages.lift import FEWEST_UNITS, NOBODY, Lift, Totals, lift, totals_of
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import units
from nearwise.service.pages.page_store import Page

GROUPS = LEARNED, CONTROL = "learned", "control"
_EARLIER = sa.select(units.c.person, units.c.pages, units.c.clicks).where(
    units.c.page == sa.bindparam("page"), units.c.person.in_(sa.bindparam("people", expanding=True))
)
_luck = random.Random()


def is_held_back(page: Page, person: str | None) -> bool:
    """The page's name is in the hash, so that each page holds back other people."""
    share = page.definition["control"]["share"]
    if person is None:
        return _luck.random() < share
    digest = hashlib.sha256(f"{page.name}\n{person}".encode()).digest()
    return int.from_bytes(digest[:8]) < share * 2**64


def clicks_on(row: Any) -> int:
    """An empty slot cannot be clicked."""
    items = row.shown[0]
    if None not in items:
        return row.clicks.bit_count()
    return sum(row.clicks >> slot & 1 for slot, item in enumerate(items) if item is not None)


def compared(connection: sa.Connection, page: Page, rows: list[Any]) -> tuple[Any, list[Any]]:
    """The groups' totals with these rows, and what each person's own sums gain."""
    gains: dict[tuple[str, str | int], list[int]] = defaultdict(lambda: [0, 0])
    for at, row in enumerate(rows):
        if row.trial == page.trial:
            gain = gains[GROUPS[row.held], at if row.person is None else digest_of(row.person)]
            gain[0] += 1
            gain[1] += clicks_on(row)
    if not gains:
        return page.groups, []
    people = {unit: gain for (_, unit), gain in gains.items() if isinstance(unit, str)}
    found = connection.execute(_EARLIER, {"page": page.id, "people": [*people]}) if people else ()
    earlier = {person: sums for person, *sums in found}
    groups = {}
    for group in GROUPS:
        own = [unit for its_group, unit in gains if its_group == group]
        before = np.array([earlier.get(unit, (0, 0)) for unit in own], float).reshape(-1, 2)
        after = before + np.reshape([gains[group, unit] for unit in own], (-1, 2))
        change = np.subtract(totals_of(*after.T), totals_of(*before.T))
        groups[group] = (change + (page.groups or {}).get(group, NOBODY)).tolist()
    return groups, [
        {"page": page.id, "person": person, "pages": shown, "clicks": clicks}
        for person, (shown, clicks) in people.items()
    ]


def describe_lift(page: Page) -> dict[str, Any]:
    """Rates are per page rather than per slot, so that a page gains nothing by an empty slot."""
    totals = [Totals(*(page.groups or {}).get(group, NOBODY)) for group in GROUPS]
    found = lift(*totals)
    groups = [
        {
            "group": group,
            "people": int(sums.units),
            "pages": int(sums.impressions),
            "clicks": int(sums.clicks),
            "rate": sums.rate,
        }
        for group, sums in zip(GROUPS, totals, strict=True)
    ]
    summary = _summary(found, min(sums.units for sums in totals))
    return {"groups": groups, "lift": found._asdict(), "verdict": found.verdict, "summary": summary}


def _summary(found: Lift, fewest: float) -> str:
    if fewest < FEWEST_UNITS:
        return f"It is too early to tell: a verdict takes {FEWEST_UNITS} people in each group."
    span = f"at least {found.low:+.0%}"
    if found.high is not None:
        span = f"between {found.low:+.0%} and {found.high:+.0%}"
    opening = {
        "better": "The learned page gets more clicks than the control",
        "worse": "The learned page gets fewer clicks than the control",
    }.get(found.verdict, "Neither page is clearly better yet")
    return f"{opening}: the lift is {span}."
