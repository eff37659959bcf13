"""What a model may learn from, and what it must then foresee."""

from collections.abc import Iterator

import numpy as np

from nearwise.core.compiling import slices

FOLDS = 5
HELD_OUT = 0.1  # of the rows, in a split in time


def time_cut(times: np.ndarray, held_out: float = HELD_OUT) -> float:
    """The moment from which about this share of the rows are held out.

    Rows of one moment stay together, and some stay in the past unless all share one moment.
    """
    cut, first = float(np.quantile(times, 1 - held_out, method="higher")), times.min()
    return cut if cut > first else float(times[times > first].min(initial=times.max()))


def held_out_users(
    sizes: np.ndarray, least: int, most: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Groups of users with `least` rows, up to `most` users in all. None is over a fifth of all."""
    able = rng.permutation(np.flatnonzero(sizes >= least))[:most]
    for part in slices(len(able), max(-(-len(sizes) // FOLDS), 1)):
        yield able[part]


def all_but(users: np.ndarray, size: int) -> np.ndarray:
    return np.setdiff1d(np.arange(size), users)
