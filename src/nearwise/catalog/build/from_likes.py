"""A prior from likes: each item's like rate, and how likes go together."""

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.build.history import item_counts, per_entry, with_values
from nearwise.catalog.build.regression import centred, gram_operator, ridge
from nearwise.core.vectors import side_by_side, squared_lengths
from nearwise.graph.subspace import leading_factors
from nearwise.taste.prior import Draft, Tuning

OWN_SHARE = 0.7  # of an item's variance, left out of what the factors are asked to explain
TYPICAL_PICKS = 40


def likes_draft(
    likes: sp.csr_array, traits: np.ndarray | None, rank: int, rng: np.random.Generator
) -> Draft:
    counts = item_counts(likes)
    rate = counts / likes.shape[0]
    factors = _like_factors(likes, rank, rng)
    tentative = None
    if traits is not None:
        rate, factors = _fill_in(rate, factors, traits, counts)
        tastes = traits * (0.3 * np.sqrt(rate * rate.max()))[:, None]
        factors, tentative = side_by_side(factors, 0 * tastes), side_by_side(0 * factors, tastes)
    variance = rate * (1 - rate)
    own_variance = np.maximum(variance - squared_lengths(factors), 0.1 * variance)
    noise = np.sqrt(0.3 * variance[np.argsort(-rate)[:TYPICAL_PICKS]].mean() + 1e-4)
    defaults = Tuning(0.5, float(noise), 0.05)
    return Draft(rate, factors, own_variance, defaults, tentative, importance=rate)


def _like_factors(likes: sp.csr_array, rank: int, rng: np.random.Generator) -> np.ndarray:
    """Leading factors of the items' covariance over users, with heavy users counting less.

    Most of the diagonal is taken out first. Otherwise each popular item spends a factor on its
    own coin-flip variance, which says nothing about other items.
    """
    weights = np.diff(likes.indptr) ** -0.5
    weights /= weights.sum()
    rate = (weights @ likes).astype(np.float32)[:, None]
    second_moment = gram_operator(with_values(likes, per_entry(likes, np.sqrt(weights))))

    def covariance(block: np.ndarray) -> np.ndarray:
        image = second_moment(block)
        image -= rate * (rate.T @ block)
        image -= OWN_SHARE * rate * (1 - rate) * block
        return image

    factors = leading_factors(covariance, likes.shape[1], rank, rng)
    factors *= np.sqrt(likes.nnz / likes.shape[0] / rate.sum())  # back to the average user
    return factors


def _fill_in(
    rate: np.ndarray, factors: np.ndarray, traits: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give items without likes the rate and the factors of items with their traits."""
    known = counts > 0
    predict = ridge(centred(traits, known), known)
    guess = predict(rate).clip(rate[known].min() / 2, rate.max())
    # The guess also breaks ties among the many items with equal counts.
    rate = np.where(known, rate + (guess - rate) / (20 * counts + 1), guess)
    return rate, np.where(known[:, None], factors, predict(factors))
