"""Page estimates as JSON shows them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.ids import Id
from nearwise.pages.bandit import PageBandit, state_of
from nearwise.pages.confidence import NEAR_BEST, Confidence, confidence_in
from nearwise.pages.estimates import Interval, unlinked_slots

CELL = ("item", "slot", "clicks", "impressions")


class Limits(NamedTuple):
    """What a page has to keep to. With too few items, its `best_page` has None for a slot."""

    pinned: Sequence[Id | None] = ()  # for each slot, with None where it is open
    admitted: Callable[[Iterable[Id]], Iterable[Id]] = iter  # which may be shown, in this order
    boost: Callable[[Id], float] = lambda _: 1.0


NO_LIMITS = Limits()


def describe_page(
    bandit: PageBandit, most_items: int | None = None, limits: Limits = NO_LIMITS
) -> dict[str, Any]:
    """Estimates, surest items first. Counts that cannot separate items from slots give none."""
    estimates, counts = bandit.estimates(), bandit.counts()
    clicks, impressions = np.reshape([*counts.values()], (-1, 2)).sum(axis=0).tolist()
    best = dict(zip(bandit.slots, limits.pinned or [None] * len(bandit.slots), strict=True))
    open_slots = [slot for slot, item in best.items() if item is None]
    unlinked = estimates.unlinked and _unlinked_among(bandit, open_slots)
    separable = not unlinked or unlinked != open_slots
    summary = {"impressions": impressions, "clicks": clicks, "separable": separable}
    if not separable:
        cells = [dict(zip(CELL, (*cell, *count), strict=True)) for cell, count in counts.items()]
        return summary | {"cells": cells[:most_items]}
    aims = estimates.values or estimates.items
    ranked = sorted(estimates.items.items(), key=lambda pair: -aims[pair[0]].low)
    taken = set(best.values())
    boosts = {item: limits.boost(item) for item, _ in ranked if item not in taken}
    rivals = [*limits.admitted(sorted(boosts, key=lambda item: -boosts[item] * aims[item].low))]
    best_slots = sorted(open_slots, key=lambda slot: -estimates.slots[slot].estimate)[: len(rivals)]
    best |= zip(best_slots, rivals, strict=False)
    shown: defaultdict[Id, float] = defaultdict(float)
    for (item, _), (_, times) in counts.items():
        shown[item] += times
    chosen = [slot for slot in open_slots if best[slot] is not None]
    page_first: list[Any] = [*map(best.get, chosen), *rivals[len(chosen) :]]
    sure = Confidence(1.0, 1.0)  # where there is nothing to choose
    if chosen:
        sure = confidence_in(
            [Interval._make(boosts[item] * end for end in aims[item]) for item in page_first],
            [shown[item] for item in page_first],
            [estimates.slots[slot] for slot in chosen],
        )
    # Items that are known to be alike leave any page near the best, which is an answer too.
    can_choose = clicks > 0 and (sure.above_random >= 0.95 or sure.near_best >= 0.8)
    items = [{"item": item, **found._asdict()} for item, found in ranked[:most_items]]
    if estimates.values:
        items = [row | {"value": estimates.values[row["item"]]._asdict()} for row in items]
        summary["goal"] = "value"
    return summary | {
        "items": items,
        "slots": [{"slot": slot, **found._asdict()} for slot, found in estimates.slots.items()],
        "unlinked_slots": unlinked,
        "best_page": [*best.values()],
        "best_page_confidence": sure.near_best,
        "too_few_clicks": not can_choose,
    }


def _unlinked_among(bandit: PageBandit, slots: list[Id]) -> list[Id]:
    """A pinned slot needs no comparing, and a single open one has nothing to be compared with."""
    if len(slots) < 2:
        return []
    impressions = state_of(bandit).model.counts()[1].sum(axis=2)
    return [slots[at] for at in unlinked_slots(impressions[:, [*map(bandit.slots.index, slots)]])]


def verdict(result: dict[str, Any]) -> str:
    """How sure the best page of a separable `result` is, in a sentence."""
    if result["too_few_clicks"]:
        return "There are too few clicks to choose a page."
    chance = result["best_page_confidence"]
    sure = "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"about {chance:.0%}"
    return (
        f"The chance is {sure} that this page gets at least {NEAR_BEST:.0%} "
        f"of the {result.get('goal', 'clicks')} that the best possible page would."
    )
