"""The fourth stage: one score for each candidate. Every door that scores an item comes here."""

import numpy as np

from nearwise.ranking.features import linear_features
from nearwise.ranking.query import Query
from nearwise.ranking.user_state import UserState


def score(user: UserState, query: Query, items: np.ndarray) -> np.ndarray:
    """An item's score does not depend on the other candidates."""
    scores = linear_features(user, items) @ (*query.weights, query.prior_weight, 0)
    if query.width or query.draw is not None:
        history = user.summary.totals, user.summary.lookup
        bonus = user.posterior.bonus(items, *history, query.width, query.draw)
        scores += query.weights.reward * bonus
    return scores.astype(np.float32)
