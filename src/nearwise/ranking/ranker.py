"""The fourth stage: one score for each candidate. Every door that scores an item comes here."""

import numpy as np

from nearwise.ranking.features import PENALTY, PRIOR_MEAN, linear_features, network_features
from nearwise.ranking.linear import LOG_ODDS, LinearWeights
from nearwise.ranking.network import Network
from nearwise.ranking.query import Query
from nearwise.ranking.user_state import UserState


def score(user: UserState, query: Query, items: np.ndarray) -> np.ndarray:
    """Of distinct items, with exploration. An item's score does not depend on the others.

    Only those that cannot be among the best `query.count` may lack their bonus.
    """
    features = linear_features(user, items)
    scores = features[:, : PRIOR_MEAN + 1] @ (*query.weights, query.prior_weight)
    if query.network is not None:
        # As a correction to the usual linear score, it leaves `popularity` its effect on that.
        usual = linear_score(features, usual_weights(user, query.filter.repeat))
        learned = log_odds(user, query.network, items, features) / LOG_ODDS
        scores += query.trust * (learned - usual)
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


def linear_score(features: np.ndarray, weights: LinearWeights) -> np.ndarray:
    return features[:, : len(weights)] @ weights


def usual_weights(user: UserState, repeat: bool) -> LinearWeights:
    """For someone with so many likes who volunteers them, with popularity as calibrated."""
    return user.model.linear.weights(user.summary.likes, 0, repeat)
