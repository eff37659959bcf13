"""The third stage: what the ranker knows of each candidate, as one row of numbers."""

from typing import Any

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.prefetch import prefetch
from nearwise.core.slots import new_slots, slot_of
from nearwise.core.vectors import dot
from nearwise.models.feedback import row_of
from nearwise.models.sequence import LAST, RECENT, VIEWS
from nearwise.models.transitions import (
    CHANNELS,
    EMBEDDING_UNIT,
    NEAR,
    SOURCE,
    STAGE,
    STATISTICS,
    TARGET,
    add_edge_weights,
    weight_of,
)
from nearwise.ranking.user_state import UserState

# The `LinearWeights` multiply the first six. Then come the share of the reward that θ decides,
# and the log-odds that dislikes and unclicked impressions of the item itself cost it.
REWARD, POPULARITY, AFFINITY, EASE, HAD, STRENGTH, PRIOR_MEAN, SHARED, PENALTY = range(9)
LEAST_OVERLOOKED = 1e-3

# Where each group of the network's features starts. A new signal is one more column here.
EDGE_COUNT = CHANNELS * VIEWS  # before it, each channel's weight under each view
WALKS = EDGE_COUNT + 1  # of one step and of two
SPECTRA = WALKS + 2  # two of them, under each view
ITEM = SPECTRA + 2 * VIEWS  # its statistics
ADVANCE = ITEM + STATISTICS  # its stage beyond that of the last moment, and of the recent ones
LINEAR = ADVANCE + 2  # EASE, reward, popularity, affinity and prior mean
IS_NEW = LINEAR + 5  # an item without history, for which all up to its EASE score are 0
OWN = IS_NEW + 1  # whether, how strongly, how often, and how many steps and seconds ago
USER = OWN + 5  # events, likes, repeats, the pause, and the last moment's size and popularity
PAUSE, FEATURES = USER + 3, USER + 7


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
    features = np.zeros((len(items), PENALTY + 1))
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
            own[PENALTY] = total.disliking * np.log(LEAST_OVERLOOKED)
        elif row >= 0:
            overlooked = totals[row].overlooked
            own[REWARD] = min(shared, shared * overlooked)
            own[PENALTY] = np.log(max(overlooked, LEAST_OVERLOOKED))
            own[POPULARITY] += own[PENALTY]
            own[EASE] = min(own[EASE], own[EASE] * overlooked)
    return features


