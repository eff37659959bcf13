"""Held-out users played through the pipeline: with a history, or as newcomers."""

from typing import NamedTuple

import numpy as np

from nearwise.models.feedback import reaction
from nearwise.ranking import pipeline
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import Exploration, Filter
from nearwise.ranking.user_state import UserState


class Case(NamedTuple):
    """What a user had done, and the gain of each item that they chose next."""

    events: np.ndarray
    wanted: dict[int, float]
    now: float | None = None

    def user(self, model: ModelParameters) -> UserState:
        return UserState(model, self.events, self.now)

    def new_items(self) -> dict[int, float]:
        had = set(self.events["item"].tolist())
        return {item: gain for item, gain in self.wanted.items() if item not in had}


class Newcomer(NamedTuple):
    items: np.ndarray
    rewards: np.ndarray
    picks: int
    is_all: bool = True  # whether only these are on offer; any other item's reward is 0


def replay(user: UserState, exploration: Exploration, newcomer: Newcomer) -> float:
    """The total reward of a newcomer who answers every pick."""
    rewards = dict(zip(newcomer.items.tolist(), newcomer.rewards.tolist(), strict=True))
    among, total = np.sort(newcomer.items).astype(np.int64) if newcomer.is_all else None, 0.0
    for _ in range(newcomer.picks):
        (item,) = pipeline.rank(user, 1, Filter(among), exploration).items.tolist()
        user.observe(reaction(item, rewards.get(item, 0.0)))
        total += rewards.get(item, 0.0)
    return total
