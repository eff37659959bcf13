"""Ids that are none: whole objects and lists, and what a spreadsheet has made of codes."""

import re
from typing import NamedTuple

import numpy as np

ID_ROLES = ("user", "item", "id", "source", "target")
_AS_TEXT = "export the table again, with this column as text"
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_REFUSED = {
    r"\[?\{ *[\"'][^\n]*:[^\n]*[}\]]": "is an object, not an id; export its fields as columns",
    r"\[ *([\"'][^\n]*[\"']|[\d, ]*) *\]": "is a list, not an id",
    r"\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)": f"has lost digits, as in a spreadsheet; {_AS_TEXT}",
}
_DATE = rf"\d\d?-{_MONTH}|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d( 00:00:00)?|\d\d?/\d\d?/\d{{4}}"
ROUNDED = 10**15  # from here on, a spreadsheet writes zeros for the last digits


class Damage(NamedTuple):
    id: str
    problem: str
    is_certain: bool


def damage_in(ids: np.ndarray) -> Damage | None:
    """Among distinct ids that are sorted."""
    if ids.dtype != object:
        long = ids[np.searchsorted(ids, ROUNDED) :]
        if len(long) >= 5 and not (long % 10).any():
            problem = f"and the other long ids all end in 0. If a spreadsheet cut them, {_AS_TEXT}"
            return Damage(str(long[0]), problem, False)
        return None
    lines = "\n" + "\n".join(ids.tolist()) + "\n"  # one search is far quicker than one for each
    for pattern, problem in _REFUSED.items():
        if found := re.search(rf"\n({pattern})\n", lines):
            return Damage(found[1], problem, True)
    dates = [found[1] for found in re.finditer(rf"\n({_DATE})(?=\n)", lines)]
    if 0 < len(dates) < len(ids) / 2:
        return Damage(dates[0], f"is a date among ids. If a spreadsheet made it, {_AS_TEXT}", False)
    return lost_zeros(re.findall(r"\n(0\d{3,})(?=\n)", lines), ids)


def lost_zeros(padded: list[str], others: np.ndarray) -> Damage | None:
    """Whether any of the ids that start with 0 is among the others without it."""
    known = {*map(str, others.tolist())} if padded else set()
    for full in padded:
        if (bare := full.lstrip("0")) in known:
            problem = f"and {bare!r} count as two ids. If a spreadsheet dropped zeros, {_AS_TEXT}"
            return Damage(full, problem, False)
    return None
