"""A page's control group: who is in it, the running sums of both groups, and their verdict."""

import hashlib
import random
from collections import defaultdict
from typing import Any

import numpy as np
import sqlalchemy as sa

from nearwise.pages.lift import FEWEST_UNITS, NOBODY, Lift, Totals, lift, totals_of, value_totals
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import units
from nearwise.service.pages.storage.log_store import News
from nearwise.service.pages.storage.page_store import Page

GROUPS = LEARNED, CONTROL = "learned", "control"
_EARLIER = sa.select(units.c.person, units.c.pages, units.c.clicks, units.c.value).where(
    units.c.page == sa.bindparam("page"), units.c.person.in_(sa.bindparam("people", expanding=True))
)
_luck = random.Random()


def is_held_back(page: Page, person: str | None) -> bool:
    """The page's name is in the hash, so that each page holds back other people."""
    share = page.definition["control"]["share"]
    if person is None:
        return _luck.random() < share
    return is_in_share(f"{page.name}\n{person}", share)


def is_in_share(name: str, share: float) -> bool:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) < share * 2**64


def compared(connection: sa.Connection, page: Page, news: list[News]) -> tuple[Any, list[Any]]:
    """The groups' totals with this news, and what each person's own sums gain.

    A unit is a person, or a visit without one. Its sums are its pages, clicks and value.
    """
    gains: dict[tuple[str, str | int], list[Any]] = defaultdict(lambda: [0, 0, 0.0])
    earlier: dict[str | int, Any] = {}
    for at, one in enumerate(news):
        if (row := one.row).trial == page.trial:
            gain = gains[GROUPS[row.held], at if row.person is None else digest_of(row.person)]
            gain[0] += one.is_new
            gain[1] += one.clicks.bit_count()
            gain[2] += sum(value for _, value in one.amounts)
            earlier[at] = one.before()
    if not gains:
        return page.groups, []
    people = {unit: gain for (_, unit), gain in gains.items() if isinstance(unit, str)}
    found = connection.execute(_EARLIER, {"page": page.id, "people": [*people]}) if people else ()
    earlier |= {person: sums for person, *sums in found}
    groups = dict(page.groups or {})
    for group in GROUPS:
        own = [unit for its_group, unit in gains if its_group == group]
        before = np.array([earlier.get(unit, (0, 0, 0)) for unit in own], float).reshape(-1, 3).T
        after = before + np.reshape([gains[group, unit] for unit in own], (-1, 3)).T
        change = np.subtract(totals_of(*after[:2]), totals_of(*before[:2]))
        groups[group] = (change + groups.get(group, NOBODY)).tolist()
        change = np.sum([after[2] - before[2], after[2] ** 2 - before[2] ** 2], axis=1)
        if change.any():
            groups[f"{group} value"] = (change + groups.get(f"{group} value", 0)).tolist()
    return groups, [
        {"page": page.id, "person": person, "pages": shown, "clicks": clicks, "value": value}
        for person, (shown, clicks, value) in people.items()
    ]


def describe_lift(page: Page) -> dict[str, Any]:
    """Rates are per page rather than per slot, so that a page gains nothing by an empty slot."""
    stored = page.groups or {}
    totals = {group: Totals(*stored.get(group, NOBODY)) for group in GROUPS}
    values = [
        value_totals(totals[one].units, *stored.get(f"{one} value", (0, 0))) for one in GROUPS
    ]
    groups = [
        {
            "group": group,
            "people": int(sums.units),
            "pages": int(sums.impressions),
            "clicks": int(sums.clicks),
            "rate": sums.rate,
        }
        for group, sums in totals.items()
    ]
    return described_lift([*totals.values()], "learned page", "clicks") | {
        "groups": groups,
        "value": described_lift(values, "learned page", "value"),
    }


def described_lift(totals: list[Totals], subject: str, measure: str) -> dict[str, Any]:
    found, fewer = lift(*totals), "less" if measure == "value" else "fewer"
    span = _span_of(found, measure)
    opening = {
        "better": f"The {subject} gets more {measure} than the control",
        "worse": f"The {subject} gets {fewer} {measure} than the control",
    }.get(found.verdict, f"Neither {subject.split()[-1]} is clearly better yet")
    summary = f"{opening}: {span}."
    if min(sums.units for sums in totals) < FEWEST_UNITS:
        summary = f"It is too early to tell: a verdict takes {FEWEST_UNITS} people in each group."
    means = {group: sums.rate for group, sums in zip(GROUPS, totals, strict=True)}
    return {"lift": found._asdict(), "verdict": found.verdict, "summary": summary, "means": means}


def _span_of(found: Lift, measure: str) -> str:
    """No lift is below −100%, so that end says nothing."""
    if found.high is not None:
        lower = "at most" if found.low <= -1 else f"between {found.low:+.0%} and"
        return f"the lift is {lower} {found.high:+.0%}"
    if found.low > -1:
        return f"the lift is at least {found.low:+.0%}"
    return f"there {'is too little' if measure == 'value' else 'are too few'} {measure} to compare"
