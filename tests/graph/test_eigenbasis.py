import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse import csgraph

from nearwise.graph import _chebyshev, eigenbasis, laplacian


def islands():
    pieces = [nx.barabasi_albert_graph(size, 2, seed=size) for size in (700, 400, 30)]
    return nx.disjoint_union_all([*pieces, nx.path_graph(2), nx.empty_graph(3)])


GRAPHS = {
    "small": lambda: nx.karate_club_graph(),
    "hubs": lambda: nx.barabasi_albert_graph(1_200, 3, seed=0),
    "lattice": lambda: nx.grid_2d_graph(35, 35),
    "islands": islands,
    "star": lambda: nx.star_graph(1_100),
    "path": lambda: nx.path_graph(1_500),
    "pairs": lambda: nx.disjoint_union_all([nx.path_graph(2)] * 600),
}


@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.filterwarnings("error")
def test_agrees_with_dense_eigh(name, normalized):
    adjacency = nx.to_scipy_sparse_array(GRAPHS[name](), dtype=float)
    dense = csgraph.laplacian(adjacency.toarray(), normed=normalized)
    values, vectors = eigenbasis(adjacency, 20, normalized)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(dense)[:20], rtol=0.01, atol=1e-9)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(20), atol=1e-4)
    residuals = np.linalg.norm(dense @ vectors - vectors * values, axis=0)
    assert residuals.max() <= 0.031 * values[-1] + 1e-9


def test_a_tight_tolerance_gives_tight_values():
    adjacency = nx.to_scipy_sparse_array(islands())
    exact = np.linalg.eigvalsh(laplacian(adjacency, normalized=True, added_degree=5).toarray())
    values, _ = eigenbasis(adjacency, 30, added_degree=5, tolerance=1e-4)
    np.testing.assert_allclose(values, exact[:30], rtol=1e-5)
    assert values[0] > 0.1


def test_without_a_count_the_basis_is_full():
    adjacency = nx.to_scipy_sparse_array(nx.cycle_graph(7))
    values, vectors = eigenbasis(adjacency, normalized=False)
    np.testing.assert_allclose(
        vectors * values @ vectors.T, laplacian(adjacency).toarray(), atol=1e-12
    )


def test_a_graph_without_edges_has_only_zeros():
    values, vectors = eigenbasis(sp.csr_array((2_000, 2_000)), 3)
    assert not values.any()
    np.testing.assert_array_equal(vectors.T @ vectors, np.eye(3))


def test_the_filter_does_not_overflow_when_the_lowest_value_is_overestimated():
    matrix = sp.diags_array(np.linspace(0, 1, 100, dtype="f4"), format="csr")
    _chebyshev._filter(matrix, block := np.ones((100, 32), "f4"), lowest=0.2999, cut=0.3)
    assert np.isfinite(block).all()
    assert block[0, 0] > 1e6 * np.abs(block[30:]).max()
