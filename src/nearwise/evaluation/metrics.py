"""How good a list of picks is."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

TOP = 20
DISCOUNTS = 1 / np.log2(2 + np.arange(TOP))


def ndcg(picks: Iterable[Any], wanted: Mapping[Any, float]) -> float:
    """Of the first `TOP` picks, given each wanted item's gain. NaN if nothing is wanted."""
    return discounted([wanted.get(item, 0.0) for item in picks]) / (ideal(wanted) or np.nan)


def ideal(wanted: Mapping[Any, float]) -> float:
    return discounted(sorted(wanted.values(), reverse=True))


def discounted(gains: list[float]) -> float:
    return float(DISCOUNTS[: len(gains)] @ gains[:TOP])


def sure_gain(gains: np.ndarray, errors: float = 1.0) -> float:
    """The mean of paired differences, less so many of its standard errors."""
    return float(gains.mean() - errors * gains.std(ddof=1) / np.sqrt(len(gains)))
