"""The reward to expect of an item, from 0 to 1."""

import numpy as np
from scipy.special import expit

from nearwise.models.implicit import EASE_SCALE
from nearwise.ranking import ranker
from nearwise.ranking.features import EASE, PRIOR_MEAN, REWARD, SHARED, linear_features
from nearwise.ranking.linear import LOG_ODDS
from nearwise.ranking.user_state import UserState

CALIBRATION_WEIGHTS = 5  # of the score, and of the `calibration_terms`


def estimates(user: UserState, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and deviations. For likes and events, the mean is the chance of choosing the item.

    That chance is calibrated if the catalogue has a learned ranker. A reaction to the item itself
    says more than any ranker.
    """
    summary, learned, model = user.summary, user.learned_ranker, user.model
    means = expected_rewards(user, items)
    deviations = user.posterior.deviations(items, summary.totals, summary.lookup)
    if model.is_rated or not model.has_history:
        return means.clip(0, 1), deviations
    if learned is None:
        return np.where(means > 0.5, 1 - 0.25 / means.clip(0.5), means.clip(0)), deviations
    distinct, rows = np.unique(items, return_inverse=True)
    linear = linear_features(user, distinct)
    if learned.network is None:
        scores = LOG_ODDS * ranker.linear_score(linear, ranker.usual_weights(user, repeat=True))
    else:
        scores = ranker.log_odds(user, learned.network, distinct, linear)
    slope, *others = learned.calibration
    chances = expit(slope * scores[rows] + np.dot(others, calibration_terms(user)))
    # The posterior's deviation keeps its proportion to that of a coin with its mean.
    spreads = np.sqrt(chances * (1 - chances))
    spreads *= (deviations / np.sqrt((means * (1 - means)).clip(1e-4))).clip(max=1)
    is_answered = np.isin(items, summary.totals["item"][summary.totals["reactions"] > 0])
    return np.where(is_answered, means.clip(0, 1), chances), np.where(
        is_answered, deviations, spreads
    )


def calibration_terms(user: UserState) -> tuple[float, ...]:
    """What shifts all of one person's log-odds, since some choose more at once than others."""
    _, views, ages = user.sequence
    last_moment, is_now = np.count_nonzero(views[:, 0]), len(ages) and ages[0] == 0
    return 1.0, np.log1p(user.summary.likes), np.log1p(last_moment), float(is_now)


def expected_rewards(user: UserState, items: np.ndarray) -> np.ndarray:
    """The posterior mean. For likes, EASE then closes some of the gap to 1 that factors leave."""
    features = linear_features(user, items)
    means = features[:, REWARD]
    if user.model.is_rated or not user.model.has_history:
        return means
    gaps = np.minimum(np.maximum(1 - means, 0), 1) * features[:, SHARED]
    return means + gaps * features[:, EASE] * np.sqrt(features[:, PRIOR_MEAN]) / EASE_SCALE
