"""What a person did, and what that adds up to for each item."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.slots import EMPTY, new_slots, slot_of

# The kinds of event. Any higher number is a deed, such as a view or a purchase.
REACTION, UNCLICKED, FIRST_KIND = 0, 1, 2
EVENT = np.dtype(
    [
        ("item", "i8"),  # negative if the catalogue lacks it
        ("value", "f8"),  # a reaction's reward, or a deed's worth in likes
        ("weight", "f8"),  # for a miss, the chance that the person looked
        ("kind", "i8"),
        ("time", "f8"),  # seconds since 1970; NaN never fades
    ]
)
ITEM_TOTAL = np.dtype(
    [
        ("item", "i8"),
        ("reactions", "f8"),  # their total weight
        ("rewards", "f8"),  # and weighted sum
        ("deeds", "f8"),  # their total worth, faded
        ("overlooked", "f8"),  # the chance that every miss went unseen
        ("is_had", "?"),  # it has an event other than a miss
        ("value", "f8"),  # the mean of all that, as one reward
        ("precision", "f8"),  # of that value, as a measurement of the person's taste
        ("liking", "f8"),
        ("disliking", "f8"),
    ],
    align=True,
)
STEP = np.dtype([("item", "i8"), ("precision", "f8"), ("pull", "f8")])
USUAL_WEIGHTS = {
    **dict.fromkeys(["purchase", "buy", "order", "transaction", "like", "favorite"], 1.0),
    **dict.fromkeys(["cart", "addtocart", "add_to_cart", "wishlist", "save"], 0.5),
    **dict.fromkeys(["view", "click"], 0.2),
    **dict.fromkeys(["return", "refund", "dislike"], -1.0),
}


class FeedbackConfig(NamedTuple):
    """How a catalogue reads events."""

    kind_weights: Mapping[str, float] = USUAL_WEIGHTS  # of each kind of deed
    half_life: float = math.inf  # in seconds
    present: float = -math.inf  # the time of the catalogue's last event
    neutral: float = 0.5  # a reward below this is a dislike
    full: float = 1.0  # and from this on, a whole like


def make_events(
    items: Any, values: Any, weights: Any = 1.0, kinds: Any = REACTION, times: Any = math.nan
) -> np.ndarray:
    events = np.empty(len(items), EVENT)
    events["item"], events["value"], events["weight"] = items, values, weights
    events["kind"], events["time"] = kinds, times
    return events


def present_for(times: np.ndarray, feedback: FeedbackConfig) -> float:
    """The later of the catalogue's last event and the person's.

    A stray date would fade all the rest away. So the person's last moment or two do not count if
    they are the lesser part of the history, and lie over a half-life after all else.
    """
    later = times[times > feedback.present]
    if not len(later):
        return feedback.present
    moments = np.r_[feedback.present, np.unique(later)][-3:]
    for before, moment in pairwise(moments.tolist()):
        is_apart = moment - before > feedback.half_life
        if is_apart and np.sum(times >= moment) <= np.sum(times < moment):
            return before
    return float(moments[-1])


def reaction(item: int, value: float) -> np.ndarray:
    return np.array([(item, value, 1.0, REACTION, math.nan)], EVENT)


@kernel
def sum_events(
    events: np.ndarray, prior: Any, noise: Any, feedback: Any
) -> tuple[np.ndarray, np.ndarray]:
    """A `TALLY` for each item in order of first mention, and a `STEP` for each event.

    A step is what the event added to its item's precision, and to precision × (value − mean).
    """
    (means, own_variances), (noise_floor, noise_slope) = prior, noise
    half_life, present, neutral, full = feedback
    slots = new_slots(len(events), len(means))
    rows, found = np.empty(len(slots), np.int32), 0
    totals, steps = np.zeros(min(len(events), len(means)), ITEM_TOTAL), np.zeros(len(events), STEP)
    for at in range(len(events)):
        event, step = events[at], steps[at]
        if event.item < 0:
            continue
        slot = slot_of(slots, event.item)
        if slots[slot] == EMPTY:
            slots[slot], rows[slot] = event.item, found
            totals[found].item, totals[found].overlooked = event.item, 1.0
            found += 1
        row, mean = totals[rows[slot]], means[event.item]
        precision, pull = row.precision, row.precision * (row.value - mean)
        age = present - event.time
        _add(row, event, 0.5 ** (age / half_life) if age > 0 else 1.0)
        _sum_up(row, own_variances[event.item], noise_floor + noise_slope * mean, neutral, full)
        step.item, step.precision = event.item, row.precision - precision
        step.pull = row.precision * (row.value - mean) - pull
    return totals[:found], steps


@part_of_kernel
def _add(row: Any, event: Any, share_left: float) -> None:
    weight = event.weight * share_left
    row.is_had |= event.kind != UNCLICKED
    if event.kind == REACTION:
        row.reactions += weight
        row.rewards += weight * event.value
    elif event.kind == UNCLICKED:
        row.overlooked *= 1 - weight
    else:
        row.event_weight += weight * event.value


@part_of_kernel
def _sum_up(row: Any, own_variance: float, noise: float, neutral: float, full: float) -> None:
    """Deeds add up to one reaction at most. Misses count only until the person acts."""
    event_weight = min(abs(row.event_weight), 1.0)
    weight = row.reactions + event_weight
    sure = min(weight, 1.0) if row.is_had else 1 - row.overlooked
    row.value = (row.rewards + event_weight * (row.event_weight > 0)) / weight if weight else 0.0
    row.precision = sure / (own_variance + noise / max(weight, 1.0))
    row.liking = sure * min(max(row.value - neutral, 0.0) / (full - neutral), 1.0)
    row.disliking = sure * max(neutral - row.value, 0.0) / neutral
