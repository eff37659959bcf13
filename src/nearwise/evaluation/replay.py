"""Users held out of a history, played as newcomers."""

from typing import NamedTuple

import numpy as np

from nearwise.models.feedback import reaction
from nearwise.ranking.query import Exploration, Filter, PersonModel


class Newcomer(NamedTuple):
    items: np.ndarray
    rewards: np.ndarray
    picks: int
    is_all: bool = True  # whether only these are on offer; any other item's reward is 0


def replay(model: PersonModel, exploration: Exploration, newcomer: Newcomer) -> float:
    """The total reward of a newcomer who answers every pick."""
    rewards = dict(zip(newcomer.items.tolist(), newcomer.rewards.tolist(), strict=True))
    offer, total = (
        Filter(np.sort(newcomer.items).astype(np.int64) if newcomer.is_all else None),
        0.0,
    )
    for _ in range(newcomer.picks):
        (item,) = model.best(1, offer, exploration, diverse=False)
        model.observe(reaction(item, rewards.get(item, 0.0)))
        total += rewards.get(item, 0.0)
    return total
