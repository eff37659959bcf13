"""What a page model reports."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from nearwise.core.ids import Id


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Estimates(NamedTuple):
    """Only products are identifiable, so the best slot is taken to be always examined."""

    items: dict[Id, Interval]  # the chance of a click in the best slot
    slots: dict[Id, Interval]  # the chance of being examined, relative to the best slot
    unlinked: list[Id]  # slots that the counts cannot tell from their items


def intervals(keys: list[Id], rows: np.ndarray) -> dict[Id, Interval]:
    return dict(zip(keys, map(Interval._make, rows.tolist()), strict=True))


def slot_intervals(chances: np.ndarray, log_variances: np.ndarray, level: float) -> np.ndarray:
    reach = np.exp(ndtri((1 + level) / 2) * np.sqrt(log_variances))
    return np.c_[chances, chances / reach, chances * reach]


def unlinked_slots(impressions: np.ndarray) -> list[int]:
    """Slots outside the largest set that moving items link; all of them if no item ever moved."""
    shown = sp.csr_array(impressions > 0, dtype=np.float32)
    sets, member_of = connected_components(shown.T @ shown, directed=False)
    largest = -1 if sets == len(member_of) > 1 else np.bincount(member_of).argmax()
    return np.flatnonzero(member_of != largest).tolist()
