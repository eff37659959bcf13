"""Priors without any history: from a graph, or from features.

The constants were chosen across several data sets at once; docs/maths/recommender.md lists them.
"""

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.traits import Traits
from nearwise.core.compiling import slices
from nearwise.core.vectors import side_by_side, squared_lengths, unit_rows, unit_spread
from nearwise.graph import eigenbasis, neighbor_graph
from nearwise.graph.eigenfunctions import eigenfunctions
from nearwise.graph.neighbors import distinct_rows
from nearwise.taste.prior import Draft, Tuning

ADDED_DEGREE = 5
SHIFT = 0.1  # eigenvector j gets the deviation 1 / (λⱼ − λ₁ + SHIFT)
HALF_LENGTH_DEGREE = 4


def graph_draft(weights: sp.csr_array, rank: int, seed: int) -> Draft:
    """Hits are taken to be rare: with a high prior mean, every unexplored corner looks good."""
    factors = graph_factors(weights, rank, seed)
    mean = 0.08 + 0.02 * np.sqrt(squared_lengths(factors))
    factors *= 0.4
    return Draft(mean, factors, np.full(len(mean), 0.05), Tuning(1.0, 0.05**0.5, 0.7))


def graph_factors(weights: sp.csr_array, rank: int, seed: int) -> np.ndarray:
    """Rows that point the same way for nodes that lie close, and are longer for hubs.

    Left at their natural lengths, the longest rows are the most obscure nodes, and a policy
    spends its whole horizon on them.
    """
    if weights.nnz:
        weights = weights / weights.data.mean()
    values, vectors = eigenbasis(weights, rank, added_degree=ADDED_DEGREE, seed=seed)
    factors = vectors.astype(np.float32, copy=False)
    factors /= (values - values[0] + SHIFT).astype(np.float32)
    # Components outside the basis hold only rounding error, which must not be blown up.
    lengths = np.sqrt(squared_lengths(factors)) + 0.01 / len(factors) ** 0.5
    degrees = weights.sum(axis=1)
    factors *= (degrees / (degrees + HALF_LENGTH_DEGREE) / lengths).astype(np.float32)[:, None]
    return factors


def feature_draft(traits: Traits, rank: int, neighbors: int, basis: str, seed: int) -> Draft:
    """Linear tastes, tastes that are smooth on the neighbour graph, and the person's own level."""
    deviation = 0.25  # of a reaction, on a scale of 0 to 1
    size, columns = traits.vectors.shape
    count = max(rank // 2, rank - columns - 1, 1)
    if basis == "graph":
        smooth = neighbor_factors(traits.vectors, count, neighbors, seed)
    else:
        smooth = eigenfunction_factors(traits.vectors, count)
    factors = side_by_side(linear_factors(traits), smooth, np.ones(size))
    factors *= deviation * np.r_[[0.6] * columns, [0.5] * smooth.shape[1], 1]
    half = deviation**2 / 2
    return Draft(np.full(size, 0.5), factors, np.full(size, half), Tuning(1.0, half**0.5, 0.6))


def linear_factors(traits: Traits) -> np.ndarray:
    """Long rows of measurements are mostly outliers, so they are drawn in before they attract."""
    lengths = np.sqrt(squared_lengths(traits.vectors)).clip(1e-20)
    return unit_spread(traits.vectors * (lengths ** (-traits.measured_share / 2))[:, None])


def eigenfunction_factors(vectors: np.ndarray, rank: int) -> np.ndarray:
    """Unit rows without any graph, in time linear in the number of items."""
    functions = eigenfunctions(vectors[:: len(vectors) // 50_000 + 1], rank)
    parts = [functions.at(vectors[rows]) for rows in slices(len(vectors), 16_384)]
    return unit_rows(np.concatenate(parts) / np.sqrt(functions.values, dtype=np.float32))


def neighbor_factors(vectors: np.ndarray, rank: int, neighbors: int, seed: int) -> np.ndarray:
    """Unit rows from a graph of the distinct vectors, since copies would only join each other."""
    first, copy_of = distinct_rows(vectors)
    if len(first) == 1:
        return np.zeros((len(vectors), 0), np.float32)
    if len(first) == len(vectors):
        first = copy_of = slice(None)  # type: ignore[assignment]
    graph = neighbor_graph(vectors[first], neighbors, seed=seed)
    graph.data[:] = 1
    return unit_rows(graph_factors(graph, rank, seed))[copy_of]
