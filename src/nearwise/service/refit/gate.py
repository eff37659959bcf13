"""Which of two catalogues better foresees what people chose next, in rows that neither has seen."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearwise.catalog.catalog import Catalog
from nearwise.catalog.data import CatalogData
from nearwise.evaluation.metrics import TOP, ndcg
from nearwise.people.recommender import Recommender, person_of
from nearwise.service.database.keys import key_of
from nearwise.service.refit.traffic import Traffic

FEWEST_PEOPLE, MOST_PEOPLE = 20, 2_000
MOST_HELD = 0.2  # of all rows, so that the candidate is much like the catalogue that goes live


class Case(NamedTuple):
    """One person: the rows that both catalogues are told, and the keys of what they chose next."""

    shown: np.ndarray
    wanted: set[str]


def held_out(rows: np.ndarray) -> np.ndarray:
    """A mask of the later half of the unseen rows."""
    unseen = np.flatnonzero(rows["is_unseen"])
    count = min(len(unseen) // 2, int(MOST_HELD * len(rows)))
    is_held = np.zeros(len(rows), bool)
    is_held[unseen[np.argsort(rows["time"][unseen], kind="stable")][len(unseen) - count :]] = True
    return is_held


def cases(
    traffic: Traffic, is_held: np.ndarray, is_good: np.ndarray, retired: frozenset[str]
) -> list[Case]:
    """Each person counts once, however many rows they have. `is_good` marks signs of interest."""
    rows, found = traffic.rows, list[Case]()
    for own in _by_person(rows, np.unique(rows["person"][is_held & is_good])):
        is_shown = ~is_held[own]
        if not is_shown.any():  # a newcomer, whose first steps are all there is to go by
            is_shown[: len(own) // 2] = True
        shown, later = rows[own[is_shown]], own[~is_shown & is_good[own]]
        new = np.setdiff1d(rows["item"][later], shown["item"])
        if wanted := {key_of(traffic.items[code]) for code in new.tolist()} - retired:
            found.append(Case(shown, wanted))
        if len(found) == MOST_PEOPLE:
            break
    return found


def score(catalog: CatalogData | None, traffic: Traffic, people: list[Case]) -> float:
    """The mean NDCG of the picks that the service would give."""
    if catalog is None:
        return 0.0
    found = map(catalog.items.ids.find, traffic.items)
    positions, total = np.array([-1 if at is None else at for at in found]), 0.0
    for shown, wanted in people:
        recommender = Recommender(Catalog(catalog), seed=0, unknown="ignore")
        person, known = person_of(recommender), shown[positions[shown["item"]] >= 0]
        rows = known["kind"], known["reward"], known["time"]
        person.add_rows(positions[known["item"]], [*traffic.kinds], *rows)
        total += ndcg(map(key_of, recommender.recommend(TOP)), dict.fromkeys(wanted, 1.0))
    return float(total / len(people))


def _by_person(rows: np.ndarray, people: np.ndarray) -> Iterator[np.ndarray]:
    """Each one's row numbers, oldest first. People come in a random order."""
    own = np.flatnonzero(np.isin(rows["person"], people))
    own = own[np.lexsort((rows["time"][own], rows["person"][own]))]
    starts = np.r_[np.searchsorted(rows["person"][own], people), len(own)]
    for at in np.random.default_rng(0).permutation(len(people)):
        yield own[starts[at] : starts[at + 1]]
