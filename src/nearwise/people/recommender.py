"""Picks for one person."""

import json
import secrets
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.catalog import Catalog
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, as_list, plain
from nearwise.people.belief import Belief, Offer
from nearwise.storage.archive import check_version
from nearwise.taste import variety
from nearwise.taste.batch import best_for_each

FORMAT_VERSION = 1
STRATEGIES = ("ucb", "thompson")
THOMPSON_WIDTH = 0.5  # full-width draws explore more than a short horizon repays


class Estimate(NamedTuple):
    """The reward to expect, and the standard deviation of that expectation."""

    mean: float
    deviation: float


class Reason(NamedTuple):
    """An item reacted to, its mean reward, and how far that moved another item's mean."""

    item: Id
    reward: float
    effect: float


class Recommender:
    """Learns one person's taste from their reactions, which are its whole state.

    `strategy` is "ucb" or "thompson". `width` is how many posterior deviations it explores with.
    The same reactions and seed give the same picks, however often `recommend` was called.
    """

    def __init__(
        self,
        catalog: Catalog,
        *,
        strategy: str = "ucb",
        width: float | None = None,
        seed: int | None = None,
    ) -> None:
        if not isinstance(catalog, Catalog):
            raise InputError(f"a Recommender needs a Catalog, not a {type(catalog).__name__}")
        self._catalog = catalog
        self._strategy = checks.one_of("strategy", strategy, STRATEGIES)
        self._width = None if width is None else checks.number("width", width, 0, 1e6)
        self._seed = secrets.randbits(52) if seed is None else checks.whole("seed", seed, least=0)
        self._low, self._high = catalog.reward_range
        self._reactions: list[tuple[int, float]] = []
        self._belief = Belief(catalog)

    @property
    def reactions(self) -> list[tuple[Id, float]]:
        return [(self._catalog._ids.at(item), reward) for item, reward in self._reactions]

    def recommend(
        self,
        count: int = 1,
        *,
        among: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        repeat: bool = False,
        diverse: bool = True,
    ) -> list[Id]:
        """Up to `count` ids, best first.

        Items with a reaction are left out unless `repeat`. With `diverse`, a near copy of an
        earlier pick is taken only when nothing else is left.
        """
        count, ids = checks.whole("count", count, least=0), self._catalog._ids
        offer = self._offer(among, exclude, repeat)
        if count == 0 or (offer.among is not None and not len(offer.among)):
            return []
        return [ids.at(item) for item in self._belief.best(count, *self._aim(), offer, diverse)]

    @staticmethod
    def recommend_many(
        people: Iterable["Recommender"],
        count: int = 1,
        *,
        among: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        diverse: bool = True,
    ) -> list[list[Id]]:
        """What `recommend` gives each of these people of one catalogue, by matrix products."""
        everyone, count = as_list(people, "people"), checks.whole("count", count, least=0)
        for one in everyone:
            if not isinstance(one, Recommender) or one._catalog is not everyone[0]._catalog:
                raise InputError("people must be Recommenders that share one Catalog object")
        offer = everyone[0]._offer(among, exclude, False) if everyone else None
        if offer is None or count == 0 or (offer.among is not None and not len(offer.among)):
            return [[] for _ in everyone]
        catalog, size = everyone[0]._catalog, variety.pool_sizes(count, diverse)[0]
        queries = [one._belief.query(*one._aim(), offer) for one in everyone]
        pools = best_for_each(catalog._offered, catalog._screen, queries, size, offer.among)
        return [
            [*map(catalog._ids.at, one._belief.best(count, *query[:2], offer, diverse, pool))]
            for one, query, pool in zip(everyone, queries, pools, strict=True)
        ]

    def update(self, item: Id, reward: float) -> None:
        """Record a reaction, on the catalogue's scale. Repeats for one item are averaged."""
        self._record(*self._checked(item, reward))

    def update_many(self, reactions: Iterable[tuple[Id, float]] | Mapping[Id, float]) -> None:
        """Record (item, reward) pairs: all of them or, if one is bad, none."""
        pairs = as_list(
            reactions.items() if hasattr(reactions, "items") else reactions, "reactions"
        )
        for pair in pairs:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InputError(f"a reaction is an (item, reward) pair, not {pair!r}")
        for item, reward in [self._checked(*pair) for pair in pairs]:
            self._record(item, reward)

    def estimate(self, item: Id) -> Estimate:
        return Estimate(*self._estimates([item])[0])

    def reasons(self, item: Id, count: int = 3) -> list[Reason]:
        """The reactions that moved this item most against the average item, largest first."""
        count, span = checks.whole("count", count, least=0), self._high - self._low
        effects = self._belief.effects(self._catalog._ids.position(item))
        strongest = sorted(effects, key=lambda seen: -abs(effects[seen]))[:count]
        return [
            Reason(self._catalog._ids.at(seen), self._mean_reward(seen), span * effects[seen])
            for seen in strongest
            if effects[seen]
        ]

    def to_json(self) -> str:
        settings = {"strategy": self._strategy, "width": self._width, "seed": self._seed}
        return json.dumps({"version": FORMAT_VERSION, **settings, "reactions": self.reactions})

    @classmethod
    def from_json(cls, catalog: Catalog, text: str | bytes) -> "Recommender":
        try:
            state = json.loads(text)
            check_version("this person's state", state["version"], FORMAT_VERSION)
            settings = {name: state[name] for name in ("strategy", "width", "seed")}
            reactions = state["reactions"]
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
            raise InputError(f"this is not a state that to_json wrote: {error!r}") from error
        person = cls(catalog, **settings)
        person.update_many(reactions)
        return person

    def _estimates(self, items: list[Id]) -> list[tuple[float, float]]:
        positions, span = self._catalog._ids.positions(items, "items"), self._high - self._low
        found = self._belief.estimates(positions, self._belief.posterior.mean).tolist()
        return [(self._low + span * min(max(mean, 0), 1), span * reach) for mean, reach in found]

    def _offer(self, among: Any, exclude: Any, repeat: bool) -> Offer:
        ids = self._catalog._ids
        return Offer(
            None if among is None else np.unique(ids.positions(among, "among")),
            set() if exclude is None else set(ids.positions(exclude, "exclude").tolist()),
            repeat,
        )

    def _aim(self) -> tuple[np.ndarray, float]:
        """The tastes to score with, and the weight of each item's deviation."""
        posterior = self._belief.posterior
        if self._strategy == "ucb":
            usual = self._catalog._facts["width"]
            return posterior.mean, usual if self._width is None else self._width
        rng = np.random.default_rng([self._seed, len(self._reactions)])
        return posterior.sample(rng, THOMPSON_WIDTH if self._width is None else self._width), 0.0

    def _checked(self, item: Any, reward: Any) -> tuple[int, float]:
        position = self._catalog._ids.position(item)
        name = f"the reward for item {plain(item)!r}"
        return position, checks.number(name, reward, self._low, self._high)

    def _record(self, item: int, reward: float) -> None:
        self._belief.observe(item, (reward - self._low) / (self._high - self._low))
        self._reactions.append((item, reward))

    def _mean_reward(self, item: int) -> float:
        rewards = [reward for seen, reward in self._reactions if seen == item]
        return sum(rewards) / len(rewards)
