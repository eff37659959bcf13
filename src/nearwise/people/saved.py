"""A person's state as JSON. The names written out here are the format, and must stay.

Version 1 has only reactions, and neither `popularity` nor `unknown`.
"""

import json
from typing import Any, NamedTuple

import numpy as np

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.people.person import Person
from nearwise.storage.archive import check_version

FORMAT_VERSION = 2


class State(NamedTuple):
    settings: dict[str, Any]
    reactions: Any
    events: list[tuple[Any, str, float]]
    misses: list[tuple[Any, float]]


def dump(person: Person) -> str:
    config = person.config
    return json.dumps(
        {
            "version": FORMAT_VERSION,
            "strategy": config.strategy,
            "width": config.width,
            "seed": config.seed,
            "popularity": config.popularity,
            "unknown": config.unknown,
            "reactions": person.reactions(),
            "events": person.named_events(),
            "misses": person.unclicked(),
        }
    )


def parse(text: str | bytes) -> State:
    try:
        state = json.loads(text)
        check_version("this person's state", state["version"], FORMAT_VERSION)
        settings = {name: state[name] for name in ("strategy", "width", "seed")}
        if state["version"] == 1:
            return State(settings, state["reactions"], [], [])
        settings |= {"popularity": state["popularity"], "unknown": state["unknown"]}
        events = [
            (item, str(kind), checks.number("a time", at)) for item, kind, at in state["events"]
        ]
        misses = [(item, checks.number("a chance", at, 0, 1)) for item, at in state["misses"]]
        return State(settings, state["reactions"], events, misses)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"this is not a state that to_json wrote: {error!r}") from error


def restore_events(person: Person, state: State) -> None:
    if state.events:
        items, kinds, times = zip(*state.events, strict=True)
        names, codes = np.unique(kinds, return_inverse=True)
        person.add_rows(
            person.positions(items), names.tolist(), codes, np.zeros(0), np.array(times)
        )
    if state.misses:
        items, chances = zip(*state.misses, strict=True)
        person.add_unclicked(person.positions(items), np.array(chances))
