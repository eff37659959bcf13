"""The linear ranker, whose weights follow the person's numbers of likes and dislikes."""

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

KNOTS = (0, 1, 3, 10, 30, 100)  # numbers of likes; weights are linear in log(1 + likes) between
_PLACES = [math.log1p(likes) for likes in KNOTS]
# Between these shares of dislikes, a person is more and more taken to be answering our picks. One
# like is added to theirs, so that a first dislike does not wash out the taste that they have shown.
ANSWERING_FROM, ANSWERING_BY = 1 / 3, 1 / 2
LOG_ODDS = 6.0  # what one unit of score is worth in a softmax over items


class LinearWeights(NamedTuple):
    """Of the first features, in units of reward. The last two are for items that the person had."""

    reward: float = 1.0
    popularity: float = 0.0
    affinity: float = 0.0  # between the item's embedding and the user's
    ease: float = 0.0
    had: float = 0.0
    strength: float = 0.0


class LinearRanker(NamedTuple):
    """Each table has a row of `LinearWeights` for each knot."""

    volunteered: np.ndarray  # for likes that the person brought
    repeating: np.ndarray  # the same, when items may be picked again
    answering: np.ndarray  # for answers to our own picks

    @classmethod
    def of(
        cls, rows: list[LinearWeights], answering: LinearWeights | None = None
    ) -> "LinearRanker":
        table = np.array(rows, np.float64)
        return cls(table, table, table if answering is None else np.array([answering] * len(KNOTS)))

    def weights(self, likes: float, dislikes: float, repeat: bool) -> LinearWeights:
        knot, share = between_knots(likes)
        rows, own = slice(knot, knot + 2), self.repeating if repeat else self.volunteered
        low, high = own[rows].tolist()  # at this size, plain floats are quicker than arrays
        if answering := answering_share(likes, dislikes):
            low, high = map(_between, (low, high), self.answering[rows].tolist(), [answering] * 2)
        return LinearWeights(*_between(low, high, share))


def answering_share(likes: float, dislikes: float) -> float:
    """From 0 for someone who volunteers likes, to 1 for someone who answers our picks."""
    share = (dislikes / (likes + dislikes + 1) - ANSWERING_FROM) / (ANSWERING_BY - ANSWERING_FROM)
    return min(max(share, 0.0), 1.0)


def between_knots(likes: float) -> tuple[int, float]:
    """The knot below, and the share of the way to the next."""
    place = min(math.log1p(likes), _PLACES[-1])
    knot = min(bisect_right(_PLACES, place), len(KNOTS) - 1) - 1
    return knot, (place - _PLACES[knot]) / (_PLACES[knot + 1] - _PLACES[knot])


def _between(low: list[float], high: list[float], share: float) -> list[float]:
    return [one + share * (other - one) for one, other in zip(low, high, strict=True)]


_OWN = {"had": 0.1, "strength": 0.2}
_BY_LIKES = [  # popularity, affinity and EASE at each knot, as fitted on five public data sets
    (0.17, 0.0, 0.0),
    (0.13, 0.36, 0.22),
    (0.10, 0.40, 0.25),
    (0.08, 0.35, 0.29),
    (0.07, 0.24, 0.31),
    (0.06, 0.18, 0.38),
]
FOR_LIKES = LinearRanker.of(
    [LinearWeights(0.1, *row, **_OWN) for row in _BY_LIKES], LinearWeights(ease=0.14, **_OWN)
)
FOR_RATINGS = LinearRanker.of([LinearWeights(0.5, *row, **_OWN) for row in _BY_LIKES])
# Without a history, edges help with the likes that a person brings, and not with their answers.
FOR_GRAPHS = LinearRanker.of([LinearWeights(ease=0.1)] * len(KNOTS), LinearWeights())
REWARDS_ALONE = LinearRanker.of([LinearWeights()] * len(KNOTS))
