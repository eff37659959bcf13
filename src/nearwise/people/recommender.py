"""Picks for one person."""

import copy
import secrets
from array import array
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.catalog import Catalog, data_of
from nearwise.catalog.data import UNKNOWN
from nearwise.catalog.rules.parsing import Boosts, Rules
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, as_list, plain
from nearwise.people import saved
from nearwise.people.person import Person, PersonConfig
from nearwise.ranking import batches, pipeline
from nearwise.ranking.query import Query
from nearwise.ranking.rules import surplus_last

STRATEGIES = ("ucb", "thompson")


class Estimate(NamedTuple):
    """The reward to expect, and the standard deviation of that expectation."""

    mean: float
    deviation: float


class Pick(NamedTuple):
    """An item with the score that ordered it. Scores compare only within one person's picks."""

    item: Id
    score: float | None


class Reason(NamedTuple):
    """An item reacted to, its mean reward, and how far that moved another item's score."""

    item: Id
    reward: float
    effect: float


class Recommender:
    """Learns one person's taste from their reactions and events, which are its whole state.

    It picks from `catalog`. `strategy` is "ucb" or "thompson". `width` is how many posterior
    deviations it explores with. The same reactions and `seed` give the same picks, however often
    `recommend` was called.

    `popularity` is how much being widely chosen counts: 1 as calibrated, 0 not at all. On ratings,
    0 ranks by the expected rating alone. `unknown` says what to do about items and kinds of event
    that the catalogue lacks: raise an "error", or "ignore" them but keep their events in the state.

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
        popularity: float | None = None,
        unknown: str = "error",
    ) -> None:
        if not isinstance(catalog, Catalog):
            raise InputError(f"a Recommender needs a Catalog, not a {type(catalog).__name__}")
        inner = data_of(catalog)
        config = PersonConfig(
            checks.one_of("strategy", strategy, STRATEGIES),
            None if width is None else checks.number("width", width, 0, 1e6),
            secrets.randbits(52) if seed is None else checks.whole("seed", seed, least=0),
            None if popularity is None else checks.number("popularity", popularity, 0, 1e3),
            checks.one_of("unknown", unknown, UNKNOWN),
        )
        self._ids, self._person = inner.items.ids, Person(inner, config)

    @property
    def reactions(self) -> list[tuple[Id, float]]:
        """(item, reward) pairs, oldest first."""
        return self._person.reactions()

    def recommend(
        self,
        count: int = 1,
        *,
        among: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        repeat: bool = False,
        diverse: bool = True,
        where: Mapping[str, Any] | None = None,
        boost: Boosts | None = None,
        at_most: Mapping[str, int] | None = None,
        expires: str | None = None,
        now: Any = None,
        scores: bool = False,
    ) -> list[Any]:
        """Up to `count` ids, best first. With `scores`, each is an (item, score) pair instead.

        Items with a reaction or an event are left out unless `repeat`. With `diverse`, a near copy
        of an earlier pick is taken only when nothing else is left.

        `among` limits the call to some ids, and `exclude` leaves some out. Events fade until
        `now`, by default the later of the catalogue's last event and the person's.

        Rules name columns of the catalogue's features. `where` maps them to a value, a list, a
        (lowest, highest) tuple, {"not": ...} or {"all": [...]}. A `boost` multiplies items' odds:
        {"where": ..., "by": 2}, {"column": "margin"}, or a list of those. `at_most` maps columns to
        the most picks for each value. `expires` names a column of last dates, which are held
        against `now` or else the clock.
        """
        person, count = self._person, checks.whole("count", count, least=0)
        rules, now = Rules.of(where, boost, at_most, expires), moment_of(now)
        wanted = person.catalog.filter(among, exclude, rules, person.config.unknown, repeat, now)
        with person.asking(now):
            best = pipeline.recommend(person.state, count, wanted, person.exploration(), diverse)
        return _listed(person, best, scores)

    def rerank(
        self,
        items: Iterable[Id],
        *,
        boost: Boosts | None = None,
        at_most: Mapping[str, int] | None = None,
        now: Any = None,
        scores: bool = False,
    ) -> list[Any]:
        """All of `items`, such as search results, in the order that suits the person.

        What they have had and what is retired is ranked too. An id that the catalogue lacks keeps
        its place, and has the score None. `boost`, `now` and `scores` are as for `recommend`. What
        `at_most` has no room for goes last.
        """
        person, listed = self._person, [*map(plain, as_list(items, "items"))]
        found = [*map(self._ids.find, listed)]
        places = [place for place, position in enumerate(found) if position is not None]
        distinct, rows = np.unique(np.array([found[at] for at in places], int), return_inverse=True)
        rules, now = Rules.of(boost=boost, at_most=at_most), moment_of(now)
        wanted = person.catalog.filter(None, None, rules, person.config.unknown, True, now)
        with person.asking(now):
            query = Query.of(person.state, len(distinct), wanted, person.exploration())
            own = person.scaled(pipeline.scored(person.state, query, distinct)[rows])
        order = np.argsort(np.negative(own), kind="stable")
        order = order[surplus_last(wanted, distinct[rows[order]], len(order))]
        picks = [Pick(item, None) for item in listed]
        for place, row in zip(places, order, strict=True):
            picks[place] = Pick(listed[places[row]], own[row])
        return picks if scores else [pick.item for pick in picks]

    def with_events(self, events: Any, **columns: str | None) -> "Recommender":
        """A copy of the person who has also done these things. The person is left as they were.

        `events` is a list of ids that were chosen just now, such as a basket. Or it is a table, as
        for `add_events`, whose keywords are the `columns`.
        """
        twin = copy.copy(self)
        twin._person = self._person.copy()  # noqa: SLF001
        if isinstance(events, list | tuple | set | np.ndarray):
            highest = self._person.catalog.reward_range[1]
            twin.update_many([(item, highest) for item in as_list(events, "events")])
        else:
            twin.add_events(events, **columns)
        return twin

    @staticmethod
    def recommend_many(
        people: Iterable["Recommender"],
        count: int = 1,
        *,
        among: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        repeat: bool = False,
        diverse: bool = True,
        where: Mapping[str, Any] | None = None,
        boost: Boosts | None = None,
        at_most: Mapping[str, int] | None = None,
        expires: str | None = None,
        now: Any = None,
        scores: bool = False,
    ) -> list[list[Any]]:
        """What `recommend` gives each of these `people` of one catalogue, but sooner.

        `count`, `among`, `exclude`, `repeat`, `diverse`, `where`, `boost`, `at_most`, `expires`,
        `now` and `scores` apply to all.
        """
        everyone, count = as_list(people, "people"), checks.whole("count", count, least=0)
        persons = [person_of(one) for one in everyone if isinstance(one, Recommender)]
        if len(persons) < len(everyone) or len({one.catalog for one in persons}) > 1:
            raise InputError("people must be Recommenders that share one Catalog object")
        if not persons:
            return []
        unknown = "error" if any(one.config.unknown == "error" for one in persons) else "ignore"
        catalog, present = persons[0].catalog, moment_of(now)
        rules, distinct = Rules.of(where, boost, at_most, expires), [*{*persons}]
        wanted = catalog.filter(among, exclude, rules, unknown, repeat, present)
        with ExitStack() as stack:
            for one in distinct:
                stack.enter_context(one.asking(present))
            calls = [(one.state, one.exploration()) for one in distinct]
            found = batches.recommend_many(calls, count, wanted, diverse)
        picks = dict(zip(distinct, found, strict=True))
        return [_listed(one, picks[one], scores) for one in persons]

    def update(self, item: Id, reward: float, *, time: Any = None) -> None:
        """Record a `reward` on the catalogue's scale. Repeats for one `item` are averaged.

        With its `time`, the order of the person's reactions counts too.
        """
        reward, when = self._checked(item, reward), moment_of(time, "time")
        self._person.react(self._person.positions([item])[0], reward, when)

    def update_many(self, reactions: Iterable[tuple[Id, float]] | Mapping[Id, float]) -> None:
        """Record `reactions`, (item, reward) pairs: all of them or, if one is bad, none."""
        items, rewards = _columns(reactions)
        low, high = self._person.catalog.reward_range
        try:
            values = np.frombuffer(array("d", rewards))
        except (TypeError, OverflowError):
            values = np.array([np.nan])
        if len(values) and not low <= values.min() <= values.max() <= high:
            values = np.array([*map(self._checked, items, rewards)])
        self._person.add_reactions(self._person.positions(items), values)

    def add_events(
        self,
        table: Any,
        *,
        item: str | None = None,
        time: str | None = None,
        event: str | None = None,
        quantity: str | None = None,
        session: str | None = None,
        time_format: str | None = None,
    ) -> None:
        """Record what the person viewed, bought or returned: all of it or, if a row is bad, none.

        `table` has the columns `item` and `time`, and may have `event`, `quantity` and `session`.
        These and `time_format` mean what they do in `Catalog.from_events`.
        Events of one item add up.
        """
        from nearwise.data.interaction_tables import read_interactions

        columns: dict[str, Any] = {"item": item, "time": time, "event": event, "quantity": quantity}
        columns["session"] = session
        self._person.add(
            read_interactions(table, "events", with_users=False, time_format=time_format, **columns)
        )

    def forget(self, item: Id) -> None:
        """Take back every reaction to `item` and every event of it, if there are any."""
        self._person.forget(self._person.positions([item])[0])

    def estimate(self, item: Id) -> Estimate:
        """The reward to expect for `item`, and the deviation of that expectation.

        On ratings, it is the expected rating. On events, it is the chance that the item is among
        the person's next choices, and on likes that it is among the likes that they have not told.
        """
        return Estimate(*self._person.estimates(np.array([self._ids.position(item)]))[0])

    def reasons(self, item: Id, count: int = 3) -> list[Reason]:
        """Up to `count` of the person's items that moved `item`'s score most, largest first."""
        count, position = checks.whole("count", count, least=0), self._ids.position(item)
        return [Reason(*why) for why in self._person.reasons(np.array([position]), count)[0]]

    def to_json(self) -> str:
        """The whole state."""
        return saved.dump(self._person)

    @classmethod
    def from_json(
        cls, catalog: Catalog, text: str | bytes, *, unknown: str | None = None
    ) -> "Recommender":
        """The person that `to_json` wrote as `text`, on this `catalog`.

        `unknown` replaces that setting, for a catalogue that has lost some of the person's items.
        """
        settings, rows = saved.parse(text)
        if unknown is not None:
            settings["unknown"] = unknown
        person = cls(catalog, **settings)
        saved.restore(person_of(person), rows)
        return person

    def _checked(self, item: Any, reward: Any) -> float:
        name = f"the reward for item {plain(item)!r}"
        return checks.number(name, reward, *self._person.catalog.reward_range)


def person_of(recommender: Recommender) -> Person:
    """The door for the rest of nearwise. As a method, it would be a public name for good."""
    return recommender._person  # noqa: SLF001


def _listed(person: Person, best: pipeline.Ranked, scores: bool) -> list[Any]:
    items = [*map(person.catalog.items.ids.at, best.items.tolist())]
    return [*map(Pick, items, person.scaled(best.scores))] if scores else items


def _columns(reactions: Any) -> tuple[list[Any], list[Any]]:
    if isinstance(reactions, dict):
        return [*reactions], [*reactions.values()]
    pairs = as_list(reactions.items() if hasattr(reactions, "items") else reactions, "reactions")
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"a reaction is an (item, reward) pair, not {pair!r}")
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def moment_of(now: Any, name: str = "now") -> float | None:
    if now is None:
        return None
    from nearwise.data.io.times import moment

    return moment(name, now)
