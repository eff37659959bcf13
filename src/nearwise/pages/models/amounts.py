"""Sales and refunds, summed by group and size, so that a freak order can be capped in hindsight."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nearwise.core import checks
from nearwise.pages.models.base import MOST_EVIDENCE
from nearwise.pages.models.config import VALUE
from nearwise.storage.archive import require_within

LARGEST_AMOUNT = 1e15
LOWEST_BAND, HIGHEST_BAND = -40, 50
GROUP, BAND, SALES, TOTAL = range(4)


class Sales(NamedTuple):
    """For each group."""

    counts: np.ndarray
    totals: np.ndarray  # net of refunds, capped, and above 0 wherever there is a sale
    noise: np.ndarray  # the squared coefficient of variation of its amounts


def checked_amount(value: Any) -> float:
    return checks.number("an amount", value, -LARGEST_AMOUNT, LARGEST_AMOUNT)


def band_of(amount: float) -> int:
    """Band b holds the sizes from 2ᵇ⁻¹ up to 2ᵇ."""
    return max(math.frexp(amount)[1], LOWEST_BAND)


class Amounts:
    """A group is an item or a variant. All is sums, so it fades and merges exactly."""

    def __init__(self) -> None:
        self._sums: dict[tuple[int, int], tuple[float, float]] = {}

    def __len__(self) -> int:
        return len(self._sums)

    def add(self, group: int, amount: float) -> None:
        """A negative amount is a refund, which lowers the total and leaves the number of sales."""
        self.add_rows([(group, band_of(amount), float(amount > 0), amount)])

    def add_logged(self, groups: Any, amounts: np.ndarray, clicks: Any, weights: Any) -> None:
        """A row of counts has only a total, so each of its clicks gets an equal part."""
        some, parts = amounts != 0, np.maximum(clicks, 1)
        bands = np.frexp(amounts / parts)[1].clip(LOWEST_BAND)
        rows = np.c_[groups, bands, weights * parts * (amounts > 0), weights * amounts]
        self.add_rows(rows[some].tolist())

    def add_rows(self, rows: Iterable[Any]) -> None:
        """Of (group, band, sales, total)."""
        for group, band, sales, total in rows:
            before = self._sums.get(key := (int(group), int(band)), (0.0, 0.0))
            self._sums[key] = before[0] + sales, before[1] + total

    def rows(self) -> np.ndarray:
        return np.array([(*key, *sums) for key, sums in self._sums.items()], float).reshape(-1, 4)

    def restore(self, rows: np.ndarray, groups: np.ndarray) -> None:
        """`groups` has today's number for each of the stored ones, or −1."""
        require_within("amounts", rows[:, GROUP], 0, len(groups) - 1)
        require_within("amounts", rows[:, BAND], LOWEST_BAND, HIGHEST_BAND)
        require_within("amounts", rows[:, SALES], 0, MOST_EVIDENCE)
        require_within("amounts", rows[:, TOTAL], -MOST_EVIDENCE, MOST_EVIDENCE)
        moved = np.c_[groups[rows[:, GROUP].astype(int)], rows[:, BAND:]]
        self.add_rows(moved[moved[:, GROUP] >= 0].tolist())

    def fade(self, share: float) -> None:
        self._sums = {
            key: (sales * share, total * share)
            for key, (sales, total) in self._sums.items()
            if (sales + abs(total) / 2.0 ** key[1]) * share > 1e-9
        }

    def count(self) -> float:
        return sum(sales for sales, _ in self._sums.values())

    def sales(self, size: int) -> Sales:
        """Of `size` groups."""
        rows = self.rows()
        groups, bands, counts, totals = rows[np.lexsort((-rows[:, BAND], rows[:, GROUP]))].T
        groups, typical = groups.astype(int), 0.75 * 2.0**bands
        if not counts.sum():
            return Sales(np.zeros(size), np.zeros(size), np.full(size, VALUE.noise))

        def by_group(terms: np.ndarray) -> np.ndarray:
            return np.bincount(groups, terms, size)

        # A refunded order vouches for no other. A band that is short of its total has lost a sale.
        lowest = 2.0 ** (bands - 1)
        shortfall, is_largest = (counts * lowest - totals).clip(0), np.diff(groups, prepend=-1) > 0
        refunded = np.ceil(shortfall / lowest - 1e-6)
        refunded += is_largest * np.floor((by_group(shortfall)[groups] - shortfall) / lowest)
        caps = _caps(groups, typical, (counts - refunded).clip(0), size)
        is_over, sales = typical > caps[groups], by_group(counts)
        refunds = by_group(totals.clip(max=0) / typical * is_over)  # about how many, negated
        capped = by_group(totals * is_over).clip(caps * refunds, caps * by_group(counts * is_over))
        # What the cap took off an order pays for refunds of its parts.
        excess = (by_group(totals * is_over) - capped).clip(0)
        capped += np.minimum(excess, by_group(shortfall * ~is_over))
        typical = np.minimum(typical, caps[groups])
        gross = by_group(counts * typical)
        net = np.maximum(by_group(totals * ~is_over) + capped, 0.3 * gross / (1 + sales))
        several = sales > 1
        scatter = (by_group(counts * typical**2) * sales**2)[several] / gross[several] ** 2
        noise = (np.sum(scatter - sales[several]) + VALUE.guess_weight * VALUE.noise) / (
            np.sum(sales[several] - 1) + VALUE.guess_weight
        )
        doubt = VALUE.cap**2 * by_group(counts * is_over) * ~several  # a lone sale that was capped
        return Sales(sales, net, noise + doubt)


def _caps(groups: np.ndarray, sizes: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    """A multiple of each group's second largest sale or, if it has few, of the site's large ones.

    So a group's largest order counts in full only once another has come near it. One that is far
    beyond the site's too is held to the group's others, however few they are.
    The rows are in order of group, and then of falling size.
    """
    order = np.argsort(-sizes, kind="stable")
    skipped = min(max(VALUE.large_share * counts.sum(), 1.001), 0.999 * counts.sum())
    caps = np.full(size, sizes[order[np.searchsorted(np.cumsum(counts[order]), skipped)]])
    has_freak = np.bincount(groups, counts * (sizes > VALUE.cap * caps[groups]), size) > 0
    caps[np.bincount(groups, counts, size) > np.where(has_freak, 1.001, VALUE.few_sales)] = 0
    running = np.cumsum(counts)
    is_second = running - (running - counts)[np.searchsorted(groups, groups)] > 1.001
    np.maximum.at(caps, groups[is_second], sizes[is_second])
    return VALUE.cap * caps
