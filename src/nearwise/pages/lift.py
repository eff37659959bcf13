"""The lift over a control group, with an interval that stays valid however often one looks.

A group's rate is the mean of its people's own rates, so each person counts once, however many pages
they load. Given the total, the share of clicks that fall to one group is binomial, with odds that
are the ratio of the rates times the ratio of the groups' sizes. The interval is the beta-binomial
confidence sequence for that share (Robbins 1970; Howard, Ramdas, McAuliffe and Sekhon 2021). Rates
are turned into as many single clicks as would scatter as much. That correction is estimated, so the
guarantee is asymptotic in the sense of Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas (2024).
Money goes the same way: each person's value is turned into as many equal sales.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaln, log_expit

RISK = 0.05  # that any look, ever, misses the true lift
FEWEST_UNITS = 30  # in each group, to see how bunched clicks are
LIKELY_LOG_RATIO = 0.5  # the size of effect that is found soonest; any value is valid
_FAR = 60.0  # log odds beyond any real count


class Totals(NamedTuple):
    """One group's sums over its independent units: people where they are known, or else pages.

    When a person's counts grow, subtract their old terms and add the new ones.
    """

    units: float
    impressions: float
    clicks: float
    weight: float
    outcome: float  # a unit's outcome is its weight times its rate
    weight_squared: float
    outcome_squared: float
    outcome_by_weight: float
    noise: float  # the variance that the outcome would have if clicks came singly

    @property
    def rate(self) -> float | None:
        return self.outcome / self.weight if self.weight else None


NOBODY = Totals._make([0.0] * len(Totals._fields))


class Lift(NamedTuple):
    """A rate or a value over the control's, less 1. None means unknown, or no upper limit."""

    estimate: float | None
    low: float
    high: float | None

    @property
    def verdict(self) -> str:
        if self.low > 0:
            return "better"
        return "worse" if self.high is not None and self.high < 0 else "no conclusion"


def totals_of(impressions: np.ndarray, clicks: np.ndarray, *, are_people: bool = True) -> Totals:
    """From each unit's counts. Units that are sums over many people weigh by their impressions."""
    impressions, clicks = impressions[impressions > 0], clicks[impressions > 0]
    weights = np.ones(len(clicks)) if are_people else impressions
    per_click = weights / impressions
    outcomes = per_click * clicks
    squares = weights**2, outcomes**2, outcomes * weights, outcomes * per_click
    sums = impressions, clicks, weights, outcomes, *squares
    return Totals(len(clicks), *(float(terms.sum()) for terms in sums))


def value_totals(units: float, total: float, squares: float) -> Totals:
    """From the sums of the units' values and of their squares. Refunds cannot take it below 0."""
    total, squares = max(total, 0.0), max(squares, 0.0)
    return Totals(units, units, total, units, total, units, squares, total, squares)


def lift(treated: Totals, control: Totals) -> Lift:
    groups = treated, control
    if not (treated.weight and control.weight):
        return Lift(None, -1.0, None)
    exposure = treated.weight / control.weight
    estimate = treated.outcome / control.outcome / exposure - 1 if control.clicks else None
    if min(treated.units, control.units) < FEWEST_UNITS or not treated.clicks + control.clicks:
        return Lift(estimate, -1.0, None)

    # A small group may not yet have met the heavy clickers whom the other shows to exist.
    scatter = max(sum(map(_scatter, groups)), treated.noise + control.noise)
    shared = scatter / (treated.outcome + control.outcome)
    ours, theirs = (max(_scatter(one) / (one.outcome or 1), shared) for one in groups)
    even_odds = exposure * theirs / ours
    low, high = _odds_interval(treated.outcome / ours, control.outcome / theirs, even_odds)
    return Lift(estimate, low / even_odds - 1, None if high is None else high / even_odds - 1)


def _scatter(group: Totals) -> float:
    """Σ (outcome − rate × weight)² over the units."""
    rate = group.outcome / group.weight
    return (
        group.outcome_squared - 2 * rate * group.outcome_by_weight + rate**2 * group.weight_squared
    )


def _odds_interval(heads: float, tails: float, even_odds: float) -> tuple[float, float | None]:
    """The odds whose likelihood is at least RISK times that of a mixture around `even_odds`."""
    a, b = (1 + even_odds) / LIKELY_LOG_RATIO**2, (1 + 1 / even_odds) / LIKELY_LOG_RATIO**2
    least = math.log(RISK) + betaln(a + heads, b + tails) - betaln(a, b)

    def room(log_odds: float) -> float:
        return float(heads * log_expit(log_odds) + tails * log_expit(-log_odds) - least)

    inside = math.log((heads + 1e-9) / (tails + 1e-9))
    low = math.exp(brentq(room, -_FAR, inside)) if room(-_FAR) < 0 else 0.0
    return low, math.exp(brentq(room, inside, _FAR)) if room(_FAR) < 0 else None
