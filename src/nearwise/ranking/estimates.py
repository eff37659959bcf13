"""The reward to expect of an item, from 0 to 1."""

import numpy as np

from nearwise.models.implicit import EASE_SCALE
from nearwise.ranking.features import EASE, PRIOR_MEAN, REWARD, SHARED, linear_features
from nearwise.ranking.user_state import UserState


def expected_rewards(user: UserState, items: np.ndarray) -> np.ndarray:
    """The posterior mean. For likes, EASE then closes some of the gap to 1 that factors leave."""
    features = linear_features(user, items)
    means = features[:, REWARD]
    if user.model.is_rated or not user.model.has_history:
        return means
    gaps = np.minimum(np.maximum(1 - means, 0), 1) * features[:, SHARED]
    return means + gaps * features[:, EASE] * np.sqrt(features[:, PRIOR_MEAN]) / EASE_SCALE


def deviations(user: UserState, items: np.ndarray) -> np.ndarray:
    return user.posterior.deviations(items, user.summary.totals, user.summary.lookup)
