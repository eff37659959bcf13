"""What every model of a person offers. Items are positions, and values run from 0 to 1."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np


class Event(NamedTuple):
    """One thing that a person did."""

    item: int
    value: float
    weight: float = 1.0  # in ordinary reactions
    kind: str | None = None
    time: float | None = None  # in seconds since 1970


class Offer(NamedTuple):
    """The items that one call may pick."""

    among: np.ndarray | None = None  # distinct, and not empty
    excluded: frozenset[int] = frozenset()
    repeat: bool = False  # whether items with events are allowed


class Exploration(NamedTuple):
    """Upper confidence bounds of this many deviations or, with a seed, a draw of that width."""

    width: float
    seed: tuple[int, ...] | None = None


class PersonModel(Protocol):
    """`Recommender`, calibration, `evaluate` and the service all play a person through this."""

    def observe(self, events: Iterable[Event]) -> None:
        """Learn from more events."""

    def best(self, count: int, offer: Offer, exploration: Exploration, diverse: bool) -> list[int]:
        """Up to `count` items, best first."""

    def estimates(self, items: np.ndarray) -> np.ndarray:
        """Each item's expected value and the deviation of that expectation: (items, 2)."""

    def effects(self, item: int) -> dict[int, float]:
        """How far the events of each item moved this one, beyond the average item."""
