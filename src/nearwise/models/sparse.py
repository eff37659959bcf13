"""Past likes or ratings, as a sparse matrix of users by items."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core import checks
from nearwise.core.compiling import slices
from nearwise.core.errors import InputError
from nearwise.data.io import scale, shape
from nearwise.data.io.reader import read_table
from nearwise.data.io.source import option
from nearwise.data.io.table import Table

Range = tuple[float, float]
FOLDS = 5
LARGEST_RATING = 1e100  # its square must still be a number
MOST_LEVELS = 101  # ratings with more distinct values than this come from a continuous scale


class Interactions(NamedTuple):
    ids: np.ndarray  # of the items
    matrix: sp.csr_array  # rewards from 0 to 1; a stored 0 is a rating, not a gap
    reward_range: Range
    has_ratings: bool


def read_likes(source: Any, user: str | None, item: str | None) -> Interactions:
    """A repeated row counts once."""
    table = read_table(source, user, item)
    shape.refuse_matrix(table, item)
    user_column, item_column = table.require(user=user, item=item)
    shape.tidy_history(table, user_column, item_column)
    (users,), (ids, (items,)) = table.ids(user_column)[1], table.ids(item_column)
    matrix = sp.csr_array((np.ones(len(users), np.float32), (users, items)))
    matrix.data[:] = 1
    return Interactions(ids, matrix, (0.0, 1.0), has_ratings=False)


def read_ratings(
    source: Any, user: str | None, item: str | None, rating: str | None, reward_range: Any
) -> Interactions:
    """Repeated ratings of an item by one user are averaged."""
    stated = None if reward_range is None else checked_range(reward_range)
    table = read_table(source, user, item, rating)
    shape.refuse_matrix(table, item)
    user_column, item_column, rating_column = table.require(user=user, item=item, rating=rating)
    shape.tidy_history(table, user_column, item_column, rating_column)
    ratings = _ratings(table, rating_column, stated)
    low, high = stated or _scale_of(ratings, table.name)
    (users,), (ids, (items,)) = table.ids(user_column)[1], table.ids(item_column)
    shares = ((ratings - low) / (high - low)).astype(np.float32)
    sums, counts = (sp.csr_array((at, (users, items))) for at in (shares, np.ones_like(shares)))
    return Interactions(ids, with_values(sums, sums.data / counts.data), (low, high), True)


def checked_range(reward_range: Any) -> Range:
    if np.shape(reward_range) != (2,):
        raise InputError(f"reward_range must be (lowest, highest), not {reward_range!r}")
    limit = LARGEST_RATING
    low, high = (
        checks.number("each end of reward_range", end, -limit, limit) for end in reward_range
    )
    if low >= high:
        raise InputError(f"reward_range must rise, but goes from {low:g} to {high:g}")
    return low, high


def _ratings(table: Table, column: int, stated: Range | None) -> np.ndarray:
    """Whoever states the range has said which values are on the scale."""
    ratings = table.numbers(column)
    low, high = stated or (-LARGEST_RATING, LARGEST_RATING)
    hint = f"; if it means no rating, give {option('--missing VALUE', 'missing=...')}"
    table.check(ratings >= low, column, f"is below {low:g}{hint}")
    table.check(ratings <= high, column, f"is above {high:g}{hint}")
    for value in () if stated else scale.values_apart(ratings):
        problem = (
            f"{table.name}: the rating {value:g}, in {np.count_nonzero(ratings == value):,} of "
            f"{len(ratings):,} rows, stands apart from the rest. If it means no rating, give "
            f"{option(f'--missing {value:g}', f'missing={value:g}')}"
        )
        if scale.is_far_code(value):
            raise InputError(f"{problem}; if it is one, give --reward-range (reward_range=)")
        warnings.warn(problem, stacklevel=2)
    return ratings


def _scale_of(ratings: np.ndarray, name: str) -> Range:
    low, high = float(ratings.min()), float(ratings.max())
    if low == high:
        raise InputError(
            f"every rating in {name} is {low:g}, which gives no scale; "
            "build from likes instead, or give --reward-range, or reward_range= in Python"
        )
    # On a continuous scale, the next person will now and then pass the extremes seen so far.
    margin = 0.05 * (high - low) * (len(np.unique(ratings[:100_000])) > MOST_LEVELS)
    return low - margin, high + margin


def with_values(matrix: sp.csr_array, values: np.ndarray) -> sp.csr_array:
    """The same entries holding other values."""
    data = values.astype(np.float32, copy=False)
    return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def item_counts(matrix: sp.csr_array) -> np.ndarray:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def per_entry(matrix: sp.csr_array, per_user: np.ndarray) -> np.ndarray:
    return np.repeat(per_user, np.diff(matrix.indptr))


def split_users(
    history: sp.csr_array, least: int, most: int, rng: np.random.Generator
) -> Iterator[tuple[sp.csr_array, sp.csr_array]]:
    """Yield (the rest, held-out users) until up to `most` users with `least` entries have been.

    No split holds out more than a fifth of all users.
    """
    users = history.shape[0]
    able = rng.permutation(np.flatnonzero(np.diff(history.indptr) >= least))[:most]
    for part in slices(len(able), max(-(-users // FOLDS), 1)):
        yield history[np.setdiff1d(np.arange(users), able[part])], history[able[part]]


def entries(matrix: sp.csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each row's columns and values."""
    cuts = matrix.indptr[1:-1]
    return zip(np.split(matrix.indices, cuts), np.split(matrix.data, cuts), strict=True)
