"""Picks for one person."""

import json
import secrets
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.catalog import Catalog, interior_of
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids, as_list, plain
from nearwise.people.person import Person, Reaction
from nearwise.storage.archive import check_version
from nearwise.taste import variety
from nearwise.taste.batch import best_for_each
from nearwise.taste.model import Offer

FORMAT_VERSION = 1
STRATEGIES = ("ucb", "thompson")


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

    It picks from `catalog`. `strategy` is "ucb" or "thompson". `width` is how many posterior
    deviations it explores with. The same reactions and `seed` give the same picks, however often
    `recommend` was called.

    >>> catalog = Catalog.from_features([[0.0], [0.1], [0.9], [1.0]])
    >>> person = Recommender(catalog)
    >>> person.update_many({0: 0, 3: 1})
    >>> person.recommend()
    [2]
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
        self._ids = interior_of(catalog).items.ids
        self._person = Person(
            interior_of(catalog),
            checks.one_of("strategy", strategy, STRATEGIES),
            None if width is None else checks.number("width", width, 0, 1e6),
            secrets.randbits(52) if seed is None else checks.whole("seed", seed, least=0),
        )

    @property
    def reactions(self) -> list[tuple[Id, float]]:
        """(item, reward) pairs, oldest first."""
        return [(self._ids.at(item), reward) for item, reward in self._person.reactions]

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

        `among` limits the call to some ids, and `exclude` leaves some out.
        """
        count = checks.whole("count", count, least=0)
        offer = _offer(self._ids, among, exclude, repeat)
        if count == 0 or (offer.among is not None and not len(offer.among)):
            return []
        best = self._person.model.best(count, offer, self._person.exploration(), diverse)
        return [*map(self._ids.at, best)]

    @staticmethod
    def recommend_many(
        people: Iterable["Recommender"],
        count: int = 1,
        *,
        among: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        diverse: bool = True,
    ) -> list[list[Id]]:
        """What `recommend` gives each of these `people` of one catalogue, but sooner.

        `count`, `among`, `exclude` and `diverse` apply to everyone.
        """
        everyone, count = as_list(people, "people"), checks.whole("count", count, least=0)
        persons = [person_of(one) for one in everyone if isinstance(one, Recommender)]
        if len(persons) < len(everyone) or len({one.catalog for one in persons}) > 1:
            raise InputError("people must be Recommenders that share one Catalog object")
        if not persons:
            return []
        catalog, size = persons[0].catalog, variety.pool_sizes(count, diverse)[0]
        offer = _offer(catalog.items.ids, among, exclude, repeat=False)
        if count == 0 or (offer.among is not None and not len(offer.among)):
            return [[] for _ in persons]
        queries = [one.model.query(offer, one.exploration()) for one in persons]
        pools = best_for_each(
            catalog.index.offered, catalog.index.screen, queries, size, offer.among
        )
        return [
            [
                *map(
                    catalog.items.ids.at,
                    one.model.best(count, offer, one.exploration(), diverse, pool),
                )
            ]
            for one, pool in zip(persons, pools, strict=True)
        ]

    def update(self, item: Id, reward: float) -> None:
        """Record a `reward` on the catalogue's scale. Repeats for one `item` are averaged."""
        self._person.record([self._checked(item, reward)])

    def update_many(self, reactions: Iterable[tuple[Id, float]] | Mapping[Id, float]) -> None:
        """Record `reactions`, (item, reward) pairs: all of them or, if one is bad, none."""
        pairs = as_list(
            reactions.items() if hasattr(reactions, "items") else reactions, "reactions"
        )
        for pair in pairs:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InputError(f"a reaction is an (item, reward) pair, not {pair!r}")
        self._person.record([self._checked(*pair) for pair in pairs])

    def estimate(self, item: Id) -> Estimate:
        """The reward to expect for `item`, and the deviation of that expectation."""
        return Estimate(*self._person.estimates(np.array([self._ids.position(item)]))[0])

    def reasons(self, item: Id, count: int = 3) -> list[Reason]:
        """The `count` reactions that moved `item` most against the average one, largest first."""
        count, (low, high) = (
            checks.whole("count", count, least=0),
            self._person.catalog.reward_range,
        )
        effects = self._person.model.effects(self._ids.position(item))
        strongest = sorted(effects, key=lambda seen: -abs(effects[seen]))[:count]
        return [
            Reason(self._ids.at(seen), self._mean_reward(seen), (high - low) * effects[seen])
            for seen in strongest
            if effects[seen]
        ]

    def to_json(self) -> str:
        """The whole state."""
        person = self._person
        settings = {"strategy": person.strategy, "width": person.width, "seed": person.seed}
        return json.dumps({"version": FORMAT_VERSION, **settings, "reactions": self.reactions})

    @classmethod
    def from_json(cls, catalog: Catalog, text: str | bytes) -> "Recommender":
        """The person that `to_json` wrote as `text`, on this `catalog`."""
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

    def _checked(self, item: Any, reward: Any) -> Reaction:
        position, name = self._ids.position(item), f"the reward for item {plain(item)!r}"
        return Reaction(position, checks.number(name, reward, *self._person.catalog.reward_range))

    def _mean_reward(self, item: int) -> float:
        rewards = [reward for seen, reward in self._person.reactions if seen == item]
        return sum(rewards) / len(rewards)


def person_of(recommender: Recommender) -> Person:
    """The door for the rest of nearwise. As a method, it would be a public name for good."""
    return recommender._person  # noqa: SLF001


def _offer(ids: Ids, among: Any, exclude: Any, repeat: bool) -> Offer:
    return Offer(
        None if among is None else np.unique(ids.positions(among, "among")),
        frozenset(() if exclude is None else ids.positions(exclude, "exclude").tolist()),
        repeat,
    )
