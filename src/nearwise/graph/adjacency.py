"""Adjacency matrices in one form, and their Laplacians."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from nearwise.core import checks
from nearwise.core.errors import InputError


def undirected(adjacency: Any, ids: np.ndarray | None = None) -> sp.csr_array:
    """The symmetric weights that every graph function works on.

    Repeated edges add up, a pair keeps the larger of its two directions, and loops are dropped.
    `ids` name the nodes in messages.
    """
    try:
        edges = sp.coo_array(adjacency, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"an adjacency must be a square matrix of weights: {error}") from error
    if edges.ndim != 2 or edges.shape[0] != edges.shape[1] or edges.shape[0] == 0:
        raise InputError(f"an adjacency must be square and not empty; its shape is {edges.shape}")
    bad = np.flatnonzero(~(np.isfinite(edges.data) & (edges.data >= 0)))
    if len(bad):
        ends = [int(end[bad[0]]) if ids is None else ids[end[bad[0]]] for end in edges.coords]
        raise InputError(
            f"the edge from {ends[0]} to {ends[1]} has weight {edges.data[bad[0]]:g}; "
            "weights must be finite and not negative"
        )
    kept = (edges.row != edges.col) & (edges.data > 0)
    rows, columns = (end[kept].astype(np.int32, copy=False) for end in edges.coords)
    weights = sp.csr_array((edges.data[kept], (rows, columns)), edges.shape)
    return weights.maximum(weights.T)


def laplacian(
    adjacency: Any, *, normalized: bool = False, added_degree: float = 0.0
) -> sp.csr_array:
    """D − W, or D^(−½) (D − W) D^(−½) if `normalized`. An isolated node's row is zero.

    `added_degree` is added to every entry of D. That lifts the eigenvalues of small components,
    which would otherwise use up a reduced basis.

    `adjacency` is a square matrix of weights, dense or sparse.
    """
    added_degree = checks.number("added_degree", added_degree, least=0)
    return laplacian_of(undirected(adjacency), normalized, added_degree)


def laplacian_of(weights: sp.csr_array, normalized: bool, added_degree: float) -> sp.csr_array:
    degrees = weights.sum(axis=1) + added_degree
    matrix = sp.csr_array(sp.diags_array(degrees) - weights)
    if normalized:
        scale = np.where(degrees > 0, degrees, 1) ** -0.5
        matrix.data *= np.repeat(scale, np.diff(matrix.indptr)) * scale[matrix.indices]
    return matrix


def smoothness(adjacency: Any, values: Any, *, normalized: bool = False) -> float:
    """fᵀLf for one value per node. Unnormalised, it sums weight × difference² over the edges.

    `values` is f, and L is what `laplacian` gives for `adjacency` and `normalized`.
    """
    matrix = laplacian(adjacency, normalized=normalized)
    if np.shape(values) != matrix.shape[:1]:
        raise InputError(f"{matrix.shape[0]} nodes need as many values, not {np.shape(values)}")
    column = checks.finite_matrix("values", np.reshape(values, (-1, 1)), np.float64)[:, 0]
    return max(float(column @ (matrix @ column)), 0.0)
