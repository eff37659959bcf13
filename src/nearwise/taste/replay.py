"""Users held out of a history, played as newcomers."""

from typing import NamedTuple

import numpy as np

from nearwise.taste.model import Event, Exploration, Offer, PersonModel


class Newcomer(NamedTuple):
    items: np.ndarray  # on offer
    rewards: np.ndarray
    picks: int


def replay(model: PersonModel, exploration: Exploration, newcomer: Newcomer) -> float:
    """The total reward of a newcomer who answers every pick."""
    rewards = dict(zip(newcomer.items.tolist(), newcomer.rewards.tolist(), strict=True))
    offer, total = Offer(np.sort(newcomer.items)), 0.0
    for _ in range(newcomer.picks):
        (item,) = model.best(1, offer, exploration, diverse=False)
        model.observe([Event(item, rewards[item])])
        total += rewards[item]
    return total
