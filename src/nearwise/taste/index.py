"""What a search needs beside the prior."""

from dataclasses import dataclass, replace

import numpy as np

from nearwise.taste.prior import Prior
from nearwise.taste.scan import Screen


@dataclass(frozen=True)
class SearchIndex:
    offered: Prior  # with a mean of −∞ for retired items, so that they never win
    screen: Screen
    centre: np.ndarray  # the average item's factors

    @classmethod
    def of(cls, prior: Prior) -> "SearchIndex":
        centre = prior.factors.mean(axis=0, dtype=np.float64).astype(np.float32)
        return cls(prior, Screen.of(prior), centre)

    def __post_init__(self) -> None:
        for array in (*vars(self.offered).values(), *self.screen, self.centre):
            array.flags.writeable = False  # also gives built and loaded arrays one Numba type

    def without(self, retired: np.ndarray) -> "SearchIndex":
        if not len(retired):
            return self
        mean = self.offered.mean.copy()
        mean[retired] = -np.inf
        return replace(self, offered=replace(self.offered, mean=mean))
