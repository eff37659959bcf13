"""What a model of a person starts from, with what a search needs beside it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nearwise.models.feedback import FeedbackConfig
from nearwise.models.implicit import ImplicitModel
from nearwise.models.prior import Prior, Tuning
from nearwise.ranking.search.quantised import NO_LAYER, QuantisedIndex
from nearwise.ranking.search.scan import EVERY_ITEM


@dataclass(frozen=True)
class SearchIndex:
    factor_index: QuantisedIndex
    centre: np.ndarray  # the average item's factors
    embedding_index: QuantisedIndex | None = None  # of popularity and directions, if there are any
    allowed: np.ndarray = field(default_factory=lambda: EVERY_ITEM)  # False for retired items

    @classmethod
    def of(cls, prior: Prior, implicit: ImplicitModel | None = None) -> "SearchIndex":
        centre = prior.factors.mean(axis=0, dtype=np.float64).astype(np.float32)
        factor_index = QuantisedIndex.of(prior.mean, prior.factors)
        if implicit is None or not implicit.embeddings.size:
            return cls(factor_index, centre)
        return cls(
            factor_index, centre, QuantisedIndex.of(implicit.popularity, implicit.embeddings)
        )


@dataclass(frozen=True, eq=False)
class ModelParameters:
    """Everything that is known before a person's first event."""

    prior: Prior
    implicit: ImplicitModel | None  # a version 1 catalogue has none
    index: SearchIndex
    tuning: Tuning
    feedback: FeedbackConfig = field(default_factory=FeedbackConfig)
    is_rated: bool = False  # whether a reward is a rating, and so says nothing of popularity

    def __post_init__(self) -> None:
        arrays = [*vars(self.prior).values(), *self.index.factor_index, self.index.centre]
        if self.implicit:
            arrays += [self.implicit.popularity, self.implicit.embeddings, *self.implicit.edges]
        for array in (*arrays, *(self.index.embedding_index or ())):
            array.flags.writeable = False  # also gives built and loaded arrays one Numba type

    @property
    def has_history(self) -> bool:
        """Whether it knows what users choose."""
        return self.index.embedding_index is not None

    @cached_property
    def layers(self) -> tuple[tuple, tuple]:
        """The rewards and the choices, as the scan takes them."""
        rewards = self.prior.mean, self.prior.factors, *self.index.factor_index
        if self.implicit is None or self.index.embedding_index is None:
            return rewards, NO_LAYER
        return rewards, (
            self.implicit.popularity,
            self.implicit.embeddings,
            *self.index.embedding_index,
        )
