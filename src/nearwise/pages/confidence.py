"""How sure a choice of page is, from draws within the intervals of its items and slots."""

from typing import NamedTuple

import numpy as np

from nearwise.inference.special import Z
from nearwise.pages.estimates import Interval

NEAR_BEST = 0.95  # the share of the best page's clicks that counts as being as good
DRAWS, MOST_RIVALS = 2_000, 1_000


class Confidence(NamedTuple):
    near_best: float  # the chance that the page gets NEAR_BEST of the best page's clicks
    above_random: float  # the chance that it gets more than a page of items picked at random


def confidence_in(
    page: list[Interval], others: list[Interval], slots: list[Interval]
) -> Confidence:
    """`page` has an item for each of `slots`, and `others` the rest. All are 95% intervals."""
    rng = np.random.default_rng(0)  # the same counts always get the same answer
    others = sorted(others, key=lambda item: -item.high)
    items, seen = _draws([*page, *others[:MOST_RIVALS]], rng), _draws(slots, rng)
    clicks = np.sum(items[:, : len(page)] * seen, axis=1)
    best = np.sum(np.sort(items)[:, -len(page) :] * np.sort(seen), axis=1)
    rest = sum(item.estimate for item in others[MOST_RIVALS:])
    average = (items.sum(axis=1) + rest) / (len(page) + len(others))
    return Confidence(
        float(np.mean(clicks >= NEAR_BEST * best)),
        float(np.mean(clicks > average * seen.sum(axis=1))),
    )


def _draws(intervals: list[Interval], rng: np.random.Generator) -> np.ndarray:
    """The cube root of a rate is close to normal, even at few clicks (Wilson and Hilferty)."""
    middle, low, high = np.cbrt(intervals).T
    noise = rng.standard_normal((DRAWS, len(middle))) / Z
    return (middle + noise * np.where(noise > 0, high - middle, middle - low)).clip(0, 1) ** 3
