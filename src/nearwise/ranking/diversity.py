"""Several picks at once that are not near copies of each other."""

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel
from nearwise.core.vectors import dot

# Near copies have 2 x·y / (|x|² + |y|²) above this, with factors taken from the catalogue's centre.
NEAR_COPY = 0.9999
MOST_VARIED = 100  # later picks follow the score alone
POOL_GROWTH, LARGEST_POOL = 8, 20_000
FREE, COPY, PICKED = range(3)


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
    squares, variances, means = np.zeros((3, size))
    for item in range(size):
        squares[item] = dot(centred[item], centred[item])
        variances[item] = dot(spread[item], spread[item])
        means[item] = scores[item] - width * np.sqrt(variances[item])
    shifts, states, enough = np.zeros((size, first)), np.zeros(size, np.int64), True
    picks = np.empty(min(count, size), np.int64)
    for turn in range(first):
        pick, best = 0, (-PICKED, -np.inf)
        for item in range(size if turn else 0):
            bound = means[item] + width * np.sqrt(variances[item])
            if (-states[item], bound) > best:
                pick, best = item, (-states[item], bound)
        enough = enough and states[pick] == FREE
        picks[turn], states[pick] = pick, PICKED
        deviation = np.sqrt(variances[pick] + noises[pick])
        for item in range(size):
            if states[item] != PICKED:
                if _are_copies(centred[item], centred[pick], squares[item] + squares[pick]):
                    states[item] = COPY
                covariance = dot(spread[item], spread[pick]) - dot(shifts[item], shifts[pick])
                shifts[item, turn] = covariance / deviation
                variances[item] = max(variances[item] - shifts[item, turn] ** 2, 0.0)
    for item in range(size):
        if states[item] != PICKED and first < len(picks):
            picks[first], first = item, first + 1
    return picks, enough


@kernel
def has_copies(items: np.ndarray, factors: np.ndarray, centre: np.ndarray) -> bool:
    size = min(len(items), MOST_VARIED)
    centred, squares = np.empty((size, len(centre)), np.float32), np.empty(size, np.float32)
    for at in range(size):
        for j in range(len(centre)):
            centred[at, j] = factors[items[at], j] - centre[j]
        squares[at] = dot(centred[at], centred[at])
        for other in range(at):
            if _are_copies(centred[at], centred[other], squares[at] + squares[other]):
                return True
    return False


@part_of_kernel
def _are_copies(one: np.ndarray, other: np.ndarray, squares: float) -> bool:
    return 2 * dot(one, other) > NEAR_COPY * squares
