"""Linear models on a text's words and embedding, solved for the labelled rows in the dual."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from nearwise.semi_supervised.base.matrices import directions
from nearwise.semi_supervised.views.views import View, ViewRows

LENGTH_POWER = 0.2


class TextDesign(NamedTuple):
    """Rows of length 1 or less. Either part may have no columns."""

    words: sp.csr_array
    embedded: np.ndarray

    @classmethod
    def of(cls, view: View, rows: ViewRows, embedded_share: float) -> "TextDesign":
        """`embedded_share` is the embedding's part of an inner product, if there are both."""
        size = rows.whole.shape[0]
        if sp.issparse(rows.whole):
            return cls(_by_length(view, rows.whole), np.zeros((size, 0), np.float32))
        if rows.words is None:
            return cls(sp.csr_array((size, 0), dtype=np.float32), directions(rows.whole))
        words = _by_length(view, rows.words) * (1 - embedded_share) ** 0.5
        return cls(words, directions(rows.whole) * embedded_share**0.5)

    def gram(self) -> np.ndarray:
        return (self.words @ self.words.T).toarray() + self.embedded @ self.embedded.T


class TextModel(NamedTuple):
    words: np.ndarray  # (terms, outputs)
    embedded: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, rows: TextDesign, dual: np.ndarray, offset: np.ndarray) -> "TextModel":
        dual = dual.astype(np.float32)
        return cls((rows.words.T @ dual).astype(np.float32), rows.embedded.T @ dual, offset)

    def predict(self, rows: TextDesign) -> np.ndarray:
        return rows.words @ self.words + rows.embedded @ self.embedded + self.offset


def _by_length(view: View, words: sp.csr_array) -> sp.csr_array:
    """Unit rows, in which a column of long texts counts for more than one of short titles."""
    # The columns read as words are the last of a view's.
    starts = words.shape[1] - np.cumsum([len(space.centre) for space in view.spaces[::-1]])
    if len(starts := starts[starts > 0][::-1]):
        rows = np.repeat(np.arange(words.shape[0]), np.diff(words.indptr))
        cells = rows * (len(starts) + 1) + np.searchsorted(starts, words.indices, "right")
        data = words.data * np.bincount(cells).astype(np.float32)[cells] ** LENGTH_POWER
        words = sp.csr_array((data, words.indices, words.indptr), words.shape)
    return directions(words)


def dual_ridge(
    gram: np.ndarray, targets: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The dual coefficients, and each row's prediction from the other rows alone."""
    inverse = inverse_of(gram + np.diag(noise))[0]
    dual = inverse @ targets
    return dual, targets - dual / inverse.diagonal()[:, None]


def inverse_of(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """Of a positive definite matrix, with the logarithm of its determinant."""
    root = scipy.linalg.cholesky(matrix, lower=True, check_finite=False)
    lower = scipy.linalg.lapack.dpotri(root, lower=True)[0]
    return lower + np.tril(lower, -1).T, 2 * float(np.log(root.diagonal()).sum())
