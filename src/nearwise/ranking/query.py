"""What one call asks of the pipeline. Items are positions."""

from typing import NamedTuple

import numpy as np

from nearwise.inference.gaussian import cholesky
from nearwise.ranking.caps import Cap
from nearwise.ranking.linear import LinearWeights, answering_share
from nearwise.ranking.network import Network
from nearwise.ranking.user_state import UserState

NOTHING = np.empty(0, np.int64)
# Without order, the linear score is nearly as good as the network's, and rises with every like that
# speaks for an item. Keeping a part of it steadies the picks, and their reasons.
UNORDERED_TRUST = 0.8


class Filter(NamedTuple):
    """The items that one call may pick, and the rules that it follows."""

    among: np.ndarray | None = None  # ascending
    excluded: np.ndarray = NOTHING
    repeat: bool = False  # whether items with events are allowed
    allowed: np.ndarray | None = None  # a flag for every item
    boosts: np.ndarray | None = None  # for every item, the log of a multiple of its odds
    caps: tuple[Cap, ...] = ()


class Exploration(NamedTuple):
    """Upper confidence bounds of this many deviations or, with a seed, a draw of that width."""

    width: float
    seed: tuple[int, ...] | None = None


GREEDY = Exploration(0.0)


class Query(NamedTuple):
    """A call for one user, with what every stage needs of it worked out once."""

    count: int  # type: ignore[assignment]
    filter: Filter
    barred: np.ndarray  # what a search must pass over, ascending
    weights: LinearWeights
    prior_weight: float  # of the prior mean, beyond its part in the reward
    width: float  # of the upper confidence bounds
    draw: np.ndarray | None  # Thompson sampling's step away from the posterior mean
    network: Network | None  # None if the linear weights alone decide
    is_wide: bool  # whether the sources propose as many candidates as a network needs
    trust: float  # how much of the network's correction to the linear score counts

    @classmethod
    def of(cls, user: UserState, count: int, filter: Filter, exploration: Exploration) -> "Query":
        weights, draw, width = linear_weights(user, filter.repeat), None, exploration.width
        if exploration.seed is not None:
            # Any other root depends on whether the events came together or one by one.
            root = user.posterior.root
            normal = np.random.default_rng(exploration.seed).standard_normal(len(root))
            draw, width = width * (cholesky(root @ root.T) @ normal), 0.0
        # For likes, the prior mean is the like rate, and so popularity by another name.
        prior_weight = 0.0 if user.model.is_rated else weights.reward * (user.popularity - 1)
        ranker, trust = user.learned_ranker, 1 - answering_share(*user.summary[2:4])
        trust *= user.popularity if user.model.is_rated else 1
        trust *= UNORDERED_TRUST if ranker is user.model.unordered else 1
        network = ranker.network if ranker and trust else None
        return cls(
            min(count, len(user.model)),
            filter,
            np.sort(np.concatenate([user.summary.totals["item"], filter.excluded])),
            weights,
            prior_weight,
            width,
            draw,
            network,
            bool(network),
            trust,
        )


def linear_weights(user: UserState, repeat: bool = False) -> LinearWeights:
    model, summary, popularity = user.model, user.summary, user.popularity
    if model.is_rated and not popularity:
        return LinearWeights()
    weights = model.linear.weights(summary.likes, summary.dislikes, repeat)
    if popularity == 1:
        return weights
    if model.is_rated:
        return LinearWeights(weights.reward, *(popularity * each for each in weights[1:]))
    return weights._replace(popularity=popularity * weights.popularity)
