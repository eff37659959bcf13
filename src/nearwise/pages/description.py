"""Page estimates as JSON shows them."""

from collections import defaultdict
from typing import Any

import numpy as np

from nearwise.core.ids import Id
from nearwise.pages.bandit import PageBandit
from nearwise.pages.confidence import NEAR_BEST, confidence_in

CELL = ("item", "slot", "clicks", "impressions")


def describe_page(bandit: PageBandit, most_items: int | None = None) -> dict[str, Any]:
    """Estimates, surest items first. Counts that cannot separate items from slots give none."""
    estimates, counts = bandit.estimates(), bandit.counts()
    clicks, impressions = np.reshape([*counts.values()], (-1, 2)).sum(axis=0).tolist()
    separable = estimates.unlinked != bandit.slots
    summary = {"impressions": impressions, "clicks": clicks, "separable": separable}
    if not separable:
        cells = [dict(zip(CELL, (*cell, *count), strict=True)) for cell, count in counts.items()]
        return summary | {"cells": cells[:most_items]}
    aims = estimates.values or estimates.items
    ranked = sorted(estimates.items.items(), key=lambda pair: -aims[pair[0]].low)
    best_slots = sorted(estimates.slots, key=lambda slot: -estimates.slots[slot].estimate)
    best = {slot: item for slot, (item, _) in zip(best_slots, ranked, strict=False)}
    page = [best[slot] for slot in bandit.slots]
    shown: defaultdict[Id, float] = defaultdict(float)
    for (item, _), (_, times) in counts.items():
        shown[item] += times
    page_first = [*page, *(item for item, _ in ranked[len(page) :])]
    sure = confidence_in(
        [aims[item] for item in page_first],
        [shown[item] for item in page_first],
        list(estimates.slots.values()),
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
        "unlinked_slots": estimates.unlinked,
        "best_page": page,
        "best_page_confidence": sure.near_best,
        "too_few_clicks": not can_choose,
    }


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
