"""The third stage: what the ranker knows of each candidate, as one row of numbers."""

from typing import Any

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.core.slots import slot_of
from nearwise.core.vectors import dot
from nearwise.models.feedback import row_of
from nearwise.ranking.user_state import UserState

# The `LinearWeights` multiply the first six. The last is the share of the reward that θ decides.
REWARD, POPULARITY, AFFINITY, EASE, HAD, STRENGTH, PRIOR_MEAN, SHARED = range(8)
LEAST_OVERLOOKED = 1e-3


def linear_features(user: UserState, items: np.ndarray) -> np.ndarray:
    model, summary = user.model, user.summary
    return _linear_features(
        items,
        (summary.totals, summary.lookup, summary.ease_scores),
        (user.posterior.mean, summary.embedding),
        (*model.prior.arrays, model.implicit.popularity, model.implicit.embeddings),
    )


@kernel
def _linear_features(items: np.ndarray, history: Any, vectors: Any, model: Any) -> np.ndarray:
    """An unclicked item keeps only the chance that it was overlooked, of all that spoke for it."""
    (totals, index, (slots, ease_scores)), (theta, embedding) = history, vectors
    means, factors, own_variances, popularity, embeddings = model
    features = np.zeros((len(items), SHARED + 1))
    for at, item in enumerate(items):
        own, row = features[at], row_of(index, item)
        own[PRIOR_MEAN], own[POPULARITY], own[SHARED] = means[item], popularity[item], 1
        own[REWARD] = shared = means[item] + dot(factors[item], theta)
        own[AFFINITY] = dot(embeddings[item], embedding)
        own[EASE] = np.arcsinh(ease_scores[slot_of(slots, item)])
        if row >= 0 and totals[row].is_had:
            total = totals[row]
            own[SHARED] -= own_variances[item] * total.precision
            own[REWARD] += (1 - own[SHARED]) * (total.reward - shared)
            strength = total.liking if total.reactions else total.events
            own[HAD] = np.sign(strength - total.disliking)
            own[STRENGTH] = np.arcsinh(4 * max(strength, 0.0)) - 4 * total.disliking
        elif row >= 0:
            overlooked = totals[row].overlooked
            own[REWARD] = min(shared, shared * overlooked)
            own[POPULARITY] += np.log(max(overlooked, LEAST_OVERLOOKED))
            own[EASE] = min(own[EASE], own[EASE] * overlooked)
    return features
