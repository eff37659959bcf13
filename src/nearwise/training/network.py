"""Fit the ranker's network by AdamW, on a softmax over each query group."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.lanes import LANES, load, multiply_add, splat, store
from nearwise.ranking.network import HIDDEN, Network, forward


class NetworkConfig(NamedTuple):
    groups_per_step: int = 64
    epochs: float = 8
    fewest_steps: int = 200
    most_steps: int = 2_500
    rate: float = 0.007  # falls to 0
    decay: float = 0.5
    # These pull each group's total odds towards 1, so that scores compare between histories. Where
    # there is order, a strong pull costs accuracy, and the latest events stand out without it.
    ordered_anchor: float = 0.03
    unordered_anchor: float = 0.15


CONFIG = NetworkConfig()
FEATURE_UNIT = 1 / 1_024
NEGLIGIBLE = 3e-4  # a candidate with less chance than this is left out of the gradient


class Groups(NamedTuple):
    """Candidates in rows, one group after another."""

    features: np.ndarray  # int16, in multiples of FEATURE_UNIT, which halves their memory
    gains: np.ndarray  # float32: what each would add to its group's NDCG in first place
    is_had: np.ndarray
    starts: np.ndarray


def fit_network(groups: Groups, chosen: np.ndarray, anchor: float, seed: int) -> Network:
    """On the `chosen` groups, each of which has a gain.

    The first weights follow the seed alone, so that a refit on a few more rows ends near the last.
    """
    features, size, rng = groups.features, groups.features.shape[1], np.random.default_rng(seed)
    sample = features[:: len(features) // 200_000 + 1]
    mean, deviation = sample.mean(axis=0, dtype="f8"), sample.std(axis=0, dtype="f8")
    scale = np.where(deviation > 1e-6, 1 / deviation.clip(0.05 / FEATURE_UNIT), 0)
    scaling = np.array([features.min(axis=0), features.max(axis=0), mean, scale], np.float32)
    values = np.zeros((size + 2) * HIDDEN + size, np.float32)
    values[: size * HIDDEN] = rng.normal(0, size**-0.5, size * HIDDEN)
    steps = CONFIG.epochs * len(chosen) / CONFIG.groups_per_step
    steps = int(np.clip(steps, CONFIG.fewest_steps, CONFIG.most_steps))
    order = np.concatenate(
        [rng.permutation(chosen) for _ in range(steps * CONFIG.groups_per_step // len(chosen) + 1)]
    )
    first, second, slope = np.zeros((3, len(values)), np.float32)
    for step, batch in enumerate(order[: steps * CONFIG.groups_per_step].reshape(steps, -1), 1):
        slope[:] = 0
        add_slopes(tuple(groups), batch, scaling, layers_of(values), layers_of(slope), anchor)
        first += 0.1 * (slope - first)
        second += 0.01 * (slope * slope - second)
        move = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.99**step)) + 1e-5)
        values -= CONFIG.rate * (1 - step / (steps + 1)) * (move + CONFIG.decay * values)
    units = np.array([FEATURE_UNIT] * 3 + [1 / FEATURE_UNIT], np.float32)[:, None]
    return Network(scaling * units, *layers_of(values))


def layers_of(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Views of one flat array as the weights, biases, output and skip of a `Network`."""
    end = (len(values) - 2 * HIDDEN) // (HIDDEN + 1) * HIDDEN
    rest = values[end : end + HIDDEN], values[end + HIDDEN : end + 2 * HIDDEN]
    return values[:end].reshape(-1, HIDDEN), *rest, values[end + 2 * HIDDEN :]


@kernel
def add_slopes(
    groups: Any, batch: np.ndarray, scaling: np.ndarray, layers: Any, slopes: Any, anchor: float
) -> None:
    """Of the loss of some groups: a softmax over all candidates, and one over the new ones alone.

    So one network serves calls with and without repeats.
    """
    (features, gains, is_had, starts), longest = groups, 0
    for group in batch:
        longest = max(longest, starts[group + 1] - starts[group])
    scaled, hidden = np.empty((longest, features.shape[1]), "f4"), np.empty((longest, HIDDEN), "f4")
    odds = np.empty(longest, np.float32)
    for group in batch:
        first, size = starts[group], starts[group + 1] - starts[group]
        every, new, gain, new_gain = 1e-30, 1e-30, 0.0, 0.0
        for at in range(size):
            for j, value in enumerate(features[first + at]):
                scaled[at, j] = (np.float32(value) - scaling[2, j]) * scaling[3, j]
            odds[at] = np.exp(min(forward(scaled[at], layers, hidden[at]), 40.0))
            every, gain = every + odds[at], gain + gains[first + at]
            if not is_had[first + at]:
                new, new_gain = new + odds[at], new_gain + gains[first + at]
        weight, new_weight = np.sqrt(gain), np.sqrt(new_gain)
        pull = 2 * anchor * np.log(every)
        for at in range(size):
            error = (weight + pull) * odds[at] / every - gains[first + at] / weight
            if new_gain and not is_had[first + at]:
                error += new_weight * odds[at] / new - gains[first + at] / new_weight
            if abs(error) > NEGLIGIBLE:
                _backward(np.float32(error), scaled[at], hidden[at], layers[2], slopes)


@part_of_kernel
def _backward(error: Any, scaled: Any, hidden: Any, output: Any, slopes: Any) -> None:
    """It uses up `hidden`."""
    weight_slopes, bias_slopes, output_slopes, skip_slopes = slopes
    for unit in range(HIDDEN):
        output_slopes[unit] += error * hidden[unit]
        hidden[unit] = error * output[unit] if hidden[unit] > 0 else np.float32(0)
        bias_slopes[unit] += hidden[unit]
    low, high = load(hidden, 0), load(hidden, LANES)
    for j in range(len(scaled)):
        value, at = splat(scaled[j]), j * HIDDEN
        store(weight_slopes, at, multiply_add(value, low, load(weight_slopes, at)))
        store(weight_slopes, at + LANES, multiply_add(value, high, load(weight_slopes, at + LANES)))
    for j in range(len(scaled)):
        skip_slopes[j] += error * scaled[j]
