"""The items that are most like one item, whatever their popularity."""

import numpy as np

from nearwise.ranking.parameters import Knowledge
from nearwise.ranking.query import Offer

EDGE_WEIGHT = 0.3  # of asinh(an edge's weight), beside a cosine
SHORTEST_DIRECTION = 0.25  # one like gives 0.7; less than this is the noise of a guess


def most_similar(
    known: Knowledge, item: int, count: int, offer: Offer, has_features: bool
) -> list[int]:
    """Without features, an item that shares no user with another is like nothing."""
    scores = _cosines(known, item)
    if known.choice is not None:
        starts, targets, weights = known.choice.edges
        own = slice(starts[item], starts[item + 1])
        scores[targets[own].clip(0, len(scores) - 1)] += EDGE_WEIGHT * np.arcsinh(weights[own])
    allowed = np.ones(len(scores), bool) if offer.allowed is None else offer.allowed.copy()
    allowed[offer.excluded] = allowed[item] = False
    if known.choice is not None and known.has_history and not has_features:
        is_placed = known.index.choice_screen.variances > 0  # type: ignore[union-attr]
        allowed &= is_placed & is_placed[item]
    if len(known.index.allowed):
        allowed &= known.index.allowed
    items = np.flatnonzero(allowed) if offer.among is None else offer.among[allowed[offer.among]]
    if 0 < count < len(items):
        items = items[scores[items] >= np.partition(scores[items], -count)[-count]]
    return items[np.argsort(-scores[items], kind="stable")[:count]].tolist()


def _cosines(known: Knowledge, item: int) -> np.ndarray:
    """Of the directions of choice or, if the item has none, of factors taken from their centre."""
    if known.choice is not None and known.has_history:
        directions = known.choice.directions
        if (length := np.linalg.norm(directions[item])) > SHORTEST_DIRECTION:
            return directions @ directions[item] / length
    factors, centre = known.prior.factors, known.index.centre
    own = factors[item] - centre
    towards, along = (factors @ np.c_[own, centre]).T
    lengths = np.sqrt((known.index.screen.variances - 2 * along + centre @ centre).clip(1e-12))
    return ((towards - centre @ own) / (lengths * lengths[item])).clip(-1, 1)
