"""The items that are most like one item, whatever their popularity."""

import numpy as np

from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import Filter

EDGE_WEIGHT = 0.3  # of asinh(an edge's weight), beside a cosine
SHORTEST_DIRECTION = 0.25  # one like gives 0.7; less than this is the noise of a guess


def most_similar(
    model: ModelParameters, item: int, count: int, offer: Filter, has_features: bool
) -> list[int]:
    """Without features, an item that shares no user with another is like nothing."""
    scores = _cosines(model, item)
    if model.implicit is not None:
        starts, targets, weights = model.implicit.edges
        own = slice(starts[item], starts[item + 1])
        scores[targets[own].clip(0, len(scores) - 1)] += EDGE_WEIGHT * np.arcsinh(weights[own])
    allowed = np.ones(len(scores), bool) if offer.allowed is None else offer.allowed.copy()
    allowed[offer.excluded] = allowed[item] = False
    if model.implicit is not None and model.has_history and not has_features:
        is_placed = model.index.embedding_index.variances > 0  # type: ignore[union-attr]
        allowed &= is_placed & is_placed[item]
    if len(model.index.allowed):
        allowed &= model.index.allowed
    items = np.flatnonzero(allowed) if offer.among is None else offer.among[allowed[offer.among]]
    if 0 < count < len(items):
        items = items[scores[items] >= np.partition(scores[items], -count)[-count]]
    return items[np.argsort(-scores[items], kind="stable")[:count]].tolist()


def _cosines(model: ModelParameters, item: int) -> np.ndarray:
    """Of the directions of choice or, if the item has none, of factors taken from their centre."""
    if model.implicit is not None and model.has_history:
        embeddings = model.implicit.embeddings
        if (length := np.linalg.norm(embeddings[item])) > SHORTEST_DIRECTION:
            return embeddings @ embeddings[item] / length
    factors, centre = model.prior.factors, model.index.centre
    own = factors[item] - centre
    towards, along = (factors @ np.c_[own, centre]).T
    lengths = np.sqrt(
        (model.index.factor_index.variances - 2 * along + centre @ centre).clip(1e-12)
    )
    return ((towards - centre @ own) / (lengths * lengths[item])).clip(-1, 1)
