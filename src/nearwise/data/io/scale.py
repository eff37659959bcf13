"""Numbers that mean something else: "not rated" among ratings, and times as weights."""

import re

import numpy as np

SAMPLE = 200_000
FEWEST_AMOUNTS = 10  # that show how far apart amounts usually are
_CODE = re.compile(r"0|-1|-?9+")  # what people write for "no value"


def values_apart(ratings: np.ndarray) -> list[float]:
    """The lowest or highest rating, or both, if they do not seem to belong to the scale."""
    ends = ratings.min(), ratings.max()
    sample = ratings[:: len(ratings) // SAMPLE + 1]
    levels, counts = np.unique(np.append(sample, ends), return_counts=True)
    counts[[0, -1]] -= 1
    far = [*filter(is_far_code, ends)]
    apart = []
    for step in 1, -1:  # from each end inwards
        kept = ~np.isin(levels, far) | (levels == levels[::step][0])
        if kept.sum() >= 3 and _stands_apart(levels[kept][::step], counts[kept][::step]):
            apart.append(float(levels[::step][0]))
    return apart


def absurd(amounts: np.ndarray) -> np.ndarray:
    """Which are slips or codes, such as 99999999 among prices. A long tail has no such gap."""
    sizes = np.abs(amounts)
    ranked = np.unique(sizes[sizes > 0])  # so a code counts once, however often it is used
    is_absurd = np.zeros(len(amounts), bool)
    if len(ranked) < FEWEST_AMOUNTS:
        return is_absurd
    most, logs = max(2, len(ranked) // 100), np.log(ranked)
    tops = logs[-most - 1 : -1]
    is_gap = logs[-most:] - tops > np.maximum(tops - logs[len(logs) // 10], np.log(20))
    if is_gap.any():
        is_absurd = sizes > ranked[is_gap.argmax() - most - 1]
        if is_absurd.sum() > most and not all(map(is_far_code, np.unique(amounts[is_absurd]))):
            is_absurd[:] = False  # a price that many rows really have
    lowest = amounts.min()
    if lowest < -100 and is_far_code(lowest) and amounts[amounts > lowest].min() >= 0:
        is_absurd |= amounts == lowest
    return is_absurd


def look_like_times(weights: np.ndarray) -> bool:
    """Whether all are epoch times from 1980 to 2100, in any usual unit, or dates as digits."""
    low, high = weights.min(), weights.max()
    spans = [(3.2e8 * unit, 4.1e9 * unit) for unit in (1, 1e3, 1e6, 1e9)] + [(1.9e7, 2.1e7)]
    return any(start <= low < high <= end for start, end in spans)


def is_far_code(value: float) -> bool:
    """Such as 99 or −999, which would squeeze all real ratings into one end of the scale."""
    return _is_code(value) and abs(value) > 10


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value + 0:.15g}"))


def _stands_apart(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the first of these levels, which rise or fall, is unlike the rest."""
    value, count = levels[0], counts[0]
    gap, *steps = np.abs(np.diff(levels))
    span = abs(levels[-1] - levels[1])
    if not _is_code(value):
        return gap > 3 * span and len(steps) > 1 and count >= max(5, counts.sum() / 100)
    if gap > 2 * span and len(steps) + (abs(value) > 10) > 1:
        return True
    if len(steps) < 2 or count < 3:
        return False
    usual_step = min(steps) if count == counts.max() else max(steps)  # a heap needs less proof
    if gap > max(1.5 * usual_step, span / 10):
        return True
    if value == -1:
        return levels[1] >= 0 and levels[-1] >= 3
    # A heap of zeros beside whole stars. Counts that fall away from 0 are an ordinary scale.
    is_heap = count >= max(20, counts.max(), 3 * counts[1]) and counts[1] < 1.5 * counts[2]
    return value == 0 and levels[1] >= 0.5 and len(levels) <= 21 and is_heap
