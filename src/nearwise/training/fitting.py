"""From a history's matrix and some settings to everything that a model of a person needs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.models.feedback import FeedbackConfig
from nearwise.models.implicit import ImplicitModel
from nearwise.models.like_factors import fit_implicit, fit_like_prior
from nearwise.models.prior import PriorFit, Tuning
from nearwise.models.rating_factors import as_likes, feedback_of, fit_rating_prior
from nearwise.ranking.linear import LinearRanker
from nearwise.ranking.parameters import ModelParameters, SearchIndex
from nearwise.training.linear import FOR_LIKES, FOR_RATINGS

ANY_RATING = 0.3  # of a like, since the user did choose the item


class FittedModels(NamedTuple):
    prior_fit: PriorFit
    implicit: ImplicitModel
    feedback: FeedbackConfig = FeedbackConfig()


class Tuned(NamedTuple):
    """What calibration chose, and the number of users who decided it."""

    multiples: Mapping[str, float] = {}  # of the draft's default tuning
    linear: LinearRanker | None = None
    users: int = 0


@dataclass(frozen=True)
class Fitter:
    rank: int
    seed: int
    fixed: Mapping[str, float]  # the tuning that the user chose
    item_features: np.ndarray | None = None
    has_ratings: bool = False

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def fit(self, matrix: sp.csr_array) -> FittedModels:
        shared = self.item_features, self.rank
        if not self.has_ratings:
            implicit = fit_implicit(matrix, *shared, FOR_LIKES, self.rng())
            return FittedModels(fit_like_prior(matrix, *shared, self.rng()), implicit)
        feedback = feedback_of(matrix)
        implicit = fit_implicit(
            as_likes(matrix, feedback, ANY_RATING), *shared, FOR_RATINGS, self.rng()
        )
        return FittedModels(fit_rating_prior(matrix, *shared, self.rng()), implicit, feedback)

    def tuning(self, fit: FittedModels, multiples: Mapping[str, float]) -> Tuning:
        defaults = fit.prior_fit.defaults
        scaled = {name: getattr(defaults, name) * times for name, times in multiples.items()}
        return defaults._replace(**scaled | dict(self.fixed))

    def knowledge(self, fit: FittedModels, settings: Tuned) -> ModelParameters:
        """With the items in the source's order."""
        tuning = self.tuning(fit, settings.multiples)
        prior, implicit = fit.prior_fit.prior(tuning.mix, self.rank), fit.implicit
        implicit = replace(implicit, linear=settings.linear or implicit.linear)
        index = SearchIndex.of(prior, implicit)
        return ModelParameters(prior, implicit, index, tuning, fit.feedback, self.has_ratings)
