"""From a history's matrix and some settings to the parameters that picks need."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.models.feedback import FeedbackConfig
from nearwise.models.implicit import ImplicitModel
from nearwise.models.like_factors import fit_implicit, fit_like_prior
from nearwise.models.prior import PriorFit, Tuning
from nearwise.models.rating_factors import as_likes, feedback_of, fit_rating_prior
from nearwise.ranking.linear import FOR_LIKES, FOR_RATINGS, LinearRanker
from nearwise.ranking.parameters import ModelParameters


class FittedModels(NamedTuple):
    """Before the prior's factors are mixed, and with the default linear ranker."""

    prior_fit: PriorFit
    implicit: ImplicitModel
    linear: LinearRanker
    feedback: FeedbackConfig = FeedbackConfig()


class Tuned(NamedTuple):
    """What held-out history chose, and the number of users who decided it."""

    multiples: Mapping[str, float] = {}  # of the prior's default tuning
    linear: LinearRanker | None = None
    users: int = 0


@dataclass(frozen=True)
class Fitter:
    rank: int
    seed: int
    fixed: Mapping[str, float]  # the tuning that the user chose
    features: np.ndarray | None = None
    is_rated: bool = False

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def fit(self, matrix: sp.csr_array) -> FittedModels:
        shared = self.features, self.rank
        if not self.is_rated:
            implicit = fit_implicit(matrix, *shared, self.rng())
            return FittedModels(fit_like_prior(matrix, *shared, self.rng()), implicit, FOR_LIKES)
        feedback = feedback_of(matrix)
        implicit = fit_implicit(as_likes(matrix, feedback), *shared, self.rng())
        return FittedModels(
            fit_rating_prior(matrix, *shared, self.rng()), implicit, FOR_RATINGS, feedback
        )

    def tuning(self, fit: FittedModels, multiples: Mapping[str, float]) -> Tuning:
        defaults = fit.prior_fit.defaults
        scaled = {name: getattr(defaults, name) * times for name, times in multiples.items()}
        return defaults._replace(**scaled | dict(self.fixed))

    def parameters(self, fit: FittedModels, tuned: Tuned) -> ModelParameters:
        """With the items in the source's order."""
        tuning, linear = self.tuning(fit, tuned.multiples), tuned.linear or fit.linear
        prior = fit.prior_fit.prior(tuning.mix, self.rank)
        if fit.prior_fit.tentative is None:
            tuning = tuning._replace(mix=None)
        return ModelParameters(prior, fit.implicit, tuning, linear, fit.feedback, self.is_rated)
