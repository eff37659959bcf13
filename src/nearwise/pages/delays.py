"""How late successes come, and so how much is known of a young impression (Chapelle 2014).

An impression of age t counts as F(t) of one, where F is the share of successes that come within t.
F is a mixture of exponentials on fixed SCALES. So a set of impressions needs only one decaying sum
for each scale, its *recency*, and an F that is learned later applies to all of them exactly.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

SCALES = 2.0 ** np.arange(-2, 22)  # seconds, up to 24 days
EDGES = np.r_[0, 2.0 ** np.arange(-2, 24, 0.25), np.inf]  # of the histogram of delays


class DelayConfig(NamedTuple):
    guess_weight: float = 3.0  # how many successes the first guess counts for
    most_unseen: float = 5.0  # successes that may be inferred from each that has come
    settled: float = 0.9  # the share of successes after which a visit counts as over
    steps: int = 100


CONFIG = DelayConfig()
_IN_BIN = -np.diff(np.exp(-EDGES[:, None] / SCALES), axis=0) + 1e-300


def recency(ages: Any) -> np.ndarray:
    """For each age, the share of each scale's successes that has yet to come."""
    return np.exp(-np.maximum(ages, 0)[..., None] / SCALES)


def with_delays(histogram: Sequence[int] | None, delays: Iterable[float]) -> list[int]:
    bins = np.searchsorted(EDGES, np.maximum([*delays], 0), side="right") - 1
    return (np.bincount(bins, minlength=len(EDGES) - 1) + np.array(histogram or 0)).tolist()


class Delays(NamedTuple):
    weights: np.ndarray  # of the scales

    @classmethod
    def fit(cls, histogram: Sequence[int] | None, pending: np.ndarray, wait: float) -> "Delays":
        """By EM. `pending` is the mean recency of all impressions, which have shown only their
        quicker successes. The first guess is that nearly all come within `wait`.
        """
        guess = np.exp(-2 * np.log(SCALES / max(wait / 3, SCALES[0])) ** 2)
        guess, weights = guess / guess.sum(), np.full(len(SCALES), 1 / len(SCALES))
        if histogram is None:
            return cls(guess)
        seen, counts = np.maximum(1 - pending, 1 / CONFIG.most_unseen), np.array(histogram)
        for _ in range(CONFIG.steps):
            successes = weights * ((counts / (_IN_BIN @ weights)) @ _IN_BIN)
            weights = successes / seen + CONFIG.guess_weight * guess + 1e-12
            weights /= weights.sum()
        return cls(weights)

    def known(self, recencies: np.ndarray) -> np.ndarray:
        """The share of an impression that each counts for."""
        return (1 - recencies @ self.weights).clip(0, 1)

    def horizon(self) -> float:
        """The seconds within which most successes come."""
        ages = np.geomspace(0.1, 10 * SCALES[-1], 200)
        return float(ages[np.searchsorted(self.known(recency(ages)), CONFIG.settled)])
