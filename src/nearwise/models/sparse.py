"""Small steps on sparse matrices of users by items."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp


def with_values(matrix: sp.csr_array, values: np.ndarray) -> sp.csr_array:
    """The same entries holding other values."""
    data = values.astype(np.float32, copy=False)
    return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def item_counts(matrix: sp.csr_array) -> np.ndarray:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def per_entry(matrix: sp.csr_array, per_user: np.ndarray) -> np.ndarray:
    return np.repeat(per_user, np.diff(matrix.indptr))


def entries(matrix: sp.csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each row's columns and values."""
    cuts = matrix.indptr[1:-1]
    return zip(np.split(matrix.indices, cuts), np.split(matrix.data, cuts), strict=True)
