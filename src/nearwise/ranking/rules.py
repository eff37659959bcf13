"""The last stage: which items a call admits, and what may stand together in one list."""

import numpy as np

from nearwise.ranking import diversity
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import Filter, Query
from nearwise.ranking.user_state import UserState


def allowed_flags(model: ModelParameters, filter: Filter) -> np.ndarray:
    """Which items are neither retired nor filtered out. Empty if that is all of them."""
    if filter.allowed is None:
        return model.allowed
    return filter.allowed & model.allowed if len(model.allowed) else filter.allowed


def admitted(model: ModelParameters, filter: Filter, items: np.ndarray) -> np.ndarray:
    """Those of the items that the filter lets through, whatever the person has had."""
    for flags in model.allowed, filter.allowed:
        if flags is not None and len(flags):
            items = items[flags[items]]
    if len(filter.excluded):
        items = items[~np.isin(items, filter.excluded)]
    return items if filter.among is None else items[np.isin(items, filter.among)]


def diversified(
    user: UserState, query: Query, items: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The rows of a ranked pool to show, and whether it held enough distinct items."""
    model, centre = user.model, user.model.index.centre
    # With a history, scores differ so much that sharing the exploration bonus changes nothing.
    width = 0.0 if model.has_history else query.weights.reward * query.width
    if not width and not diversity.has_copies(items[: query.count], model.prior.factors, centre):
        return np.arange(min(query.count, len(items))), True
    factors = model.prior.factors[items]
    spread = user.posterior.spread(factors) if width else np.empty((len(items), 0))
    noises = model.prior.own_variance[items] + model.tuning.noise**2
    return diversity.varied(scores, factors - centre, spread, noises, width, query.count)
