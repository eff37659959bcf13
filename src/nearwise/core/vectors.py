"""Small linear algebra on vectors and rows."""

from typing import Any

import numpy as np

from nearwise.core.compiling import part_of_kernel


@part_of_kernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = right.dtype.type(0)
    for j in range(len(right)):
        total += left[j] * right[j]
    return total


@part_of_kernel
def place_in(ascending: np.ndarray, value: int) -> int:
    """`np.searchsorted`, which takes Numba ten times as long to compile."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low


def squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def unit_rows(points: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
    return points / np.where(lengths > 0, lengths, 1)


def unit_spread(rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Scale so that the rows' weighted mean squared length is 1."""
    spread = float(np.average(squared_lengths(rows), weights=weights)) ** 0.5
    return rows / spread if spread > 1e-12 else rows


def side_by_side(*columns: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [at if at.ndim == 2 else at[:, None] for at in columns], axis=1, dtype=np.float32
    )


def overwritten(old: np.ndarray, size: int, rows: Any, values: Any, fill: Any = 0) -> np.ndarray:
    """A copy that is filled up to `size` rows, with these values at those rows."""
    new = np.empty((size, *old.shape[1:]), old.dtype)
    new[: len(old)], new[len(old) :] = old, fill
    new[rows] = values
    return new


def highest(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` highest scores, best first. Ties go to the earlier place."""
    rows = np.arange(len(scores))
    if 0 < count < len(scores):
        rows = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]
