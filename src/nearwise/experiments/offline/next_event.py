"""Foresee one later moment of each person from all that they did before it."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.catalog import Catalog
from nearwise.data.interactions import Interactions
from nearwise.evaluation.metrics import TOP
from nearwise.experiments.offline import baselines, ranking
from nearwise.experiments.offline.history import summed
from nearwise.experiments.offline.scores import Results
from nearwise.people.recommender import Recommender, person_of

STEP_DECAYS = (0.3, 0.6, 0.9)  # what a baseline keeps of an event's weight with each step back
HABITS = (0.3, 1)  # the weights that it may give to a person's own items
POPULAR_SHARES = (0, 0.3)
SELDOM = 0.05  # of the items sought; if fewer are repeats, nobody may pick one


class Moments(NamedTuple):
    """One for each person, in the order of their codes."""

    people: np.ndarray
    times: np.ndarray
    before: Interactions  # their earlier events, in order
    had: sp.csr_array
    wanted: sp.csr_array
    repeat: bool


def moments_of(
    events: Interactions, sought: Interactions, people: np.ndarray, rng: np.random.Generator
) -> Moments:
    """Each of the `people` has some of the `sought` events, and gets the time of a random one."""
    sought, rows = sought.of_users(people), events.of_users(people).in_order()
    shuffled, times = rng.permutation(len(sought)), np.zeros(events.shape[0])
    times[people] = sought.times[shuffled[np.unique(sought.users[shuffled], return_index=True)[1]]]
    before = rows.take(rows.times < times[rows.users])
    had, wanted = (
        summed(part, np.ones(len(part)))[people]
        for part in (before, sought.take(sought.times == times[sought.users]))
    )
    fresh = wanted - wanted.multiply(had > 0)
    repeat = fresh.nnz < (1 - SELDOM) * wanted.nnz
    return Moments(people, times[people], before, had, wanted if repeat else fresh, repeat)


def score(
    catalog: Catalog,
    past: Interactions,
    kind_weights: np.ndarray,
    selling: dict[float, np.ndarray],
    moments: Moments,
) -> Results:
    """Everyone learns from `past` alone. `selling` holds the items' sales, faded in some ways."""
    barred = sp.csr_array(moments.had.shape) if moments.repeat else moments.had
    task = ranking.Task(moments.had, barred, moments.wanted)
    popular = {str(share): ranking.score_popular(sales, task) for share, sales in selling.items()}
    recent = selling[sorted(selling)[len(selling) // 2]]
    return {
        "nearwise": {"": ranking.ndcg_by_row(_our_picks(catalog, moments), moments.wanted)},
        "item-to-item": _score_item_to_item(past, kind_weights, recent, moments, task),
        "recent best sellers": popular,
    }


def _our_picks(catalog: Catalog, moments: Moments) -> list[list[int]]:
    before, picks = moments.before, []
    column_of = ranking.columns_by_id(catalog, before.item_ids)
    positions = person_of(Recommender(catalog, unknown="ignore")).positions(
        before.item_ids.tolist()
    )
    before = before.take(positions[before.items] >= 0)
    starts = before.user_starts()
    for user, now in zip(moments.people, moments.times, strict=True):
        recommender = Recommender(catalog, seed=0, unknown="ignore")
        person, own = person_of(recommender), before.take(slice(*starts[user : user + 2]))
        columns = own.kinds, own.rewards, own.times, own.sessions
        person.add_rows(positions[own.items], own.kind_names, *columns)
        with person.asking(now):
            picks.append(
                [column_of[one] for one in recommender.recommend(TOP, repeat=moments.repeat)]
            )
    return picks


def _score_item_to_item(
    past: Interactions,
    kind_weights: np.ndarray,
    popularity: np.ndarray,
    moments: Moments,
    task: ranking.Task,
) -> dict[str, np.ndarray]:
    before, tasks = moments.before, {}
    for decay in STEP_DECAYS:
        weights = kind_weights[before.kinds].clip(0) * decay ** _steps_back(before)
        shown = summed(before, weights)[moments.people]
        for habit in HABITS if moments.repeat else (0,):
            name = f"{decay:g} a step" + f", own items {habit:g}" * bool(habit)
            tasks[name] = task._replace(shown=shown, bonus=habit * shown if habit else None)
    likes, offer = summed(past, kind_weights[past.kinds]), baselines.most_liked(popularity)
    likes.data = likes.data.clip(0, 1)
    scorers = chain(
        baselines.item_to_item(likes, offer),
        baselines.sequence_rules(past.take(kind_weights[past.kinds] > 0).in_order(), offer),
    )
    found = ranking.score_item_to_item(
        likes, popularity, [*tasks.values()], POPULAR_SHARES, scorers
    )
    return {
        f"{method}, {name}": scores
        for name, tried in zip(tasks, found, strict=True)
        for method, scores in tried.items()
    }


def _steps_back(events: Interactions) -> np.ndarray:
    """From each user's last moment. The events are in order."""
    steps = np.cumsum(np.diff(events.times, prepend=np.nan) != 0)
    return steps[events.user_starts()[events.users + 1] - 1] - steps
