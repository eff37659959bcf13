"""Build on the events before a moment, and foresee those from then on."""

import logging
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.catalog import Catalog
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.data.interactions import Interactions
from nearwise.evaluation.metrics import TOP
from nearwise.evaluation.splits import time_cut
from nearwise.experiments.offline import next_event, ranking
from nearwise.experiments.offline.history import as_table, summed
from nearwise.experiments.offline.scores import Results, Standing, standings
from nearwise.models.feedback import USUAL_WEIGHTS
from nearwise.people.recommender import Recommender
from nearwise.training.outliers import without_outliers

log = logging.getLogger("nearwise")

GOALS = {"new to them": False, "new or again": True}  # and whether picks may repeat
NEXT = "the next event"
LENGTHS = {"0": (0, 0), "1 to 3": (1, 3), "4 to 10": (4, 10), "11 to 50": (11, 50)}
LENGTHS |= {"over 50": (51, 2**62)}
# The baselines' half-lives, as shares of the time that the past covers.
TRENDS, MEMORIES = (0.01, 0.03, 0.1, 0.3), (0.1, 0.5)
POPULAR_SHARES = (0, 0.3, 1, 3)
DAY = 86_400


class Forecast(NamedTuple):
    split: str  # in ISO form
    events_before: int
    events_after: int
    kinds: list[str]  # of the events to be foreseen
    unseen_share: float  # of those, on items with no earlier event, which are left out
    users: int
    goals: dict[str, list[Standing]]


def compare(
    events: Interactions,
    build: Callable[[Any], Catalog],
    split: float | None,
    weights: Mapping[str, float] | None,
    users: int,
    seed: int,
) -> Forecast:
    """`build` makes a catalogue from a table. `split` is in seconds since 1970.

    The kinds that are worth a whole like are to be foreseen or, without any, the strongest.
    """
    most = checks.whole("users", users, least=2)
    rng = np.random.default_rng(checks.whole("seed", seed, least=0))
    events = without_outliers(events)
    split = _checked_split(events.times, split)
    past, future = events.take(events.times < split), events.take(events.times >= split)
    catalog = build(as_table(past))
    # Usual weights come before calibrated ones, so that nearwise does not choose its own goal.
    given = {str(kind).strip().lower(): weight for kind, weight in (weights or {}).items()}
    by_kind = catalog.info()["weights"] | USUAL_WEIGHTS | given
    kind_weights = np.array([by_kind.get(kind, 0) for kind in events.kind_names], float)
    is_goal = kind_weights >= min(kind_weights[past.kinds].max(), 1)
    kinds = [kind for kind, counts in zip(events.kind_names, is_goal, strict=True) if counts]
    future = future.take(is_goal[future.kinds])
    is_known = np.isin(future.items, past.items)
    future = future.take(is_known)
    people = np.sort(rng.permutation(np.unique(future.users))[:most])
    if len(people) < 2:
        raise InputError(
            f"a comparison needs at least two users with a {' or '.join(kinds)} of a known item "
            f"from {_iso(split)} on; try an earlier --split"
        )
    log.info("Foreseeing the events of %d users", len(people))
    had, wanted = (summed(part, np.ones(len(part)))[people] for part in (past, future))
    fresh = wanted - wanted.multiply(had > 0)
    tasks = [ranking.Task(had, had, fresh), ranking.Task(had, sp.csr_array(had.shape), wanted)]
    selling = {share: _faded(past, kind_weights, share).sum(axis=0) for share in TRENDS}
    results = _score_baselines(past, kind_weights, selling, people, tasks)
    goals = {
        goal: standings(
            {"nearwise": {"": ranking.ndcg_by_row(picks, task.wanted)}} | rivals,
            _by_length(had),
        )
        for goal, task, picks, rivals in zip(
            GOALS, tasks, _our_picks(catalog, past, people), results, strict=True
        )
    }
    log.info("Foreseeing their next events")
    moments = next_event.moments_of(events, future, people, rng)
    scores = next_event.score(catalog, past, kind_weights, selling, moments)
    goals[NEXT] = standings(scores, _by_length(moments.had))
    before, unseen = len(past.times), float(1 - is_known.mean())
    after = len(events.times) - before
    return Forecast(_iso(split), before, after, kinds, unseen, len(people), goals)


def _checked_split(times: np.ndarray, split: float | None) -> float:
    first, last = float(times.min()), float(times.max())
    if first == last:
        raise InputError(f"every event is at {_iso(first)}, so there is no split in time")
    if split is None:
        return time_cut(times)
    if not first < split <= last:
        raise InputError(
            f"--split must leave events on both sides; they run from {_iso(first)} to {_iso(last)}"
        )
    return split


def _iso(seconds: float) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    return moment.isoformat(timespec="seconds")


def _by_length(had: sp.csr_array) -> dict[str, np.ndarray]:
    lengths = np.diff(had.indptr)
    groups = {name: (low <= lengths) & (lengths <= high) for name, (low, high) in LENGTHS.items()}
    return {"any": lengths >= 0} | groups


def _faded(
    past: Interactions, kind_weights: np.ndarray, share: float, most: float = 1
) -> sp.csr_array:
    """Users' likes, with a half-life of this share of the time that the past covers."""
    ages = past.times.max() - past.times
    sums = summed(past, kind_weights[past.kinds] * 0.5 ** (ages / (share * (ages.max() or DAY))))
    sums.data = sums.data.clip(0, most)
    return sums


def _our_picks(catalog: Catalog, past: Interactions, people: np.ndarray) -> list[list[list[int]]]:
    """Columns, by goal and then by person."""
    column_of = ranking.columns_by_id(catalog, past.item_ids)
    theirs = past.take(np.isin(past.users, people))
    picks: list[list[list[int]]] = [[] for _ in GOALS]
    for user in people:
        person, own = Recommender(catalog, seed=0), theirs.take(theirs.users == user)
        if len(own.items):
            person.add_events(
                {role: cells for role, cells in as_table(own).items() if role != "user"}
            )
        for lists, repeat in zip(picks, GOALS.values(), strict=True):
            lists.append([column_of[item] for item in person.recommend(TOP, repeat=repeat)])
    return picks


def _score_baselines(
    past: Interactions,
    kind_weights: np.ndarray,
    selling: dict[float, np.ndarray],
    people: np.ndarray,
    tasks: list[ranking.Task],
) -> list[Results]:
    span, faded = np.ptp(past.times) or DAY, partial(_faded, past, kind_weights)
    results: list[Results] = [
        {
            "item-to-item": {},
            "recent best sellers": {
                str(share): ranking.score_popular(sales, task) for share, sales in selling.items()
            },
        }
        for task in tasks
    ]
    for memory in MEMORIES:
        likes, habits = faded(memory), faded(memory, np.inf)[people]
        with_history = [
            task._replace(shown=likes[people], bonus=habits if repeat else None)
            for task, repeat in zip(tasks, GOALS.values(), strict=True)
        ]
        recent = faded(memory / 5).sum(axis=0)
        found = ranking.score_item_to_item(likes, recent, with_history, POPULAR_SHARES)
        fading = f"half-life {memory * span / DAY:.3g} days"
        for result, tried in zip(results, found, strict=True):
            result["item-to-item"] |= {f"{name}, {fading}": each for name, each in tried.items()}
    return results
