"""From likes: each item's like rate, and how likes go together. A like may count in part."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import slices
from nearwise.core.subspace import POWER_STEPS, ROWS, leading_factors
from nearwise.core.vectors import side_by_side, squared_lengths, unit_rows
from nearwise.models.ease import fit_ease
from nearwise.models.implicit import ImplicitModel
from nearwise.models.prior import PriorFit, Tuning
from nearwise.models.regression import centred, gram_operator, ridge
from nearwise.models.sparse import per_entry, with_values


class LikeFactorConfig(NamedTuple):
    """Chosen on MovieLens, MovieTweetings, CiteULike, Online Retail and LastFM Asia together."""

    own_share: float = 0.7  # of an item's variance, which the factors are not asked to explain
    typical_picks: int = 40  # the most liked items, which set the noise
    levelling: float = 0.35  # embeddings are fitted with items scaled by fans to minus this power
    unsure_fans: float = 1.0  # an embedding's squared length is fans / (fans + this)
    feature_weight: float = 0.8  # the most that item features count beside an embedding
    slight_agreement: float = 0.01  # the cosine within users at which they get half its square
    agreeing_users: int = 50_000  # the sample that measures that cosine


CONFIG = LikeFactorConfig()


def fit_like_prior(
    likes: sp.csr_array, features: np.ndarray | None, rank: int, rng: np.random.Generator
) -> PriorFit:
    counts, users = _fans(likes)
    rate = (counts / users).clip(max=1)
    factors = _like_factors(likes, rank, rng)
    factors *= np.sqrt(rate.sum() / _weighted_rate(likes, 0.5)[1].sum())  # back to the average user
    tentative = None
    if features is not None:
        rate, factors = _fill_in(rate, factors, features, counts)
        tastes = features * (0.3 * np.sqrt(rate * rate.max()))[:, None]
        factors, tentative = side_by_side(factors, 0 * tastes), side_by_side(0 * factors, tastes)
    variance = rate * (1 - rate)
    own_variance = np.maximum(variance - squared_lengths(factors), 0.1 * variance)
    # Noise grows with the like rate, or a rare like would teach nothing.
    typical = np.argsort(-rate)[: CONFIG.typical_picks]
    noise = np.sqrt(0.3 * variance[typical].mean() + 1e-4)
    slope = 1 / (rate[typical].mean() + 2 / users)
    defaults = Tuning(0.5, float(noise), 0.3, float(2 / users * slope), float(slope))
    return PriorFit(rate, factors, own_variance, defaults, tentative, importance=rate)


def fit_implicit(
    likes: sp.csr_array, features: np.ndarray | None, rank: int, rng: np.random.Generator
) -> ImplicitModel:
    """Levelled, the spectrum also describes the long tail, where only its direction is of use."""
    counts, users = _fans(likes)
    scale = ((counts + 2) ** -CONFIG.levelling).astype(np.float32)[:, None]
    embeddings = _like_factors(likes, rank, rng, scale, heavy_users=1.0)
    if not embeddings.shape[1]:
        embeddings = np.zeros((len(counts), 1), np.float32)
    lengths = np.sqrt(squared_lengths(embeddings))
    sureness = np.sqrt(counts / (counts + CONFIG.unsure_fans))
    embeddings *= (sureness / (lengths + 1e-3 * lengths.mean() + 1e-20)).astype("f4")[:, None]
    rate = counts / users
    if features is not None:
        rate, embeddings = _fill_in(rate, embeddings, features, counts)
        embeddings /= np.sqrt(squared_lengths(embeddings)).clip(1)[:, None]
        described, weight = _feature_embeddings(likes, features, counts, rank // 2 + 1)
        embeddings = side_by_side(embeddings, weight * described) / math.hypot(1, weight)
    rate = rate + 0.5 / users
    return ImplicitModel(np.log(rate, dtype=np.float32), embeddings, fit_ease(likes, rate, rng))


def _feature_embeddings(
    likes: sp.csr_array, features: np.ndarray, counts: np.ndarray, most: int
) -> tuple[np.ndarray, float]:
    """Unit rows of the features in which one user's likes agree most, and the weight they deserve.

    A history alone cannot tell famous cartoons from other famous films. Features in which nobody's
    likes agree get no weight.
    """
    described = unit_rows(centred(features, counts + 1e-9)) * features.any(axis=1, keepdims=True)
    sample = likes[:: likes.shape[0] // CONFIG.agreeing_users + 1]
    squares = with_values(sample, sample.data**2)
    pairs = sample.sum(axis=1) ** 2 - squares.sum(axis=1)
    shares = ((pairs > 0.5) / pairs.clip(0.5) / max(np.sum(pairs > 0.5), 1)).astype(np.float32)
    sums = sample @ described
    agreement = (sums.T * shares) @ sums - (described.T * (shares @ squares)) @ described
    cosine = max(float(np.trace(agreement)), 0.0)  # the mean, between two likes of one user
    axes = np.linalg.eigh(agreement)[1][:, -most:].astype(np.float32)
    weight = CONFIG.feature_weight * math.sqrt(cosine / (cosine + CONFIG.slight_agreement))
    return unit_rows(described @ axes), weight


def _fans(likes: sp.csr_array) -> tuple[np.ndarray, float]:
    """Each item's likes, and the number of users, in which a user with less than a like is less."""
    counts = np.bincount(likes.indices, likes.data, likes.shape[1])
    return counts, max(float(likes.sum(axis=1).clip(max=1).sum()), 1.0)


