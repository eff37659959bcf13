"""The lift over a control group, with an interval that stays valid however often one looks.

Given the total, the share of clicks that fall to one group is binomial, with odds that are the
ratio of the rates times the ratio of the impressions. The interval is the beta-binomial confidence
sequence for that share (Robbins 1970; Howard, Ramdas, McAuliffe and Sekhon 2021). Where clicks come
in bunches, as one person's do, they count for less. That correction is estimated, so the guarantee
is asymptotic in the sense of Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas (2024).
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
    impressions_squared: float
    clicks_squared: float
    clicks_by_impressions: float


class Lift(NamedTuple):
    """A click rate over the control's, less 1. None stands for unknown, or no upper limit."""

    estimate: float | None
    low: float
    high: float | None

    @property
    def verdict(self) -> str:
        if self.low > 0:
            return "better"
        return "worse" if self.high is not None and self.high < 0 else "no conclusion"


def totals_of(impressions: np.ndarray, clicks: np.ndarray) -> Totals:
    """From each unit's counts."""
    sums = impressions, clicks, impressions**2, clicks**2, clicks * impressions
    return Totals(len(clicks), *(float(terms.sum()) for terms in sums))


def lift(treated: Totals, control: Totals) -> Lift:
    groups = treated, control
    if not (treated.impressions and control.impressions):
        return Lift(None, -1.0, None)
    exposure = treated.impressions / control.impressions
    estimate = treated.clicks / control.clicks / exposure - 1 if control.clicks else None
    if min(treated.units, control.units) < FEWEST_UNITS:
        return Lift(estimate, -1.0, None)

    # A small group may not yet have met the heavy clickers whom the other shows to exist.
    shared = max(sum(map(_scatter, groups)) / max(treated.clicks + control.clicks, 1), 1)
    ours, theirs = (max(_scatter(group) / max(group.clicks, 1), shared) for group in groups)
    even_odds = exposure * theirs / ours
    low, high = _odds_interval(treated.clicks / ours, control.clicks / theirs, even_odds)
    return Lift(estimate, low / even_odds - 1, None if high is None else high / even_odds - 1)


def _scatter(group: Totals) -> float:
    """Σ (clicks − rate × impressions)² over the units: about the clicks, if they come singly."""
    rate = group.clicks / group.impressions
    return (
        group.clicks_squared
        - 2 * rate * group.clicks_by_impressions
        + rate**2 * group.impressions_squared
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
