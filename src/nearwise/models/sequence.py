"""A person's latest events in order, weighed in several ways."""

from typing import Any

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.models.feedback import REACTION, UNCLICKED, row_of

# The views: the last moment alone, a short memory, a longer one that a pause weakens, all alike.
LAST, RECENT, SESSION, ALL = range(VIEWS := 4)
LONGEST = 50
RECENT_DECAY, SESSION_DECAY, PAUSE_POWER, HOUR = 0.6, 0.9, -0.3, 3_600
FORGOTTEN = 10  # half-lives, after which an event has no part in the sequence
ANY_RATING = 0.3  # of a like that any rating counts for, since the user chose the item


@kernel
def recent_history(events: np.ndarray, totals: Any, lookup: Any, feedback: Any) -> tuple:
    """The latest items, newest first, their weights under each view, and their ages.

    Events of one time share a step, so the order of their rows means nothing. An undated reaction
    comes just before the next dated event that was recorded or, if there is none, just now. Items
    that the person dislikes or returned are left out.
    """
    half_life, present, neutral, full = feedback
    items, sessions = np.empty(LONGEST + 1, np.int64), np.empty(LONGEST + 1, np.int64)
    ages, strengths, size = np.empty(LONGEST + 1), np.empty(LONGEST + 1), 0
    undated_age, latest = -1.0, present
    for event in events:  # those after the present keep their order
        latest = event.time if _shows_interest(event) and event.time > latest else latest
    for at in range(len(events) - 1, -1, -1):
        event = events[at]
        if not _shows_interest(event):
            continue
        if event.time == event.time:
            undated_age = 1 + latest - event.time
        age = undated_age - 1 if event.time == event.time else undated_age
        place = size
        while place and _comes_before(age, event.item, ages[place - 1], items[place - 1]):
            place -= 1
        if place == LONGEST or age - (latest - present) > FORGOTTEN * half_life:
            continue
        if totals[row_of(lookup, event.item)].disliking > 0:
            continue
        strength = np.sqrt(min(event.reward, 1.0))
        if event.kind == REACTION:
            liking = min(max((event.reward - neutral) / (full - neutral), 0.0), 1.0)
            strength = np.sqrt(ANY_RATING + (1 - ANY_RATING) * liking)
        if place and items[place - 1] == event.item and ages[place - 1] == age:
            strengths[place - 1] = max(strengths[place - 1], strength)
            continue
        for later in range(size, place, -1):
            items[later], sessions[later] = items[later - 1], sessions[later - 1]
            ages[later], strengths[later] = ages[later - 1], strengths[later - 1]
        items[place], sessions[place] = event.item, event.session
        ages[place], strengths[place], size = age, strength, min(size + 1, LONGEST)
    views = np.zeros((size, VIEWS), np.float32)
    _weigh(ages, strengths, sessions, views)
    return items[:size], views, np.maximum(ages[:size], 0.0)


@part_of_kernel
def _shows_interest(event: Any) -> bool:
    return event.item >= 0 and event.kind != UNCLICKED and event.weight != 0 and event.reward > 0


@part_of_kernel
def scrambled(item: Any) -> Any:
    """An order among the items of one moment that favours neither old nor popular ones."""
    return item * 2_654_435_761 % 2**32


@part_of_kernel
def _comes_before(age: float, item: int, other_age: float, other: int) -> bool:
    return age < other_age or (age == other_age and scrambled(item) < scrambled(other))


@part_of_kernel
def _weigh(ages: Any, strengths: Any, sessions: Any, views: np.ndarray) -> None:
    """Each view's weights add up to 1. The whole of the last session counts as just now."""
    step = 0
    for at in range(len(views)):
        step += at > 0 and ages[at] > ages[at - 1]
        session = SESSION_DECAY**step * (1 + (ages[at] - ages[0]) / HOUR) ** PAUSE_POWER
        views[at, LAST], views[at, RECENT] = step == 0, RECENT_DECAY**step
        views[at, SESSION], views[at, ALL] = 1 if 0 <= sessions[at] == sessions[0] else session, 1
    for view in range(VIEWS):
        total = 0.0
        for at in range(len(views)):
            views[at, view] *= strengths[at]
            total += views[at, view]
        for at in range(len(views)):
            views[at, view] /= total
