"""Page estimates as JSON shows them."""

from typing import Any

import numpy as np

from nearwise.pages.bandit import PageBandit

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
    ranked = sorted(estimates.items.items(), key=lambda pair: -pair[1].low)
    best_slots = sorted(estimates.slots, key=lambda slot: -estimates.slots[slot].estimate)
    best = {slot: item for slot, (item, _) in zip(best_slots, ranked, strict=False)}
    return summary | {
        "items": [{"item": item, **found._asdict()} for item, found in ranked[:most_items]],
        "slots": [{"slot": slot, **found._asdict()} for slot, found in estimates.slots.items()],
        "unlinked_slots": estimates.unlinked,
        "best_page": [best[slot] for slot in bandit.slots],
    }
