"""The items that are most like one item, or are chosen with it, whatever their popularity."""

import numpy as np

from nearwise.core.vectors import highest
from nearwise.models.transitions import AFTER, BEFORE, TOGETHER, TransitionModel
from nearwise.ranking import rules
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import Filter

EDGE_WEIGHT = 0.3  # of asinh(an edge's weight), beside a cosine
SHORTEST_EMBEDDING = 0.25  # one like gives 0.7; less than this is the noise of a guess
NEARBY_WEIGHT = 0.1  # of being chosen soon before or after, beside being in one basket
POPULAR_POWER = -0.35  # with the edges' own scaling, this makes their weights cosines


def most_together(
    model: ModelParameters, transitions: TransitionModel, item: int, count: int, filter: Filter
) -> np.ndarray:
    targets, weights = transitions.edges_from(item)
    scores = weights[:, TOGETHER] + NEARBY_WEIGHT * (weights[:, AFTER] + weights[:, BEFORE])
    scores *= np.exp(POPULAR_POWER * transitions.statistics[targets, 0])
    if filter.boosts is not None:
        scores *= np.exp(filter.boosts[targets])
    ranked = targets[np.lexsort((targets, -scores))]

    def best(size: int, remaining: Filter) -> tuple[np.ndarray, np.ndarray]:
        items = rules.admitted(model, remaining, ranked)[:size]
        return items, np.zeros(len(items))

    return rules.capped(best, count, filter)[0]


def most_similar(
    model: ModelParameters, item: int, count: int, filter: Filter, has_features: bool
) -> np.ndarray:
    """Without features, an item that shares no user with another is like nothing."""
    scores, (starts, targets, weights) = _cosines(model, item), model.implicit.edges
    own = slice(starts[item], starts[item + 1])
    scores[targets[own].clip(0, len(scores) - 1)] += EDGE_WEIGHT * np.arcsinh(weights[own])
    is_known = np.ones(len(model), bool)
    if model.index.embedding_index is not None and not has_features:
        is_known = model.index.embedding_index.squared_lengths > 0
        is_known &= is_known[item]
    is_known[item] = False

    def best(size: int, remaining: Filter) -> tuple[np.ndarray, np.ndarray]:
        items = rules.admitted(model, remaining, np.flatnonzero(is_known))
        own = rules.boosted(filter, items, scores[items])
        rows = highest(own, size)
        return items[rows], own[rows]

    return rules.capped(best, count, filter)[0]


def _cosines(model: ModelParameters, item: int) -> np.ndarray:
    """Of the embeddings or, if the item has none, of factors taken from their centre."""
    embeddings = model.implicit.embeddings
    if (length := np.linalg.norm(embeddings[item])) > SHORTEST_EMBEDDING:
        return embeddings @ embeddings[item] / length
    factors, centre = model.prior.factors, model.index.centre
    own = factors[item] - centre
    towards, along = (factors @ np.c_[own, centre]).T
    squares = model.index.factor_index.squared_lengths - 2 * along + centre @ centre
    lengths = np.sqrt(squares.clip(1e-12))
    return ((towards - centre @ own) / (lengths * lengths[item])).clip(-1, 1)
