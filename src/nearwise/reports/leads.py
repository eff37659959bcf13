"""One policy's lead over another, measured in pairs: on the same user, or in the same run."""

import math
from typing import NamedTuple

from scipy.special import stdtrit

from nearwise.reports.report import Span, Tone
from nearwise.reports.wording import figure

FEWEST_PAIRS = 5  # fewer say too little about their own spread
NOISE = (
    "The differences that luck alone makes. A lead is beyond the noise when its whole 95% "
    "interval lies on one side of zero. Otherwise it is too close to call."
)


class Lead(NamedTuple):
    rival: str
    mean: float
    error: float  # the standard error of the mean difference
    pairs: int

    @property
    def ends(self) -> tuple[float, float]:
        """Of its 95% interval."""
        reach = float(stdtrit(self.pairs - 1, 0.975)) * self.error
        return self.mean - reach, self.mean + reach

    @property
    def tone(self) -> Tone:
        low, high = self.ends
        if self.pairs < FEWEST_PAIRS or low <= 0 <= high:
            return "unsure"
        return "good" if low > 0 else "bad"

    def rounded(self, number: float, sign: str = "") -> str:
        """To the digits that the noise leaves some meaning in."""
        if not self.error:
            return figure(number, sign)
        decimals = min(max(1 - math.floor(math.log10(4 * self.error)), 0), 6)
        return f"{number:{sign},.{decimals}f}"

    @property
    def interval(self) -> str:
        return " to ".join(self.rounded(end, "+") for end in self.ends)

    def span(self, label: str) -> Span:
        verdict = {"good": "ahead", "bad": "behind", "unsure": "too close"}[self.tone]
        said = f"{self.rounded(self.mean, '+')}, {verdict}"
        return Span(label, self.mean, *self.ends, said, self.tone)


def deciding(leads: list[Lead]) -> Lead:
    """Over the rival that matters most: one that wins, or else one that ties, or the nearest."""
    return min(leads, key=lambda lead: (("bad", "unsure", "good").index(lead.tone), lead.mean))
