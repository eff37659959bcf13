"""Keep one mistyped date or one crawler from deciding everyone's picks."""

import warnings
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from nearwise.data.interactions import Interactions
from nearwise.data.io.times import DAY

FEW_USERS, MOST_NAMED = 10, 3
CRAWLER_RATIO, CRAWLER_ROWS = 8, 500
FRINGE = 0.1  # of the rows, at each end of the log


def without_outliers(events: Interactions) -> Interactions:
    """The log without crawlers, and with no rows far apart in time from all the others."""
    crawlers = _crawlers(events)
    for user in crawlers[:FEW_USERS]:
        warnings.warn(
            f"{events.user_name(user)} has {np.count_nonzero(events.users == user):,} rows, far "
            "more than anyone else in so long, and is left out as a crawler or a shared account",
            stacklevel=2,
        )
    if len(crawlers):
        events = events.take(~np.isin(events.users, crawlers))
    return _without_stray_times(events) if events.is_dated else events


def time_span(times: np.ndarray) -> float:
    """How long a log is, whatever its first and last few rows say."""
    first, last = np.quantile(times, [0.01, 0.99])
    return float((last - first) / 0.98 or np.ptp(times))


def _crawlers(events: Interactions) -> np.ndarray:
    """Users with many times the rows of the tenth busiest, in all or in one day."""
    totals = np.bincount(events.users)
    busiest = np.argsort(-totals, kind="stable")[: min(100, np.count_nonzero(totals))]
    rows = np.flatnonzero(np.isin(events.users, busiest))
    users, days = events.users[rows], np.nan_to_num(events.times[rows]) // DAY
    daily = [np.unique(days[users == user], return_counts=True)[1].max() for user in busiest]
    counts, peer = np.array([totals[busiest], daily]), min(FEW_USERS, (len(busiest) + 1) // 2)
    usual = np.sort(counts)[:, [-min(peer + 1, len(busiest))]]
    return busiest[(counts > np.maximum(CRAWLER_RATIO * usual, CRAWLER_ROWS)).any(axis=0)]


def _without_stray_times(events: Interactions) -> Interactions:
    """A few users' strays are mistakes. Those of many are kept, next to the rest of the log."""
    first, last = usual_period(events.times)
    few = min(FEW_USERS, max(len(events.user_ids) // 10, 1))
    for edge, sign, side in (first, -1, "before"), (last, 1, "after"):
        distances = sign * (events.times - edge)
        rows = np.flatnonzero(distances > 0)
        if not len(rows):
            continue
        gap, are_few = distances[rows].min(), len(np.unique(events.users[rows])) <= few
        named = "; ".join(
            f"{events.row_name(row)}, dated {_date(events.times[row])}"
            for row in rows[:MOST_NAMED].tolist()
        )
        more = f"; and {len(rows) - MOST_NAMED:,} more" * (len(rows) > MOST_NAMED)
        warnings.warn(
            f"{'left out' if are_few else 'moved up to the others'}, for lying {_length(gap)} "
            f"{side} every other row: {named}{more}",
            stacklevel=2,
        )
        if are_few:
            events = events.take(distances <= 0)
        else:
            times = events.times.copy()
            ranks = np.unique(distances[rows], return_inverse=True)[1]
            times[rows] = edge + sign * np.minimum(distances[rows] - gap + 1, DAY + ranks)
            events = replace(events, times=times)
    return events


def usual_period(times: np.ndarray) -> tuple[float, float]:
    """From the middle of the log outwards, up to the first odd gap.

    That is one far longer than any in the middle, and than the rows beyond it would usually take.
    A slow start is common and harms nobody, so an early gap must be longer still.
    """
    times = np.sort(times)
    gaps, fringe = np.diff(times), int(FRINGE * len(times))
    middle = gaps[fringe : len(gaps) - fringe]
    length, longest = middle.sum(), 3 * max(middle.max(initial=0), DAY)
    if not length:
        return times[0], times[-1]
    usual = length * np.arange(1, fringe + 1) / max(fringe, 1)
    early = np.flatnonzero(gaps[:fringe] > np.maximum(usual, max(longest, length)))
    late = np.flatnonzero(gaps[::-1][:fringe] > np.maximum(usual, longest))
    return times[early.max(initial=-1) + 1], times[-2 - late.max(initial=-1)]


def _date(seconds: float) -> str:
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)).date().isoformat()


def _length(seconds: float) -> str:
    days = seconds / DAY
    return f"{days / 365.25:.0f} years" if days > 730 else f"{days:.0f} days"
