"""Small operations on rows that may be dense or sparse."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from nearwise.core.vectors import unit_rows


def sample_of(size: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """Ascending positions: all of them, or `most` at random."""
    return np.arange(size) if size <= most else np.sort(rng.choice(size, most, replace=False))


def directions(rows: Any) -> Any:
    if not sp.issparse(rows):
        return unit_rows(rows)
    lengths = np.sqrt((rows * rows).sum(axis=1))
    return sp.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ rows


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sp.issparse(matrix) else matrix


def evenly_spaced(size: int, most: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)


def squared_distances(rows: Any, centres: Any) -> np.ndarray:
    squares = -2 * dense(rows @ centres.T)
    squares += (rows * rows).sum(axis=1)[:, None]
    squares += (centres * centres).sum(axis=1)
    return squares.clip(0, out=squares)
