"""What a model of a person starts from, with what a search needs beside it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nearwise.models.feedback import Reading
from nearwise.models.implicit import Choice
from nearwise.models.prior import Prior, Tuning
from nearwise.ranking.search.quantised import NO_LAYER, Screen
from nearwise.ranking.search.scan import EVERY_ITEM


@dataclass(frozen=True)
class SearchIndex:
    screen: Screen
    centre: np.ndarray  # the average item's factors
    choice_screen: Screen | None = None  # of popularity and directions, if there are any
    allowed: np.ndarray = field(default_factory=lambda: EVERY_ITEM)  # False for retired items

    @classmethod
    def of(cls, prior: Prior, choice: Choice | None = None) -> "SearchIndex":
        centre = prior.factors.mean(axis=0, dtype=np.float64).astype(np.float32)
        screen = Screen.of(prior.mean, prior.factors)
        if choice is None or not choice.directions.size:
            return cls(screen, centre)
        return cls(screen, centre, Screen.of(choice.popularity, choice.directions))


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Everything that is known before a person's first event."""

    prior: Prior
    choice: Choice | None  # a version 1 catalogue has none
    index: SearchIndex
    tuning: Tuning
    reading: Reading = field(default_factory=Reading)
    is_rated: bool = False  # whether a reward is a rating, and so says nothing of popularity

    def __post_init__(self) -> None:
        arrays = [*vars(self.prior).values(), *self.index.screen, self.index.centre]
        if self.choice:
            arrays += [self.choice.popularity, self.choice.directions, *self.choice.edges]
        for array in (*arrays, *(self.index.choice_screen or ())):
            array.flags.writeable = False  # also gives built and loaded arrays one Numba type

    @property
    def has_history(self) -> bool:
        """Whether it knows what users choose."""
        return self.index.choice_screen is not None

    @cached_property
    def layers(self) -> tuple[tuple, tuple]:
        """The rewards and the choices, as the scan takes them."""
        rewards = self.prior.mean, self.prior.factors, *self.index.screen
        if self.choice is None or self.index.choice_screen is None:
            return rewards, NO_LAYER
        return rewards, (self.choice.popularity, self.choice.directions, *self.index.choice_screen)
