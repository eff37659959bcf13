"""Priors without any history: from a graph, or from features."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import slices
from nearwise.core.vectors import highest, side_by_side, squared_lengths, unit_rows, unit_spread
from nearwise.data.features.item_features import ItemFeatures
from nearwise.graph import eigenbasis, neighbor_graph
from nearwise.graph.eigenfunctions import eigenfunctions
from nearwise.graph.neighbors import distinct_rows
from nearwise.models.prior import PriorFit, Tuning
from nearwise.models.sparse import with_values


class GraphFactorConfig(NamedTuple):
    """Chosen across several data sets at once, which docs/maths/recommender.md lists."""

    added_degree: int = 5  # so that small components do not use up the basis
    shift: float = 0.1  # eigenvector j gets the deviation 1 / (λⱼ − λ₁ + shift)
    half_length_degree: int = 4  # at this degree, a node's factors have half their full length
    level: float = 0.3  # the deviation of a person's reward for every node alike
    most_loners: int = 7  # nodes tied far more weakly than the rest, which get a factor each
    loner: float = 0.33  # its deviation, at most: below a hub's, so that hubs are tried first


CONFIG = GraphFactorConfig()


def fit_graph_prior(weights: sp.csr_array, rank: int, seed: int) -> PriorFit:
    """Hits are taken to be rare: with a high prior mean, every unexplored corner looks good."""
    own = _beside_the_spectrum(weights.sum(axis=1), min(rank // 8, CONFIG.most_loners + 1))
    factors = graph_factors(weights, rank - own.shape[1], seed)
    mean = 0.08 + 0.02 * np.sqrt(squared_lengths(factors))
    factors = side_by_side(0.4 * factors, own)
    return PriorFit(mean, factors, np.full(len(mean), 0.05), Tuning(1.0, 0.05**0.5, 0.7))


def _beside_the_spectrum(degrees: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` factors: the person's level, and one for each of the most weakly tied nodes.

    Smoothness hardly binds such a node to its neighbours, so only trying it tells its reward.
    """
    lack = 1 - degrees / (np.quantile(degrees, 0.05) or np.inf)
    loners = highest(lack, max(most - 1, 0))
    loners = loners[(lack[loners] > 0) & (lack[loners] < 1)]
    factors = np.zeros((len(degrees), 1 + len(loners)), np.float32)
    factors[:, 0] = CONFIG.level
    factors[loners, 1 + np.arange(len(loners))] = CONFIG.loner * np.sqrt(lack[loners])
    return factors[:, :most]


def graph_factors(weights: sp.csr_array, rank: int, seed: int) -> np.ndarray:
    """Rows that point the same way for nodes that lie close, and are longer for hubs.

    Left at their natural lengths, the longest rows are the most obscure nodes, and a policy
    spends its whole horizon on them.
    """
    if weights.nnz:
        weights = weights / weights.data.mean()
    values, vectors = eigenbasis(weights, rank, added_degree=CONFIG.added_degree, seed=seed)
    factors = vectors.astype(np.float32, copy=False)
    factors /= (values - values[0] + CONFIG.shift).astype(np.float32)
    # Components outside the basis hold only rounding error, which must not be blown up.
    lengths = np.sqrt(squared_lengths(factors)) + 0.01 / len(factors) ** 0.5
    degrees = weights.sum(axis=1)
    factors *= (degrees / (degrees + CONFIG.half_length_degree) / lengths).astype(np.float32)[
        :, None
    ]
    return factors


def fit_feature_prior(
    features: ItemFeatures, rank: int, neighbors: int, basis: str, seed: int
) -> tuple[PriorFit, sp.csr_array]:
    """Linear tastes, tastes that are smooth on the neighbour graph, and the person's own level.

    That graph is returned too.
    """
    deviation = 0.25  # of a reaction, on a scale of 0 to 1
    size, columns = features.vectors.shape
    count = max(rank // 2, rank - columns - 1, 1)
    if basis == "graph":
        smooth, graph = neighbor_factors(features.vectors, count, neighbors, seed)
    else:
        smooth, graph = eigenfunction_factors(features.vectors, count), sp.csr_array((size, size))
    factors = side_by_side(linear_factors(features), smooth, np.ones(size))
    factors *= deviation * np.r_[[0.6] * columns, [0.5] * smooth.shape[1], 1]
    half = deviation**2 / 2
    tuning = Tuning(1.0, half**0.5, 0.6)
    return PriorFit(np.full(size, 0.5), factors, np.full(size, half), tuning), graph


def linear_factors(features: ItemFeatures) -> np.ndarray:
    """Long rows of measurements are mostly outliers, so they are drawn in before they attract."""
    lengths = np.sqrt(squared_lengths(features.vectors)).clip(1e-20)
    return unit_spread(features.vectors * (lengths ** (-features.measured_share / 2))[:, None])


def eigenfunction_factors(vectors: np.ndarray, rank: int) -> np.ndarray:
    """Unit rows without any graph, in time linear in the number of items."""
    functions = eigenfunctions(vectors[:: len(vectors) // 50_000 + 1], rank)
    parts = [functions.at(vectors[rows]) for rows in slices(len(vectors), 16_384)]
    return unit_rows(np.concatenate(parts) / np.sqrt(functions.values, dtype=np.float32))


def neighbor_factors(
    vectors: np.ndarray, rank: int, neighbors: int, seed: int
) -> tuple[np.ndarray, sp.csr_array]:
    """Unit rows, and their graph. It joins distinct vectors: copies would only join each other."""
    (first, copy_of), size = distinct_rows(vectors), len(vectors)
    if len(first) == 1:
        return np.zeros((size, 0), np.float32), sp.csr_array((size, size))
    has_copies = len(first) < size
    graph = neighbor_graph(vectors[first] if has_copies else vectors, neighbors, seed=seed)
    factors = unit_rows(graph_factors(with_values(graph, np.ones(graph.nnz)), rank, seed))
    if not has_copies:
        return factors, graph
    rows = graph[copy_of]  # every copy points to the first of its neighbours' copies
    graph = sp.csr_array((rows.data, first[rows.indices], rows.indptr), (size, size))
    return factors[copy_of], graph + _among_copies(copy_of, neighbors)


def _among_copies(copy_of: np.ndarray, most: int) -> sp.csr_array:
    """Links of weight 1 from each row to its next few copies, and back."""
    order = np.argsort(copy_of, kind="stable")
    ends = np.hstack([[order[:-step], order[step:]] for step in range(1, most + 1)])
    ends = ends[:, copy_of[ends[0]] == copy_of[ends[1]]]
    links = sp.csr_array((np.ones(ends.shape[1]), tuple(ends)), (len(order),) * 2)
    return links + links.T
