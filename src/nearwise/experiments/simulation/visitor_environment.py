"""Pages for visitors who differ, and a `PageBandit` that may be told who they are."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from nearwise.catalog.catalog import Catalog
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.pages.bandit import PageBandit
from nearwise.people.recommender import Recommender

SOURCES = ("search", "newsletter", "social", "direct")
LEAST_CLICKED, MOST_CLICKED, FUSSINESS = 0.02, 0.6, 4.0


class Visitors:
    """Items lie on a circle, and each visit favours those near one point of it.

    `taste` says what decides that point: the "person", the "context", or "nothing".
    """

    def __init__(
        self,
        rng: np.random.Generator,
        *,
        taste: str,
        items: int = 40,
        people: int = 20,
        examination: Sequence[float] = (1, 0.6, 0.3),
    ) -> None:
        if not isinstance(examination, Sequence) or not examination:
            raise InputError(f"examination must be a list of chances, not {examination!r}")
        self._examination = rng.permutation(
            [checks.number("each of examination", one, 0, 1) for one in examination]
        )
        self.slots, self._rng = len(examination), rng
        self._taste = checks.one_of("taste", taste, ("person", "context", "nothing"))
        self._people = checks.whole("people", people, most=10_000)
        angles = rng.uniform(0, 2 * np.pi, checks.whole("items", items, max(self.slots, 10), 2_000))
        self._angles, self._favourites = angles, rng.uniform(0, 2 * np.pi, people + len(SOURCES))
        self.features = np.column_stack([np.cos(angles), np.sin(angles)])
        self._next_visit()

    def play(self, arm: Sequence[int]) -> tuple[list[int], float]:
        page = checks.indices("a page", arm, (len(self._angles),) * self.slots)
        nearness = np.exp(FUSSINESS * (np.cos(self._angles - self._favourite) - 1))
        attraction = LEAST_CLICKED + (MOST_CLICKED - LEAST_CLICKED) * nearness
        chances = attraction[[*page]] * self._examination
        best = np.sort(attraction)[-self.slots :] @ np.sort(self._examination)
        clicks = (self._rng.random(self.slots) < chances).astype(int).tolist()
        self._next_visit()
        return clicks, float(best - chances.sum())

    def _next_visit(self) -> None:
        self.person, source, hour = self._rng.integers([self._people, len(SOURCES), 24]).tolist()
        self.context = {"source": SOURCES[source], "hour": hour}  # the hour never matters
        deciding = {"person": len(SOURCES) + self.person, "context": source, "nothing": 0}
        self._favourite = self._favourites[deciding[self._taste]]


class VisitorPolicy:
    """`PageBandit` on the items' catalogue, told of each visit's `person` or `context` if set."""

    def __init__(
        self,
        environment: Visitors,
        *,
        person: bool = False,
        context: bool = False,
        seed: int | None = None,
    ) -> None:
        catalog = Catalog.from_features(environment.features)
        self._bandit = PageBandit(catalog, environment.slots, seed=seed)
        self._people: dict[int, Recommender] = defaultdict(lambda: Recommender(catalog, seed=seed))
        self._world, self._knows_person, self._knows_context = environment, person, context
        self._visit: dict[str, Any] = {}

    def select(self) -> list[Any]:
        self._visit = {
            "person": self._people[self._world.person] if self._knows_person else None,
            "context": self._world.context if self._knows_context else None,
        }
        return self._bandit.recommend(repeat=True, **self._visit)

    def update(self, arm: list[Any], clicks: list[int]) -> None:
        self._bandit.update(arm, clicks, **self._visit)
