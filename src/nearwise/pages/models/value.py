"""What a click on each item brings in: its chance of a sale times a sale's mean amount.

Both are shrunk towards the other items', by as much as items turn out to be alike. Dear items
tend to be clicked less, so an amount's prior follows the item's click rate, with a learned slope.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from nearwise.core.compiling import kernel
from nearwise.core.streams import normal, uniform
from nearwise.pages.models.amounts import GROUP, Amounts, Sales
from nearwise.pages.models.base import MOST_EVIDENCE
from nearwise.pages.models.config import VALUE
from nearwise.storage.archive import checked, require_within


class LogValues(NamedTuple):
    """The normal posterior of each item's log value per click."""

    means: np.ndarray
    deviations: np.ndarray
    shown: np.ndarray  # the items that have evidence of their own


class ValueModel:
    def __init__(self, items: int) -> None:
        self.clicks, self.impressions, self.amounts = np.zeros(items), np.zeros(items), Amounts()
        self._fit: LogValues | None = None
        self._until_refit = 0.0  # clicks and amounts

    def learn(self, page: np.ndarray, clicks: np.ndarray, values: list[float] | None) -> None:
        for slot, (item, click) in enumerate(zip(page.tolist(), clicks.tolist(), strict=True)):
            self.impressions[item] += 1
            if click:
                self.clicks[item] += 1
                self._until_refit -= 1
            if values and values[slot]:
                self.add_amount(item, values[slot])

    def add_amount(self, item: int, amount: float) -> None:
        self.amounts.add(item, amount)
        self._until_refit -= 1

    def add_counts(self, items: np.ndarray, clicks: np.ndarray, impressions: np.ndarray) -> None:
        self.clicks[items] += clicks
        self.impressions[items] += impressions
        self._fit = None

    def fade(self, share: float) -> None:
        self.clicks *= share
        self.impressions *= share
        self.amounts.fade(share)

    def grow(self, items: int) -> None:
        extra = 0, items - len(self.clicks)
        self.clicks, self.impressions = np.pad(self.clicks, extra), np.pad(self.impressions, extra)
        self._fit = None

    def draw(self, stream: np.ndarray) -> np.ndarray:
        if self._fit is None or self._until_refit <= 0:
            self._fit = self.posterior()
            cost = len(self.amounts) + len(self.clicks) / 50
            self._until_refit = min(self.clicks.sum() / 50, max(cost / 20, VALUE.refit_period)) + 1
        return _draw(*self._fit, stream)

    def posterior(self) -> LogValues:
        sales = self.amounts.sales(len(self.clicks))
        expected = self.impressions * (self.clicks.sum() + 1) / (self.impressions.sum() + 30)
        log_rates = np.log((self.clicks + VALUE.rate_prior) / (expected + VALUE.rate_prior))
        means, variances = np.add(
            _sales_per_click(sales.counts, self.clicks), _log_amounts(sales, log_rates)
        )
        return LogValues(means, np.sqrt(variances), np.flatnonzero(self.impressions))

    def per_impression(self, items: np.ndarray, attraction: np.ndarray, level: float) -> np.ndarray:
        """Rows of (estimate, low, high), from the same for attraction. Errors add in squares."""
        means, deviations, _ = self.posterior()
        centres, lows, highs = np.log(attraction.clip(1e-300)).T
        reach = ndtri((1 + level) / 2) * deviations[items]
        ends = np.c_[0 * reach, -np.hypot(centres - lows, reach), np.hypot(highs - centres, reach)]
        return np.exp((centres + means[items])[:, None] + ends)

    def to_arrays(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        rows = self.amounts.rows()
        items = np.union1d(np.flatnonzero(self.impressions), rows[:, GROUP].astype(int))
        rows[:, GROUP] = np.searchsorted(items, rows[:, GROUP])
        return items, {
            "counts": np.c_[self.clicks[items], self.impressions[items]],
            "amounts": rows,
        }

    def restore(self, items: np.ndarray, arrays: Mapping[str, np.ndarray]) -> None:
        """Adds to what it has, so it merges too. An item that has gone is −1."""
        counts = checked(arrays, "counts", np.float64, len(items), 2)
        require_within("counts", counts, 0, MOST_EVIDENCE)
        self.amounts.restore(checked(arrays, "amounts", np.float64, None, 4), items)
        self.add_counts(items[items >= 0], *counts[items >= 0].T)


def _sales_per_click(sales: np.ndarray, clicks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of its logarithm, under a Gamma prior fitted by moments."""
    clicks = np.maximum(clicks, np.minimum(sales, 1))
    usual = (sales.sum() + 1) / (clicks.sum() + 1)
    expected, noise = usual * clicks, max(1 - usual, 0.1)  # a sale for every click is no gamble
    some, guess = expected > 1e-9, VALUE.rate_variance
    errors = noise / expected[some]
    weights, excess = (
        (guess / (guess + errors)) ** 2,
        (sales[some] / expected[some] - 1) ** 2 - errors,
    )
    variance = (weights @ excess + VALUE.guess_weight * guess) / (
        weights.sum() + VALUE.guess_weight
    )
    strength = noise / max(variance, guess / 10)
    return np.log(usual * (sales + strength) / (expected + strength)), noise / (sales + strength)


def _log_amounts(sales: Sales, log_rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of a sale's log mean amount, under a normal prior fitted by EM."""
    sold, size = np.flatnonzero(sales.counts > 1e-9), len(sales.counts)
    if not len(sold):  # with nothing sold yet, clicks are all that there is to go by
        return np.zeros(size), np.full(size, VALUE.amount_variance)
    errors = np.log1p(sales.noise[sold] / sales.counts[sold])
    logs, rates = np.log(sales.totals[sold] / sales.counts[sold]) + errors / 2, log_rates[sold]
    variance, weight = VALUE.amount_variance, VALUE.guess_weight
    for _ in range(3):
        trust = variance / (variance + errors)
        middle, sureness = trust @ rates / trust.sum(), variance / VALUE.slope_variance
        leverage = trust * (rates - middle)
        slope = (leverage @ logs + sureness * VALUE.slope) / (leverage @ rates + sureness)
        level = trust @ logs / trust.sum() - slope * middle
        gaps = trust * (logs - level - slope * rates)
        variance = (gaps @ gaps + weight * VALUE.amount_variance) / (trust.sum() + weight)
    means, variances = level + slope * log_rates, np.full(size, variance)
    means[sold] += gaps
    variances[sold] = trust * errors
    return means, variances


@kernel
def _draw(
    means: np.ndarray, deviations: np.ndarray, shown: np.ndarray, stream: np.ndarray
) -> np.ndarray:
    """Most draws are narrow and a little high. The full ones keep a bad start from lasting."""
    values = means + VALUE.hope * deviations
    for item in shown:
        width = 1.0 if uniform(stream) < VALUE.exploration else VALUE.narrow
        values[item] += width * deviations[item] * normal(stream)
    return values
