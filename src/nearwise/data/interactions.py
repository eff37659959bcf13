"""A dated log of what people did with items."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nearwise.data.io import shape, times
from nearwise.data.io.reader import read_table
from nearwise.data.io.roles import columns_for
from nearwise.data.io.source import is_path
from nearwise.data.io.table import Table

SMALL = 20_000  # rows; up to here, opening a database costs more than reading them


class EventLog(NamedTuple):
    users: np.ndarray  # a code per row
    item_ids: np.ndarray  # distinct and sorted
    items: np.ndarray  # an index into item_ids per row
    times: np.ndarray  # seconds since 1970, UTC
    kind_names: list[str]  # distinct, trimmed and in lower case
    kinds: np.ndarray  # an index into kind_names per row
    user_ids: np.ndarray | None = None
    row_numbers: np.ndarray | None = None  # in the source

    def take(self, rows: np.ndarray) -> "EventLog":
        columns = ("users", "items", "times", "kinds", "row_numbers")
        kept = {name: at[rows] for name in columns if (at := getattr(self, name)) is not None}
        return self._replace(**kept)

    def user_name(self, user: int) -> str:
        return "one user" if self.user_ids is None else f"user {self.user_ids.item(user)!r}"

    def row_name(self, row: int) -> str:
        place = "a row" if self.row_numbers is None else f"row {self.row_numbers[row]}"
        return f"{place} of {self.user_name(self.users[row])}"


def read_events(
    source: Any,
    *,
    with_users: bool,
    user: str | None = None,
    item: str | None = None,
    time: str | None = None,
    event: str | None = None,
    quantity: str | None = None,
    time_format: str | None = None,
) -> EventLog:
    """Without `with_users`, all rows are one person's, and there may be none."""
    names = {"item": item, "time": time, "event": event, "quantity": quantity}
    if with_users:
        names = {"user": user} | names
    elif _has_no_rows(source):
        none = np.zeros(0, np.int32)
        return EventLog(none, np.zeros(0, np.int64), none, np.zeros(0), [], none)
    elif time_format is None and (log := _from_small_frame(source, names)) is not None:
        return log
    table = read_table(source, *names.values())
    found = _columns(table, names)
    if with_users:
        shape.check_rows(table, [found["user"], found["item"]], [found["time"]])
    table.leave_out_missing(found.get("user"), found["item"], found["time"])
    user_ids, users = None, np.zeros(len(table), np.int32)
    if with_users:
        user_ids, (users,) = table.ids(found["user"])
    item_ids, (items,) = table.ids(found["item"])
    seconds = times.read_times(table, found["time"], time_format)
    written = table.distinct_texts(found["event"]) if "event" in found else None
    quantities = table.numbers(found["quantity"], blank=1) if "quantity" in found else None
    kinds = _kinds(written, quantities, len(table))
    return EventLog(users, item_ids, items, seconds, *kinds, user_ids, table.row_numbers())


def _columns(table: Table, names: Mapping[str, str | None]) -> dict[str, int]:
    """The column of each role that has one."""
    seen = {role: table.find(role, name, loosely=True) for role, name in names.items()}
    found = {role: at for role, at in seen.items() if at is not None}
    for role in ("event", "quantity"):  # a column that was named for one role is not guessed again
        if role in found and names[role] is None and [*found.values()].count(found[role]) > 1:
            del found[role], table.used[role]
    needed = [role for role in names if role not in ("event", "quantity")]
    if missing := [role for role in needed if role not in found]:
        known = {role: table.columns[found[role]] if role in found else None for role in needed}
        placed = dict(zip(needed, table.require(by_position=False, **known), strict=True))
        for role in missing:
            if placed[role] in found.values():
                table.refuse_without(role)
        found |= placed
        last = len(needed)
        if table.columns[last:] == [str(last + 1)] and last not in found.values():
            if table.is_numeric(last):  # as in user, item, rating, time
                table.refuse_without("time")
            found["event"] = table.use("event", last)
    return found


