"""One person's interactions as the models take them, and what those add up to for each item."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.slots import EMPTY, new_slots, slot_of

# The kinds of event. From FIRST_KIND on they have names, such as view or purchase.
REACTION, UNCLICKED, FIRST_KIND = 0, 1, 2
EVENT = np.dtype(
    [
        ("item", "i8"),  # negative if the catalogue lacks it
        ("reward", "f8"),  # a reaction's, from 0 to 1, or the likes that a named kind is worth
        ("weight", "f8"),  # for an unclicked impression, the chance that the person looked
        ("time", "f8"),  # seconds since 1970; NaN never fades
        ("kind", "i4"),
        ("session", "i4"),  # negative if there is none
    ]
)
ITEM_TOTAL = np.dtype(
    [
        ("item", "i8"),
        ("reactions", "f8"),  # their total weight
        ("rewards", "f8"),  # and weighted sum
        ("events", "f8"),  # the likes that events of named kinds add up to, faded
        ("overlooked", "f8"),  # the chance that every unclicked impression went unseen
        ("count", "f8"),  # of the moments at which it was shown interest
        ("latest", "f8"),  # and the time of the last of those, or −∞
        ("is_had", "?"),  # it has more than unclicked impressions
        ("reward", "f8"),  # all that as one reward
        ("precision", "f8"),  # of that reward, as a measurement of the person's taste
        ("liking", "f8"),
        ("disliking", "f8"),
    ],
    align=True,
)
STEP = np.dtype([("item", "i8"), ("precision", "f8"), ("pull", "f8")])
NO_EVENTS = np.empty(0, EVENT)
USUAL_WEIGHTS = {
    **dict.fromkeys(["purchase", "buy", "order", "transaction", "like", "favorite"], 1.0),
    **dict.fromkeys(["cart", "addtocart", "add_to_cart", "wishlist", "save"], 0.5),
    **dict.fromkeys(["view", "click"], 0.2),
    **dict.fromkeys(["return", "refund", "dislike"], -1.0),
    # The standard names of Google Analytics 4, and then of Segment.
    **dict.fromkeys(["add_to_wishlist", "begin_checkout"], 0.5),
    **dict.fromkeys(["add_shipping_info", "add_payment_info"], 0.5),
    **dict.fromkeys(["view_item", "select_item", "view_cart"], 0.2),
    **dict.fromkeys(["view_item_list", "product list viewed"], 0.0),  # shown, and not chosen
    **dict.fromkeys(["remove_from_cart", "product removed", "product removed from wishlist"], -0.5),
    "order completed": 1.0,
    **dict.fromkeys(["product added", "product added to wishlist", "checkout started"], 0.5),
    **dict.fromkeys(["product viewed", "product clicked", "cart viewed"], 0.2),
    **dict.fromkeys(["order refunded", "order cancelled"], -1.0),
}
USUAL_WEIGHTS |= {  # as Segment writes them in a warehouse
    kind.replace(" ", "_"): weight for kind, weight in USUAL_WEIGHTS.items()
}


class FeedbackConfig(NamedTuple):
    """How a catalogue reads events."""

    kind_weights: Mapping[str, float] = USUAL_WEIGHTS  # the likes that each kind is worth
    half_life: float = math.inf  # in seconds
    present: float = -math.inf  # the time of the catalogue's last event
    neutral: float = 0.5  # a reward below this is a dislike
    full: float = 1.0  # and from this on, a whole like

    def liking(self, rewards: np.ndarray) -> np.ndarray:
        return ((rewards - self.neutral) / (self.full - self.neutral)).clip(0, 1)


def make_events(
    items: Any,
    rewards: Any,
    weights: Any = 1.0,
    kinds: Any = REACTION,
    times: Any = math.nan,
    sessions: Any = -1,
) -> np.ndarray:
    events = np.empty(len(items), EVENT)
    events["item"], events["reward"], events["weight"] = items, rewards, weights
    events["kind"], events["time"], events["session"] = kinds, times, sessions
    return events


def reaction(item: int, reward: float, time: float = math.nan) -> np.ndarray:
    return np.array([(item, reward, 1.0, time, REACTION, -1)], EVENT)


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if not len(first):
        return second
    # NumPy joins plain bytes ten times as fast as records.
    return np.concatenate([first.view("u1"), second.view("u1")]).view(EVENT)


def present_for(events: np.ndarray, feedback: FeedbackConfig) -> float:
    """The later of the catalogue's last event and the person's.

    A stray date would fade all the rest away. So the person's last moment or two do not count if
    they are the lesser part of the history, and lie over a half-life after all else.
    """
    if not (events["time"] > feedback.present).any():
        return feedback.present
    times = events["time"][(events["weight"] > 0) & (events["item"] >= 0)]
    later = np.unique(times[times > feedback.present])
    moments = [feedback.present, *later[-3:].tolist()][-3:]
    for before, moment in pairwise(moments):
        is_apart = moment - before > feedback.half_life
        if is_apart and np.sum(times >= moment) <= np.sum(times < moment):
            return before
    return moments[-1]


@kernel
def sum_events(events: np.ndarray, prior: Any, noise: Any, feedback: Any) -> tuple:
    """An `ITEM_TOTAL` for each item in order of first mention, their index, and each `STEP`.

    The index is a hash table of items with their rows. A step is what an event added to its item's
    precision, and to precision × (reward − mean).
    """
    (means, own_variances), (noise_floor, noise_slope) = prior, noise
    half_life, present, neutral, full = feedback
    slots = new_slots(len(events), len(means))
    rows, found = np.empty(len(slots), np.int32), 0
    totals = np.zeros(min(len(events), len(means)), ITEM_TOTAL)
    steps = np.zeros(len(events), STEP)
    for at in range(len(events)):
        event, step = events[at], steps[at]
        if event.item < 0:
            continue
        slot = slot_of(slots, event.item)
        if slots[slot] == EMPTY:
            slots[slot], rows[slot] = event.item, found
            totals[found].item, totals[found].overlooked = event.item, 1.0
            totals[found].latest = -np.inf
            found += 1
        row, mean = totals[rows[slot]], means[event.item]
        precision, pull = row.precision, row.precision * (row.reward - mean)
        age = present - event.time
        _add(row, event, 0.5 ** (age / half_life) if age > 0 else 1.0)
        _sum_up(row, own_variances[event.item], noise_floor + noise_slope * mean, neutral, full)
        step.item, step.precision = event.item, row.precision - precision
        step.pull = row.precision * (row.reward - mean) - pull
    return totals[:found], (slots, rows), steps


@part_of_kernel
def row_of(index: Any, item: int) -> int:
    """The item's row among the totals, or −1."""
    slots, rows = index
    slot = slot_of(slots, item)
    return -1 if slots[slot] == EMPTY else rows[slot]


@part_of_kernel
def _add(row: Any, event: Any, share_left: float) -> None:
    weight = event.weight * share_left
    row.is_had |= event.kind != UNCLICKED
    if event.reward > 0 and event.weight > 0 and event.time != row.latest:
        row.count += 1
        row.latest = event.time if event.time > row.latest else row.latest
    if event.kind == REACTION:
        row.reactions += weight
        row.rewards += weight * event.reward
    elif event.kind == UNCLICKED:
        row.overlooked *= 1 - weight
    else:
        row.events += weight * event.reward


@part_of_kernel
def _sum_up(row: Any, own_variance: float, noise: float, neutral: float, full: float) -> None:
    """Events add up to one reaction at most. Impressions count only until the person acts."""
    events = min(abs(row.events), 1.0)
    weight = row.reactions + events
    sure = min(weight, 1.0) if row.is_had else 1 - row.overlooked
    row.reward = (row.rewards + events * (row.events > 0)) / weight if weight else 0.0
    row.precision = sure / (own_variance + noise / max(weight, 1.0))
    row.liking = sure * min(max(row.reward - neutral, 0.0) / (full - neutral), 1.0)
    row.disliking = sure * max(neutral - row.reward, 0.0) / neutral
