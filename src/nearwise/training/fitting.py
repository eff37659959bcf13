"""From a history's matrix and some settings to everything that a model of a person needs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.models.feedback import Reading
from nearwise.models.implicit import Choice
from nearwise.models.like_factors import likes_choice, likes_draft
from nearwise.models.prior import Draft, Tuning
from nearwise.models.rating_factors import as_likes, ratings_draft, reading_of
from nearwise.ranking.linear import Blend
from nearwise.ranking.parameters import Knowledge, SearchIndex
from nearwise.training.linear import FOR_LIKES, FOR_RATINGS

ANY_RATING = 0.3  # of a like, since the user did choose the item


class Fit(NamedTuple):
    draft: Draft
    choice: Choice
    reading: Reading = Reading()


class Settings(NamedTuple):
    """What calibration chose, and the number of users who decided it."""

    multiples: Mapping[str, float] = {}  # of the draft's default tuning
    blend: Blend | None = None
    users: int = 0


@dataclass(frozen=True)
class Fitter:
    rank: int
    seed: int
    fixed: Mapping[str, float]  # the tuning that the user chose
    traits: np.ndarray | None = None
    has_ratings: bool = False

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def fit(self, matrix: sp.csr_array) -> Fit:
        shared = self.traits, self.rank
        if not self.has_ratings:
            choice = likes_choice(matrix, *shared, FOR_LIKES, self.rng())
            return Fit(likes_draft(matrix, *shared, self.rng()), choice)
        reading = reading_of(matrix)
        choice = likes_choice(
            as_likes(matrix, reading, ANY_RATING), *shared, FOR_RATINGS, self.rng()
        )
        return Fit(ratings_draft(matrix, *shared, self.rng()), choice, reading)

    def tuning(self, fit: Fit, multiples: Mapping[str, float]) -> Tuning:
        defaults = fit.draft.defaults
        scaled = {name: getattr(defaults, name) * times for name, times in multiples.items()}
        return defaults._replace(**scaled | dict(self.fixed))

    def knowledge(self, fit: Fit, settings: Settings) -> Knowledge:
        """With the items in the source's order."""
        tuning = self.tuning(fit, settings.multiples)
        prior, choice = fit.draft.prior(tuning.mix, self.rank), fit.choice
        choice = replace(choice, blend=settings.blend or choice.blend)
        index = SearchIndex.of(prior, choice)
        return Knowledge(prior, choice, index, tuning, fit.reading, self.has_ratings)
