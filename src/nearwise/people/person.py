"""One person inside nearwise: their events, and the model that those feed. Nothing is checked."""

from typing import NamedTuple

import numpy as np

from nearwise.catalog.interior import Interior
from nearwise.taste.model import Event, Exploration

THOMPSON_WIDTH = 0.5  # full-width draws explore more than a short horizon repays


class Reaction(NamedTuple):
    position: int
    reward: float  # on the catalogue's scale


class Person:
    def __init__(self, catalog: Interior, strategy: str, width: float | None, seed: int) -> None:
        self.catalog, self.strategy, self.width, self.seed = catalog, strategy, width, seed
        self.reactions: list[Reaction] = []
        self.model = catalog.new_person()

    def record(self, reactions: list[Reaction]) -> None:
        low, high = self.catalog.reward_range
        self.model.observe(Event(item, (reward - low) / (high - low)) for item, reward in reactions)
        self.reactions += reactions

    def exploration(self) -> Exploration:
        if self.strategy == "ucb":
            return Exploration(self.catalog.tuning.width if self.width is None else self.width)
        width = THOMPSON_WIDTH if self.width is None else self.width
        return Exploration(width, (self.seed, len(self.reactions)))

    def estimates(self, positions: np.ndarray) -> list[tuple[float, float]]:
        """Means and deviations, on the catalogue's scale."""
        low, high = self.catalog.reward_range
        return [
            (low + (high - low) * min(max(mean, 0), 1), (high - low) * deviation)
            for mean, deviation in self.model.estimates(positions).tolist()
        ]
