"""The one rule by which old clicks fade: a page's weight halves over `half_life` later pages.

Fading touches every count, so it goes in steps of a fiftieth of the half-life. `unfaded` counts
the pages since the last step. The library, the simulator and the service all call this.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import kernel

STEPS_PER_HALF_LIFE = 50


def _share_left(half_life: float, since: Any, until: Any) -> Any:
    """Of the evidence held at page `since`, what is left at page `until`."""
    step = np.ceil(half_life / STEPS_PER_HALF_LIFE)
    return 0.5 ** ((until // step - since // step) * step / half_life)


share_left = kernel(_share_left)


class Fading(NamedTuple):
    half_life: float | None
    unfaded: float = 0.0

    def after(self, pages: float) -> tuple[float, "Fading"]:
        """The share of today's evidence that so many more pages leave, and the fading then."""
        if not self.half_life:
            return 1.0, self
        until, step = self.unfaded + pages, math.ceil(self.half_life / STEPS_PER_HALF_LIFE)
        share = share_left(float(self.half_life), float(self.unfaded), float(until))
        return share, Fading(self.half_life, until % step)

    def weights(self, numbers: np.ndarray, pages: float) -> np.ndarray:
        """What is left of some of the next `pages` pages, numbered from 1, after the last."""
        if not self.half_life:
            return np.ones(len(numbers))
        return _share_left(self.half_life, self.unfaded + numbers, self.unfaded + pages)

    def mean_weight(self, pages: float) -> float:
        """For counts that have no order, and so are taken to be spread evenly over the pages."""
        decay = math.log(2) * pages / self.half_life if self.half_life else 0
        return -math.expm1(-decay) / decay if decay else 1.0
