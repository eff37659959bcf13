"""An item's texts or image as one direction among the main topics of all items."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.subspace import principal_axes
from nearwise.core.vectors import unit_rows

TOPICS = 128
MOST_TERMS = 6_000  # per vocabulary; a catalogue keeps a row of axes for each
SAMPLE = 20_000
LEAST_COLUMNS = 8  # what a thing is matters more than one number about it, such as its price


class Topics(NamedTuple):
    centre: np.ndarray
    axes: np.ndarray  # (features, ≤ TOPICS) in float16, which halves the file
    length: float  # of each item's vector

    @classmethod
    def fit(cls, matrix: Any, others: np.ndarray, rng: np.random.Generator) -> "Topics":
        """Topics weigh as much as all the `others`, which are the same items' centred columns."""
        if (size := matrix.shape[0]) > SAMPLE:
            matrix = matrix[np.sort(rng.choice(size, SAMPLE, replace=False))]
        centre = matrix.mean(axis=0).astype(np.float32)
        axes = principal_axes(matrix, centre, np.ones_like(centre), TOPICS, rng)
        if axes.shape[1] == TOPICS:
            axes += _sketch_of_the_rest(axes, rng)
        variances = np.einsum("ij,ij->j", others, others, dtype=np.float64) / size
        weight = max(variances.sum(), LEAST_COLUMNS * variances.max(initial=0)) or 1
        return cls(centre, axes.astype(np.float16), float(weight) ** 0.5)

    def of(self, matrix: Any) -> np.ndarray:
        """All have one length, or items with rare words would huddle at the centre.

        An item without a known word has no direction.
        """
        axes = self.axes.astype(np.float32)
        is_known = np.diff(matrix.indptr) > 0 if sp.issparse(matrix) else matrix.any(axis=1)
        return unit_rows(matrix @ axes - self.centre @ axes) * is_known[:, None] * self.length


def _sketch_of_the_rest(axes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random projection of what the axes miss, which keeps its inner products on average.

    Without it, two items that share a rare word would be no closer than any others.
    """
    sketch = rng.standard_normal(axes.shape, np.float32) / axes.shape[1] ** 0.5
    return sketch - axes @ (axes.T @ sketch)
