"""The counts of a test's variants, and what they say of every variant. Choices are positions."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nearwise.core.streams import new_stream, uniform
from nearwise.pages.models.amounts import Amounts
from nearwise.pages.variants import effects
from nearwise.pages.variants.effects import CONFIG, Design, Posterior
from nearwise.pages.variants.search import VariantSearch, Weights, log_outcomes

Variant = tuple[int, ...]
SUMMARY_DRAWS, SUMMARY_VARIANTS = 1_000, 200


class VariantFit(NamedTuple):
    odds: Posterior
    amounts: Posterior | None  # None while every outcome is 0 or 1
    unit: float  # the mean amount, to which `amounts` is relative


class VariantModel:
    def __init__(self, sizes: list[int], exploration: float | None, seed: int | None) -> None:
        self.exploration, self.stream = exploration or CONFIG.exploration, new_stream(seed)
        self.row_of: dict[Variant, int] = {}
        self.successes: list[float] = []
        self.trials: list[float] = []
        self.amounts, self.are_units = Amounts(), True  # whether every amount has been 1
        self.offer([np.ones(size, bool) for size in sizes])

    def offer(self, active: list[np.ndarray]) -> None:
        """For each part, which of its choices can be shown. It may have more than before."""
        self.active, self._design = active, Design([*map(len, active)])
        self._search = VariantSearch(self._design, [*map(np.flatnonzero, active)])
        self._columns = self._design.columns(np.zeros((0, len(active)), np.int64))
        self._fit: VariantFit | None = None
        self._bonus: np.ndarray | None = None
        self._drawn: list[list[int]] = []
        self._until_refit = self._period = 0.0

    def add(self, variant: Variant, successes: float, trials: float) -> int:
        """Returns the variant's row, which is its group in `amounts`."""
        if (row := self.row_of.get(variant)) is None:
            row = self.row_of[variant] = len(self.trials)
            self.successes.append(0.0)
            self.trials.append(0.0)
        self.successes[row] += successes
        self.trials[row] += trials
        self._until_refit -= trials or 1
        return row

    def fade(self, share: float) -> None:
        self.successes = [count * share for count in self.successes]
        self.trials = [count * share for count in self.trials]
        self.amounts.fade(share)

    def next(self) -> list[int]:
        """Draws are made in batches, which costs far less for each."""
        if not self._drawn or self._until_refit <= 0:
            self._refit_if_due()
            self._drawn = self.draw(int(min(max(self._period, 8), 100))).tolist()
        return self._drawn.pop()

    def draw(self, count: int) -> np.ndarray:
        fit = self._refit_if_due()
        narrow = CONFIG.narrow_climbing if self._bonus is None else CONFIG.narrow
        widths = effects.draw_widths(count, self.exploration, narrow, self.stream)
        weights = _draws(fit, widths, self.stream)
        return self._search.best(weights, int(uniform(self.stream) * 2**53), self._bonus)

    def summary(self) -> "VariantSummary":
        return VariantSummary(self._fitted(None), self._design, self._search, self.active)

    def _refit_if_due(self) -> VariantFit:
        if self._fit is None or self._until_refit <= 0:
            self._fit, self._drawn = self._fitted(self._fit), []
            if self._search.listed is not None:
                roots = [one.root for one in (self._fit.odds, self._fit.amounts) if one is not None]
                self._bonus = CONFIG.hope * self._search.deviations(roots)
            longest = max(CONFIG.longest_wait, len(self.trials) * CONFIG.refit_share)
            self._until_refit = self._period = min(
                1 + CONFIG.refit_share * sum(self.trials), longest
            )
        return self._fit

    def _fitted(self, start: VariantFit | None) -> VariantFit:
        if new := [*self.row_of][len(self._columns) :]:
            self._columns = np.r_[self._columns, self._design.columns(np.array(new))]
        successes = np.array(self.successes)
        counts = effects.conversions(successes, np.maximum(self.trials, successes))
        odds = effects.fit(self._design, self._columns, counts, start and start.odds)
        if self.are_units or not (successes.sum() and self.amounts.count()):
            return VariantFit(odds, None, 1.0)
        # A conversion's value is that of every sale that came of it, or 0 if it brought none.
        sales, totals, noise = self.amounts.sales(len(successes))
        unit, paying = totals.sum() / successes.sum(), min(sales.sum() / successes.sum(), 1)
        spread = (1 + noise) / paying - 1
        likelihood = effects.mean_amounts(successes, totals * (successes > 0) / unit, spread)
        amounts = effects.fit(self._design, self._columns, likelihood, start and start.amounts)
        return VariantFit(odds, amounts, unit)


class VariantSummary:
    """Estimates of the mean outcome, from draws that are the same whenever the counts are."""

    def __init__(
        self, fit: VariantFit, design: Design, search: VariantSearch, active: list[np.ndarray]
    ) -> None:
        self._unit, self._design, self._active = fit.unit, design, active
        self._weights = _draws(fit, np.ones(SUMMARY_DRAWS), new_stream(0))
        self._winners = search.best(self._weights, 0)
        found, times = np.unique(self._winners, axis=0, return_counts=True)
        likeliest = search.best(_draws(fit, np.zeros(1), new_stream(0)), 0)
        found = found[np.argsort(-times, kind="stable")[:SUMMARY_VARIANTS]]
        found = np.r_[likeliest, found[(found != likeliest).any(axis=1)]]
        # Those that may be the best rank by their intervals' low ends, so the untried lose.
        self.leaders = found[np.argsort(-self.of_variants(found, 0.95)[:, 1], kind="stable")]
        self.best: np.ndarray = self.leaders[0]

    def of_variants(self, variants: np.ndarray, level: float) -> np.ndarray:
        """Rows of (estimate, low, high)."""
        return _intervals(self._outcomes(variants), level)

    def of_choices(self, part: int, level: float) -> np.ndarray:
        """The same for each live choice of a part, with the best variant's other choices."""
        choices = np.flatnonzero(self._active[part])
        variants = np.tile(self.best, (len(choices), 1))
        variants[:, part] = choices
        return self.of_variants(variants, level)

    def chances_of_best(self, part: int) -> np.ndarray:
        """For each live choice, the chance that the best variant has it."""
        active = self._active[part]
        return np.bincount(self._winners[:, part], minlength=len(active))[active] / SUMMARY_DRAWS

    def chance_within(self, share: float) -> float:
        """That the best variant so far has this share of the outcome of the truly best one."""
        columns = self._design.columns(self._winners)
        odds, amounts = (
            None if one is None else np.take_along_axis(one, columns, 1).sum(axis=1)
            for one in self._weights
        )
        assert odds is not None
        highest = self._unit * np.exp(log_outcomes(odds, amounts))
        return float(np.mean(self._outcomes(self.best[None])[:, 0] >= share * highest))

    def _outcomes(self, variants: np.ndarray) -> np.ndarray:
        """(draws, variants)."""
        (odds, amounts), columns = self._weights, self._design.columns(variants).T
        chances = self._unit * expit(sum(odds[:, term] for term in columns))
        return chances * (1 if amounts is None else np.exp(sum(amounts[:, at] for at in columns)))


def _draws(fit: VariantFit, widths: np.ndarray, stream: np.ndarray) -> Weights:
    amounts = None if fit.amounts is None else effects.draws(fit.amounts, widths, stream)
    return effects.draws(fit.odds, widths, stream), amounts


def _intervals(outcomes: np.ndarray, level: float) -> np.ndarray:
    return np.quantile(outcomes, [0.5, (1 - level) / 2, (1 + level) / 2], axis=0).T
