"""What a page's latest visits say: which slots the site pins, and what different visitors get."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nearwise.core.ids import Id

LATEST_VISITS = 50  # that tell how things stand now, for a page or for one segment
VISITS_FOR_SEGMENTS = 2_000
MOST_SEGMENTS, FEWEST_VISITS = 4, 5  # for one field, and in one segment
RANGES = 3  # into which a field's numbers are cut


def usual_pins(rows: Sequence[Any]) -> dict[int, Id]:
    """The slots that most of these visits pinned, each with its latest item. Newest come first."""
    pinned: defaultdict[int, list[Id]] = defaultdict(list)
    for row in rows:
        for slot in row.shown[2] if len(row.shown) > 2 else ():
            pinned[slot].append(row.shown[0][slot])
    slot_of = {items[0]: slot for slot, items in pinned.items() if 2 * len(items) > len(rows)}
    return {slot: item for item, slot in slot_of.items()}


def segments(rows: Sequence[Any], slots: Sequence[Id]) -> list[dict[str, Any]]:
    """For each field of the contexts, and then for people, the largest groups of visits."""
    by_field: defaultdict[str | None, list[tuple[Any, Any]]] = defaultdict(list)
    for row in rows:
        for field, value in (row.context or {}).items():
            if value is not None:
                by_field[field].append((value, row))
    by_field[None] = [(row.person, row) for row in rows if row.person is not None]
    return [
        {"field": field, **label, **_summary(own, slots)}
        for field, visits in by_field.items()
        for label, own in _groups(visits)
        if len(own) >= FEWEST_VISITS
    ]


def _groups(visits: list[tuple[Any, Any]]) -> Iterator[tuple[dict[str, Any], list[Any]]]:
    by_value = defaultdict(list)
    for value, row in visits:
        by_value[value].append(row)
    if len(by_value) > MOST_SEGMENTS and all(type(value) in (int, float) for value in by_value):
        numbers = np.array([value for value, _ in visits], float)
        parts = np.searchsorted(np.quantile(numbers, np.arange(1, RANGES) / RANGES), numbers)
        for own in (np.flatnonzero(parts == part) for part in np.unique(parts)):
            ends = {"low": numbers[own].min(), "high": numbers[own].max()}
            yield ends, [visits[at][1] for at in own]
        return
    for value in sorted(by_value, key=lambda value: -len(by_value[value]))[:MOST_SEGMENTS]:
        yield {"value": value}, by_value[value]


def _summary(rows: list[Any], slots: Sequence[Id]) -> dict[str, Any]:
    """The usual page has no item twice, so the commonest placings are settled first."""
    latest = rows[:LATEST_VISITS]
    placings = Counter(
        (slot, item) for row in latest for slot, item in enumerate(row.shown[0]) if item is not None
    )
    usual: dict[int, dict[str, Any]] = {}
    taken = set()
    for (slot, item), times in placings.most_common():
        if slot not in usual and item not in taken:
            usual[slot] = {"slot": slots[slot], "item": item, "share": times / len(latest)}
            taken.add(item)
    clicks = sum(row.clicks.bit_count() for row in rows)
    return {"pages": len(rows), "clicks": clicks, "usual": [usual[at] for at in sorted(usual)]}
