"""Several picks at once that are not near copies of each other."""

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.core.vectors import dot

# Near copies have 2 x·y / (|x|² + |y|²) above this, with factors taken from the catalogue's centre.
NEAR_COPY = 0.9999
MOST_VARIED = 100  # later picks follow the score alone
POOL_GROWTH, LARGEST_POOL = 8, 20_000


def pool_sizes(count: int, has_history: bool) -> list[int]:
    """How many of the best items to choose from, tried in turn until there are enough."""
    sizes = [count + 4 * min(count, MOST_VARIED) + 16]
    while sizes[-1] * POOL_GROWTH <= LARGEST_POOL:
        sizes.append(sizes[-1] * POOL_GROWTH)
    return [count, *sizes] if has_history else sizes  # users' choices leave few copies


@kernel
def varied(
    scores: np.ndarray,
    centred: np.ndarray,
    spread: np.ndarray,
    noises: np.ndarray,
    width: float,
    count: int,
) -> tuple[np.ndarray, bool]:
    """Choose from a pool sorted by score. Also says whether it had enough distinct items.

    Near copies of a pick go to the back. And since a pick's reaction will come, it takes away the
    exploration bonus that it shares with others (Desautels, Krause and Burdick 2014).
    """
    size, first = len(scores), min(count, len(scores), MOST_VARIED)
    squares = np.array([dot(row, row) for row in centred])
    variances = np.array([dot(row, row) for row in spread])
    means = scores - width * np.sqrt(variances)
    shifts = np.zeros((size, first))
    state = np.zeros(size, np.int8)  # 0 free, 1 a near copy, 2 picked
    picks, enough = np.empty(first, np.int64), True
    for turn in range(first):
        enough = enough and state.min() == 0
        current = means + width * np.sqrt(variances) if turn else scores.astype(np.float64)
        pick = picks[turn] = np.argmax(np.where(state == state.min(), current, -np.inf))
        state[pick] = 2
        deviation = np.sqrt(variances[pick] + noises[pick])
        for item in np.flatnonzero(state < 2):
            if 2 * dot(centred[item], centred[pick]) > NEAR_COPY * (squares[item] + squares[pick]):
                state[item] = 1
            covariance = dot(spread[item], spread[pick]) - dot(shifts[item], shifts[pick])
            shifts[item, turn] = covariance / deviation
            variances[item] = max(variances[item] - shifts[item, turn] ** 2, 0)
    return np.concatenate((picks, np.flatnonzero(state < 2)))[:count], enough


@kernel
def has_copies(items: np.ndarray, factors: np.ndarray, centre: np.ndarray) -> bool:
    centred = factors[items[:MOST_VARIED]] - centre
    squares = np.array([dot(row, row) for row in centred])
    for at, row in enumerate(centred):
        for other in range(at):
            if 2 * dot(row, centred[other]) > NEAR_COPY * (squares[at] + squares[other]):
                return True
    return False
