"""Fit the linear ranker's weights, on users whose later choices are known."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from nearwise.evaluation.metrics import ideal
from nearwise.evaluation.replay import Case
from nearwise.ranking import pipeline
from nearwise.ranking.features import linear_features
from nearwise.ranking.linear import KNOTS, LOG_ODDS, LinearWeights, between_knots
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import GREEDY, Filter


class LinearConfig(NamedTuple):
    candidates: int = 60  # in each query group
    trust_in_defaults: float = 0.5  # the penalty on a weight's move from its default
    trust_in_neighbours: float = 2.0  # and on a move that the next knot's does not share
    least: LinearWeights = LinearWeights(reward=0.05, popularity=0.01, had=-np.inf)


CONFIG = LinearConfig()


class QueryGroup(NamedTuple):
    """The best items for one case under the present weights, among which others could choose."""

    likes: float
    features: np.ndarray  # (candidates, weights)
    gains: np.ndarray  # what each would add to the case's NDCG in first place


def query_groups(model: ModelParameters, cases: Iterable[Case], repeat: bool) -> list[QueryGroup]:
    groups = []
    for case in cases:
        user, wanted = case.user(model), case.wanted if repeat else case.new_items()
        items = pipeline.rank(user, CONFIG.candidates, Filter(repeat=repeat), GREEDY).items
        gains = np.array([wanted.get(item, 0.0) for item in items.tolist()])
        if gains.any():
            features = linear_features(user, items)[:, : len(LinearWeights._fields)]
            groups.append(QueryGroup(user.summary.likes, features, gains / ideal(wanted)))
    return groups


def fit_weights(groups: list[QueryGroup], defaults: np.ndarray) -> np.ndarray:
    """A softmax regression of what was chosen, held near the defaults and smooth over the knots."""
    if not groups:
        return defaults
    features = np.zeros((len(groups), CONFIG.candidates, defaults.shape[1]), np.float32)
    gains, absent = np.zeros(features.shape[:2]), np.full(features.shape[:2], -np.inf)
    shares = np.zeros((len(groups), len(KNOTS)))
    for at, group in enumerate(groups):
        size, (knot, share) = len(group.gains), between_knots(group.likes)
        features[at, :size], gains[at, :size] = group.features, group.gains
        absent[at, :size], shares[at, knot : knot + 2] = 0, (1 - share, share)
    totals = gains.sum(axis=1, keepdims=True)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        table = flat.reshape(defaults.shape)
        scores = (features @ (shares @ table).astype("f4")[:, :, None])[:, :, 0]
        chances = np.exp(scores + absent - scores.max(axis=1, keepdims=True))
        sums = chances.sum(axis=1, keepdims=True)
        log_sums = np.log(sums) + scores.max(axis=1, keepdims=True)
        value = totals.T @ log_sums - np.sum(gains * scores)
        errors = (totals / sums * chances - gains).astype(np.float32)
        slope = shares.T @ (errors[:, None, :] @ features)[:, 0]
        moves = table - LOG_ODDS * defaults
        bends = np.diff(moves, axis=0)
        value += CONFIG.trust_in_defaults * np.sum(moves**2) / 2
        value += CONFIG.trust_in_neighbours * np.sum(bends**2) / 2
        slope += CONFIG.trust_in_defaults * moves
        slope -= CONFIG.trust_in_neighbours * np.diff(bends, axis=0, prepend=0, append=0)
        return value.item(), slope.ravel()

    bounds = [(LOG_ODDS * least, None) for least in CONFIG.least] * len(KNOTS)
    options = {"maxiter": 60, "ftol": 1e-6}
    found = minimize(loss, LOG_ODDS * defaults.ravel(), jac=True, bounds=bounds, options=options)
    return found.x.reshape(defaults.shape) / LOG_ODDS
