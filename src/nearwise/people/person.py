"""One person inside nearwise: their events, and the model that those feed."""

import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.data import CatalogData
from nearwise.core.errors import InputError, did_you_mean
from nearwise.core.ids import Id, plain
from nearwise.models.feedback import FIRST_KIND, REACTION, UNCLICKED, make_events, reaction
from nearwise.ranking.features import tallies_of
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


class Person:
    """An item that the catalogue lacks gets a negative position, so that its events are kept."""

    def __init__(self, catalog: CatalogData, config: PersonConfig) -> None:
        self.catalog, self.config = catalog, config
        self.state = _new_model(catalog, config.popularity)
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

    def react(self, position: int, reward: float) -> None:
        low, high = self.catalog.reward_range
        self.state.observe(reaction(position, (reward - low) / (high - low)))
        self.rewards.append(reward)

    def add_reactions(self, positions: np.ndarray, rewards: np.ndarray) -> None:
        low, high = self.catalog.reward_range
        self.state.observe(make_events(positions, (rewards - low) / (high - low)))
        self.rewards += rewards.tolist()

    def add_unclicked(self, positions: np.ndarray, chances: np.ndarray) -> None:
        """These were shown, in slots looked at with these chances, and not clicked."""
        self.state.observe(make_events(positions, 0.0, chances, UNCLICKED))

    def observe_page(self, page: np.ndarray, clicks: np.ndarray, chances: np.ndarray) -> None:
        """A click is the highest reward. `chances` say how much of a dislike each miss is."""
        weights, kinds = np.where(clicks, 1.0, chances), np.where(clicks, REACTION, UNCLICKED)
        self.state.observe(make_events(page, clicks, weights, kinds))
        self.rewards += [float(self.catalog.reward_range[1])] * int(np.count_nonzero(clicks))

    def add_events(
        self, positions: np.ndarray, names: list[str], kinds: np.ndarray, times: Any
    ) -> None:
        """Deeds, whose `kinds` index into `names`."""
        kind_weights = self.catalog.model.feedback.kind_weights
        for name in names if self.config.unknown == "error" else ():
            if name not in kind_weights:
                raise InputError(
                    f"unknown kind of event {name!r}; {did_you_mean(name, kind_weights)}"
                )
        codes = np.array([self._kinds.setdefault(name, len(self._kinds)) for name in names], int)
        values = np.array([kind_weights.get(name, 0.0) for name in names])
        events = make_events(positions, values[kinds], 1.0, FIRST_KIND + codes[kinds], times)
        # The only use of the clock. Such events stay in the state, and teach nothing.
        present = self.catalog.model.feedback.present
        is_impossible = events["time"] > max(time.time(), present) + YEAR
        for position in positions[is_impossible][:1].tolist():
            warnings.warn(
                f"an event of item {self.item_at(position)!r} is dated over a year in the future, "
                "and is not counted",
                stacklevel=3,
            )
        events["weight"][is_impossible] = 0
        self.state.observe(events)

    def forget(self, position: int) -> None:
        events = self.state.events
        kept = events["item"] != position
        self.rewards = np.array(self.rewards)[kept[events["kind"] == REACTION]].tolist()
        self.state = UserState(self.catalog.model, self.state.popularity)
        self.state.observe(events[kept])

    @contextmanager
    def with_popularity(self, popularity: float | None) -> Iterator[None]:
        """Within it, being widely chosen counts this much. What they learn there is not kept."""
        usual = self.state
        if popularity not in (None, usual.popularity):
            self.state = _new_model(self.catalog, popularity)
            self.state.observe(usual.events)
        try:
            yield
        finally:
            self.state = usual

    def main_kinds(self, positions: np.ndarray) -> dict[int, str]:
        """For those of these items that have deeds and no reaction, the kind that counts most."""
        if not self._kinds:
            return {}
        events, names = self.state.events, [*self._kinds]
        rows = np.flatnonzero(np.isin(events["item"], positions))
        items, values, kinds = (events[name][rows] for name in ("item", "value", "kind"))
        found = {}
        for sum_events in tallies_of(positions, self.state.summary.totals):
            if sum_events["is_had"] and not sum_events["reactions"]:
                own = np.flatnonzero((items == sum_events["item"]) & (kinds >= FIRST_KIND))
                main = values[own].argmax() if sum_events["deeds"] > 0 else values[own].argmin()
                found[int(sum_events["item"])] = names[kinds[own[main]] - FIRST_KIND]
        return found

    def reactions(self) -> list[tuple[Id, float]]:
        items = self._of_kind(REACTION)["item"].tolist()
        return [*zip(map(self.item_at, items), self.rewards, strict=True)]

    def misses(self) -> list[tuple[Id, float]]:
        rows = self._of_kind(UNCLICKED)[["item", "weight"]].tolist()
        return [(self.item_at(item), chance) for item, chance in rows]

    def event_weight(self) -> list[tuple[Id, str, float]]:
        events, names = self.state.events, [*self._kinds]
        rows = events[events["kind"] >= FIRST_KIND][["item", "kind", "time"]].tolist()
        return [(self.item_at(item), names[kind - FIRST_KIND], at) for item, kind, at in rows]

    def exploration(self) -> Exploration:
        strategy, width, seed = self.config[:3]
        if strategy == "ucb":
            return Exploration(self.catalog.model.tuning.width if width is None else width)
        return Exploration(
            THOMPSON_WIDTH if width is None else width, (seed, len(self.state.events))
        )

    def estimates(self, positions: np.ndarray) -> list[tuple[float, float]]:
        """Means and deviations, on the catalogue's scale."""
        low, high = self.catalog.reward_range
        return [
            (low + (high - low) * min(max(mean, 0), 1), (high - low) * deviation)
            for mean, deviation in self.state.estimates(positions).tolist()
        ]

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


def _new_model(catalog: CatalogData, popularity: float | None) -> UserState:
    if popularity and catalog.model.is_rated and not catalog.model.has_history:
        raise InputError(
            "this catalogue is from an earlier release and does not know how widely its items "
            "are chosen; rebuild it to use popularity"
        )
    return UserState(catalog.model, 1.0 if popularity is None else popularity)
