"""The smoothest eigenvectors of a graph."""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.graph._chebyshev import smallest_eigenpairs
from nearwise.graph.adjacency import laplacian_of, undirected

DENSE_NODES = 1_000
MOST_DENSE_NODES = 20_000


def eigenbasis(
    adjacency: Any,
    count: int | None = None,
    normalized: bool = True,
    *,
    added_degree: float = 0.0,
    tolerance: float = 0.03,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """The Laplacian's `count` smallest eigenvalues, ascending, and their (nodes, count) vectors.

    Each component gives one zero, unless `added_degree` lifts it (see `laplacian`). Without
    `count`, or with more than there are nodes, the basis is full. Small graphs are solved
    exactly. Large ones are iterated, usually in float32, until each residual ‖Lv − λv‖ is at
    most `tolerance` times the largest eigenvalue asked for.

    `adjacency` is a square matrix of weights, `normalized` chooses the Laplacian, and `seed` starts
    the iteration.
    """
    weights = undirected(adjacency)
    nodes = weights.shape[0]
    count = nodes if count is None else min(checks.whole("count", count), nodes)
    added_degree = checks.number("added_degree", added_degree, least=0)
    tolerance = checks.positive("tolerance", tolerance)
    matrix = laplacian_of(weights, normalized, added_degree)
    known = np.zeros((nodes, 0)) if added_degree else _null_vectors(weights, normalized, count)
    zeros = known.shape[1]
    del weights
    if zeros == count:
        return np.zeros(count), known
    if nodes <= DENSE_NODES or 6 * count >= nodes:
        if nodes > MOST_DENSE_NODES:
            raise InputError(
                f"{count:,} eigenvectors of {nodes:,} nodes are too many: "
                f"past {MOST_DENSE_NODES:,} nodes, ask for less than a sixth of them"
            )
        values, vectors = scipy.linalg.eigh(matrix.toarray(), driver="evd", overwrite_a=True)
        values, vectors = values[:count], np.ascontiguousarray(vectors[:, :count])
    else:
        # Gershgorin's bound is loose for a normalised Laplacian, whose spectrum ends by 2.
        ceiling = 2.0 if normalized else 2 * matrix.diagonal().max()
        rng = np.random.default_rng(seed)
        values, vectors = smallest_eigenpairs(matrix, count, ceiling, known, tolerance, rng)
    values[:zeros] = 0
    return values.clip(0), vectors


def _null_vectors(weights: sp.csr_array, normalized: bool, most: int) -> np.ndarray:
    """The exact eigenvectors of eigenvalue 0, for the `most` largest components."""
    _, component = connected_components(weights, directed=False)
    largest = np.argsort(-np.bincount(component), kind="stable")[:most]
    degrees = weights.sum(axis=1)
    height = np.sqrt(np.where(degrees > 0, degrees, 1)) if normalized else np.ones(len(degrees))
    vectors = (component[:, None] == largest) * height[:, None]
    return vectors / np.linalg.norm(vectors, axis=0)
