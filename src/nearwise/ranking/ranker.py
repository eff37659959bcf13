"""The fourth stage: one score for each candidate. Every door that scores an item comes here."""

import numpy as np

from nearwise.ranking.features import PENALTY, linear_features, network_features
from nearwise.ranking.linear import LOG_ODDS, LinearWeights
from nearwise.ranking.network import Network
from nearwise.ranking.query import Query
from nearwise.ranking.user_state import UserState


def score(user: UserState, query: Query, items: np.ndarray) -> np.ndarray:
    """Of distinct items, with exploration. An item's score does not depend on the others.

    Only those that cannot be among the best `query.count` may lack their bonus.
    """
    features = linear_features(user, items)
    if query.network is None:
        scores = linear_score(features, (*query.weights, query.prior_weight))
    else:
        # As a correction to the usual linear score, it leaves `popularity` its effect on that.
        both = zip(query.weights, usual_weights(user, query.filter.repeat), strict=True)
        rest = [own - query.trust * usual for own, usual in both]
        scores = log_odds(user, query.network, items, features) * (query.trust / LOG_ODDS)
        if query.prior_weight or any(rest):
            scores += linear_score(features, (*rest, query.prior_weight))
    if query.width or query.draw is not None:
        totals, weight = user.summary[:2], query.weights.reward
        user.posterior.add_bonus(
            scores, items, *totals, weight, query.width, query.draw, query.count
        )
    return scores.astype(np.float32)


def log_odds(
    user: UserState, network: Network, items: np.ndarray, linear: np.ndarray
) -> np.ndarray:
    """Histories hold no unclicked impressions and few dislikes, so those count by a fixed rule."""
    return network.log_odds(network_features(user, items, linear)) + linear[:, PENALTY]


def linear_score(features: np.ndarray, weights: tuple[float, ...]) -> np.ndarray:
    return features[:, : len(weights)] @ weights


def usual_weights(user: UserState, repeat: bool) -> LinearWeights:
    """For someone with so many likes who volunteers them, with popularity as calibrated."""
    return user.model.linear.weights(user.summary.likes, 0, repeat)
