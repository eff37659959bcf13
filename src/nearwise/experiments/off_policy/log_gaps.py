"""Signs that a log lacks part of what a policy would show."""

import numpy as np

from nearwise.pages.click_log import ClickRows

SURE = 3.5  # standard errors; each slot is tested, and a false alarm costs the whole interval
FEWEST_SHOWINGS, FALSE_ALARMS = 20, 1e-3


def missing_share(weights: np.ndarray) -> float:
    """The share of the policy's choices that had no chance of being logged; 0 if that is unsure.

    Importance weights average 1 less this share. Their own variance shrinks when by chance few rows
    match, so the test takes the variance that weights of this size have when nothing is missing.
    """
    mean = float(weights.mean())
    if not mean:
        return 1.0
    variance = max(np.mean(weights**2) / mean - 1, weights.var())
    return 1 - mean if 1 - mean > SURE * (variance / len(weights)) ** 0.5 + 1e-3 else 0.0


def absent_shares(rows: ClickRows) -> np.ndarray:
    """For each item, the share of the log in stretches without it that are too long for chance."""
    shares, length = np.zeros(len(rows.item_ids)), len(rows.items)
    showings = np.bincount(rows.items, minlength=len(shares))
    if np.count_nonzero(np.diff(rows.items)) < np.count_nonzero(showings):
        return shares  # sorted by item, so the order says nothing of time
    by_item = np.split(np.argsort(rows.items, kind="stable"), showings.cumsum()[:-1])
    for item in np.flatnonzero(showings >= FEWEST_SHOWINGS):
        gaps = np.diff(by_item[item], prepend=-1, append=length)
        usual = (np.median(gaps) + 1) / np.log(2)  # the mean of exponential gaps, robustly
        shares[item] = gaps[gaps > usual * np.log(length / FALSE_ALARMS)].sum() / length
    return shares