def _weighted_rate(likes: sp.csr_array, heavy_users: float) -> tuple[np.ndarray, np.ndarray]:
    """Users' weights, which fall with their likes to this power, and the like rates under those."""
    sizes = likes.sum(axis=1, dtype=np.float64)
    weights = sizes.clip(1) ** -heavy_users
    weights /= weights @ sizes.clip(max=1) or 1
    return weights, (weights @ likes).astype(np.float32).clip(1e-30)


def _like_factors(
    likes: sp.csr_array,
    rank: int,
    rng: np.random.Generator,
    scale: np.ndarray | None = None,
    heavy_users: float = 0.5,
) -> np.ndarray:
    """Leading factors of the scaled items' covariance over users, with heavy users counting less.

    Most of the diagonal is taken out first. Otherwise each popular item spends a factor on its
    own coin-flip variance, which says nothing about other items.
    """
    weights, rate = _weighted_rate(likes, heavy_users)
    values, mean = likes.data * per_entry(likes, np.sqrt(weights, dtype="f4")), rate[:, None]
    if scale is not None:
        values, mean = values * scale[likes.indices, 0], mean * scale
    squares = np.bincount(likes.indices, values**2, len(rate)).astype(np.float32)[:, None]
    own, second_moment = (
        CONFIG.own_share * (squares - mean**2),
        gram_operator(with_values(likes, values)),
    )

    def covariance(block: np.ndarray) -> np.ndarray:
        image, along = second_moment(block), mean.T @ block
        for rows in slices(len(block), ROWS):
            image[rows] -= mean[rows] * along + own[rows] * block[rows]
        return image

    steps = POWER_STEPS if scale is None else 3  # embeddings need no exact lengths
    factors = leading_factors(covariance, likes.shape[1], rank, rng, steps)
    factors[~_is_linked(likes)] = 0  # all that such rows hold is noise
    return factors


def _is_linked(likes: sp.csr_array) -> np.ndarray:
    """Whether each item shares a user with another."""
    has_company = per_entry(likes, np.diff(likes.indptr) > 1)
    return np.bincount(likes.indices[has_company], minlength=likes.shape[1]) > 0


def _fill_in(
    rate: np.ndarray, factors: np.ndarray, features: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give items without likes the rate and the factors of items with their features."""
    known, is_placed = counts > 0, factors.any(axis=1, keepdims=True)
    if not known.any():
        return rate, factors
    predict = ridge(centred(features, known), known)
    guess = predict(rate).clip(rate[known].min() / 2, rate.max())
    # The guess also breaks ties among the many items with equal counts.
    rate = np.where(known, rate + (guess - rate) / (20 * counts + 1), guess)
    return rate, np.where(is_placed, factors, predict(factors))