def _kinds(
    written: tuple[list[str], np.ndarray] | None, quantities: np.ndarray | None, size: int
) -> tuple[list[str], np.ndarray]:
    """The kinds that occur, and each row's index into them."""
    usual = "like" if quantities is None else "purchase"
    texts, rows = written or ([usual], np.zeros(size, np.int32))
    names = [*(text.strip().lower() for text in texts), "return"]
    if quantities is not None:
        rows = np.where(quantities < 0, len(texts), rows)
    occurring = sorted({names[at] for at in np.flatnonzero(np.bincount(rows))})
    codes = {name: code for code, name in enumerate(occurring)}
    return occurring, np.array([codes.get(name, 0) for name in names], np.int32)[rows]


def _has_no_rows(source: Any) -> bool:
    if isinstance(source, dict):
        return all(hasattr(column, "__len__") and not len(column) for column in source.values())
    return not is_path(source) and getattr(source, "shape", ())[:1] == (0,)


def _from_small_frame(frame: Any, names: Mapping[str, str | None]) -> EventLog | None:
    """None for anything unusual or wrong, which the general route then reads or explains."""
    columns = _small_columns(frame, names)
    if columns is None or "item" not in columns or "time" not in columns:
        return None
    items, events, quantities = columns["item"], columns.get("event"), columns.get("quantity")
    is_plain = (
        (items.dtype.kind == "i" or _is_text(items))
        and (events is None or _is_text(events))
        and (
            quantities is None or (quantities.dtype.kind in "if" and np.isfinite(quantities).all())
        )
    )
    if not is_plain or (seconds := _small_times(columns["time"])) is None:
        return None
    kind = np.int64 if items.dtype.kind == "i" else object
    item_ids, codes = np.unique(items.astype(kind), return_inverse=True)
    written = None if events is None else (events.tolist(), np.arange(len(events)))
    users, kinds = np.zeros(len(items), np.int32), _kinds(written, quantities, len(items))
    return EventLog(users, item_ids, codes.astype(np.int32), seconds, *kinds)


def _small_columns(frame: Any, names: Mapping[str, str | None]) -> dict[str, np.ndarray] | None:
    is_pandas = type(frame).__module__.startswith("pandas") and hasattr(frame, "columns")
    if not isinstance(frame, dict) and not (is_pandas and len(frame) <= SMALL):
        return None
    labels = frame.columns.tolist() if is_pandas else list(frame)
    if not all(isinstance(label, str) for label in labels):
        return None
    columns, taken = {}, set()
    for role, name in names.items():
        named = [at for at, label in enumerate(labels) if label == name]
        matches = columns_for(role, labels, loosely=True) if name is None else named
        if not matches and name is None:
            continue
        if len(matches) != 1 or matches[0] in taken:
            return None
        taken.add(matches[0])
        column = frame[labels[matches[0]]]
        if is_pandas and getattr(column.dtype, "tz", None) is not None:
            column = column.dt.tz_convert(None)
        columns[role] = np.asarray(column.array if is_pandas else column)
    shapes = {column.shape for column in columns.values()}
    is_even = len(shapes) == 1 and all(
        len(shape) == 1 and 0 < shape[0] <= SMALL for shape in shapes
    )
    return columns if is_even else None


def _is_text(column: np.ndarray) -> bool:
    return column.dtype.kind in "OU" and all(
        isinstance(cell, str) and cell.strip() for cell in column.tolist()
    )


def _small_times(column: np.ndarray) -> np.ndarray | None:
    try:
        if column.dtype.kind == "M" and not np.isnat(column).any():
            return column.astype("M8[us]").astype(np.int64) / 1e6
        if column.dtype.kind in "if":
            return times.from_numbers(column.astype(np.float64))
        if _is_text(column) and not any(map(str.isdigit, column.tolist())):
            return times.from_texts(column.tolist())
    except times.TimeError:
        pass
    return None
