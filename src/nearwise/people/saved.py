"""A person's state as JSON. The names written out here are the format, and must stay.

Version 3 has one list of rows, in order. Version 2 has a list each of reactions, events and
unclicked impressions. Version 1 has only reactions, and neither `popularity` nor `unknown`.
"""

import json
import math
from itertools import groupby
from typing import Any

import numpy as np

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import plain
from nearwise.data.interactions import NO_SESSION, RATING
from nearwise.people.person import Person, Row
from nearwise.storage.archive import check_version

FORMAT_VERSION = 3
SETTINGS = ("strategy", "width", "seed", "popularity", "unknown")
FIELDS = ("item", "kind", "reward", "time", "session", "looked")


def dump(person: Person) -> str:
    settings = {name: getattr(person.config, name) for name in SETTINGS}
    rows = [
        {name: value for name in FIELDS if (value := getattr(row, name)) is not None}
        for row in person.rows()
    ]
    return json.dumps({"version": FORMAT_VERSION, **settings, "rows": rows})


def parse(text: str | bytes) -> tuple[dict[str, Any], list[Row]]:
    """The settings and the rows."""
    try:
        state = json.loads(text)
        check_version("this person's state", state["version"], FORMAT_VERSION)
        if state["version"] == 1:
            state |= {"popularity": None, "unknown": "error", "events": [], "misses": []}
        if state["version"] < 3:
            rows = [Row(item, reward=reward) for item, reward in state["reactions"]]
            rows += [Row(item, str(kind), time=time) for item, kind, time in state["events"]]
            rows += [Row(item, looked=chance) for item, chance in state["misses"]]
        else:
            rows = [Row(**row) for row in state["rows"]]
        return {name: state[name] for name in SETTINGS}, rows
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"this is not a state that to_json wrote: {error!r}") from error


def restore(person: Person, rows: list[Row]) -> None:
    for is_unclicked, group in groupby(rows, lambda row: row.looked is not None):
        items, kinds, _, times, sessions, looked = zip(*(run := [*group]), strict=True)
        if is_unclicked:
            chances = [checks.number("a chance", chance, 0, 1) for chance in looked]
            person.add_unclicked(person.positions(items), np.array(chances))
            continue
        names = [*dict.fromkeys(str(kind) for kind in kinds if kind is not None)]
        person.add_rows(
            person.positions(items),
            names,
            np.array([RATING if kind is None else names.index(str(kind)) for kind in kinds]),
            np.array([_reward(person, row) for row in run]),
            np.array([math.nan if at is None else checks.number("a time", at) for at in times]),
            [
                NO_SESSION if at is None else checks.whole("a session", at, 0, 2**31 - 1)
                for at in sessions
            ],
        )


def _reward(person: Person, row: Row) -> float:
    if row.kind is not None:
        return math.nan
    name = f"the reward for item {plain(row.item)!r}"
    return checks.number(name, row.reward, *person.catalog.reward_range)
