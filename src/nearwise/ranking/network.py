"""The learned ranker: a linear term beside one hidden layer, on standardised features."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.lanes import LANES, load, multiply_add, splat, store
from nearwise.core.vectors import dot

HIDDEN = 2 * LANES


class Network(NamedTuple):
    """log-odds = skip · z + output · max(weights' z + biases, 0), where z is the scaled features.

    Features are first held to the range that training met, outside which it knows nothing.
    """

    scaling: np.ndarray  # (4, features): lowest, highest, mean and 1 / deviation
    weights: np.ndarray  # (features, HIDDEN)
    biases: np.ndarray  # (HIDDEN,)
    output: np.ndarray  # (HIDDEN,)
    skip: np.ndarray  # (features,)

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        return _log_odds(features, self.scaling, tuple(self[1:]))


class LearnedRanker(NamedTuple):
    """Without a network, the linear weights did better on held-out groups."""

    network: Network | None
    calibration: np.ndarray  # a logistic regression from the score to the chance


@kernel
def _log_odds(features: np.ndarray, scaling: np.ndarray, layers: Any) -> np.ndarray:
    scores, hidden = np.empty(len(features), np.float32), np.empty(HIDDEN, np.float32)
    scaled = np.empty(features.shape[1], np.float32)
    for at, row in enumerate(features):
        for j, value in enumerate(row):
            scaled[j] = (min(max(value, scaling[0, j]), scaling[1, j]) - scaling[2, j]) * scaling[
                3, j
            ]
        scores[at] = forward(scaled, layers, hidden)
    return scores


@part_of_kernel
def forward(scaled: np.ndarray, layers: Any, hidden: np.ndarray) -> float:
    """One row's log-odds. It leaves the hidden layer's values in `hidden`."""
    weights, biases, output, skip = layers
    low, high = load(biases, 0), load(biases, LANES)
    for j in range(len(scaled)):
        value = splat(scaled[j])
        low = multiply_add(value, load(weights, j * HIDDEN), low)
        high = multiply_add(value, load(weights, j * HIDDEN + LANES), high)
    store(hidden, 0, low)
    store(hidden, LANES, high)
    for unit in range(HIDDEN):
        hidden[unit] = max(hidden[unit], np.float32(0))
    return dot(hidden, output) + dot(scaled, skip)
