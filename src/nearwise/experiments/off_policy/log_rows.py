"""A log of impressions, read and checked."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.core.errors import InputError
from nearwise.data.io import shape
from nearwise.data.io.roles import columns_for
from nearwise.data.io.scale import FEWEST_AMOUNTS
from nearwise.data.io.source import option
from nearwise.data.io.table import Table
from nearwise.pages.click_log import FOR_AMOUNTS, ClickRows, read_clicks

FREAK = 20  # times the third largest amount; a log-normal tail hardly ever has such a gap
NOT_A_CLICK = f"is not 0 or 1. {FOR_AMOUNTS}"


class Offers(NamedTuple):
    lists: sparse.csr_array  # (distinct lists, items): 1 for an item on offer
    of_row: np.ndarray


def read_rows(table: Table, item: str | None, slot: str | None, click: str | None) -> ClickRows:
    """A log without a column of slots has one slot, called 0."""
    columns = {"item": item, "slot": slot, "click": click}
    if slot is None and not _has_slots(table, columns):
        rows = _in_one_slot(table, item, click)
    else:
        rows = read_clicks(table, columns | {"impressions": None}, cap_clicks=False)
    if np.any(rows.impressions != 1):
        raise InputError(f"{table.name} holds counts, and a log needs one row per impression")
    return rows


def read_propensities(table: Table, name: str | None) -> np.ndarray | None:
    column = table.find("propensity", name)
    if column is None:
        return None
    propensities = table.numbers(column)
    table.check((propensities > 0) & (propensities <= 1), column, "is not in (0, 1]")
    return propensities


def read_offers(table: Table, name: str | None, rows: ClickRows) -> Offers:
    """A blank cell, or no column, offers everything."""
    places = {str(item): at for at, item in enumerate(rows.item_ids.tolist())}
    if name is None:
        return Offers(sparse.csr_array(np.ones((1, len(places)))), np.zeros(len(table), int))
    (column,) = table.require(offered=name)
    cells, of_row = table.tags(column)
    members = [[places[item] for item in cell or places if item in places] for cell in cells]
    starts = np.cumsum([0, *map(len, members)])
    items = np.array([item for listed in members for item in listed], int)
    lists = sparse.csr_array((np.ones(len(items)), items, starts), (len(cells), len(places)))
    problem = "lacks the item that this row shows; put | between items, or give " + option(
        "--list-separator", "list_separator=..."
    )
    table.check(lists[of_row, rows.items] > 0, column, problem)
    return Offers(lists, of_row)


def without_freaks(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """One or two amounts far beyond all others are lowered to the largest of those, with a note."""
    sizes = np.sort(np.abs(values[values != 0]))
    if len(sizes) < FEWEST_AMOUNTS or sizes[-1] <= FREAK * sizes[-3]:
        return values, []
    note = (
        f"An amount of {sizes[-1]:,.2f} is far beyond the others, and counts as {sizes[-3]:,.2f}."
    )
    return values.clip(-sizes[-3], sizes[-3]), [note]


def as_clicks(rows: ClickRows, values: np.ndarray) -> tuple[ClickRows, float]:
    """Values in the place of clicks, and the amount that one click stands for.

    In that unit they scatter as clicks would, so the same estimators and intervals serve. It is at
    least ten times their mean, which leaves a policy room to do far better than the log.
    """
    sizes = np.abs(values)
    unit = float(max(sizes @ sizes / sizes.sum(), 10 * sizes.mean())) if sizes.any() else 1.0
    return rows._replace(clicks=values / unit), unit


def part(rows: ClickRows, some: Any) -> ClickRows:
    return ClickRows(rows.item_ids, rows.slot_ids, *(column[some] for column in rows[2:6]))


def counts(rows: ClickRows) -> tuple[np.ndarray, np.ndarray]:
    """(items, slots) clicks and impressions."""
    both = rows.counts()
    return both[..., 0].clip(0), both.sum(axis=2).round()  # values may be refunds, or fractions


def _has_slots(table: Table, columns: dict[str, Any]) -> bool:
    """By name, or by their place in a file."""
    if columns_for("slot", table.columns):
        return True
    try:
        table.require(**columns)
    except InputError:
        table.used.pop("slot", None)
        return False
    return True


def _in_one_slot(table: Table, item: str | None, click: str | None) -> ClickRows:
    shown = table.find("impressions")
    item_column, click_column = table.require(item=item, click=click)
    shape.check_rows(table, [item_column], [click_column])
    table.leave_out_missing(None, item_column, click_column)
    clicks = table.numbers(click_column)
    impressions = np.ones(len(table)) if shown is None else table.numbers(shown)
    table.check((clicks == 0) | (clicks == 1) | (impressions != 1), click_column, NOT_A_CLICK)
    ids, (items,) = table.ids(item_column)
    return ClickRows(ids, np.zeros(1, int), items, np.zeros_like(items), clicks, impressions)
