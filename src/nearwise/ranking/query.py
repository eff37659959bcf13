"""What every model of a person offers. Items are positions, and values run from 0 to 1."""

from typing import NamedTuple, Protocol

import numpy as np

NOTHING = np.empty(0, np.int64)


class Filter(NamedTuple):
    """The items that one call may pick."""

    among: np.ndarray | None = None  # ascending
    excluded: np.ndarray = NOTHING
    repeat: bool = False  # whether items with events are allowed
    allowed: np.ndarray | None = None  # a flag for every item


class Exploration(NamedTuple):
    """Upper confidence bounds of this many deviations or, with a seed, a draw of that width."""

    width: float
    seed: tuple[int, ...] | None = None


class PersonModel(Protocol):
    """`Recommender`, calibration, `evaluate` and the service all play a person through this."""

    def observe(self, events: np.ndarray) -> None:
        """Learn from more `events.EVENT` records."""

    def best(self, count: int, offer: Filter, exploration: Exploration, diverse: bool) -> list[int]:
        """Up to `count` items, best first."""

    def estimates(self, items: np.ndarray) -> np.ndarray:
        """Each item's expected value and the deviation of that expectation: (items, 2)."""

    def effects(self, item: int) -> np.ndarray:
        """How far each item with events moved this one's score, beyond the average item's."""
