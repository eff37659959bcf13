import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from nearwise import InputError
from nearwise.graph import neighbor_graph, neighbors


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_exact_graph_equals_the_literal_one(metric):
    points = np.random.default_rng(0).normal(size=(80, 5))
    squares = cdist(points, points, "sqeuclidean" if metric == "euclidean" else "cosine")
    reach = np.sort(squares)[:, 4:5]
    half = np.exp(-4 * squares / reach) * (squares <= reach) * (1 - np.eye(80))
    graph = neighbor_graph(points, 4, metric=metric)
    np.testing.assert_allclose(graph.toarray(), (half + half.T) / 2, atol=1e-4)


def test_the_index_finds_nearly_all_true_neighbours():
    points = np.random.default_rng(0).normal(size=(5_000, 6))
    exact, indexed = (neighbor_graph(points, exact=way) > 0 for way in (True, False))
    assert (exact * indexed).nnz / exact.nnz > 0.95


def test_copies_and_tiny_inputs_have_no_loops():
    graph = neighbor_graph(np.ones((30, 2)), 3)
    assert not graph.diagonal().any()
    assert (graph > 0).sum(axis=1).min() >= 3
    assert neighbor_graph([[1.0]]).nnz == 0


def test_nan_is_named_by_row_and_column():
    with pytest.raises(InputError, match="row 1, column 0"):
        neighbor_graph([[0, 1], [np.nan, 2]])


@pytest.mark.parametrize("exact", [True, False])
def test_beside_torch_on_macos_the_search_does_without_faiss(monkeypatch, exact):
    points = np.random.default_rng(0).normal(size=(300, 4))
    expected = neighbor_graph(points, exact=exact).toarray()
    monkeypatch.setattr(neighbors, "sys", SimpleNamespace(**vars(sys) | {"platform": "darwin"}))
    monkeypatch.setattr(neighbors, "find_spec", bool)
    monkeypatch.setitem(sys.modules, "faiss", None)
    np.testing.assert_allclose(neighbor_graph(points, exact=exact).toarray(), expected, atol=1e-4)
