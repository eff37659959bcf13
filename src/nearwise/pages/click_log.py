"""Click logs and tables of counts, summed by (item, slot)."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io import shape
from nearwise.data.io.roles import columns_for, naming
from nearwise.data.io.table import Table
from nearwise.pages.allowance import allowed_shares
from nearwise.pages.models.amounts import LARGEST_AMOUNT
from nearwise.pages.models.context.fields import (
    LARGEST_NUMBER,
    MOST_FIELDS,
    ContextRows,
    checked_context,
)
from nearwise.pages.models.kernels import OPEN

MOST_SLOTS = 1_000
FOR_AMOUNTS = "Name amounts of money with --value-column, or value= in Python"


class ClickRows(NamedTuple):
    """A table's rows, with items and slots as indices into the distinct ids."""

    item_ids: np.ndarray
    slot_ids: np.ndarray
    items: np.ndarray
    slots: np.ndarray
    clicks: np.ndarray
    impressions: np.ndarray
    values: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "ClickRows":
        used_items, items = np.unique(self.items[rows], return_inverse=True)
        used_slots, slots = np.unique(self.slots[rows], return_inverse=True)
        ids = self.item_ids[used_items], self.slot_ids[used_slots]
        values = None if self.values is None else self.values[rows]
        return ClickRows(*ids, items, slots, self.clicks[rows], self.impressions[rows], values)

    def counts(self, weights: Any = 1.0) -> np.ndarray:
        """(items, slots, 2): clicks and non-clicks, with each row weighted."""
        size = len(self.item_ids), len(self.slot_ids)
        cells = np.ravel_multi_index((self.items, self.slots), size)
        sums = [
            np.bincount(cells, weights * tally, size[0] * size[1]).reshape(size)
            for tally in (self.clicks, self.impressions - self.clicks)
        ]
        return np.stack(sums, axis=-1)


def read_clicks(table: Table, columns: Mapping[str, Any], cap_clicks: bool) -> ClickRows:
    """Without a column of impressions, each row is one impression."""
    shown = table.find("impressions", columns["impressions"])
    item, slot, click = table.require(
        item=columns["item"], slot=columns["slot"], click=columns["click"]
    )
    shape.check_rows(table, [item, slot], [click])
    counts = [click] if shown is None else [click, shown]
    # Unless it is left out, a row without ids is first checked for being the totals.
    table.leave_out_missing(None, *counts, *([item, slot] if table.source.missing else []))
    clicks = table.numbers(click, 0, 1e15)
    if shown is None:
        impressions = np.ones(len(table))
        problem = f"is not 0 or 1. Counts need a column of impressions. {naming('impressions')}"
        table.check((clicks == 0) | (clicks == 1), click, problem)
    else:
        impressions = table.numbers(shown, 0, 1e15)
        shape.refuse_summed_row(table, [item, slot], impressions, clicks)
        over = np.flatnonzero(clicks > impressions)
        if len(over) and not cap_clicks:
            listed = ", ".join(str(table.row_number(row)) for row in over[:10])
            listed += ", …" * (len(over) > 10)
            problem = (
                f"is more than its {impressions[over[0]]:g} impressions ({len(over)} such "
                f"rows: {listed}); to cap them give --cap-clicks, or cap_clicks=True in Python"
            )
            table.refuse(over[0], click, problem)
    table.leave_out_missing(None, item, slot)
    # In the service's own log of a test, an item is a whole variant, as JSON.
    item_ids, (items,) = table.ids(item, are_trusted=_is_from_service(table))
    slot_ids, (slots,) = shape.slot_ids(table, slot)
    if shown is not None:
        shape.refuse_subtotals(table, item, item_ids, items, impressions, clicks)
        shape.refuse_subtotals(table, slot, slot_ids, slots, impressions, clicks)
    table.check(slots < MOST_SLOTS, slot, f"is past the limit of {MOST_SLOTS:,} different slots")
    return ClickRows(item_ids, slot_ids, items, slots, np.minimum(clicks, impressions), impressions)


def _is_from_service(table: Table) -> bool:
    return {"served", "context"} <= set(table.columns)


def read_values(table: Table, name: str) -> np.ndarray:
    """Amounts of money. A blank is no sale."""
    (column,) = table.require(value=name)
    return table.numbers(column, -LARGEST_AMOUNT, LARGEST_AMOUNT, blank=0)


def read_shares(table: Table, rows: ClickRows, user: str | None) -> np.ndarray:
    """How much of each row counts, given the allowance of the person in its column of users."""
    likely = columns_for("user", table.columns)
    is_plain = len(likely) == 1 and table.columns[likely[0]] not in table.used.values()
    column = table.find("user", user) if user is not None or is_plain else None
    if column is None:
        return np.ones(len(rows.clicks))
    people = table.ids(column, blanks=True)[1][0]
    return allowed_shares(people, rows.impressions, len(rows.slot_ids))


def surplus_notes(rows: ClickRows, shares: np.ndarray) -> list[str]:
    surplus = rows.impressions @ (1 - shares)
    note = f"Left out: {surplus:,.0f} impressions of people who had far more than the others."
    return [note] if surplus else []


def read_served_contexts(table: Table) -> ContextRows | None:
    """From the service's own log, which has each visit's context as JSON."""
    if not _is_from_service(table):
        return None
    (column,) = table.require(context="context")
    texts, visits = table.texts(column), {}
    for row, text in enumerate(texts):
        if text not in visits:
            try:
                visits[text] = json.loads(text or "{}")
                checked_context(visits[text] or [] if text else {})
            except ValueError:
                table.refuse(row, column, "is not a context in JSON, as the service logs it")
    uses = Counter(name for visit in visits.values() for name in visit)
    names = [name for name, _ in uses.most_common(MOST_FIELDS)]
    return {name: [visits[text].get(name) for text in texts] for name in names} or None


def read_contexts(table: Table, names: list[str]) -> ContextRows:
    if len(names) > MOST_FIELDS:
        raise InputError(f"context has {len(names):,} fields, past the limit of {MOST_FIELDS}")
    checked_context(dict.fromkeys(names))
    fields: ContextRows = {}
    for name in names:
        column = table.find(f"field {name}", name)
        assert column is not None
        if table.types[column] != "BOOLEAN" and table.is_numeric(column):
            numbers = (
                table.numbers_as_written(column)
                if table.types[column] == "VARCHAR"
                else table.computed(f"c{column}")
            )
            table.check(~(np.abs(numbers) > LARGEST_NUMBER), column, "is too large")
            fields[name] = numbers.tolist()
            continue
        words = table.texts(column)
        if {word.lower() for word in set(words) if word} <= {"true", "false"}:
            words = [word and word.lower() for word in words]
        fields[name] = [*words]
    return fields


def pages_of(
    items: np.ndarray, slots: np.ndarray, clicks: np.ndarray, weights: np.ndarray, size: int
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """One person's rows as (page, clicks, weight), with OPEN in the slots that no row fills.

    A page ends where a slot or an item comes again, or the rows' weight changes.
    """
    page, clicked, last = np.full(size, OPEN), np.zeros(size, np.int64), weights[0]
    for item, slot, click, weight in zip(items, slots, clicks, weights, strict=True):
        if page[slot] != OPEN or item in page or weight != last:
            yield page, clicked, float(last)
            page, clicked = np.full(size, OPEN), np.zeros(size, np.int64)
        page[slot], clicked[slot], last = item, click, weight
    yield page, clicked, float(last)
