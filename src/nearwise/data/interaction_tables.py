"""The one reader of likes, ratings and events."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.data.interactions import Feedback, Interactions, Range
from nearwise.data.io import scale, shape, times
from nearwise.data.io.reader import read_table
from nearwise.data.io.roles import columns_for
from nearwise.data.io.source import is_path, option
from nearwise.data.io.table import Table

ROLES = {  # besides the user
    "likes": ("item", "time", "session"),
    "ratings": ("item", "rating", "time", "session"),
    "events": ("item", "time", "event", "quantity", "session"),
}
SMALL = 20_000  # rows; up to here, opening a database costs more than reading them
LARGEST_RATING = 1e100  # its square must still be a number
MOST_LEVELS = 101  # ratings with more distinct values than this come from a continuous scale
_ONE_USER = np.zeros(1, np.int64)
Names = Mapping[str, str | None]


def read_interactions(
    source: Any,
    feedback: Feedback,
    *,
    with_users: bool = True,
    time_format: str | None = None,
    reward_range: Any = None,
    **columns: Any,
) -> Interactions:
    """`columns` name those of the user and of the `ROLES`, where their names are unusual.

    Without `with_users`, all rows are one person's, and there may be none.
    """
    stated = None if reward_range is None else checked_range(reward_range)
    names = {role: columns.get(role) for role in ("user",) * with_users + ROLES[feedback]}
    if not with_users and _has_no_rows(source):
        return Interactions.of(feedback, _ONE_USER, _ONE_USER[:0], items=[])
    is_plain = feedback == "events" and not with_users and time_format is None
    if is_plain and (small := _from_small_frame(source, names)) is not None:
        return small
    table = read_table(source, *names.values())
    found = (_event_columns if feedback == "events" else _history_columns)(table, names)
    read: dict[str, Any] = {"user_ids": _ONE_USER}
    if feedback == "ratings":
        read["rewards"] = _ratings(table, found["rating"], stated)
        read["reward_range"] = stated or _scale_of(read["rewards"], table.name)
    if with_users:
        read["user_ids"], (read["users"],) = table.ids(found["user"])
    read["item_ids"], (read["items"],) = table.ids(found["item"])
    if feedback == "events":
        read["times"] = times.read_times(table, found["time"], time_format)
        written = table.distinct_texts(found["event"]) if "event" in found else None
        quantities = table.numbers(found["quantity"], blank=1) if "quantity" in found else None
        read["kind_names"], read["kinds"] = _kinds(written, quantities, len(table))
    else:
        read["times"] = _optional_times(table, found, names["time"], time_format)
    if feedback == "likes":
        read["kind_names"], read["kinds"] = ["like"], 0
    if (session := _optional_column(table, "session", names["session"], found)) is not None:
        (read["sessions"],) = table.ids(session, blanks=True)[1]
    return Interactions.of(feedback, **read, row_numbers=table.row_numbers())


def checked_range(reward_range: Any) -> Range:
    if np.shape(reward_range) != (2,):
        raise InputError(f"reward_range must be (lowest, highest), not {reward_range!r}")
    limit = LARGEST_RATING
    low, high = (
        checks.number("each end of reward_range", end, -limit, limit) for end in reward_range
    )
    if low >= high:
        raise InputError(f"reward_range must rise, but goes from {low:g} to {high:g}")
    return low, high


def _ratings(table: Table, column: int, stated: Range | None) -> np.ndarray:
    """Whoever states the range has said which values are on the scale."""
    ratings = table.numbers(column)
    low, high = stated or (-LARGEST_RATING, LARGEST_RATING)
    hint = f"; if it means no rating, give {option('--missing VALUE', 'missing=...')}"
    table.check(ratings >= low, column, f"is below {low:g}{hint}")
    table.check(ratings <= high, column, f"is above {high:g}{hint}")
    for value in () if stated else scale.values_apart(ratings):
        problem = (
            f"{table.name}: the rating {value:g}, in {np.count_nonzero(ratings == value):,} of "
            f"{len(ratings):,} rows, stands apart from the rest. If it means no rating, give "
            f"{option(f'--missing {value:g}', f'missing={value:g}')}"
        )
        if scale.is_far_code(value):
            raise InputError(f"{problem}; if it is one, give --reward-range (reward_range=)")
        warnings.warn(problem, stacklevel=2)
    return ratings


def _scale_of(ratings: np.ndarray, name: str) -> Range:
    low, high = float(ratings.min()), float(ratings.max())
    if low == high:
        raise InputError(
            f"every rating in {name} is {low:g}, which gives no scale; "
            "build from likes instead, or give --reward-range, or reward_range= in Python"
        )
    # On a continuous scale, the next person will now and then pass the extremes seen so far.
    margin = 0.05 * (high - low) * (len(np.unique(ratings[:100_000])) > MOST_LEVELS)
    return low - margin, high + margin


def _history_columns(table: Table, names: Names) -> dict[str, int]:
    """The columns that likes or ratings need. Rows that lack a value are left out or refused."""
    needed = {role: name for role, name in names.items() if role in ("user", "item", "rating")}
    if "user" in names:
        shape.refuse_matrix(table, names["item"])
    found = dict(zip(needed, table.require(by_position=False, **needed), strict=True))
    shape.tidy_history(table, found.get("user"), found["item"], found.get("rating"))
    return found


def _optional_column(
    table: Table, role: str, name: str | None, taken: Mapping[str, int]
) -> int | None:
    """The one that is named, or the only one whose name suggests the role."""
    if name is not None:
        return table.find(role, name)
    matches = [at for at in columns_for(role, table.columns, True) if at not in taken.values()]
    return table.use(role, matches[0]) if len(matches) == 1 else None


def _optional_times(
    table: Table, taken: Mapping[str, int], name: str | None, time_format: str | None
) -> Any:
    """Likes and ratings do without times, so a column that nobody asked for stops nothing."""
    if (column := _optional_column(table, "time", name, taken)) is None:
        return np.nan
    try:
        return times.read_times(table, column, time_format)
    except InputError as error:
        if name is not None or time_format is not None:
            raise
        del table.used["time"]
        warnings.warn(f"the order of the rows is not used, because of {error}", stacklevel=2)
        return np.nan


def _event_columns(table: Table, names: Names) -> dict[str, int]:
    """The column of each role that has one. Rows that lack a value are left out or refused."""
    names = {role: name for role, name in names.items() if role != "session"}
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
    if "user" in found:
        shape.check_rows(table, [found["user"], found["item"]], [found["time"]])
    table.leave_out_missing(found.get("user"), found["item"], found["time"])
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


def _from_small_frame(frame: Any, names: Names) -> Interactions | None:
    """None for anything unusual or wrong, which the general route then reads or explains."""
    columns = _small_columns(frame, names)
    if columns is None or "item" not in columns or "time" not in columns:
        return None
    items, events, quantities = columns["item"], columns.get("event"), columns.get("quantity")
    sessions = columns.get("session")
    is_plain = (
        (sessions is None or sessions.dtype.kind == "i" or _is_text(sessions))
        and (items.dtype.kind == "i" or _is_text(items))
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
    kind_names, kinds = _kinds(written, quantities, len(items))
    read: dict[str, Any] = {"items": codes, "times": seconds, "kinds": kinds}
    if sessions is not None:
        read["sessions"] = np.unique(sessions, return_inverse=True)[1]
    return Interactions.of("events", _ONE_USER, item_ids, kind_names, **read)


def _small_columns(frame: Any, names: Names) -> dict[str, np.ndarray] | None:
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
