"""Everything that is known before a person's first event, with the index that a search needs."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearwise.models.feedback import FeedbackConfig
from nearwise.models.implicit import ImplicitModel
from nearwise.models.prior import Prior, Tuning
from nearwise.models.transitions import TransitionModel
from nearwise.ranking.linear import REWARDS_ALONE, LinearRanker
from nearwise.ranking.network import LearnedRanker
from nearwise.ranking.search.quantised import NO_LAYER, Layer, QuantisedIndex, layer_of
from nearwise.ranking.search.scan import EVERY_ITEM


class SearchIndex(NamedTuple):
    centre: np.ndarray  # the average item's factors
    factor_index: QuantisedIndex  # of prior means and factors
    embedding_index: QuantisedIndex | None  # of popularity and embeddings, if there are any

    @classmethod
    def of(cls, prior: Prior, implicit: ImplicitModel) -> "SearchIndex":
        centre = prior.factors.mean(axis=0, dtype=np.float64).astype(np.float32)
        chosen = implicit.popularity, implicit.embeddings
        embedding_index = QuantisedIndex.of(*chosen) if implicit.embeddings.size else None
        return cls(centre, QuantisedIndex.of(prior.mean, prior.factors), embedding_index)


@dataclass(frozen=True, eq=False)
class ModelParameters:
    prior: Prior
    implicit: ImplicitModel
    tuning: Tuning
    linear: LinearRanker = REWARDS_ALONE
    feedback: FeedbackConfig = field(default_factory=FeedbackConfig)
    is_rated: bool = False  # whether a reward is a rating, and so says nothing of popularity
    transitions: TransitionModel | None = None
    ordered: LearnedRanker | None = None  # for people whose events have times
    unordered: LearnedRanker | None = None  # for the others; without it, they get the first too
    allowed: np.ndarray = field(default_factory=lambda: EVERY_ITEM)  # False for retired items
    stored_index: SearchIndex | None = None  # if it need not be worked out

    def __post_init__(self) -> None:
        implicit = self.implicit
        if self.transitions is not None:  # items that were added since have none
            object.__setattr__(self, "transitions", self.transitions.grown(len(self)))
        for array in (
            *self.prior.arrays,
            implicit.popularity,
            implicit.embeddings,
            *implicit.edges,
        ):
            array.flags.writeable = False  # also gives built and loaded arrays one Numba type

    def __len__(self) -> int:
        return len(self.prior.mean)

    @property
    def has_history(self) -> bool:
        """Whether it knows what users choose."""
        return self.implicit.embeddings.size > 0

    @cached_property
    def index(self) -> SearchIndex:
        return self.stored_index or SearchIndex.of(self.prior, self.implicit)

    @cached_property
    def layers(self) -> tuple[Layer, Layer]:
        """The rewards and the choices, as the scan takes them."""
        index, chosen = self.index, (self.implicit.popularity, self.implicit.embeddings)
        choices = layer_of(*chosen, index.embedding_index) if index.embedding_index else NO_LAYER
        return layer_of(self.prior.mean, self.prior.factors, index.factor_index), choices

    def take(self, order: np.ndarray) -> "ModelParameters":
        """With its items in another order, and none retired."""
        prior, implicit = self.prior.take(order), self.implicit.take(order)
        transitions = self.transitions and self.transitions.take(order)
        return replace(
            self,
            prior=prior,
            implicit=implicit,
            transitions=transitions,
            allowed=EVERY_ITEM,
            stored_index=None,
        )

    def retiring(self, positions: np.ndarray) -> "ModelParameters":
        allowed = np.ones(len(self) if len(positions) else 0, bool)
        allowed[positions] = False
        return replace(self, allowed=allowed, stored_index=self.index)