def network_features(user: UserState, items: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """`linear` is their `linear_features`. The items must be distinct."""
    summary, transitions = user.summary, user.model.transitions
    assert transitions is not None
    return _network_features(
        items,
        linear,
        user.sequence,
        (summary.totals, summary.lookup, user.present),
        user.reached,
        (transitions.edges, transitions.embeddings, transitions.statistics),
    )


@kernel
def _network_features(
    items: np.ndarray, linear: np.ndarray, sequence: Any, history: Any, reached: Any, model: Any
) -> np.ndarray:
    (recent, views, _), (edges, embeddings, statistics) = sequence, model
    out, rank = np.zeros((len(items), FEATURES), np.float32), embeddings.shape[2]
    slots = new_slots(8 * len(items), len(statistics))  # mostly empty, so a miss is known at once
    rows = np.empty(len(slots), np.int32)
    for at, item in enumerate(items):
        slot = slot_of(slots, item)
        slots[slot], rows[slot] = item, at
    add_edge_weights(recent, views, edges, (slots, rows), out)
    headings, context = np.zeros((2, VIEWS, rank), np.float32), np.zeros(FEATURES - USER, "f4")
    _sum_embeddings(recent, views, embeddings, NEAR, headings[0])
    _sum_embeddings(recent, views, embeddings, SOURCE, headings[1])
    _describe_user(sequence, history[0], statistics, context)
    stages = np.zeros(VIEWS, np.float32)
    for at, item in enumerate(recent):
        for view in range(VIEWS):
            stages[view] += views[at, view] * statistics[item, STAGE]
    for at, item in enumerate(items):
        own, coming = out[at], items[min(at + 2, len(items) - 1)]
        prefetch(embeddings, 3 * rank * coming, 3 * rank * (coming + 1))
        own[WALKS], own[WALKS + 1] = weight_of(reached[0], item), weight_of(reached[1], item)
        count = own[EDGE_COUNT]
        for j in range(SPECTRA):
            own[j] = _compressed(own[j])
        own[EDGE_COUNT] = count
        for view in range(VIEWS):
            own[SPECTRA + view] = dot(embeddings[item, NEAR], headings[0, view])
            own[SPECTRA + VIEWS + view] = dot(embeddings[item, TARGET], headings[1, view])
        for j in range(STATISTICS):
            own[ITEM + j] = statistics[item, j]
        for view in LAST, RECENT:
            own[ADVANCE + view] = np.arcsinh(5 * (statistics[item, STAGE] - stages[view]))
        own[LINEAR], own[LINEAR + 1] = linear[at, EASE], np.arcsinh(20 * linear[at, REWARD])
        own[LINEAR + 2], own[LINEAR + 3] = linear[at, POPULARITY], linear[at, AFFINITY]
        own[LINEAR + 4] = np.log(max(linear[at, PRIOR_MEAN], 0.0) + 1e-6)
        own[IS_NEW] = statistics[item, 0] == 0
        if linear[at, HAD] > 0:
            own[OWN], own[OWN + 1] = 1, linear[at, STRENGTH]
            _describe_repeat(item, recent, history, own[OWN + 2 : USER])
        for j, value in enumerate(context):
            own[USER + j] = value
    return out


@part_of_kernel
def _sum_embeddings(recent: Any, views: Any, embeddings: Any, which: int, sums: Any) -> None:
    """Under each view, scaled so that a product with a stored embedding is a cosine."""
    for view in range(VIEWS):
        total = sums[view]
        for at, item in enumerate(recent):
            weight, own = views[at, view], embeddings[item, which]
            for j in range(len(total) if weight > 1e-4 else 0):
                total[j] += weight * np.float32(own[j])
        scale = np.float32(1 / EMBEDDING_UNIT / (np.sqrt(dot(total, total)) + 1e-9))
        for j in range(len(total)):
            total[j] *= scale


@part_of_kernel
def _compressed(weight: Any) -> Any:
    """About log(1 + 100 × weight), from roots, which vectorise as logs do not."""
    one = np.float32(1)
    return np.float32(8) * (np.sqrt(np.sqrt(np.sqrt(one + np.float32(100) * weight))) - one)


@part_of_kernel
def _describe_repeat(item: int, recent: np.ndarray, history: Any, out: np.ndarray) -> None:
    totals, lookup, present = history
    total = totals[row_of(lookup, item)]
    out[0] = np.log(max(total.count, 1.0))
    for place in range(len(recent) - 1, -1, -1):
        out[1] = 1 / (1 + place) if recent[place] == item else out[1]
    age = present - total.latest if total.latest > -np.inf else 0.0
    out[2] = 1 / (1 + np.log1p(max(age, 0.0) / 60))


@part_of_kernel
def _describe_user(sequence: Any, totals: Any, statistics: Any, out: np.ndarray) -> None:
    recent, views, ages = sequence
    if not len(recent):
        return
    count, likes, items, last = 0.0, 0.0, 0, 0
    for total in totals:
        count, likes, items = count + total.count, likes + total.liking, items + (total.count > 0)
    for at, item in enumerate(recent):
        last += views[at, LAST] > 0
        out[6] += views[at, LAST] * statistics[item, 0]
    out[0], out[1], out[2] = np.log1p(count), np.log1p(likes), 1 - items / count
    out[3], out[4], out[5] = np.log1p(ages[0]), ages[0] == 0, np.log(last)
