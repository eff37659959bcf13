"""A file of earlier events, ratings or likes, read as `build` reads it but with people's names."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nearwise.data.interaction_tables import read_interactions
from nearwise.data.interactions import Range
from nearwise.data.io import shape
from nearwise.data.io.reader import read_table
from nearwise.data.io.table import Table
from nearwise.service.refit.traffic import Traffic

EVENT_OPTIONS = ("user", "item", "time", "event", "quantity", "time_format")


class HistoryFile(NamedTuple):
    source: Any
    options: Mapping[str, str | None] = {}  # "rating", and any of `EVENT_OPTIONS`


class Found(NamedTuple):
    kind: str | None = None  # "events", "ratings" or "likes"
    last_time: float | None = None
    reward_range: Range | None = None


def read_into(
    traffic: Traffic, file: HistoryFile, base_kind: str, span: Range | None, seen: float | None
) -> Found:
    """Ratings must lie within `span`, if there is one. Rows later than `seen` are unseen."""
    given: Any = file.options.get
    table = read_table(file.source, *map(given, ("user", "item", "rating", "time", "event")))
    kind, columns = _kind_of(table, file, base_kind), dict[str, Any]()
    if kind == "events":
        log = read_interactions(table, "events", **{name: given(name) for name in EVENT_OPTIONS})
        codes = np.array([*map(traffic.kind_code, log.kind_names)])
        columns = {"time": log.times, "kind": codes[log.kinds]}
    elif kind == "ratings":
        named = {role: given(role) for role in ("user", "item", "rating")}
        span = read_interactions(table, "ratings", reward_range=span, **named).reward_range
        columns = {"time": -math.inf, "reward": table.numbers(_used(table, "rating"))}
        if (time := table.find("time", given("time"), loosely=True)) is not None:
            columns["time"] = table.times(time, given("time_format"))
    else:
        shape.refuse_matrix(table, given("item"))
        shape.tidy_history(table, *table.require(user=given("user"), item=given("item")))
        columns = {"time": -math.inf, "kind": traffic.kind_code("like")}
    for name, role, code in (
        ("person", "user", traffic.person_code),
        ("item", "item", traffic.item_code),
    ):
        ids, (rows,) = table.ids(_used(table, role))
        columns[name] = np.array([*map(code, ids.tolist())], np.int32)[rows]
    traffic.add(**columns, is_unseen=columns["time"] > (-math.inf if seen is None else seen))
    last = float(np.max(columns["time"]))
    return Found(kind, last if math.isfinite(last) else None, span if kind == "ratings" else None)


def _kind_of(table: Table, file: HistoryFile, base_kind: str) -> str:
    """By the columns' names or, where those do not tell, as the catalogue was built."""

    def has(role: str) -> bool:
        return table.find(role, file.options.get(role), loosely=True) is not None

    if base_kind not in ("likes", "events") and has("rating"):
        return "ratings"
    if has("time"):
        return "events"
    is_unnamed = table.columns[:3] == ["1", "2", "3"]
    return base_kind if is_unnamed and base_kind in ("ratings", "events") else "likes"


def _used(table: Table, role: str) -> int:
    return table.columns.index(table.used[role])
