"""A prior from ratings: each item's quality, and the directions in which tastes differ.

Ratings are standardised first, so the constants here are in units of their deviation.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.subspace import leading_factors
from nearwise.core.vectors import side_by_side, unit_rows, unit_spread
from nearwise.models.feedback import FeedbackConfig
from nearwise.models.prior import PriorFit, Tuning
from nearwise.models.regression import (
    centred,
    entry_products,
    gram_operator,
    ridge,
    ridge_by_row,
)
from nearwise.models.sequence import ANY_RATING
from nearwise.models.sparse import item_counts, per_entry, with_values


class RatingFactorConfig(NamedTuple):
    """In units of the ratings' deviation, or of users."""

    user_shrinkage: int = 3  # ratings' worth of belief that a user has no offset
    taste_users: int = 2_000  # the sample that the covariance of tastes is fitted on
    taste_steps: int = 6  # of expectation–maximisation
    guess_weight: int = 30  # users' worth of belief in the first guess of that covariance
    loading_penalty: float = 200  # on each item's own correction to its factors


CONFIG = RatingFactorConfig()


def fit_rating_prior(
    ratings: sp.csr_array, features: np.ndarray | None, rank: int, rng: np.random.Generator
) -> PriorFit:
    level, deviation = float(ratings.data.mean()), max(float(ratings.data.std()), 0.05)
    ratings = with_values(ratings, (ratings.data - level) / deviation)
    counts, half = item_counts(ratings), max(rank // 2, 1)
    described, deviations = _describe(ratings, features, half, rng)

    quality, _, residuals = _qualities(ratings, described)
    noise = max(float(np.mean(residuals**2)), 0.2) * 0.85  # tastes will explain some of it
    surplus = with_values(ratings, ratings.data - quality[ratings.indices])
    design = side_by_side(described, quality, np.ones(len(quality)))
    factors = design @ _taste_root(surplus, design, np.r_[deviations, 0.3, 0.45], noise, rng)

    # With each user's tastes known, look again at quality, and at what tastes left unexplained.
    tastes = ridge_by_row(surplus, factors, noise)
    personal = entry_products(ratings.indptr, ratings.indices, tastes, factors)
    quality, doubt, residuals = _qualities(with_values(ratings, ratings.data - personal), described)
    unexplained = with_values(ratings, residuals)
    corrections = ridge_by_row(unexplained.T.tocsr(), tastes, CONFIG.loading_penalty)
    further = _scaled_factors(unexplained, 5, half, rng) / (counts[:, None] + 5) ** 0.25
    further = 0.15 * unit_spread(further, counts)

    return PriorFit(
        mean=level + deviation * quality,
        factors=deviation * side_by_side(factors, 0 * further),
        own_variance=deviation**2 * (doubt + noise / 2),
        defaults=Tuning(1.0, deviation * (noise / 2) ** 0.5, 0.1),
        tentative=deviation * side_by_side(corrections, further),
        importance=counts + counts.mean() * (counts == 0),
    )


def _describe(
    ratings: sp.csr_array, features: np.ndarray | None, rank: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """What is known of items besides their ratings' values: who rated them, how many, features.

    Also returns, for each column, a first guess of the deviation of people's taste for it.
    """
    counts = item_counts(ratings)
    audience = unit_rows(_scaled_factors(with_values(ratings, np.ones(ratings.nnz)), 0, rank, rng))
    blocks = [audience, np.log(counts.clip(1), dtype=np.float32)[:, None]]
    blocks = [unit_spread(centred(block, counts), counts) for block in blocks]
    deviations = [0.22] * audience.shape[1] + [0.05]
    described = side_by_side(*blocks)
    if features is None:
        return described * (counts > 0)[:, None], np.array(deviations)
    rated = counts > 0
    described[~rated] = ridge(centred(features, rated), rated)(described)[~rated]
    return side_by_side(described, features), np.array(deviations + [0.22] * features.shape[1])


def _scaled_factors(
    matrix: sp.csr_array, damping: float, rank: int, rng: np.random.Generator
) -> np.ndarray:
    """Item factors of the matrix with each entry scaled by both its degrees to the power −¼."""
    degrees = per_entry(matrix, np.diff(matrix.indptr) + damping).astype(np.float32)
    degrees *= (item_counts(matrix) + damping).astype(np.float32)[matrix.indices]
    operator = gram_operator(with_values(matrix, matrix.data * degrees**-0.25))
    return leading_factors(operator, matrix.shape[1], rank, rng)


def _qualities(
    ratings: sp.csr_array, described: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit rating = user's offset + item's quality, with qualities drawn towards a regression.

    Returns the qualities, their posterior variances, and each rating's residual.
    """
    counts, items = item_counts(ratings), ratings.indices
    sizes = np.diff(ratings.indptr)
    reliability = counts / (counts + 5)
    expect = ridge(centred(described, reliability), reliability)
    quality, spread = np.zeros(len(counts), np.float32), 0.15
    for _ in range(8):
        sums = np.add.reduceat(ratings.data - quality[items], ratings.indptr[:-1])
        adjusted = ratings.data - per_entry(ratings, sums / (sizes + CONFIG.user_shrinkage))
        observed = np.bincount(items, adjusted, len(counts)) / counts.clip(1)
        expected = expect(observed)
        noise = np.mean((adjusted - quality[items]) ** 2)
        trust = counts / (counts + np.clip(noise / spread, 1, 50))
        quality = (expected + trust * (observed - expected)).astype(np.float32)
        doubt = spread * (1 - trust)
        spread = np.average((quality - expected) ** 2 + doubt, weights=reliability)
    return quality, doubt, adjusted - quality[items]


def _taste_root(
    surplus: sp.csr_array,
    design: np.ndarray,
    deviations: np.ndarray,
    noise: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """A square root of the covariance of users' slopes on `design`, by expectation–maximisation."""
    telling = np.flatnonzero(np.diff(surplus.indptr) >= 5)
    sample = surplus[rng.permutation(telling)[: CONFIG.taste_users]]
    covariance = guess = np.diag(deviations**2)
    information = np.empty((sample.shape[0], *guess.shape))
    for user, matrix in enumerate(information):
        rows = design[sample.indices[sample.indptr[user] : sample.indptr[user + 1]]]
        matrix[:] = rows.T @ rows / noise
    evidence = (sample @ design / noise)[:, :, None]
    for _ in range(CONFIG.taste_steps):
        posteriors = np.linalg.inv(information + np.linalg.inv(covariance))
        slopes = (posteriors @ evidence)[:, :, 0]
        scatter = posteriors.sum(axis=0) + slopes.T @ slopes
        covariance = (scatter + CONFIG.guess_weight * guess) / (len(slopes) + CONFIG.guess_weight)
    return np.linalg.cholesky(covariance).astype(np.float32)


def feedback_of(ratings: sp.csr_array) -> FeedbackConfig:
    """A rating is a whole like from half a deviation above the mean, and none from one below."""
    level, deviation = float(ratings.data.mean()), max(float(ratings.data.std()), 0.05)
    neutral = min(max(level - deviation, 0.1), 0.75)
    return FeedbackConfig(neutral=neutral, full=min(max(level + deviation / 2, neutral + 0.1), 1.0))


def as_likes(ratings: sp.csr_array, feedback: FeedbackConfig) -> sp.csr_array:
    return with_values(ratings, ANY_RATING + (1 - ANY_RATING) * feedback.liking(ratings.data))
