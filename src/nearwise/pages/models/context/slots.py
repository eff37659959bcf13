"""How often each slot is examined, when every visitor gets a different page."""

import math

import numpy as np

from nearwise.core.compiling import kernel

CLICKS, EXPOSURE = range(2)
BANDS = 16  # of predicted attraction, each two thirds of the one before
RANKS = 3  # the page's most attractive item, its second, and the rest
STAGES, FIRST_STAGE = 6, 25  # of learning, each three times as many pages as the one before
GROUPS = STAGES * RANKS * BANDS


@kernel
def count(
    bands: np.ndarray, predicted: np.ndarray, slot: int, click: float, weight: float, pages: float
) -> None:
    """Add an impression to its group. `predicted` is the attraction of the page's items."""
    rank = 0
    for chance in predicted:
        rank += chance > predicted[slot]
    band = min(int(-math.log(predicted[slot]) / math.log(1.5)), BANDS - 1)
    stage = min(int(math.log1p(pages / FIRST_STAGE) / math.log(3)), STAGES - 1)
    band += BANDS * (min(rank, RANKS - 1) + RANKS * stage)
    bands[CLICKS, band, slot] += weight * click
    bands[EXPOSURE, band, slot] += weight * predicted[slot]


@kernel
def fit_slots(bands: np.ndarray, slots: np.ndarray, steps: int) -> None:
    """Clicks are Poisson in prediction × a factor for its band × a factor for the slot.

    So slots are compared only on items that were predicted to do equally well, at the same rank
    on their pages and the same stage of learning. Otherwise the slot that holds the best items
    would be credited with every error in their predictions.
    """
    if slots[2, 0] > 0:
        return
    size = slots.shape[1]
    sums = np.empty((3, size))
    for _ in range(steps):
        sums[:] = 1.0
        for band in range(bands.shape[1]):
            clicks = exposure = 1e-9
            for slot in range(size):
                clicks += bands[CLICKS, band, slot]
                exposure += bands[EXPOSURE, band, slot] * slots[0, slot]
            for slot in range(size if clicks > 1e-6 else 0):
                expected = bands[EXPOSURE, band, slot] * clicks / exposure
                sums[0, slot] += bands[CLICKS, band, slot]
                sums[1, slot] += expected
                share = bands[EXPOSURE, band, slot] * slots[0, slot] / exposure
                sums[2, slot] += expected * slots[0, slot] * (1 - share)
        best = 0.0
        for slot in range(size):
            best = max(best, sums[0, slot] / sums[1, slot])
        for slot in range(size):
            slots[0, slot], slots[1, slot] = sums[0, slot] / sums[1, slot] / best, 1 / sums[2, slot]
