"""One person inside nearwise: their events by id and name, and the user state that those feed."""

import copy
import math
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.data import CatalogData
from nearwise.core.errors import InputError, did_you_mean
from nearwise.core.ids import Id, plain
from nearwise.data.interactions import RATING, Interactions
from nearwise.models.feedback import FIRST_KIND, REACTION, UNCLICKED, make_events, reaction
from nearwise.ranking import estimates
from nearwise.ranking.explanations import strongest_effects
from nearwise.ranking.query import Exploration
from nearwise.ranking.user_state import UserState

THOMPSON_WIDTH = 0.5  # full-width draws explore more than a short horizon repays
YEAR = 365 * 86_400


class PersonConfig(NamedTuple):
    """How a person's picks are made: `Recommender`'s settings."""

    strategy: str
    width: float | None
    seed: int
    popularity: float | None = None
    unknown: str = "error"


class Row(NamedTuple):
    """An event has a kind, a reaction a reward, and an unclicked impression a chance of a look."""

    item: Id
    kind: str | None = None
    reward: float | None = None
    time: float | None = None
    session: int | None = None
    looked: float | None = None


class Person:
    """An item that the catalogue lacks gets a negative position, so that its events are kept."""

    def __init__(self, catalog: CatalogData, config: PersonConfig) -> None:
        self.catalog, self.config = catalog, config
        popularity = 1.0 if config.popularity is None else config.popularity
        self.state = UserState(catalog.model, popularity=popularity)
        self.rewards: list[float] = []  # of the reactions, exactly as they were given
        self._strays: list[Id] = []
        self._stray_positions: dict[Id, int] = {}
        self._kinds: dict[str, int] = {}

    def positions(self, items: Sequence[Any]) -> np.ndarray:
        try:
            return self.catalog.items.ids.positions(items, "items")
        except InputError:
            if self.config.unknown == "error":
                raise
        return np.array([*map(self._position, items)], np.int64)

    def item_at(self, position: int) -> Id:
        return self.catalog.items.ids.at(position) if position >= 0 else self._strays[~position]

    def add(self, history: Interactions) -> None:
        """All of its rows, whoever their users are. Its sessions are new ones."""
        sessions = history.sessions
        if sessions.strides[0]:  # it is no blank column
            sessions = sessions + (sessions >= 0) * (
                self.state.events["session"].max(initial=-1) + 1
            )
        known = self.catalog.items.ids
        positions = known.find_all(history.item_ids)
        if len(positions) and positions.min() < 0:
            positions = self.positions([*map(known.resolve, history.item_ids.tolist())])
        rows = history.kinds, history.rewards, history.times, sessions
        self.add_rows(positions[history.items], history.kind_names, *rows)

    def add_rows(
        self,
        positions: np.ndarray,
        kind_names: Sequence[str],
        kinds: np.ndarray,
        rewards: np.ndarray,
        times: np.ndarray,
        sessions: Any = -1,
    ) -> None:
        """The columns of `Interactions`, with items as positions. Session codes span calls."""
        weights = self.catalog.model.feedback.kind_weights
        for name in kind_names if self.config.unknown == "error" else ():
            if name not in weights:
                raise InputError(f"unknown kind of event {name!r}; {did_you_mean(name, weights)}")
        codes = [FIRST_KIND + self._kinds.setdefault(name, len(self._kinds)) for name in kind_names]
        likes = np.array([*(weights.get(name, 0.0) for name in kind_names), 0.0])[kinds]
        events = make_events(
            positions, likes, 1, np.array([*codes, REACTION])[kinds], times, sessions
        )
        if (is_rated := kinds == RATING).any():
            given = rewards[is_rated].clip(*self.catalog.reward_range)
            events["reward"][is_rated] = self._unit(given)
            self.rewards += given.tolist()
        self._discount_impossible(events)
        self.state.observe(events)

    def copy(self) -> "Person":
        twin = copy.copy(self)
        twin.state, twin.rewards = self.state.with_events(self.state.events), [*self.rewards]
        twin._strays, twin._stray_positions = [*self._strays], {**self._stray_positions}  # noqa: SLF001
        twin._kinds = {**self._kinds}  # noqa: SLF001
        return twin

    def react(self, position: int, reward: float, when: float | None = None) -> None:
        event = reaction(position, self._unit(reward))
        if when is not None:
            event["time"] = when
            self._discount_impossible(event)
        self.state.observe(event)
        self.rewards.append(reward)

    def add_reactions(self, positions: np.ndarray, rewards: np.ndarray) -> None:
        self.state.observe(make_events(positions, self._unit(rewards)))
        self.rewards += rewards.tolist()

    def add_unclicked(self, positions: np.ndarray, chances: np.ndarray) -> None:
        """These were shown, in slots looked at with these chances, and not clicked."""
        self.state.observe(make_events(positions, 0.0, chances, UNCLICKED))

    def observe_page(self, page: np.ndarray, clicks: np.ndarray, chances: np.ndarray) -> None:
        """A click is the highest reward. `chances` say how much of a dislike each other item is."""
        weights, kinds = np.where(clicks, 1.0, chances), np.where(clicks, REACTION, UNCLICKED)
        self.state.observe(make_events(page, clicks, weights, kinds))
        self.rewards += [float(self.catalog.reward_range[1])] * int(np.count_nonzero(clicks))

    def forget(self, position: int) -> None:
        events = self.state.events
        kept = events["item"] != position
        self.rewards = np.array(self.rewards)[kept[events["kind"] == REACTION]].tolist()
        self.state = self.state.with_events(events[kept])

    @contextmanager
    def asking(self, now: float | None = None, popularity: float | None = None) -> Iterator[None]:
        """Within it, the present is `now`, and being widely chosen counts this much."""
        usual, usual_now = self.state, self.state.now
        if popularity is not None and popularity != usual.popularity:
            self.state = UserState(usual.model, usual.events, usual.now, popularity)
        self.state.set_now(usual_now if now is None else now)
        try:
            yield
        finally:
            self.state = usual
            usual.set_now(usual_now)

    def main_kinds(self, positions: np.ndarray) -> dict[int, str]:
        """For those of these items that have events and no reaction, the kind that counts most."""
        if not self._kinds:
            return {}
        events, totals, names = self.state.events, self.state.summary.totals, [*self._kinds]
        events, found = events[np.isin(events["item"], positions)], {}
        for total in totals[np.isin(totals["item"], positions)]:
            if total["is_had"] and not total["reactions"]:
                own = events[(events["item"] == total["item"]) & (events["kind"] != UNCLICKED)]
                main = own[(own["reward"] * (1 if total["events"] > 0 else -1)).argmax()]
                if main["kind"] >= FIRST_KIND:
                    found[int(total["item"])] = names[main["kind"] - FIRST_KIND]
        return found

    def reactions(self) -> list[tuple[Id, float]]:
        items = self._of_kind(REACTION)["item"].tolist()
        return [*zip(map(self.item_at, items), self.rewards, strict=True)]

    def rows(self) -> list[Row]:
        """Every event in the order in which it was recorded."""
        names, rewards, rows = [*self._kinds], iter(self.rewards), list[Row]()
        for item, _, weight, when, kind, session in self.state.events.tolist():
            name = names[kind - FIRST_KIND] if kind >= FIRST_KIND else None
            reward, looked = next(rewards) if kind == REACTION else None, weight
            dated = None if math.isnan(when) else when, session if session >= 0 else None
            rows.append(
                Row(self.item_at(item), name, reward, *dated, looked if kind == UNCLICKED else None)
            )
        return rows

    def exploration(self) -> Exploration:
        strategy, width, seed = self.config[:3]
        if strategy == "ucb":
            return Exploration(self.catalog.model.tuning.width if width is None else width)
        width = THOMPSON_WIDTH if width is None else width
        return Exploration(width, (seed, len(self.state.events)))

    def expected_rewards(self, positions: np.ndarray) -> np.ndarray:
        """On a scale of about 0 to 1."""
        return estimates.expected_rewards(self.state, positions)

    def estimates(self, positions: np.ndarray) -> list[tuple[float, float]]:
        """Means and deviations, on the catalogue's scale unless they are chances."""
        model = self.catalog.model
        is_chance = model.has_history and not model.is_rated
        low, high = (0, 1) if is_chance else self.catalog.reward_range
        means, deviations = (
            each * (high - low) for each in estimates.estimates(self.state, positions)
        )
        return [*zip((low + means).tolist(), deviations.tolist(), strict=True)]

    def scaled(self, scores: np.ndarray) -> list[float]:
        """Scores on the catalogue's scale."""
        low, high = self.catalog.reward_range
        return (low + (high - low) * scores.astype(np.float64)).tolist()

    def reasons(self, positions: np.ndarray, count: int) -> list[list[tuple[Id, float, float]]]:
        """For each of these distinct items: other items, their mean rewards and their effects."""
        (low, high), totals, (width, seed) = (
            self.catalog.reward_range,
            self.state.summary.totals,
            self.exploration(),
        )
        return [
            [
                (
                    self.item_at(at),
                    float(f"{low + (high - low) * reward:.12g}"),
                    (high - low) * effect,
                )
                for (at, reward), effect in zip(
                    totals[rows][["item", "reward"]].tolist(), effects.tolist(), strict=True
                )
            ]
            for rows, effects in strongest_effects(
                self.state, positions, count, 0 if seed else width
            )
        ]

    def _unit(self, rewards: Any) -> Any:
        low, high = self.catalog.reward_range
        return (rewards - low) / (high - low)

    def _discount_impossible(self, events: np.ndarray) -> None:
        """The only use of the clock. Such events stay in the state, and teach nothing."""
        limit = max(time.time(), self.catalog.model.feedback.present) + YEAR
        if (is_impossible := events["time"] > limit).any():
            events["weight"][is_impossible] = 0
            item = self.item_at(int(events["item"][is_impossible.argmax()]))
            warnings.warn(
                f"an event of item {item!r} is dated over a year in the future, and is not counted",
                stacklevel=5,
            )

    def _of_kind(self, kind: int) -> np.ndarray:
        return self.state.events[self.state.events["kind"] == kind]

    def _position(self, item: Any) -> int:
        if not isinstance(item := plain(item), int | str):
            raise InputError(f"an item's id is an integer or text, not {item!r}")
        if (found := self.catalog.items.ids.find(item)) is not None:
            return found
        if item not in self._stray_positions:
            self._stray_positions[item] = ~len(self._strays)
            self._strays.append(item)
        return self._stray_positions[item]
