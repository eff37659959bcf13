"""Fit the weights of a person's signals, on users whose later choices are known."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from nearwise.ranking.linear import KNOTS, LinearRanker, LinearWeights, between_knots
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import Exploration, Filter
from nearwise.ranking.user_state import UserState

RIVALS, TOP = 60, 20
DISCOUNT = 1 / np.log2(np.arange(2, TOP + 2))
LOG_ODDS = 6.0  # what one unit of reward is worth in the softmax
TRUST_IN_DEFAULTS, TRUST_IN_NEIGHBOURS = 0.5, 2.0
LEAST = LinearWeights(reward=0.05, popularity=0.01, had=-np.inf)
_OWN = {"had": 0.1, "strength": 0.2}
_BY_LIKES = [  # popularity, direction and votes at each knot, as fitted on five public data sets
    (0.17, 0.0, 0.0),
    (0.13, 0.36, 0.22),
    (0.10, 0.40, 0.25),
    (0.08, 0.35, 0.29),
    (0.07, 0.24, 0.31),
    (0.06, 0.18, 0.38),
]
FOR_LIKES = LinearRanker.of(
    [LinearWeights(0.1, *row, **_OWN) for row in _BY_LIKES], LinearWeights(ease_scores=0.14, **_OWN)
)
FOR_RATINGS = LinearRanker.of([LinearWeights(0.5, *row, **_OWN) for row in _BY_LIKES])


class Case(NamedTuple):
    """What a user had done, and what they chose next."""

    events: np.ndarray
    wanted: np.ndarray
    kind_weights: np.ndarray  # of each wanted item, up to 1


class Contest(NamedTuple):
    """The best items for one case under the present weights, among which others could choose."""

    likes: float
    signals: np.ndarray  # (RIVALS, weights)
    gains: np.ndarray  # what each would add to the case's NDCG in first place


def contests(model: ModelParameters, cases: Iterable[Case], repeat: bool) -> list[Contest]:
    found = []
    for case in cases:
        taste = UserState(model)
        taste.observe(case.events)
        rivals, gains = _ranked(taste, case, RIVALS, repeat)
        if gains.any():
            found.append(Contest(taste.summary.likes, taste.signals(rivals), gains))
    return found


def accuracies(model: ModelParameters, cases: Iterable[Case]) -> np.ndarray:
    """Each case's NDCG among new items, plus that among all."""
    found = []
    for case in cases:
        taste = UserState(model)
        taste.observe(case.events)
        ranks = [_ranked(taste, case, TOP, repeat)[1] for repeat in (False, True)]
        found.append(sum(gains @ DISCOUNT[: len(gains)] for gains in ranks))
    return np.array(found)


def _ranked(
    taste: UserState, case: Case, count: int, repeat: bool
) -> tuple[np.ndarray, np.ndarray]:
    best = np.array(taste.best(count, Filter(repeat=repeat), Exploration(0), False), np.int64)
    kind_weights = dict(zip(case.wanted.tolist(), case.kind_weights.tolist(), strict=True))
    for item in () if repeat else case.events["item"].tolist():
        kind_weights.pop(item, None)
    ideal = sorted(kind_weights.values(), reverse=True)[:TOP]
    gains = np.array([kind_weights.get(item, 0.0) for item in best.tolist()])
    return best, gains / (ideal @ DISCOUNT[: len(ideal)] or 1)


def fit_weights(played: list[Contest], defaults: np.ndarray) -> np.ndarray:
    """A softmax regression of what was chosen, held near the defaults and smooth over the knots."""
    if not played:
        return defaults
    signals = np.zeros((len(played), RIVALS, defaults.shape[1]), np.float32)
    gains, absent = np.zeros(signals.shape[:2]), np.full(signals.shape[:2], -np.inf)
    shares = np.zeros((len(played), len(KNOTS)))
    for at, contest in enumerate(played):
        size, (knot, share) = len(contest.gains), between_knots(contest.likes)
        signals[at, :size], gains[at, :size] = contest.signals, contest.gains
        absent[at, :size], shares[at, knot : knot + 2] = 0, (1 - share, share)
    totals = gains.sum(axis=1, keepdims=True)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        table = flat.reshape(defaults.shape)
        scores = (signals @ (shares @ table).astype("f4")[:, :, None])[:, :, 0]
        chances = np.exp(scores + absent - scores.max(axis=1, keepdims=True))
        sums = chances.sum(axis=1, keepdims=True)
        value = totals.T @ (np.log(sums) + scores.max(axis=1, keepdims=True)) - np.sum(
            gains * scores
        )
        errors = (totals / sums * chances - gains).astype(np.float32)
        slope = shares.T @ (errors[:, None, :] @ signals)[:, 0]
        moves = table - LOG_ODDS * defaults
        bends = np.diff(moves, axis=0)
        value += (TRUST_IN_DEFAULTS * np.sum(moves**2) + TRUST_IN_NEIGHBOURS * np.sum(bends**2)) / 2
        slope += TRUST_IN_DEFAULTS * moves
        slope -= TRUST_IN_NEIGHBOURS * np.diff(bends, axis=0, prepend=0, append=0)
        return value.item(), slope.ravel()

    bounds = [(LOG_ODDS * least, None) for least in LEAST] * len(KNOTS)
    options = {"maxiter": 60, "ftol": 1e-6}
    found = minimize(loss, LOG_ODDS * defaults.ravel(), jac=True, bounds=bounds, options=options)
    return found.x.reshape(defaults.shape) / LOG_ODDS
