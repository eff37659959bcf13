"""How many wanted rows are still unread, and whether one may stop looking.

A row's chance of being wanted is a logistic curve of its score, above a floor for the wanted rows
that no score gives away. The read rows, each scored without its own label, give a posterior for
the curve. That holds in whatever order they were read, so long as only scores chose them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import poisson


class StoppingConfig(NamedTuple):
    recall: float = 0.95
    confidence: float = 0.95
    bins: int = 48  # of the scores
    slope: float = 1.5  # the prior's median, for scores of deviation 1
    log_slope_deviation: float = 0.7
    # Floors, in units of the share of wanted rows among all. The prior is even on them.
    floors: tuple[float, ...] = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


CONFIG = StoppingConfig()


def unread_wanted(
    read: np.ndarray, is_wanted: np.ndarray, weights: np.ndarray, unread: np.ndarray
) -> tuple[float, bool]:
    """The number expected, and whether `recall` is reached. A read row counts `weights` times."""
    if not len(unread):
        return 0.0, True
    found, size = weights @ is_wanted, weights.sum() + len(unread)
    both = np.r_[read, unread]
    edges = np.quantile(both, np.linspace(0, 1, CONFIG.bins + 1))
    middles = ((edges[1:] + edges[:-1]) / 2 - np.median(both)) / (both.std() or 1)
    of_read, of_unread = (np.searchsorted(edges[1:-1], one) for one in (read, unread))
    hits = np.bincount(of_read, weights * is_wanted, CONFIG.bins)
    misses = np.bincount(of_read, weights * ~is_wanted, CONFIG.bins)

    grid = np.linspace(-14, 4, 73), np.linspace(-3, 3, 19), np.multiply(CONFIG.floors, found / size)
    offsets, steps, floors = (axis.reshape(-1, 1) for axis in np.meshgrid(*grid))
    slopes = CONFIG.slope * np.exp(CONFIG.log_slope_deviation * steps)
    chances = (floors + (1 - floors) * expit(offsets + slopes * middles)).clip(1e-12, 1 - 1e-9)
    fits = np.log(chances) @ hits + np.log1p(-chances) @ misses
    posterior = softmax(fits - np.square(steps[:, 0]) / 2)
    expected = chances @ np.bincount(of_unread, minlength=CONFIG.bins)
    allowed = np.floor(found / CONFIG.recall - found + 1e-9)
    is_reached = (
        len(unread) <= allowed or posterior @ poisson.cdf(allowed, expected) >= CONFIG.confidence
    )
    return float(posterior @ expected), bool(is_reached)
