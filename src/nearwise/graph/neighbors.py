"""Nearest neighbours, and the graph that joins them."""

import io
import math
import subprocess
import sys
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse as sp

from nearwise.core import checks
from nearwise.core.compiling import in_threads, slices
from nearwise.core.vectors import unit_rows

METRICS = ("euclidean", "cosine")
MOST_EXACT_PAIRS = 10_000**2
QUERIES = 16_384  # at a time: faiss's working memory grows with them
PROBES = 8  # of about √n cells


def neighbor_graph(
    features: Any,
    neighbors: int = 10,
    *,
    metric: str = "euclidean",
    exact: bool | None = None,
    seed: int = 0,
) -> sp.csr_array:
    """Join each row to its nearest rows, with weight exp(−4 d² / farthest neighbour's d²).

    The result is symmetric. The search is exact up to 10,000 rows, and beyond that uses a faiss
    index unless `exact` says otherwise.

    `features` has a row for each node, which is joined to `neighbors` others. `metric` is
    "euclidean" or "cosine". `seed` starts the index.
    """
    checks.one_of("metric", metric, METRICS)
    points = checks.finite_matrix("features", features)
    neighbors = min(checks.whole("neighbors", neighbors), len(points) - 1)
    points = unit_rows(points) if metric == "cosine" else points - points.mean(axis=0)
    return graph_of(*find_neighbors(points, points, neighbors + 1, exact, seed))


def graph_of(squares: np.ndarray, indices: np.ndarray) -> sp.csr_array:
    """The graph from each row's search among all rows, which usually finds the row itself."""
    size = len(indices)
    other = (indices != np.arange(size)[:, None]) & (indices >= 0)
    other[other.all(axis=1), -1] = False  # among copies, a row may miss itself
    ends = np.array([np.nonzero(other)[0], indices[other]], np.int32)
    weights = sp.csr_array((affinities(squares)[other], tuple(ends)), shape=(size, size))
    return (weights + weights.T) / 2


def affinities(squares: np.ndarray) -> np.ndarray:
    reach = squares.max(axis=1, keepdims=True)
    return np.exp(-4 * squares / np.where(reach > 0, reach, 1))


def distinct_rows(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal rows, ascending, and which of those each row equals."""
    probe = np.random.default_rng(0).standard_normal(points.shape[1])
    fingerprints = np.einsum("ij,j->i", points, probe)
    _, first, copy_of = np.unique(fingerprints, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[copy_of]


def find_neighbors(
    points: np.ndarray, queries: np.ndarray, count: int, exact: bool | None = None, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances and indices, (queries, count), nearest first. −1 marks "none found"."""
    if exact is None:
        exact = len(points) * len(queries) <= MOST_EXACT_PAIRS or len(points) <= 10_000
    search = _search_all if exact else _search_cells
    # On macOS, torch and faiss each bring an OpenMP runtime, and together they crash a process.
    if sys.platform == "darwin" and find_spec("torch"):
        search = _search_all_without_faiss if exact else _search_cells_apart
    # OpenMP's threads belong to the thread that started them, and break in a forked process.
    # From a thread of our own, they end with the search.
    ((squares, indices),) = in_threads(lambda rows: search(points, rows, count, seed), [queries])
    return np.where(indices >= 0, squares, 0).clip(0), indices


def _search_all(
    points: np.ndarray, queries: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    import faiss

    return faiss.knn(queries, points, count)


def _search_cells(
    points: np.ndarray, queries: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    import faiss

    size, width = points.shape
    cells = max(1, math.isqrt(size))
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, cells)
    index.cp.seed, index.cp.niter = seed % 2**31, 6
    index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 48
    index.train(points)
    index.add(points)
    index.nprobe = PROBES
    found = [index.search(queries[rows], count) for rows in slices(len(queries), QUERIES)]
    squares, indices = map(np.concatenate, zip(*found, strict=True))
    return squares, indices


def _search_all_without_faiss(
    points: np.ndarray, queries: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(count, len(points)), algorithm="brute").fit(points)
    distances, indices = search.kneighbors(queries)
    absent = (0, 0), (0, count - indices.shape[1])
    return np.pad(distances**2, absent).astype("f4"), np.pad(indices, absent, constant_values=-1)


def _search_cells_apart(
    points: np.ndarray, queries: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """In a process of its own, which runs the end of this file."""
    np.savez(given := io.BytesIO(), points, queries)
    command = [sys.executable, "-P", __file__, str(count), str(seed)]
    found = subprocess.run(command, input=given.getbuffer(), stdout=subprocess.PIPE, check=True)
    squares, indices = np.load(io.BytesIO(found.stdout)).values()
    return squares, indices


if __name__ == "__main__":
    _points, _queries = np.load(io.BytesIO(sys.stdin.buffer.read())).values()
    np.savez(_found := io.BytesIO(), *_search_cells(_points, _queries, *map(int, sys.argv[1:])))
    sys.stdout.buffer.write(_found.getbuffer())
