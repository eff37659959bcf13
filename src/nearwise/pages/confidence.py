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
    items: list[Interval], impressions: list[float], slots: list[Interval]
) -> Confidence:
    """The first `items` are the page, one for each of `slots`. All are 95% intervals.

    A random page picks items as often as they were shown, so that one barely seen has little say.
    """
    rng, size = np.random.default_rng(0), len(slots)  # the same counts always get the same answer
    ends, shares = np.array(items), np.maximum(impressions, 1e-9)
    ends /= max(ends.max(), 1.0)  # values, unlike chances, may be above 1
    order = np.r_[:size, size + np.argsort(-ends[size:, 2], kind="stable")]
    drawn, rest = order[: size + MOST_RIVALS], order[size + MOST_RIVALS :]
    chances, seen = _draws(ends[drawn], rng), _draws(np.array(slots), rng)
    clicks = np.sum(chances[:, :size] * seen, axis=1)
    best = np.sum(np.sort(chances)[:, -size:] * np.sort(seen), axis=1)
    average = (chances @ shares[drawn] + ends[rest, 0] @ shares[rest]) / shares.sum()
    return Confidence(
        float(np.mean(clicks >= NEAR_BEST * best)),
        float(np.mean(clicks > average * seen.sum(axis=1))),
    )


def _draws(intervals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The cube root of a rate is close to normal, even at few clicks (Wilson and Hilferty)."""
    middle, low, high = np.cbrt(intervals).T
    noise = rng.standard_normal((DRAWS, len(middle))) / Z
    return (middle + noise * np.where(noise > 0, high - middle, middle - low)).clip(0, 1) ** 3
