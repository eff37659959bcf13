"""What the ranker is asked in training: moments of a later log, or parts of other users' likes."""

from collections.abc import Iterator

import numpy as np

from nearwise.data.interactions import RATING, Interactions
from nearwise.evaluation.replay import Case
from nearwise.models.feedback import FIRST_KIND, REACTION, FeedbackConfig, make_events
from nearwise.training.matrices import event_weights

MOMENTS_PER_USER = 60
LONGEST = 2_000  # events of a history; earlier ones cost time and change little
LENGTHS = (0, 1, 1, 2, 3, 5, 10, 20, 40)  # of what a held-out user shows, besides four fifths


def events_of(history: Interactions, feedback: FeedbackConfig) -> tuple[np.ndarray, np.ndarray]:
    """Every row as a person's event, and the gain from foreseeing it."""
    if history.feedback == "events":
        rewards, kinds = event_weights(history, feedback.kind_weights), FIRST_KIND
        gains = rewards.clip(0, 1)
    else:
        rewards, kinds = np.where(history.kinds == RATING, history.unit_rewards, 1), REACTION
        gains = feedback.liking(rewards) ** 2
    return make_events(history.items, rewards, 1, kinds, history.times, history.sessions), gains


def next_cases(
    history: Interactions,
    feedback: FeedbackConfig,
    start: float,
    most: int,
    rng: np.random.Generator,
) -> Iterator[tuple[int, Case]]:
    """Moments from `start` on, with their users. `history` is in order.

    A moment of several items also gives cases in which some of them are in the basket already.
    """
    firsts, starts = _some_moments(history, start, rng)[:most], history.user_starts()
    theirs = history.of_users(history.users[firsts])
    (events, gains), own_starts = events_of(theirs, feedback), theirs.user_starts()
    for first in firsts.tolist():
        user, now = int(history.users[first]), float(history.times[first])
        begin, last = own_starts[user : user + 2]
        first += begin - starts[user]
        end = first + np.searchsorted(theirs.times[first:last], now, "right")
        before, moment = events[max(begin, first - LONGEST) : first], np.arange(first, end)
        yield user, Case(before, _wanted(events, gains, moment), now)
        if len(moment) > 1:
            shown, rest = np.split(rng.permutation(moment), [rng.integers(1, min(len(moment), 6))])
            basket = events[shown] if rng.random() < 0.5 else np.r_[before, events[shown]]
            yield user, Case(basket, _wanted(events, gains, rest), now)


def _some_moments(history: Interactions, start: float, rng: np.random.Generator) -> np.ndarray:
    """The first rows of moments from `start` on, in a random order, and few of any one user."""
    later = np.flatnonzero(history.times >= start)
    users, times = history.users[later], history.times[later]
    is_first = np.r_[True, (users[1:] != users[:-1]) | (times[1:] != times[:-1])]
    firsts = rng.permutation(later[is_first[: len(later)]])
    firsts = firsts[np.argsort(history.users[firsts], kind="stable")]
    users = history.users[firsts]
    return rng.permutation(
        firsts[np.arange(len(users)) - users.searchsorted(users) < MOMENTS_PER_USER]
    )


def held_out_cases(
    history: Interactions, feedback: FeedbackConfig, each: int, rng: np.random.Generator
) -> Iterator[tuple[int, Case]]:
    """Each user shows up to `each` random parts of their history, without times."""
    (events, gains), starts = events_of(history, feedback), history.user_starts()
    events["time"], events["session"] = np.nan, -1
    for user in np.flatnonzero(np.diff(starts) > 1).tolist():
        rows = np.arange(*starts[user : user + 2])
        most = len(rows) * 4 // 5
        lengths = [*(length for length in LENGTHS if length < most), most, most]
        for length in rng.permutation(lengths)[:each]:
            shown, rest = np.split(rng.permutation(rows), [length])
            yield user, Case(events[shown], _wanted(events, gains, rest))


def _wanted(events: np.ndarray, gains: np.ndarray, rows: np.ndarray) -> dict[int, float]:
    rows = rows[np.argsort(gains[rows], kind="stable")]  # so an item keeps its highest
    pairs = zip(events["item"][rows].tolist(), gains[rows].tolist(), strict=True)
    return {item: gain for item, gain in pairs if gain > 0}
