"""Which of two catalogues better foresees what people chose next, in rows that neither has seen."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearwise.catalog.catalog import Catalog
from nearwise.catalog.data import CatalogData
from nearwise.data.interactions import Interactions
from nearwise.evaluation.metrics import TOP, ndcg
from nearwise.evaluation.splits import time_cut
from nearwise.people.recommender import Recommender, person_of
from nearwise.service.database.keys import key_of

FEWEST_PEOPLE, MOST_PEOPLE = 20, 2_000
MOST_HELD = 0.2  # of all rows, so that the candidate is much like the catalogue that goes live


class HeldOutPerson(NamedTuple):
    """The rows that both catalogues are told, and the keys of what the person chose next."""

    shown: Interactions
    wanted: set[str]


def held_out(rows: Interactions, is_unseen: np.ndarray) -> np.ndarray:
    """A mask of the later half of the unseen rows."""
    if (count := np.count_nonzero(is_unseen)) < 2:
        return np.zeros(len(rows), bool)
    times = _times(rows)
    return is_unseen & (
        times >= time_cut(times[is_unseen], min(0.5, MOST_HELD * len(rows) / count))
    )


def cases(
    rows: Interactions, is_held: np.ndarray, is_good: np.ndarray, retired: frozenset[str]
) -> list[HeldOutPerson]:
    """Each person counts once, however many rows they have. `is_good` marks signs of interest."""
    found = list[HeldOutPerson]()
    for own in _by_person(rows, np.unique(rows.users[is_held & is_good])):
        is_shown = ~is_held[own]
        if not is_shown.any():  # a newcomer, whose first steps are all there is to go by
            is_shown[: len(own) // 2] = True
        shown, later = rows.take(own[is_shown]), own[~is_shown & is_good[own]]
        new = np.setdiff1d(rows.items[later], shown.items)
        if wanted := {*map(key_of, rows.item_ids[new])} - retired:
            found.append(HeldOutPerson(shown, wanted))
        if len(found) == MOST_PEOPLE:
            break
    return found


def score(catalog: CatalogData | None, item_ids: np.ndarray, people: list[HeldOutPerson]) -> float:
    """The mean NDCG of the picks that the service would give."""
    if catalog is None:
        return 0.0
    found = map(catalog.items.ids.find, item_ids)
    positions, total = np.array([-1 if at is None else at for at in found]), 0.0
    for shown, wanted in people:
        recommender = Recommender(Catalog(catalog), seed=0, unknown="ignore")
        known = shown.take(positions[shown.items] >= 0)
        columns = known.kinds, known.rewards, known.times, known.sessions
        person_of(recommender).add_rows(positions[known.items], known.kind_names, *columns)
        total += ndcg(map(key_of, recommender.recommend(TOP)), dict.fromkeys(wanted, 1.0))
    return float(total / len(people))


def _times(rows: Interactions) -> np.ndarray:
    """Undated rows come before all others, in a random order."""
    return np.where(np.isnan(rows.times), -np.random.default_rng(0).random(len(rows)), rows.times)


def _by_person(rows: Interactions, people: np.ndarray) -> Iterator[np.ndarray]:
    """Each one's row numbers, oldest first. People come in a random order."""
    own = np.flatnonzero(np.isin(rows.users, people))
    own = own[np.lexsort((_times(rows)[own], rows.users[own]))]
    starts = np.r_[np.searchsorted(rows.users[own], people), len(own)]
    for at in np.random.default_rng(0).permutation(len(people)):
        yield own[starts[at] : starts[at + 1]]
