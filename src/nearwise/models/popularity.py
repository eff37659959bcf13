"""How widely each item is chosen now, from likes that have faded."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp


class PopularityConfig(NamedTuple):
    """Recent likes are smoothed by lasting ones, which count for this many recent likes."""

    share_of_recent: float = 0.05
    per_item: float = 0.2


CONFIG = PopularityConfig()


def recent_popularity(likes: sp.csr_array, lasting: np.ndarray) -> np.ndarray:
    """The log of the rates in `likes`, on the scale of the `lasting` ones and smoothed by them."""
    recent = np.bincount(likes.indices, likes.data, len(lasting))
    lasting = np.exp(lasting, dtype=np.float64)
    smoothing = CONFIG.share_of_recent * recent.sum() + CONFIG.per_item * len(lasting)
    recent += lasting / lasting.sum() * smoothing
    return np.log(recent / recent.sum() * lasting.sum(), dtype=np.float32).clip(max=0)
