"""The lift of one group of a log over its control group."""

from typing import Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io.table import Table
from nearwise.pages.click_log import FOR_AMOUNTS, read_values
from nearwise.pages.lift import FEWEST_UNITS, lift, totals_of, value_totals

BY_ROW = (
    "Rows count as independent. If people return, or click several slots together, "
    "name a column of people with --user-column, or user= in Python."
)


def compare_groups(
    table: Table, group: str, control: Any, click: str | None, user: str | None, value: str | None
) -> dict[str, Any]:
    labels, (codes,) = table.ids(*table.require(group=group))
    names = labels.tolist()
    held_back = _control_of(names, control, group)
    values = None if value is None else read_values(table, value)
    clicked, shown = table.find("click", click), table.find("impressions")
    impressions = np.ones(len(table)) if shown is None else table.numbers(shown, 0, 1e15)
    if clicked is not None:
        clicks = table.numbers(clicked, 0, 1e15)
        table.check(clicks <= impressions, clicked, f"is more than its impressions. {FOR_AMOUNTS}")
    elif values is not None:
        clicks = 1.0 * (values > 0)
    else:
        table.refuse_without("click")
    people = table.find("user", user)
    units = _pages(table)
    if people is not None:
        known = table.ids(people, blanks=True)[1][0]
        units = np.where(known < 0, len(table) + units, known)  # a stranger's page stands alone

    totals, groups = [], []
    for code in (1 - held_back, held_back):
        rows = codes == code
        owners = np.unique(units[rows], return_inverse=True)[1]
        counts = np.bincount(owners, impressions[rows]), np.bincount(owners, clicks[rows])
        sums = totals_of(*counts, are_people=people is not None)
        groups.append(
            {
                "group": names[code],
                "people": None if people is None else sums.units,
                "impressions": int(sums.impressions),
                "clicks": int(sums.clicks),
                "rate": sums.rate or 0.0,
            }
        )
        if values is not None:
            own = np.bincount(owners, values[rows])
            if people is None and shown is not None and np.any(impressions != 1):
                raise InputError(
                    "a lift in value needs a row or a name for each person, not counts"
                )
            groups[-1] |= {"value": float(own.sum()), "mean_value": float(own.mean())}
            sums = value_totals(len(own), float(own.sum()), float(own @ own))
        totals.append(sums)
    found, notes = lift(*totals), [BY_ROW] if people is None else []
    if min(sums.units for sums in totals) < FEWEST_UNITS:
        unit = "rows" if people is None else "people"
        notes.insert(0, f"A conclusion takes {FEWEST_UNITS} {unit} in each group.")
    return {
        "impressions": int(impressions.sum()),
        "clicks": int(clicks.sum()),
        "measure": "clicks" if values is None else "value",
        "groups": groups,
        "lift": found._asdict(),
        "verdict": found.verdict,
        "notes": notes,
    }


def _pages(table: Table) -> np.ndarray:
    """Each row's page, which the service's log names. In any other, a row is a page."""
    if not {"served", "person"} <= set(table.columns):
        return np.arange(len(table))
    return table.ids(*table.require(page="served"))[1][0]


def _control_of(names: list[Any], control: Any, column: str) -> int:
    listed = ", ".join(map(repr, names[:5])) + ", …" * (len(names) > 5)
    if len(names) != 2:
        raise InputError(f"column {column!r} must hold two groups, and it holds {listed}")
    wanted = "control" if control is None else str(control)
    for spelling in (str, str.casefold):
        for at, name in enumerate(names):
            if spelling(str(name)) == spelling(wanted):
                return at
    raise InputError(
        f"column {column!r} holds {listed}, and no group {wanted!r}; "
        "name the control group with --control, or control= in Python"
    )
