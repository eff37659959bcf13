"""What a page model reports."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from nearwise.core.ids import Id

RIVAL_REACH = 3.0  # a slot within this many deviations of the best may be the best
WIDENING = 1.5  # by simulation, over several click rates and lengths of log


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Estimates(NamedTuple):
    """Only products are identifiable, so the best slot is taken to be always examined."""

    items: dict[Id, Interval]  # the chance of a click in the best slot
    slots: dict[Id, Interval]  # the chance of being examined, relative to the best slot
    unlinked: list[Id]  # slots that the counts cannot tell from their items


class ExtendedEstimates(Estimates):
    """Further findings are attributes, so that the three above still unpack."""

    fields: Mapping[str, float] = {}  # how far each context field moves an item's log-odds
    values: Mapping[Id, Interval] = {}  # of an impression in the best slot, if that is the goal


class Uncertainty(NamedTuple):
    """Of the logarithms of the chances, with the slot that looks best held fixed."""

    items: np.ndarray  # (items,) variances
    between: np.ndarray  # (items, slots) covariances
    slots: np.ndarray  # (slots, slots) covariances


def intervals(keys: list[Id], rows: np.ndarray) -> dict[Id, Interval]:
    return dict(zip(keys, map(Interval._make, rows.tolist()), strict=True))


def best_slot_floor(relative: np.ndarray, unsure: Uncertainty) -> tuple[float, np.ndarray]:
    """The chance of the best slot's rivals, and the variance of each item's log chance there.

    The best of many like slots looks better than it is. An average of its rivals does not, and
    cannot truly be above the best, so it gives items' low ends and slots' high ends.
    """
    weights = _rivals(relative, unsure.slots)
    variances = unsure.items + 2 * unsure.between @ weights + weights @ unsure.slots @ weights
    return float(np.exp(weights @ np.log(relative))), variances.clip(1e-300)


def slot_intervals(relative: np.ndarray, spread: np.ndarray, level: float) -> np.ndarray:
    """`spread` is the covariance of the logarithms of `relative`, or only its diagonal."""
    covariance = spread if spread.ndim == 2 else np.diag(spread)
    logs, z = np.log(relative), ndtri((1 + level) / 2)
    weights, own, best = _rivals(relative, covariance), np.diag(covariance), relative.argmax()
    to_rivals = own - 2 * covariance @ weights + weights @ covariance @ weights
    high = logs - weights @ logs + z * np.sqrt(to_rivals.clip(0))
    low = logs - z * np.sqrt(own)
    low[best] = np.min(-logs - z * np.sqrt(own))  # another slot may be better
    return np.c_[relative, np.exp(low), np.exp(high.clip(logs, 0))]


def strict_tail(level: float, slots: int) -> float:
    """A tail small enough for a low end to hold in whichever slot happens to look best.

    That low end is the higher one when the best slot's rivals are poorly measured.
    """
    return (1 - level) / 2 / slots**2


def high_end_widening(impressions: np.ndarray) -> float:
    """A factor on the variance behind items' high ends, from how often each item was shown.

    A bandit stops showing an item after bad luck, so its counts err low. The factor grows with the
    share of impressions that would have to move to make the log even, and is 1 on a random log.
    """
    shown = impressions[impressions > 0]
    return (
        1 + WIDENING * np.abs(shown - shown.mean()).sum() / (2 * shown.sum()) if len(shown) else 1
    )


def _rivals(relative: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Weights on the slots that may be the best. Those that are better measured weigh more."""
    variances = np.diag(covariance)
    rivals = (variances > 0) & (-np.log(relative) < RIVAL_REACH * np.sqrt(variances))
    weights = np.divide(1, variances, out=np.zeros(len(relative)), where=rivals)
    weights[relative.argmax()] = weights.max() or 1
    return weights / weights.sum()


def unlinked_slots(impressions: np.ndarray) -> list[int]:
    """Slots outside the largest set that moving items link; all of them if no item ever moved."""
    shown = sp.csr_array(impressions > 0, dtype=np.float32)
    sets, member_of = connected_components(shown.T @ shown, directed=False)
    largest = -1 if sets == len(member_of) > 1 else np.bincount(member_of).argmax()
    return np.flatnonzero(member_of != largest).tolist()
