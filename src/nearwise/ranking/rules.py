"""The last stage: which items a call admits, and what may stand together in one list."""

from collections.abc import Callable

import numpy as np

from nearwise.ranking import diversity
from nearwise.ranking.caps import Tally
from nearwise.ranking.linear import LOG_ODDS
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import Filter, Query
from nearwise.ranking.search.quantised import BLOCK, Layer
from nearwise.ranking.search.scan import LinearQuery
from nearwise.ranking.user_state import UserState

SPARE = 2  # times as many items as are missing are searched for, and more if searches pile up
Search = Callable[[int, Filter], tuple[np.ndarray, np.ndarray]]  # the best items, and their scores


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


def boosted(filter: Filter, items: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Every ranker's score is in one unit, so a multiple of the odds adds the same to each."""
    return scores if filter.boosts is None else scores + filter.boosts[items] / LOG_ODDS


def boosted_scan(
    layers: tuple[Layer, Layer], query: LinearQuery, filter: Filter
) -> tuple[tuple[Layer, Layer], LinearQuery]:
    """With the boosts as part of the items' biases, the scan stays exact."""
    if filter.boosts is None:
        return layers, query
    biases = layers[0].biases * np.float32(query.level * LOG_ODDS)
    biases += filter.boosts
    tops = np.maximum.reduceat(biases, np.arange(0, len(biases), BLOCK))
    biases.flags.writeable = tops.flags.writeable = False  # the type that the scan is compiled for
    rewards = layers[0]._replace(biases=biases, top_biases=tops)
    return (rewards, layers[1]), query._replace(level=1 / LOG_ODDS)


def capped(search: Search, count: int, filter: Filter) -> tuple[np.ndarray, np.ndarray]:
    """The best items that the caps have room for. It searches on past the values that are full."""
    if not filter.caps:
        return search(count, filter)
    tally, allowed = Tally(filter.caps), filter.allowed
    picks: dict[int, float] = {}
    for searches in range(count):  # each adds a pick at least
        size = SPARE * max(searches, 1) * (count - len(picks))
        items, scores = search(size, filter)
        for item, score in zip(items.tolist(), scores.tolist(), strict=True):
            if len(picks) < count and tally.admits(item):
                picks[item] = score
        if len(items) < size or len(picks) == count:
            break
        room = tally.room()
        room[[*picks]] = False
        filter = filter._replace(allowed=room if allowed is None else room & allowed)
    return np.array([*picks], np.int64), np.array([*picks.values()], np.float32)


def surplus_last(filter: Filter, items: np.ndarray, count: int) -> np.ndarray:
    """The rows of a ranked list, with the first `count` that the caps have room for in front."""
    return np.argsort(Tally(filter.caps).refused(items, count), kind="stable")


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
