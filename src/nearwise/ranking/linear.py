"""How much each signal counts in an item's score, given how many likes and dislikes there are."""

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

KNOTS = (0, 1, 3, 10, 30, 100)  # numbers of likes; weights are linear in log(1 + likes) between
_PLACES = [math.log1p(likes) for likes in KNOTS]
# Between these shares of dislikes, a person is more and more taken to be answering our picks. One
# like is added to theirs, so that a first dislike does not wash out the taste that they have shown.
ASKED_FROM, ASKED_BY = 1 / 3, 1 / 2


class LinearWeights(NamedTuple):
    """In units of reward. The last two apply to items that the person has had."""

    reward: float = 1.0
    popularity: float = 0.0
    direction: float = 0.0
    ease_scores: float = 0.0
    had: float = 0.0
    strength: float = 0.0


class LinearRanker(NamedTuple):
    """Each table has a row of `Weights` for each knot."""

    volunteered: np.ndarray  # for likes that the person volunteered
    repeating: np.ndarray  # the same, when items may be picked again
    answering: np.ndarray  # for answers to our own picks

    @classmethod
    def of(
        cls, volunteered: list[LinearWeights], answering: LinearWeights | None = None
    ) -> "LinearRanker":
        table = np.array(volunteered, np.float64)
        return cls(table, table, table if answering is None else np.array([answering] * len(KNOTS)))

    def weights(self, likes: float, dislikes: float, repeat: bool) -> LinearWeights:
        knot, share = between_knots(likes)
        rows, own = slice(knot, knot + 2), self.repeating if repeat else self.volunteered
        answering = min(
            (dislikes / (likes + dislikes + 1) - ASKED_FROM) / (ASKED_BY - ASKED_FROM), 1.0
        )
        low, high = own[rows].tolist()  # at this size, plain floats are quicker than arrays
        if answering > 0:
            low, high = map(
                _between, (low, high), self.answering[rows].tolist(), (answering, answering)
            )
        return LinearWeights(*_between(low, high, share))


def _between(low: list[float], high: list[float], share: float) -> list[float]:
    return [one + share * (other - one) for one, other in zip(low, high, strict=True)]


def between_knots(likes: float) -> tuple[int, float]:
    """The knot below, and the share of the way to the next."""
    place = min(math.log1p(likes), _PLACES[-1])
    knot = min(bisect_right(_PLACES, place), len(KNOTS) - 1) - 1
    return knot, (place - _PLACES[knot]) / (_PLACES[knot + 1] - _PLACES[knot])
