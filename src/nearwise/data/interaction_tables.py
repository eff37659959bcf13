"""The one reader of likes, ratings and events: parse, find roles, check and convert."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import numpy as np

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.data.exported_orders import filled_user, leave_out_void_orders, user_ids
from nearwise.data.interactions import Feedback, Interactions, Range
from nearwise.data.io import scale, shape
from nearwise.data.io.formats.small_frame import SmallFrame
from nearwise.data.io.header import Header
from nearwise.data.io.reader import read_table
from nearwise.data.io.roles import columns_for
from nearwise.data.io.source import is_path, option
from nearwise.data.io.table import Table
from nearwise.data.item_lists import open_objects, refuse_baskets, unnest_items

ROLES = {  # besides the user
    "likes": ("item", "time", "session"),
    "ratings": ("item", "rating", "time", "session"),
    "events": ("item", "time", "event", "quantity", "session", "value"),
}
_ALSO_NEEDED = {"likes": (), "ratings": ("rating",), "events": ("time",)}  # besides user and item
LARGEST_RATING = 1e100  # its square must still be a number
MOST_LEVELS = 101  # ratings with more distinct values than this come from a continuous scale
_ONE_USER = np.zeros(1, np.int64)
Names = Mapping[str, str | None]  # for each role, the column that the user named
Found = Mapping[str, int]  # the column of each role that has one


def read_interactions(
    source: Any,
    feedback: Feedback,
    *,
    with_users: bool = True,
    time_format: str | None = None,
    reward_range: Any = None,
    needs_scale: bool = True,
    **columns: Any,
) -> Interactions:
    """`columns` name those of the user and of the `ROLES`, where their names are unusual.

    Without `with_users`, all rows are one person's, and there may be none. Without
    `needs_scale`, ratings are to join others, so they may be all alike, and no range is worked out.
    """
    stated = None if reward_range is None else checked_range(reward_range)
    names = {role: columns.get(role) for role in ("user",) * with_users + ROLES[feedback]}
    if feedback == "events" and not with_users and time_format is None:
        with suppress(ValueError, TypeError, OverflowError):  # a table then reads or explains it
            frame = SmallFrame(source)
            return _convert(frame, _roles_of_events(frame.columns, *names.items()), feedback, {})
    if not with_users and _has_no_rows(source):
        return Interactions.of(feedback, _ONE_USER, _ONE_USER[:0], items=[])
    table = read_table(source, *names.values())
    open_objects(table, names.values())
    if with_users and feedback != "events":  # these have no roles to find
        shape.refuse_matrix(table, names["item"])
        if names["item"] is None:
            refuse_baskets(table)
    found = _find_roles(table, feedback, names)
    if feedback != "ratings" and "event" not in found:
        leave_out_void_orders(table, found)
    check_history(table, found, is_dated=feedback == "events")
    read: dict[str, Any] = {}
    if feedback == "ratings":
        read["rewards"] = _ratings(table, found["rating"], stated)
        if stated or needs_scale:
            read["reward_range"] = stated or scale_of(read["rewards"], table.name)
    if "time" in found:
        is_needed = feedback == "events" or names["time"] is not None or time_format is not None
        with _optional(table, "time", is_needed, "the order of the rows is not used"):
            read["times"] = table.times(found["time"], time_format)
        read.setdefault("times", np.nan)
    if "value" in found:
        with _optional(table, "value", names["value"] is not None, "no amounts are kept"):
            read["values"] = table.numbers_as_written(found["value"])
    return _convert(table, found, feedback, read)


def _find_roles(header: Header, feedback: Feedback, names: Names) -> dict[str, int]:
    needed = [role for role in ("user", "item", *_ALSO_NEEDED[feedback]) if role in names]
    found: dict[str, int] = {}
    taken = {names[role] or header.columns[at] for role in needed for at in _likely(header, role)}
    taken.update(filter(None, names.values()))
    for role in (role for role in names if role not in needed):
        free = [at for at in _likely(header, role) if header.columns[at] not in taken]
        # A doubt about what happened must be settled. One about a mere extra need not be.
        if names[role] is not None or len(free) == 1 or (free and role in ("event", "quantity")):
            name = names[role] or (header.columns[free[0]] if len(free) == 1 else None)
            found[role] = header.find(role, name, loosely=True)  # type: ignore[assignment]
    named = {role: names[role] for role in needed}
    if isinstance(header, Table) and named.get("user", "") is None:
        named["user"] = filled_user(header)
    for role, at in zip(needed, header.require(by_position=False, **named), strict=True):
        if at in (found.get("event"), found.get("quantity")):
            header.refuse_without(role)
        found[role] = at
    header.used = {role: header.used[role] for role in (*needed, *header.used)}
    last = len(needed)
    is_unnamed = header.columns[last:] == [str(last + 1)] and last not in found.values()
    if feedback == "events" and is_unnamed and "event" not in found:
        if not (isinstance(header, Table) and header.is_numeric(last)):
            found["event"] = header.use("event", last)
        elif names["time"] is None:  # as in user, item, rating, time
            header.refuse_without("time")
    return found


def _likely(header: Header, role: str) -> list[int]:
    return columns_for(role, header.columns, loosely=True)


@lru_cache(maxsize=64)
def _roles_of_events(columns: tuple[str, ...], *names: tuple[str, str | None]) -> Found:
    return _find_roles(Header([*columns]), "events", dict(names))


def check_history(table: Table, found: Found, is_dated: bool = False) -> None:
    """Rows that are no interactions are refused. Those that lack a value may be left out."""
    ids = [found[role] for role in ("user", "item") if role in found]
    numbers = [found[role] for role in ("time" if is_dated else "rating",) if role in found]
    extras = [at for role, at in found.items() if role not in ("user", "item", "session")]
    unnest_items(table, found["item"], extras)
    if "rating" in found:
        table.mark_missing(found["rating"])
    shape.check_rows(table, ids, numbers)
    table.leave_out_missing(found.get("user"), found["item"], *numbers)


def _convert(
    table: Table | SmallFrame, found: Found, feedback: Feedback, read: dict[str, Any]
) -> Interactions:
    """`read` holds the columns that are converted already."""
    read["user_ids"] = _ONE_USER
    if "user" in found:
        read["user_ids"], read["users"] = user_ids(table, found["user"])
    read["item_ids"], codes = table.ids(found["item"])
    if "time" in found and "times" not in read:
        read["times"] = table.times(found["time"])
    if feedback != "ratings":
        written = table.distinct_texts(found["event"]) if "event" in found else None
        quantities = table.numbers(found["quantity"], blank=1) if "quantity" in found else None
        read["kind_names"], read["kinds"] = _kinds(written, quantities)
    if "session" in found:
        read["sessions"] = table.ids(found["session"], blanks=True)[1][0]
    return Interactions.of(feedback, **read, items=codes[0], row_numbers=table.row_numbers())


@contextmanager
def _optional(table: Table, role: str, is_needed: bool, loss: str) -> Iterator[None]:
    """A column that nobody asked for stops nothing."""
    try:
        yield
    except InputError as error:
        if is_needed:
            raise
        del table.used[role]
        warnings.warn(f"{loss}, because of {error}", stacklevel=3)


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
    if stated:
        ends = f"{ratings.min():g} {ratings.max():g}"
        hint = (
            f", and the catalogue's rewards run from {low:g} to {high:g}. "
            f"If that is wrong, build it with --reward-range {ends}{hint}"
        )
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


def scale_of(ratings: np.ndarray, name: str) -> Range:
    low, high = float(ratings.min()), float(ratings.max())
    if low == high:
        raise InputError(
            f"every rating in {name} is {low:g}, which gives no scale; "
            "build from likes instead, or give --reward-range, or reward_range= in Python"
        )
    # On a continuous scale, the next person will now and then pass the extremes seen so far.
    margin = 0.05 * (high - low) * (len(np.unique(ratings[:100_000])) > MOST_LEVELS)
    return low - margin, high + margin


def _kinds(
    written: tuple[list[str], np.ndarray] | None, quantities: np.ndarray | None
) -> tuple[list[str], Any]:
    """The kinds that occur, and each row's index into them."""
    texts, rows = written or (["like" if quantities is None else "purchase"], 0)
    names = occurring = [text.strip().lower() for text in texts]
    if quantities is not None:
        names, rows = [*names, "return"], np.where(quantities < 0, len(texts), rows)
        occurring = [names[at] for at in np.bincount(rows).nonzero()[0]]
    if (kinds := sorted({*occurring})) == names:
        return kinds, rows
    codes = {name: code for code, name in enumerate(kinds)}
    return kinds, np.array([codes.get(name, 0) for name in names], np.int32)[rows]


def _has_no_rows(source: Any) -> bool:
    if isinstance(source, dict):
        return all(hasattr(column, "__len__") and not len(column) for column in source.values())
    return not is_path(source) and getattr(source, "shape", ())[:1] == (0,)
