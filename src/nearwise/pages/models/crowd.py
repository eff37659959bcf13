"""Each item's click rate among all the people who saw it, and how much those people differ.

If they differ, an item is clicked above its rate by those whose models expect more of it than
others' did. The slope of that line is 1 for models that are right, and 0 if people are alike.
"""

import math

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.pages.models.config import PERSON
from nearwise.pages.models.kernels import keep_best

CLICKS, EXPECTED = 0, 1
COUNTED, PENDING = 0, 1
SURPRISE, INFORMATION = 0, 1


@part_of_kernel
def belief(
    lifts: np.ndarray, counts: np.ndarray, rates: np.ndarray, row: int, own: float
) -> tuple[float, float, float]:
    """What people's models expected of an item, its rate, and the clicks that this rests on.

    `own` is what the present person's model expects, and `row` is −1 for an item never shown.
    """
    if row < 0:
        return own, own, PERSON.crowd_prior
    looks = _looks(counts, rates, row)
    usual, clicks = (lifts[row, EXPECTED] + own) / (looks + 1), lifts[row, CLICKS]
    clicks += PERSON.crowd_prior
    return usual, clicks / (looks + PERSON.crowd_prior / usual), clicks


@part_of_kernel
def compare(
    sums: np.ndarray, ratio: float, chance: float, sureness: float, click: int, weight: float
) -> None:
    """Add an impression, of which this person's model expected `ratio` times the usual.

    `chance` is the crowd's. It is made before the click is counted, and rests on `sureness` clicks.
    """
    excess, trust = min(ratio - 1, 1.0), weight * (1 - PERSON.crowd_prior / sureness)
    sums[SURPRISE] += trust * excess * (click - chance)
    sums[INFORMATION] += trust * excess**2 * chance


@kernel
def personal_weight(sums: np.ndarray) -> float:
    """From 0 to 1. The slope starts at 1, and gets one standard error's benefit of the doubt."""
    information = sums[INFORMATION] + PERSON.slope_prior
    slope = (sums[SURPRISE] + PERSON.slope_prior) / information
    return min(max((slope + 1 / math.sqrt(information)) / PERSON.full_slope, 0.0), 1.0)


@kernel
def leaders(lifts: np.ndarray, counts: np.ndarray, rates: np.ndarray, most: int) -> np.ndarray:
    """The rows whose rates are most surely high."""
    values, rows = np.zeros(most), np.full(most, -1)
    for row in range(len(lifts)):
        clicks = lifts[row, CLICKS]
        if clicks > 1:
            low = (clicks - math.sqrt(clicks)) / (_looks(counts, rates, row) + 1)
            if low > values[-1]:
                keep_best(values, rows, low, row)
    return rows[: np.count_nonzero(values)]


@part_of_kernel
def _looks(counts: np.ndarray, rates: np.ndarray, row: int) -> float:
    looks = 0.0
    for slot in range(len(rates)):
        looks += (counts[row, COUNTED, slot, 0] + counts[row, COUNTED, slot, 1]) * rates[slot]
    return looks
