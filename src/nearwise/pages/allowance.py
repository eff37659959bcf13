"""How much of what a page learns may come from one person, such as a crawler.

The allowance is relative to other people, so a site with a few regular visitors goes on learning.
"""

from collections import Counter, deque
from collections.abc import Hashable, Iterable
from statistics import median_low
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from nearwise.people.person import Person

FREE_PAGES = 10  # that anyone may teach, on top of what other people's counts allow
TIMES_USUAL = 2
WINDOW = 1_000  # the latest pages that people have taught
HEAVIEST, HEAVIEST_SHARE = 5, 0.01  # of a log's people, who have no say in what is usual


class Allowance:
    """Admits a person's page unless they have had far more than others of the latest ones."""

    def __init__(self, latest: Iterable[Hashable] = ()) -> None:
        self.latest = deque(latest)
        self._pages = Counter(self.latest)

    def admit(self, person: Hashable) -> bool:
        own = self._pages[person]
        if own >= FREE_PAGES:
            others = [*self._pages.values()]
            others.remove(own)
            if own >= FREE_PAGES + TIMES_USUAL * median_low(others or [0]):
                return False
        self.latest.append(person)
        self._pages[person] += 1
        if len(self.latest) > WINDOW:
            oldest = self.latest.popleft()
            self._pages[oldest] -= 1
            if not self._pages[oldest]:
                del self._pages[oldest]
        return True


class Identities:
    """Tells persons apart, which have no names and may be restored from JSON for every page.

    A new object is someone met before if it has the seed and the number of events that they had.
    """

    def __init__(self) -> None:
        self._by_object: WeakKeyDictionary[Person, Hashable] = WeakKeyDictionary()
        self._by_state: dict[tuple[int, int], Hashable] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Identities, ()  # weak references cannot be pickled

    def of(self, person: Person, coming: int) -> Hashable:
        """For a person who is about to gain `coming` events."""
        seed, events = person.config.seed, len(person.state.events)
        identity = self._by_object.setdefault(person, self._by_state.pop((seed, events), object()))
        self._by_state[seed, events + coming] = identity
        if len(self._by_state) > WINDOW:
            del self._by_state[next(iter(self._by_state))]
        return identity


def allowance_of(ranked: Any, slots: int = 1) -> float:
    """The most that one person's total counts for, given everyone's, largest first."""
    place = max(int(HEAVIEST_SHARE * len(ranked)), min(len(ranked) // 2, HEAVIEST))
    return float(FREE_PAGES * slots + TIMES_USUAL * (ranked[place] if len(ranked) else 0))


def allowed_shares(people: np.ndarray, impressions: np.ndarray, slots: int) -> np.ndarray:
    """How much of each row of a log counts. `people` are numbered from 0, with −1 for nobody.

    A person past the allowance keeps a random sample of their rows, so no sorting can bias it.
    """
    shares, is_known = np.ones(len(people)), people >= 0
    totals = np.bincount(people[is_known], impressions[is_known], 1)
    limit = allowance_of(np.sort(totals[totals > 0])[::-1], slots)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_known & (totals > limit)[people]))
    rows = rows[np.argsort(people[rows], kind="stable")]
    before = np.cumsum(impressions[rows]) - impressions[rows]
    before -= before[np.searchsorted(people[rows], people[rows])]
    shares[rows] = ((limit - before) / impressions[rows].clip(1e-300)).clip(0, 1)
    return shares
