"""Which of a person's items moved a pick's score."""

import math

import numpy as np

from nearwise.core.vectors import highest
from nearwise.models.edges import weights_towards
from nearwise.ranking.query import linear_weights
from nearwise.ranking.user_state import UserState


def strongest_effects(user: UserState, item: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the user's totals, and how far each moved the item's score. The largest is first."""
    effects = _linear_effects(user, item)
    rows = highest(np.abs(effects), count)
    rows = rows[effects[rows] != 0]
    return rows, effects[rows]


def _linear_effects(user: UserState, item: int) -> np.ndarray:
    """Each total's part in the linear score, beyond its part in the average item's."""
    model, summary, weights = user.model, user.summary, linear_weights(user)
    seen, direction = summary.totals["item"], model.prior.factors[item] - model.index.centre
    effects = weights.reward * user.posterior.effects(direction, summary.totals)
    if weights.affinity and summary.embedding_length:
        alike = model.implicit.embeddings[seen] @ model.implicit.embeddings[item]
        effects += weights.affinity / summary.embedding_length * summary.totals["liking"] * alike
    if weights.ease:
        parts = summary.history_weights * weights_towards(item, seen, tuple(model.implicit.edges))
        total = float(parts.sum())
        effects += weights.ease * (math.asinh(total) / total if total else 1) * parts
    return effects
